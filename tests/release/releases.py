"""Where the records are: a folder for each release, named MAJOR.MINOR."""

import os
import subprocess
import tempfile
import unittest
from collections.abc import Container
from pathlib import Path

from harness import PATIENCE_SECONDS, PROGRAMS, ROOT

HERE = Path(__file__).resolve().parent
RECORDED = sorted(HERE.glob("[0-9]*.[0-9]*"))
CURRENT = HERE / os.environ["TEST_VERSION"].rpartition(".")[0]
LIBRARY = PROGRAMS.parent / "lib" / "libplait.so"
COMPILE = (os.environ["TEST_COMPILER"], "-std=c11", "-D_GNU_SOURCE")


def assert_kept(
    test: unittest.TestCase, record: str, present: Container[str], prefix: str, prefixed: bool
) -> None:
    """Each release's lines that have the prefix, or else those that lack it, are still present."""
    for release in RECORDED:
        lines = (release / record).read_text().splitlines()
        chosen = [line for line in lines if line.startswith(prefix) == prefixed]
        test.assertTrue(chosen)
        lost = "\n".join(line for line in chosen if line not in present)
        test.assertFalse(lost, f"these are in {release.name}/{record}")


def output(*command: str | Path) -> str:
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False
    )
    if done.returncode != 0:
        raise AssertionError(f"{command[0]} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


def exported(library: Path) -> list[str]:
    """Its functions, each with its version if it has one."""
    rows = [line.split() for line in output("readelf", "-W", "--dyn-syms", library).splitlines()]
    return sorted(row[-1] for row in rows if "FUNC" in row and "UND" not in row)


def evaluate(expressions: list[str], *headers: str) -> dict[str, int]:
    """The values of integer expressions in C."""
    lines = [f"#include <{header}>" for header in ("stdio.h", *headers)]
    lines += [
        "int main(void) {",
        *(f'printf("%lld ", (long long)({e}));' for e in expressions),
        "}",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        source, program = Path(scratch) / "values.c", Path(scratch) / "values"
        source.write_text("\n".join(lines))
        output(*COMPILE, f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}", source, "-o", program)
        return dict(zip(expressions, map(int, output(program).split()), strict=True))
