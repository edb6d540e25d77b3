"""The manual's commands. Those that need one host and nothing else are run. Of the others, each
program, target and option has to exist."""

import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import BRIEFLY, PLAIT, PROGRAMS, ROOT, ToolTest
from test_docs import DOCS, FENCED, PAGES, prose, squeeze

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def blocks(language: str, pages: list[Path] = PAGES) -> list[str]:
    return [
        block[2]
        for page in pages
        for block in FENCED.finditer(page.read_text())
        if block[1] == language
    ]


def commands() -> Iterator[str]:
    """Each line of a shell block or of an indented one, without its comment."""
    indented = (line for page in PAGES for line in re.findall(r"(?m)^    (.*)", prose(page)))
    for line in (*"".join(blocks("sh")).splitlines(), *indented):
        yield line.partition(" #")[0].strip()


class Commands(ToolTest):
    def found(self, pattern: str) -> set[str]:
        matches = {match for line in commands() for match in re.findall(pattern, line)}
        self.assertTrue(matches, pattern)
        return matches

    def test_those_for_one_host_run(self) -> None:
        for line in self.found(r"^plait (?:perf|info) [^\[]*$"):
            with self.subTest(line):
                self.execute(PLAIT, *shlex.split(line)[1:], *(BRIEFLY if " perf " in line else ()))

    def test_a_key_is_made_as_the_page_says(self) -> None:
        if not (PROGRAMS / "test_api_secrets").exists():
            self.cannot_run("needs libsodium")
        (making,) = blocks("sh", [DOCS / "security.md"])
        with tempfile.TemporaryDirectory() as scratch:
            script = f'cd "$1"\n{making}"$0" info\n"$0" perf tag-latency --size 8 --time 0.005'
            shown = self.execute("sh", "-ec", script, PLAIT, scratch).stdout
        self.assertIn("plait.key", shown)

    def test_make_has_each_target(self) -> None:
        targets = re.findall(r"(?m)^\.PHONY: (.*)", (ROOT / "Makefile").read_text())[0].split()
        self.assertLessEqual(self.found(r"(?:^| )make ([a-z][\w-]*)"), set(targets))

    def test_each_program_exists(self) -> None:
        built = [PROGRAMS / name for name in self.found(r"\bbuild/bin/(\w+)")]
        scripts = self.found(r"^((?:bench|scripts|tests|\.ci)/[\w./-]+)")
        for path in (*built, *(ROOT / name for name in scripts)):
            self.assertTrue(path.is_file() and path.stat().st_mode & 0o100, path)

    def test_each_option_exists(self) -> None:
        for line in self.found(r"(?:^bench/\w+\.py|\bplait (?:perf|info)) .*"):
            program = line.split()[0]
            command = (PLAIT,) if program == "plait" else (sys.executable, "-B", ROOT / program)
            known = OPTION.findall(self.execute(*command, "--help").stdout)
            self.assertLessEqual(set(OPTION.findall(line)), set(known), line)

    def test_cmake_is_cut_from_the_project_that_the_tests_build(self) -> None:
        project = squeeze((ROOT / "tests/tools/consumer/CMakeLists.txt").read_text())
        self.assertTrue(blocks("cmake"))
        for block in blocks("cmake"):
            self.assertIn(squeeze(block), project)
