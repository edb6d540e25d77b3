#!/usr/bin/env python3
"""Runs Plait and its peers in turn, pinned, and writes tables and charts for docs/performance.md.

Each section is printed and saved as soon as it is measured, and replaces only its own results. A
run with --only, --without, --row or --card is printed and not saved.
"""

import argparse
import os
import platform
import re
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from suite import plans, tables
from suite.commands import ROOT, RunError, changed_settings, output_of, prefix, run
from suite.programs import PERFTESTS
from suite.results import Section, save
from suite.rounds import Plan, Rounds
from suite.sections import KINDS, RESULTS, Kind, write_docs
from suite.ucx import ucx_at
from suite.work import TRANSPORT_TITLES, Work, parse_size


def size(text: str) -> int:
    try:
        return parse_size(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is no regular expression: {error}") from error


def row(text: str) -> Work:
    found = re.fullmatch(r"([\w-]+):(\w+):(\w+)(?::([1-9]\d*))?", text)
    if not found or found[1] not in PERFTESTS or found[2] not in TRANSPORT_TITLES:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not TEST:TRANSPORT:SIZE[:WINDOW], with a test among "
            f"{', '.join(PERFTESTS)} and a transport among {', '.join(TRANSPORT_TITLES)}"
        )
    work = plans.usual(found[1], found[2], size(found[3]))
    return replace(work, window=int(found[4])) if found[4] else work


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    times = ", ".join(f"{kind.seconds} for {name}" for name, kind in KINDS.items())
    add("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(KINDS)}; default: all")
    add("--build", type=prefix, default=str(ROOT / "build"), help="Plait's build folder")
    add(
        "--ucx",
        type=prefix,
        action="append",
        metavar="PREFIX",
        help="where a UCX is installed; repeatable; default: that of the ucx_info on the PATH",
    )
    add(
        "--mpicc",
        type=Path,
        action="append",
        metavar="PATH",
        help="an MPI's compiler, with its mpirun beside it; repeatable; default: those on the PATH",
    )
    add("--rounds", type=int, default=3, help="default: 3")
    add("--time", type=float, help=f"seconds a run of a row; default: {times}")
    add("--max-size", type=size, default="64MiB", help="leave out larger rows; default: 64MiB")
    add("--only", type=pattern, metavar="REGEX", help="rows with such a name: 'latency:shm:4k$'")
    add("--without", type=pattern, metavar="REGEX", help="leave out libraries with such a title")
    add(
        "--row",
        type=row,
        action="append",
        metavar="TEST:TRANSPORT:SIZE[:WINDOW]",
        help="any test of `plait perf` and ucx_perftest, in place of sections; repeatable",
    )
    add("--card", default="", metavar="PORT", help="an RDMA port, such as mlx5_0:1, for the rows")
    add("--docs", type=Path, default=ROOT / "docs", metavar="FOLDER", help="where to write")
    add("--no-save", action="store_true", help="only print")
    add("--redraw", action="store_true", help="measure nothing, and write from the saved results")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.sections if name not in KINDS]:
        parser.error(f"there is no section '{unknown[0]}', only {', '.join(KINDS)}")
    if options.rounds < 1 or not (options.time is None or 0 < options.time <= 3600):
        parser.error("--rounds must be positive, and --time above 0 and at most 3600")
    if options.row and options.sections:
        parser.error("--row takes the place of sections")
    if options.card and (":" not in options.card or options.sections):
        parser.error("--card takes a device and its port, such as mlx5_0:1, and no section")
    if not options.card and any(work.transport == "verbs" for work in options.row or []):
        parser.error("a verbs row needs --card")
    return options


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernel = ".".join(platform.release().split(".")[:2])
    cores = len(os.sched_getaffinity(0))
    return f"{model[1] if model else platform.machine()}, {cores} cores, Linux {kernel}"


def version(build: Path) -> str:
    words = output_of([build / "bin/plait", "--version"]).strip().capitalize()
    with suppress(RunError, OSError):
        words += f" at {output_of(['git', '-C', ROOT, 'rev-parse', '--short', 'HEAD']).strip()}"
        if output_of(["git", "-C", ROOT, "status", "--porcelain", "src", "compat", "include"]):
            words += ", with changes"
    return f"{words} ({(build / 'bench/toolchain.txt').read_text().strip()})"


def on_path(*names: str) -> list[Path]:
    return [Path(found) for found in map(shutil.which, names) if found]


def setup_of(options: argparse.Namespace) -> plans.Setup:
    prefixes = options.ucx or [path.resolve().parents[1] for path in on_path("ucx_info")]
    ucxs = list({ucx.title: ucx for ucx in map(ucx_at, prefixes)}.values())
    mpiccs = options.mpicc or on_path("mpicc.openmpi", "mpicc.mpich") or on_path("mpicc")
    return plans.Setup(options.build, ucxs, mpiccs, options.card, options.max_size)


def chosen_kinds(options: argparse.Namespace) -> dict[str, Kind]:
    if not options.row and not options.card:
        return {name: KINDS[name] for name in options.sections or KINDS}
    works = options.row or list(plans.TARGETS)
    if options.card:
        works = [replace(work, transport="verbs") for work in works]
    works = list(dict.fromkeys(works))
    return {"rows": Kind(lambda setup: plans.single_rows(setup, works), tables.against_ucx, 0.1)}


def narrowed(plan: Plan, options: argparse.Namespace) -> Plan:
    def is_wanted(work: Work) -> bool:
        return work.size <= options.max_size and (
            not options.only or options.only.search(work.name)
        )

    batches = [list(filter(is_wanted, batch)) for batch in plan.batches]
    programs = [
        one for one in plan.programs if not (options.without and options.without.search(one.title))
    ]
    return Plan(list(filter(None, batches)), programs, plan.notes)


def main() -> None:
    options = parse_options()
    if options.redraw:
        write_docs(options.docs)
        return
    is_part = options.only or options.without or options.row or options.card
    saves = not is_part and not options.no_save
    if saves:
        write_docs(options.docs)  # What would fail after the measuring fails now.
    setup = setup_of(options)
    remarks = [f"Not a default setting: `{setting}`" for setting in changed_settings()]
    remarks += [] if setup.ucxs else ["UCX was skipped: it is not installed."]
    failures: list[str] = []
    measured = False
    for name, kind in chosen_kinds(options).items():
        plan = narrowed(kind.plan(setup), options)
        if not plan.batches:
            continue
        start, rounds = time.monotonic(), Rounds(options.rounds, options.time or kind.seconds)
        rows = rounds.measure(plan)
        notes = [*plan.notes, *remarks, *rounds.failures]
        about = (time.strftime("%Y-%m-%d"), hardware(), version(options.build))
        section = Section(rounds.count, rounds.seconds, *about, notes, rows)
        print(f"## {name}\n\n{kind.text(section)}\n", flush=True)
        print(f"That took {time.monotonic() - start:.0f} s.", file=sys.stderr)
        if saves:
            save(options.docs / RESULTS, name, section)
            write_docs(options.docs)
        failures, measured = failures + rounds.failures, True
    if not measured:
        raise RunError("no row is left by --only and --max-size")
    if failures:
        raise RunError(" ".join(failures))


if __name__ == "__main__":
    run(main)
