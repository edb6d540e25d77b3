"""What is measured in one row, and how its name and its figures are written."""

import re
from dataclasses import dataclass

KIB, MIB = 1 << 10, 1 << 20
RATE_BYTES_MAX = KIB  # Up to this size a stream is quoted in messages, and above it in bytes.
TRANSPORT_TITLES = {"shm": "shm", "tcp": "TCP", "verbs": "RDMA"}


def size_title(size: int) -> str:
    for unit, title in ((MIB, "MiB"), (KIB, "KiB")):
        if size % unit == 0:
            return f"{size // unit} {title}"
    return f"{size:,} B"


def parse_size(text: str) -> int:
    found = re.fullmatch(r"([1-9]\d*)(?:([km])(?:ib)?|b)?", text.lower())
    if not found:
        raise ValueError(f"'{text}' is not a size such as 8, 64k or 1MiB")
    return int(found[1]) * {"k": KIB, "m": MIB}.get(found[2], 1)


@dataclass(frozen=True)
class Work:
    """Every result is in messages a second, of which a ping-pong has two."""

    test: str
    transport: str
    size: int
    window: int = 0  # 0 leaves each program its default.
    variant: str = ""

    @property
    def is_latency(self) -> bool:
        return self.test.endswith("-latency")

    @property
    def messages_per_iteration(self) -> int:
        """An atomic's round trip counts as one message."""
        return 2 if self.is_latency and self.test != "atomic-latency" else 1

    @property
    def name(self) -> str:
        size = size_title(self.size).lower().replace(",", "").replace(" ", "").rstrip("ib")
        return ":".join(filter(None, [self.test, self.transport, size, self.variant]))

    @property
    def title(self) -> str:
        parts = [f"{TRANSPORT_TITLES[self.transport]} {self.test}", size_title(self.size)]
        parts += [f"{self.window} in flight" if self.window else "", self.variant.replace("-", " ")]
        return ", ".join(filter(None, parts))

    def figure(self, rate: float) -> str:
        if self.is_latency:
            return f"{rounded(1e6 / rate)} us"
        if self.size <= RATE_BYTES_MAX:
            return f"{rounded(rate / 1e6)} M/s"
        return f"{rounded(rate * self.size / MIB)} MiB/s"


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
