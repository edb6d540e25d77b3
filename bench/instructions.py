#!/usr/bin/env python3
"""Counts the instructions per 8-byte message with callgrind, and prints a Markdown table.

The program's own do not count, nor do libc's routines for memory and strings, which it picks by
the processor.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from suite.commands import ROOT, RunError, Settings, output_of, prefix, run
from suite.markdown import print_heading, print_line
from suite.ucx import UCX_SETTINGS, drop_in, ucx_at

# What --check holds Plait to, on its own API and through the drop-in. Lower them with every gain.
COUNTED_WITH = "GNU 12.2.0, x86_64, RelWithDebInfo"
MARGIN = 0.03
CEILINGS = {
    "send": ("tagged send", 103, 145),
    "receive": ("receive, and its wait", 190, 350),
    "callback": ("receive with a callback", 214, 355),
    "callback-alone": ("the same, one at a time", 392, 559),
    "am-send": ("active message, sent", 134, 221),
    "am-receive": ("active message, handled", 151, 212),
    "am-alone": ("the same, one at a time", 328, 415),
    "put": ("put to mapped memory", 49, 98),
    "idle": ("progress that finds nothing", 85, 112),
}
NOT_APPLICABLE = 77


def read_profile(profile: Path, program: Path) -> int:
    """Reads callgrind's format, with neither names nor positions compressed."""
    total = 0
    names = {"ob": "", "fn": ""}
    lines = iter(profile.read_text().splitlines())
    for line in lines:
        key, _, value = line.partition("=")
        if key in names:
            names[key] = value
        elif key == "calls":
            next(lines)  # The callee's cost, which it also has under its own name.
        elif line[:1].isdigit() and Path(names["ob"]).name != program.name:
            by_processor = "/libc." in names["ob"] and re.match("_*(mem|str)", names["fn"])
            total += 0 if by_processor else sum(map(int, line.split()[1:2]))
    if total == 0:
        raise RunError(f"callgrind counted nothing in the library under {program}")
    return total


def count(program: Path, settings: Settings, stem: Path) -> dict[str, float]:
    """Leaves each work's profile in STEM.WORK."""
    command = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={stem}"]
    command += ["--toggle-collect=counted", "--dump-after=report"]
    command += ["--compress-strings=no", "--compress-pos=no", str(program)]
    settings = {"PLAIT_TRANSPORTS": "shm", "PLAIT_DEVICES": "lo", **settings}
    works = re.findall(r"(?m)^([a-z-]+) (\d+)$", output_of(command, 20, settings))
    return {
        work: read_profile(Path(f"{stem}.{part}").rename(f"{stem}.{work}"), program) / int(messages)
        for part, (work, messages) in enumerate(works, 1)
    }


def check(counts: dict[str, dict[str, float]]) -> None:
    excesses = [
        f"{title}, {work}: {counts[title][work]:.1f} instructions, and the ceiling is {ceiling}"
        for work, (_, *ceilings) in CEILINGS.items()
        for title, ceiling in zip(("Plait", "drop-in"), ceilings, strict=True)
        if counts[title][work] > ceiling * (1 + MARGIN)
    ]
    if excesses:
        raise RunError("\n".join(["the fast path has become slower:", *excesses]))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=prefix, default=str(ROOT / "build"), help="Plait's build folder")
    add("--ucx", type=prefix, action="append", default=[], metavar="PREFIX", help="repeatable")
    add("--keep", type=Path, metavar="FOLDER", help="keep the profiles, for callgrind_annotate")
    add("--check", action="store_true", help="fail if a count is above its ceiling")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    toolchain = (options.build / "bench/toolchain.txt").read_text().strip()
    if options.check and toolchain != COUNTED_WITH:
        print(f"The ceilings are for {COUNTED_WITH}, and this is {toolchain}.")
        sys.exit(NOT_APPLICABLE)
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    native, ucp = (options.build / f"bin/bench_instructions{end}" for end in ("", "_ucp"))
    libraries = {"Plait": (native, Settings()), "drop-in": (ucp, drop_in(options.build))}
    for ucx in map(ucx_at, options.ucx):
        libraries[ucx.title] = (ucp, {**UCX_SETTINGS["shm"], **ucx.loading})
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        counts = {
            title: count(*how, folder / title.replace(" ", "-")) for title, how in libraries.items()
        }
    print_heading(["instructions, 8 B"], list(counts))
    for work, (words, _, _) in CEILINGS.items():
        print_line([words, *(f"{one[work]:.0f}" for one in counts.values())])
    if options.check:
        check(counts)


if __name__ == "__main__":
    run(main)
