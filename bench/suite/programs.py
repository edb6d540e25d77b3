"""The programs that are compared, each of which turns works into messages a second."""

import csv
import json
import os
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .commands import Command, RunError, Settings, free_port, hastened, output_of, started
from .mpi import launching
from .results import LIMIT, NATIVE
from .ucx import UCX_SETTINGS
from .work import MIB, Work

Rates = dict[Work, float]

PERFTESTS = {
    "tag-latency": "tag_lat",
    "tag-bandwidth": "tag_bw",
    "am-latency": "ucp_am_lat",
    "am-bandwidth": "ucp_am_bw",
    "stream-bandwidth": "stream_bw",
    "put-latency": "ucp_put_lat",
    "put-bandwidth": "ucp_put_bw",
    "get-bandwidth": "ucp_get",
    "atomic-latency": "ucp_fadd",
}
LIMITS = [
    Work("tag-latency", "shm", 8, variant="cache-line"),
    Work("tag-bandwidth", "shm", 8, variant="ring"),
    Work("tag-bandwidth", "shm", MIB, variant="memcpy"),
    Work("tag-bandwidth", "shm", MIB, variant="pipelined-copy"),
    Work("tag-bandwidth", "shm", MIB, variant="cross-copy-one-core"),
    Work("tag-bandwidth", "shm", MIB, variant="cross-copy-both-cores"),
    Work("tag-latency", "tcp", 8, variant="socket-ping-pong"),
    Work("tag-bandwidth", "tcp", MIB, variant="socket-stream"),
]
ITERATIONS_MIN = 3
TRIALS_MAX = 3
RATE_MAX = 1e9  # A trial can be too short for ucx_perftest's clock, which then says infinity.


def held_to(transport: str, card: str = "") -> Settings:
    """Leaves Plait and UCX one way between the two sides."""
    settings = {"PLAIT_TRANSPORTS": transport, "PLAIT_DEVICES": "lo", **UCX_SETTINGS[transport]}
    if transport == "verbs":
        settings |= {"PLAIT_DEVICES": f"lo,{card}", "UCX_NET_DEVICES": card}
    return settings


@contextmanager
def witnessed(title: str, on_plait: bool) -> Iterator[Settings]:
    """Proves from Plait's counters that it carried the traffic of both sides, or had no part."""
    with tempfile.TemporaryDirectory() as folder:
        yield {"PLAIT_STATS_DIR": folder}
        reports = [json.loads(path.read_text()) for path in Path(folder).glob("*.json")]
    moved = sum(
        counts["sent_bytes"] + counts["received_bytes"]
        for report in reports
        for counts in report["protocols"].values()
    )
    if on_plait and (len(reports) < 2 or moved == 0):
        raise RunError(f"{title} did not run on Plait, by its counters")
    if reports and not on_plait:
        raise RunError(f"{title} ran on Plait, by its counters")


def printed_rates(output: str, names: dict[str, Work], title: str) -> Rates:
    """Reads the lines of the suite's own programs, which have a name and a rate."""
    printed = dict(re.findall(r"(?m)^(\S+) (\d[\d.e+-]*)$", output))
    if missing := names.keys() - printed.keys():
        raise RunError(f"{title} printed no result for {', '.join(sorted(missing))}:\n{output}")
    return {work: float(printed[name]) for name, work in names.items()}


def client_output(
    server: Command, client: Command, port: int, settings: Settings, seconds: float
) -> str:
    with started(server, settings) as serving:
        serving.await_listening(port)
        output = output_of(client, seconds, settings)
        serving.finish(0)
    return output


def two_cpus() -> tuple[int, int]:
    """Those that `plait perf` gives its two sides."""
    cpus = sorted(os.sched_getaffinity(0))[:2]
    return cpus[0], cpus[-1]


@dataclass
class Program(ABC):
    """The works of one call have the same transport."""

    title: str

    def takes(self, work: Work) -> bool:
        return work not in LIMITS

    def prepare(self, works: list[Work], seconds: float) -> None:  # noqa: B027
        """Comes before the rounds."""

    @abstractmethod
    def rates(self, works: list[Work], seconds: float) -> Rates:
        """Runs each work for about that long."""


