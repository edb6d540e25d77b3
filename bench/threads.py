#!/usr/bin/env python3
"""Measures what threads gain and cost, and prints Markdown tables.

Each round runs every program of a row once. A figure is a median, and a ratio is the median of the
rounds' own ratios.
"""

import argparse
import json
import os
import re
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import compare
from compare import UCX_SETTINGS, RunError, output_of, print_line, ucx_title

RECEIVERS = {
    "put": "asleep",
    "tag-here": "in the sending threads",
    "tag": "a process on the first sender's core",
}
WORKS = {"put": "8 B puts", "tag-here": "8 B tagged sends", "tag": "8 B tagged sends"}
COUNTED = {
    "send": "tagged send",
    "receive": "receive, and its wait",
    "receive-callback": "receive with a callback",
    "am-send": "active message, sent",
    "am-receive": "active message, handled",
    "put": "put to mapped memory",
}
IDLE_PEERS = 8
IDLE_SECONDS = 5


@dataclass(frozen=True)
class Library:
    title: str
    program: Path
    settings: dict[str, str]

    def run(self, work: str, senders: int, pollers: int, seconds: float) -> float:
        command = [str(self.program), work, str(senders), str(pollers), str(seconds)]
        environment = {**os.environ, "PLAIT_DEVICES": "lo", **self.settings}
        return float(output_of(command, seconds, environment).split()[-1])


def libraries(options: argparse.Namespace) -> list[Library]:
    """Plait, its drop-in, and then each UCX."""
    ucp = options.build / "bin/bench_threads_ucp"
    return [
        Library("Plait", options.build / "bin/bench_threads", {}),
        Library("drop-in", ucp, {"LD_PRELOAD": str(options.build / "lib/plait/libucp.so.0")}),
        *(
            Library(
                ucx_title(str(prefix / "bin/ucx_info")),
                ucp,
                {**UCX_SETTINGS["shm"], "LD_LIBRARY_PATH": str(prefix / "lib")},
            )
            for prefix in options.ucx
        ),
    ]


def in_rounds(options: argparse.Namespace, runs: list[Callable[[], float]]) -> list[list[float]]:
    """Returns each run's results."""
    rounds = [[run() for run in runs] for _ in range(options.rounds)]
    return [list(results) for results in zip(*rounds, strict=True)]


def rate(results: list[float]) -> str:
    return f"{statistics.median(results) / 1e6:.3g} M/s"


def ratio(above: list[float], below: list[float]) -> str:
    ratios = [a / b for a, b in zip(above, below, strict=True)]
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def print_heading(words: list[str], figures: list[str]) -> None:
    print()
    print_line(words + figures)
    print_line(["---"] * len(words) + ["---:"] * len(figures))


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
    def run(threads: int) -> float:
        command = [str(options.build / "bin/plait"), "perf", "put-bandwidth", "--size", "8"]
        command += ["--transport", "shm", "--time", str(options.time), "--json"]
        result = json.loads(output_of([*command, "--threads", str(threads)], options.time))
        return float(result["msg_per_s"])

    print_heading(["a pool", "receiver"], ["one thread", "two threads", "ratio"])
    one, two = in_rounds(options, [partial(run, 1), partial(run, 2)])
    print_line([WORKS["put"], RECEIVERS["put"], rate(one), rate(two), ratio(two, one)])


def idle(options: argparse.Namespace) -> None:
    print_heading(["an idle progress thread", "receivers"], ["share of a core"])
    for transport in ("shm", "tcp"):
        settings = {"PLAIT_PROGRESS_THREAD": "1", "PLAIT_TRANSPORTS": transport}
        library = Library("Plait", options.build / "bin/bench_threads", settings)
        share = library.run("idle", IDLE_PEERS, 0, IDLE_SECONDS)
        print_line([f"{IDLE_PEERS} peers over {transport}", "asleep", f"{share:.4%}"])


def count_instructions(program: Path, build: Path, work: str) -> float:
    with tempfile.NamedTemporaryFile("r") as profile:
        command = ["valgrind", "--tool=callgrind", "--toggle-collect=counted"]
        command += [f"--callgrind-out-file={profile.name}", str(program), work]
        messages = int(output_of(command, 0, {**os.environ, "LD_LIBRARY_PATH": str(build / "lib")}))
        total = re.search(r"^totals: ([1-9]\d*)", Path(profile.name).read_text(), re.MULTILINE)
    if not total:
        raise RunError(f"callgrind counted nothing in {program}")
    return int(total[1]) / messages


def instructions(options: argparse.Namespace) -> None:
    builds = [options.build, *options.baseline]
    titles = ["instructions", *(f"in {build}" for build in options.baseline)]
    print_heading(["8 B on an unshared worker", "receiver"], titles)
    program = options.build / "bin/bench_instructions"
    for work, words in COUNTED.items():
        counts = [f"{count_instructions(program, build, work):.1f}" for build in builds]
        print_line([words, "in the same thread", *counts])


PARTS = {part.__name__: part for part in (shared, poller, pool, idle, instructions)}


def folder(text: str) -> Path:
    if not Path(text, "lib").is_dir():
        raise argparse.ArgumentTypeError(f"{text} has no lib/")
    return Path(text).resolve()


def main() -> None:
    built = Path(__file__).resolve().parent.parent / "build"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=folder, default=str(built), help="Plait's build folder")
    parser.add_argument(
        "--ucx",
        type=folder,
        action="append",
        default=[],
        metavar="PREFIX",
        help="where a UCX is installed, such as /usr; repeatable",
    )
    parser.add_argument(
        "--baseline",
        type=folder,
        action="append",
        default=[],
        metavar="BUILD",
        help="another build of the library, whose instructions are counted too; repeatable",
    )
    parser.add_argument("--part", choices=PARTS, action="append", help="default: all; repeatable")
    parser.add_argument("--rounds", type=int, default=7, help="default: 7")
    parser.add_argument("--time", type=float, default=0.3, help="seconds a run; default: 0.3")
    options = parser.parse_args()
    if options.rounds < 1 or not options.time > 0:
        parser.error("--rounds and --time must be positive")
    for name in options.part or PARTS:
        PARTS[name](options)
    compare.print_settings(("PLAIT_", "UCX_"))


if __name__ == "__main__":
    compare.run(main)
