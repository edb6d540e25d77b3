"""Samples of what workers exchange, cut from conversation.c's output, and the formats' numbers.
Each is a line: a name, and then its bytes or its value."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness import PROGRAMS, ROOT
from releases import evaluate, output

HEADERS = ("transport/wire.h", "transport/shm/segment.h")
MAY_RISE = re.compile(r"_COUNT$|_H$|^WIRE_(VERSION|FEATURES)$")
SHARED_STRUCTS = {
    "segment": ["sides[1]", "rings[0]", "rings[1]"],
    "side": ["attention", "epoch", "taken", "helped", "milestone", "waiting", "slots[1]"],
    "copy_slot": ["claims", "target"],
    "bell": ["rung", "sleep", "listing.count", "listing.entries[1]"],
    "listed": ["address", "length", "descriptor", "inode"],
    "region_page": ["secret", "length", "rights", "address"],
}
CHUNK_BYTES_SHOWN = 16


def number(data: bytes, at: int, size: int) -> int:
    return int.from_bytes(data[at : at + size], "little")


def constants() -> dict[str, int]:
    code = "".join((ROOT / "src" / header).read_text() for header in HEADERS)
    code = re.sub(r"/\*.*?\*/", "", code, flags=re.DOTALL)
    names = sorted({name for name in re.findall(r"\b[A-Z]\w+", code) if not MAY_RISE.search(name)})
    names = [name for name in names if name != "UINT64_C"]
    for struct, fields in SHARED_STRUCTS.items():
        names += [f"sizeof(struct {struct})"]
        names += [f"offsetof(struct {struct}, {field})" for field in fields]
    return evaluate(names, *HEADERS, "memory/region.h")


class Names:
    """Of greetings and of frames, by their numbers."""

    def __init__(self, values: dict[str, int]) -> None:
        def named(prefix: str, *but: str) -> dict[int, str]:
            return {
                value: name.removeprefix(prefix)
                for name, value in values.items()
                if name.startswith(prefix) and not name.endswith(but)
            }

        self.greetings = named("GREETING_", "_MAX")
        self.frames = named("FRAME_", "_MAX", "_HEADER", "_MESSAGE")
        forms = named("FORM_")
        for service, service_name in named("SERVICE_").items():
            for form, form_name in forms.items():
                kind = values["FRAME_MESSAGE"] + len(forms) * service + form
                self.frames[kind] = f"{service_name}/{form_name}"


def cut(stream: bytes, names: Names) -> Iterator[str]:
    """One direction of a socket, by wire.h's description of version 1."""
    while len(stream) >= 40 and len(stream) >= (end := 40 + number(stream, 0, 4)):
        packet, stream = stream[:end], stream[end:]
        kind, body = number(packet, 4, 2), packet[40:]
        if kind == 1:
            yield f"greeting {names.greetings[body[0]]} {packet.hex()}"
        elif kind == 3:
            lent = "/LENT" if number(packet, 6, 2) & 2 else ""
            yield f"packet CHUNK{lent} {packet[: 40 + CHUNK_BYTES_SHOWN].hex()}"
        elif body and number(packet, 24, 8) == 0:
            yield f"packet FRAMES {packet.hex()}"
        while kind == 2 and body:
            frame, body = body[: 16 + number(body, 0, 4)], body[16 + number(body, 0, 4) :]
            yield f"frame {names.frames[number(frame, 4, 4)]} {frame.hex()}"


def conversation(names: Names, *settings: str) -> list[str]:
    samples = []
    streams: dict[str, bytes] = defaultdict(bytes)
    for line in output(PROGRAMS / "test_conversation", *settings).splitlines():
        kind, *rest = line.split()
        if kind == "socket":
            streams[rest[0]] += bytes.fromhex(rest[1])
        else:
            samples.append(line)
    samples += [sample for stream in streams.values() for sample in cut(stream, names)]
    return list(dict.fromkeys(samples))


def plain_samples() -> list[str]:
    values = constants()
    return [
        *(f"value {name} = {value}" for name, value in values.items()),
        *conversation(Names(values)),
    ]


def signed_samples() -> list[str]:
    """The greetings that a shared key changes."""
    with tempfile.TemporaryDirectory() as scratch:
        key = Path(scratch) / "key"
        key.touch(0o600)
        key.write_text("a key that only these samples use\n")
        samples = conversation(Names(constants()), f"AUTH_KEY_FILE={key}")
    signed = re.compile(r"greeting (KNOCK|CHALLENGE|HELLO|CALL) ")
    return [f"signed {sample}" for sample in samples if signed.match(sample)]
