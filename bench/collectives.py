#!/usr/bin/env python3
"""Runs an allreduce of 2 ranks on Plait, Open MPI, MPICH and UCC in turn, and prints Markdown.

All of them run the loops of allreduce/loops.c. Each round runs every library
once, and the ratio quoted is the median of the rounds' own ratios.
"""

import argparse
import json
import statistics
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from suite.commands import RunError, Settings, output_of, print_settings, run
from suite.markdown import print_heading, print_line
from suite.mpi import build, configurations, launcher_of, launching

SOURCES = Path(__file__).resolve().parent / "allreduce"
TRANSPORTS = ("shm", "tcp")
SIZES = {"8 B": 8, "1 MiB": 1 << 20}


@dataclass(frozen=True)
class Library:
    title: str
    launcher: Path
    program: Path
    settings: Settings = field(default_factory=dict)

    def results(self, transport: str, seconds: float, *arguments: object) -> list[dict[str, float]]:
        command = [self.launcher, "-np", 2, self.program, *arguments]
        environment = {**launching(transport), **self.settings}
        lines = output_of(command, seconds, environment).splitlines()
        results = [json.loads(line) for line in lines if line.startswith("{")]
        if not results:
            raise RunError(f"{self.title} printed no result over {transport}")
        return results


def find_peers(compilers: list[Path], folder: Path) -> list[Library]:
    peers = []
    for number, compiler in enumerate(compilers):
        program = folder / f"allreduce{number}"
        build(compiler, [SOURCES / "loops.c", SOURCES / "mpi.c"], program)
        for title, settings in configurations(compiler).items():
            peers.append(Library(title, launcher_of(compiler), program, settings))
    return peers


def compare_times(libraries: list[Library], options: argparse.Namespace) -> None:
    """The first library is Plait."""
    works = [(transport, size) for transport in options.transport for size in SIZES]
    samples: dict[tuple[str, str], list[list[float]]] = {
        work: [[] for _ in libraries] for work in works
    }
    for transport in options.transport:
        for _ in range(options.rounds):
            for place, library in enumerate(libraries):
                arguments = ("time", options.time, *SIZES.values())
                results = library.results(transport, options.time, *arguments)
                for size, result in zip(SIZES, results, strict=True):
                    samples[transport, size][place].append(result["latency_us"])

    print_heading(["allreduce, us"], [f"{transport}, {size}" for transport, size in works])
    for place, library in enumerate(libraries):
        medians = [statistics.median(samples[work][place]) for work in works]
        print_line(
            [library.title, *(f"{median:.{3 if median < 100 else 0}f}" for median in medians)]
        )
    ratios = [
        [own / other for own, other in zip(ours, min(theirs, key=statistics.median), strict=True)]
        for ours, *theirs in samples.values()
    ]
    print_line(["ratio", *(f"{statistics.median(column):.2f}x" for column in ratios)])
    print_line(["range", *(f"{min(column):.2f} to {max(column):.2f}" for column in ratios)])
    print(
        f"\nMedians of {options.rounds} rounds. Ratios are Plait's time over the fastest other's.\n"
    )


def compare_overlap(libraries: list[Library], trials: int, mib: int) -> None:
    titles = ["usual time", "complete at the first test", "inside its calls", "beside computing"]
    print_heading([f"{mib} MiB over TCP"], titles)
    for library in libraries:
        [result] = library.results("tcp", trials / 5, "overlap", trials, mib << 20)
        print_line(
            [
                library.title,
                f"{result['usual_us'] / 1000:.1f} ms",
                f"{result['complete']} of {result['trials']}",
                f"{result['inside_us'] / result['usual_us']:.1%}",
                f"{result['slowdown']:.2f}x",
            ]
        )
    print(f"\nMedians of {trials} trials.")


def parse_options() -> argparse.Namespace:
    built = SOURCES.parents[1] / "build" / "bin" / "bench_allreduce"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plait", type=Path, default=built, metavar="PATH", help=built.name)
    parser.add_argument(
        "--mpicc",
        type=Path,
        action="append",
        required=True,
        metavar="PATH",
        help="an MPI's compiler, with its mpirun beside it; repeatable. One must be Open MPI's, "
        "whose mpirun starts Plait too. UCC runs if an Open MPI has it",
    )
    parser.add_argument(
        "--transport", action="append", choices=TRANSPORTS, help="repeatable; default: both"
    )
    parser.add_argument("--rounds", type=int, default=11, help="default: 11; 0 for none")
    parser.add_argument("--time", type=float, default=0.2, help="seconds a run; default: 0.2")
    parser.add_argument(
        "--trials", type=int, default=21, help="of overlap; default: 21; 0 for none"
    )
    parser.add_argument("--mib", type=int, default=16, help="the size in a trial; default: 16")
    options = parser.parse_args()
    if options.rounds < 0 or options.trials < 0 or not options.time > 0:
        parser.error("--rounds and --trials cannot be negative, and --time must be positive")
    if any("mpicc" not in compiler.name for compiler in options.mpicc):
        parser.error("--mpicc takes the path of an mpicc, such as /usr/bin/mpicc.openmpi")
    options.transport = list(dict.fromkeys(options.transport or TRANSPORTS))
    return options


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as folder:
        peers = find_peers(options.mpicc, Path(folder))
        launchers = [peer.launcher for peer in peers if peer.title.startswith("Open MPI")]
        if not launchers:
            raise RunError("Plait needs the mpirun of an Open MPI to start its ranks")
        plait = Library("Plait", launchers[0], options.plait)
        threaded = Library(
            "Plait, progress thread", launchers[0], options.plait, {"PLAIT_PROGRESS_THREAD": "1"}
        )
        if options.rounds > 0:
            compare_times([plait, *peers], options)
        if options.trials > 0:
            compare_overlap([threaded, plait, *peers], options.trials, options.mib)
    print_settings()


if __name__ == "__main__":
    run(main)