@dataclass
class Native(Program):
    build: Path
    card: str
    wanted: Callable[[Work], bool]

    def takes(self, work: Work) -> bool:
        return super().takes(work) and self.wanted(work)

    def rates(self, works: list[Work], seconds: float) -> Rates:
        return {work: self.rate(work, seconds) for work in works}

    def rate(self, work: Work, seconds: float) -> float:
        command = [self.build / "bin/plait", "perf", work.test, "--json", "--time", seconds]
        command += ["--size", work.size, *(["--window", work.window] if work.window else [])]
        command += ["--transport", work.transport]
        output = output_of(command, seconds, held_to(work.transport, self.card))
        return float(json.loads(output)["msg_per_s"])


def native(build: Path, card: str = "", wanted: Callable[[Work], bool] = lambda _: True) -> Program:
    return Native(NATIVE, build, card, wanted)


@dataclass
class Floor(Program):
    build: Path

    def takes(self, work: Work) -> bool:
        return work in LIMITS

    def rates(self, works: list[Work], seconds: float) -> Rates:
        names = {work.variant: work for work in works}
        output = output_of([self.build / "bin/bench_floor", seconds, *names], seconds * len(works))
        return printed_rates(output, names, LIMIT)


@dataclass
class Changing(Program):
    """changing.c. A variant is the kind of memory, or starts with a number of idle peers."""

    build: Path
    loading: Settings
    on_plait: bool

    def rates(self, works: list[Work], seconds: float) -> Rates:
        names, connecting = {}, 0.0
        for work in works:
            memory = "mapped" if work.variant == "mapped" else "heap"
            peers = int(work.variant.split("-")[0]) if work.variant[:1].isdigit() else 0
            names[f"{work.test},{memory},{work.size},{peers}"] = work
            connecting += peers / 100
        with witnessed(self.title, self.on_plait) as witness:
            output = output_of(
                [self.build / "bin/bench_changing", seconds, *names],
                seconds * len(works) + connecting,
                {**held_to(works[0].transport), **self.loading, **witness},
            )
        return printed_rates(output, names, self.title)


@dataclass
class Yardstick(Program):
    """mpi_yardstick.c."""

    launch: Command
    settings: Settings
    on_plait: bool

    def rates(self, works: list[Work], seconds: float) -> Rates:
        names = {f"{work.test},{work.size}": work for work in works}
        with witnessed(self.title, self.on_plait) as witness:
            output = output_of(
                [*self.launch, seconds, *names],
                seconds * len(works) + len(works),
                {**launching(works[0].transport), **self.settings, **witness},
            )
        return printed_rates(output, names, self.title)


def interpolated(work: Work, known: Rates) -> float:
    """A message's time is taken as linear in its size, between the nearest sizes of its test."""
    times = sorted((one.size, 1 / rate) for one, rate in known.items() if one.test == work.test)
    low, low_time = max((one for one in times if one[0] <= work.size), default=times[0])
    high, high_time = min((one for one in times if one[0] > work.size), default=(0, 0.0))
    if high <= low:
        return min(1, low / work.size) / low_time
    return 1 / (low_time + (high_time - low_time) * (work.size - low) / (high - low))


