"""The help, the manual page and the bash completion agree with what the command accepts."""

import os
import re
import shutil

from harness import PLAIT, PROGRAMS, ROOT, ToolTest

SOURCES = ROOT / "tools" / "plait"
PAGE = PROGRAMS.parent / "plait.1"
OPTION = re.compile(r"--[a-z][a-z-]*")
COMPLETE = """
source "$0"
COMP_WORDS=(plait "$@") COMP_CWORD=$#
read -r _ _ function _ < <(complete -p plait)
"$function"
echo "${COMPREPLY[*]}"
"""


def options_in_the_source() -> set[str]:
    text = "".join(path.read_text() for path in SOURCES.rglob("*.c"))
    tabled = re.findall(r'\{"([a-z-]+)", \w+_argument,', text)
    return {f"--{name}" for name in tabled} | set(re.findall(f'"({OPTION.pattern})"', text))


def entries(section: str) -> set[str]:
    """The bold words that head the entries in a section of the page."""
    text = PAGE.read_text().replace("\\-", "-").split(f"\n.SH {section}\n")[1].split("\n.SH ")[0]
    heads = " ".join(re.findall(r"^\.TP\n(.*)", text, re.MULTILINE))
    return set(re.findall(r"\\fB(.*?)\\fR", heads))


class Manual(ToolTest):
    def complete(self, *words: str) -> set[str]:
        script = SOURCES / "completion.bash"
        outcome = self.execute("bash", "-c", COMPLETE, script, *words)
        self.assertEqual(outcome.stderr, "")
        return set(outcome.stdout.split())

    def complaint(self, *arguments: str) -> str:
        return self.execute(PLAIT, *arguments, status=2).stderr.splitlines()[0]

    def choices(self, *arguments: str) -> set[str]:
        """What the command lists when it refuses the last argument."""
        found = re.search(r"(?:s are|takes) (.*?)(?:, or one.*)?$", self.complaint(*arguments))
        assert found
        return set(re.split(r", | and | or ", found[1]))

    def accepted_options(self, command: str) -> set[str]:
        # The first --bogus may pass for a value. The second keeps anything from running.
        known = {
            option
            for option in options_in_the_source() - {"--help"}
            if not re.search(
                f"unknown .*'{option}'", self.complaint(command, option, "--bogus", "--bogus")
            )
        }
        self.assertIn("--json", known)
        return known

    def test_help_has_every_option(self) -> None:
        text = self.execute(PLAIT, "--help").stdout
        self.assertEqual(set(OPTION.findall(text)), options_in_the_source())

    def test_commands(self) -> None:
        commands = self.choices("bogus")
        self.assertEqual(self.complete(""), commands | {"--help", "--version"})
        self.assertEqual(entries("DESCRIPTION"), {"--help", "-h", "--version"})
        sections = re.findall(r"^\.SH PLAIT (\w+)$", PAGE.read_text(), re.MULTILINE)
        self.assertEqual({name.lower() for name in sections}, commands)

    def test_options_and_tests_of_each_command(self) -> None:
        for command, operands in (("info", set()), ("perf", self.choices("perf", "bogus"))):
            with self.subTest(command):
                words = self.accepted_options(command) | operands
                self.assertEqual(entries(f"PLAIT {command.upper()}"), words)
                self.assertEqual(self.complete(command, ""), words | {"--help"})

    def test_page_names_no_other_option_or_setting(self) -> None:
        text = PAGE.read_text().replace("\\-", "-")
        self.assertEqual(set(OPTION.findall(text)), options_in_the_source())
        settings = set(re.findall(r"PLAIT_\w+", self.execute(PLAIT, "info").stdout))
        self.assertLessEqual(set(re.findall(r"PLAIT_\w+", text)), settings)

    def test_page_renders_without_a_warning(self) -> None:
        if not shutil.which("groff"):
            self.cannot_run("needs groff-base")
        outcome = self.execute("groff", "-man", "-ww", "-Tascii", "-P-cbou", PAGE)
        self.assertEqual(outcome.stderr, "")
        self.assertIn(f"Plait {os.environ['TEST_VERSION']}", outcome.stdout)

    def test_completion_of_values(self) -> None:
        memories = self.choices("perf", "--memory", "bogus")
        self.assertEqual(self.complete("perf", "--memory", ""), memories)
        self.assertEqual(self.complete("perf", "--memory", "="), memories)
        self.assertEqual(self.complete("perf", "--transport", "=", "s"), {"shm", "self"})
        self.assertEqual(self.complete("perf", "--verify", "--tr"), {"--transport"})
        self.assertEqual(self.complete("perf", "--listen", "--tr"), {"--transport"})
        table = (SOURCES / "perf" / "options.c").read_text()
        with_values = re.findall(r'"([a-z-]+)", required_argument', table)
        self.assertIn("size", with_values)
        for name in with_values:
            self.assertNotIn("--json", self.complete("perf", f"--{name}", ""), name)

    def test_completion_of_the_command_to_run(self) -> None:
        self.assertEqual(self.complete("run", "-"), {"--", "--help"})
        self.assertIn("printenv", self.complete("run", "printe"))
        self.assertIn("printenv", self.complete("run", "--", "printe"))
        self.assertEqual(self.complete("run", "--", "mpirun", "--transport", ""), set())
