#!/usr/bin/env python3
"""Measures what threads gain and cost, and prints Markdown tables.

Each round runs every program of a row once. A figure is a median, and a ratio is the median of the
rounds' own ratios.
"""

import argparse
import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from suite.commands import ROOT, output_of, prefix, print_settings, run
from suite.markdown import print_heading, print_line, quotients, spread
from suite.ucx import UCX_SETTINGS, drop_in, ucx_at

RECEIVERS = {
    "put": "asleep",
    "tag-here": "in the sending threads",
    "tag": "a process on the first sender's core",
}
WORKS = {"put": "8 B puts", "tag-here": "8 B tagged sends", "tag": "8 B tagged sends"}
IDLE_PEERS = 8
IDLE_SECONDS = 5


@dataclass(frozen=True)
class Library:
    title: str
    program: Path
    settings: dict[str, str]

    def run(self, work: str, senders: int, pollers: int, seconds: float) -> float:
        command = [str(self.program), work, str(senders), str(pollers), str(seconds)]
        environment = {"PLAIT_DEVICES": "lo", **self.settings}
        return float(output_of(command, seconds, environment).split()[-1])


def libraries(options: argparse.Namespace) -> list[Library]:
    """Plait, its drop-in, and then each UCX."""
    ucp = options.build / "bin/bench_threads_ucp"
    return [
        Library("Plait", options.build / "bin/bench_threads", {}),
        Library("drop-in", ucp, drop_in(options.build)),
        *(
            Library(ucx.title, ucp, {**UCX_SETTINGS["shm"], **ucx.loading})
            for ucx in map(ucx_at, options.ucx)
        ),
    ]


def in_rounds(options: argparse.Namespace, runs: list[Callable[[], float]]) -> list[list[float]]:
    """Returns each run's results."""
    rounds = [[one() for one in runs] for _ in range(options.rounds)]
    return [list(results) for results in zip(*rounds, strict=True)]


def rate(results: list[float]) -> str:
    return f"{statistics.median(results) / 1e6:.3g} M/s"


def ratio(above: list[float], below: list[float]) -> str:
    return spread(quotients(above, below))


def shared(options: argparse.Namespace) -> None:
    chosen = libraries(options)
    ratios = ["Plait / faster UCX", "drop-in / faster UCX"] if options.ucx else []
    print_heading(["two threads, one worker", "receiver"], [one.title for one in chosen] + ratios)
    for work, words in WORKS.items():
        results = in_rounds(options, [partial(one.run, work, 2, 0, options.time) for one in chosen])
        cells = [words, RECEIVERS[work], *map(rate, results)]
        if options.ucx:
            faster = max(results[2:], key=statistics.median)
            cells += [ratio(ours, faster) for ours in results[:2]]
        print_line(cells)


def poller(options: argparse.Namespace) -> None:
    print_heading(["one sender", "receiver", "library"], ["alone", "beside a poller", "ratio"])
    for work, words in WORKS.items():
        for one in libraries(options):
            alone, beside = in_rounds(
                options, [partial(one.run, work, 1, pollers, options.time) for pollers in (0, 1)]
            )
            figures = [rate(alone), rate(beside), ratio(beside, alone)]
            print_line([words, RECEIVERS[work], one.title, *figures])


def pool(options: argparse.Namespace) -> None:
    def puts(threads: int) -> float:
        command = [str(options.build / "bin/plait"), "perf", "put-bandwidth", "--size", "8"]
        command += ["--transport", "shm", "--time", str(options.time), "--json"]
        result = json.loads(output_of([*command, "--threads", str(threads)], options.time))
        return float(result["msg_per_s"])

    print_heading(["a pool", "receiver"], ["one thread", "two threads", "ratio"])
    one, two = in_rounds(options, [partial(puts, 1), partial(puts, 2)])
    print_line([WORKS["put"], RECEIVERS["put"], rate(one), rate(two), ratio(two, one)])


def idle(options: argparse.Namespace) -> None:
    print_heading(["an idle progress thread", "receivers"], ["share of a core"])
    for transport in ("shm", "tcp"):
        settings = {"PLAIT_PROGRESS_THREAD": "1", "PLAIT_TRANSPORTS": transport}
        library = Library("Plait", options.build / "bin/bench_threads", settings)
        share = library.run("idle", IDLE_PEERS, 0, IDLE_SECONDS)
        print_line([f"{IDLE_PEERS} peers over {transport}", "asleep", f"{share:.4%}"])


PARTS = {part.__name__: part for part in (shared, poller, pool, idle)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=prefix, default=str(ROOT / "build"), help="Plait's build folder"
    )
    parser.add_argument(
        "--ucx",
        type=prefix,
        action="append",
        default=[],
        metavar="PREFIX",
        help="where a UCX is installed, such as /usr; repeatable",
    )
    parser.add_argument("--part", choices=PARTS, action="append", help="default: all; repeatable")
    parser.add_argument("--rounds", type=int, default=7, help="default: 7")
    parser.add_argument("--time", type=float, default=0.3, help="seconds a run; default: 0.3")
    options = parser.parse_args()
    if options.rounds < 1 or not options.time > 0:
        parser.error("--rounds and --time must be positive")
    for name in options.part or PARTS:
        PARTS[name](options)
    print_settings()


if __name__ == "__main__":
    run(main)