@dataclass
class Counted(Program):
    """Takes a count of iterations and no time. Trials size the first round, and it the next."""

    expected: Rates = field(default_factory=dict, init=False)

    @abstractmethod
    def run(self, counts: dict[Work, int], seconds: float) -> Rates:
        """The whole should take about that long."""

    def count(self, work: Work, seconds: float) -> int:
        rate = self.expected.get(work) or interpolated(work, self.expected)
        return max(ITERATIONS_MIN, round(rate * seconds / work.messages_per_iteration))

    def prepare(self, works: list[Work], seconds: float) -> None:
        """A long series of sizes has trials at only a few of them."""
        self.expected, trials = {}, {}
        for test in dict.fromkeys(work.test for work in works):
            series = [work for work in works if work.test == test]
            for work in series if len(series) < 8 else series[:-4:5]:
                trials[work] = max(ITERATIONS_MIN, min(100, MIB // work.size))
        for _ in range(TRIALS_MAX):
            self.expected |= self.run(trials, seconds * len(trials)) if trials else {}
            trials = {
                work: self.count(work, seconds / 4)
                for work, count in trials.items()
                if self.count(work, seconds) > 64 * count
            }

    def rates(self, works: list[Work], seconds: float) -> Rates:
        """A run that was far too short is repeated once."""
        counts = {work: self.count(work, seconds) for work in works}
        self.expected |= self.run(counts, seconds * len(works))
        counts = {
            work: self.count(work, seconds)
            for work in works
            if self.count(work, seconds) > 8 * counts[work]
        }
        self.expected |= self.run(counts, seconds * len(counts)) if counts else {}
        return {work: self.expected[work] for work in works}


@dataclass
class Perftest(Counted):
    """One start of ucx_perftest runs many works, from a batch file."""

    program: Path
    card: str
    preloading: Settings  # Empty for the UCX that it came with.

    def run(self, counts: dict[Work, int], seconds: float) -> Rates:
        transport = next(iter(counts)).transport
        port = free_port()
        with (
            hastened(port) as relay,
            tempfile.NamedTemporaryFile("w") as batch,
            witnessed(self.title, bool(self.preloading)) as witness,
        ):
            for place, (work, count) in enumerate(counts.items()):
                window = f" -O {work.window}" if work.window else ""
                batch.write(f"{place} -t {PERFTESTS[work.test]} -s {work.size}{window}")
                batch.write(f" -n {count} -w {count // 8 + 1}\n")
            batch.flush()
            both = [self.program, "-b", batch.name]
            first, second = two_cpus()
            output = client_output(
                [*both, "-p", port, "-c", first],
                [*both, "-p", relay, "-c", second, "-f", "-v", "127.0.0.1"],
                port,
                {**held_to(transport, self.card), **self.preloading, **witness},
                seconds + len(counts),
            )
        rates = read_perftest(output)
        if len(rates) != len(counts):
            raise RunError(f"{self.title} gave {len(rates)} of {len(counts)} results:\n{output}")
        return dict(zip(counts, rates, strict=True))


def read_perftest(output: str) -> list[float]:
    """It rounds rates to whole numbers and times to nanoseconds, so this takes the finer."""
    rates = []
    for result in csv.DictReader(line for line in output.splitlines() if line.count(",") >= 8):
        rate, microseconds = float(result["overall_mr"]), float(result["overall_lat"])
        rates.append(min(rate, RATE_MAX) if rate > 1000 * microseconds else 1e6 / microseconds)
    return rates


@dataclass
class Fabric(Counted):
    """libfabric's fi_pingpong, which measures only latency."""

    def takes(self, work: Work) -> bool:
        return super().takes(work) and work.test == "tag-latency" and work.transport != "verbs"

    def run(self, counts: dict[Work, int], seconds: float) -> Rates:
        return {work: self.rate(work, count, seconds) for work, count in counts.items()}

    def rate(self, work: Work, count: int, seconds: float) -> float:
        both = ["fi_pingpong", "-p", work.transport, "-e", "rdm", "-m", "tagged"]
        both += ["-S", str(work.size), "-I", str(count)]
        port = free_port()
        first, second = two_cpus()
        output = client_output(
            ["taskset", "-c", first, *both, "-B", port],
            ["taskset", "-c", second, *both, "-P", port, "127.0.0.1"],
            port,
            {"FI_TCP_IFACE": "lo"},
            seconds,
        )
        found = re.search(r"(\d+\.\d+) +\d+\.\d+\s*$", output)
        if not found:
            raise RunError(f"{self.title} printed no result:\n{output}")
        return 1e6 / float(found[1])
