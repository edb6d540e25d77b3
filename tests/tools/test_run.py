"""`plait run` as a wrapper. tests/interop has it run real UCP programs."""

import os
import pty
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from harness import DROP_IN, PLAIT, PROGRAMS, ROOT, Outcome, Process, Settings, ToolTest

WARNING = "no traffic through Plait"
HELLO = PROGRAMS / "hello"

# Says that it is ready, names each signal that it gets, and exits with 7 at SIGTERM.
LISTENER = """
import signal, sys
wanted = {signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while got := signal.sigtimedwait(wanted, 60):
    print(signal.Signals(got.si_signo).name, flush=True)
    if got.si_signo == signal.SIGTERM:
        sys.exit(7)
"""

# Makes the terminal in its first argument that of a new session, and runs the rest there.
IN_TERMINAL = """
import os, sys
os.setsid()
os.set_inheritable(os.open(sys.argv[1], os.O_RDWR), True)
os.execv(sys.argv[2], sys.argv[2:])
"""


class Run(ToolTest):
    def setUp(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(dir=os.environ["TEST_BUILD"]))
        self.addCleanup(shutil.rmtree, self.scratch)
        self.settings = {**self.for_foreign_programs(), "TMPDIR": str(self.scratch)}

    def wrap(self, *command: str | Path, status: int = 0, more: Settings | None = None) -> Outcome:
        settings = {**self.settings, **(more or {})}
        return self.execute(PLAIT, "run", *command, status=status, settings=settings)

    def environment(self, more: Settings | None = None) -> Settings:
        entries = self.wrap("env", "-0", more=more).stdout.split("\0")[:-1]
        return dict(entry.split("=", 1) for entry in entries)

    def next_line(self, process: Process) -> str:
        assert process.stdout
        return str(process.stdout.readline()).strip()

    def start_listener(self, *prefix: str) -> Process:
        command = (PLAIT, "run", sys.executable, "-c", LISTENER)
        process = self.start(*prefix, *command, settings=self.settings)
        self.assertEqual(self.next_line(process), "ready")
        return process

    def test_arguments_belong_to_the_command(self) -> None:
        for dashes in (["--"], []):
            outcome = self.wrap(*dashes, "printf", "[%s]", "--help", "-h", "--", "a b", "$HOME", "")
            self.assertEqual(outcome.stdout, "[--help][-h][--][a b][$HOME][]")
        self.assertIn("Usage:", self.wrap("--help").stdout)

    def test_preloads_after_what_the_user_does(self) -> None:
        own = self.settings.get("LD_PRELOAD", "libm.so.6")
        preloaded = self.environment({"LD_PRELOAD": own})["LD_PRELOAD"]
        self.assertEqual(preloaded, f"{own}:{DROP_IN.resolve()}")
        self.assertIn(str(DROP_IN.resolve()), self.wrap("cat", "/proc/self/maps").stdout)

    def test_the_users_variables_win(self) -> None:
        self.assertEqual(self.environment({"OMPI_MCA_pml": "ob1"})["OMPI_MCA_pml"], "ob1")

    def test_the_manual_gives_every_variable(self) -> None:
        manual = (ROOT / "docs" / "command-line.md").read_text()
        added = {name: text for name, text in self.environment().items() if name not in os.environ}
        choices = [name for name in added if name.startswith(("OMPI_", "MPIR_"))]
        self.assertGreater(len(choices), 0)
        for name in choices:
            self.assertIn(f"`{name}={added[name]}`", manual)

    def test_ends_as_the_command_does(self) -> None:
        self.wrap("sh", "-c", "exit 42", status=42)
        self.wrap("sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
        self.wrap("sh", "-c", "kill -KILL $$", status=-signal.SIGKILL)
        ignoring = ("env", "--ignore-signal=CHLD", PLAIT, "run", "sh", "-c", "exit 42")
        self.execute(*ignoring, status=42, settings=self.settings)
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_command_that_cannot_run(self) -> None:
        for command, cause in (("no-such-command", "No such file"), ("/", "Permission denied")):
            complaint = self.wrap(command, status=1).stderr
            self.assertIn(f"cannot run '{command}': {cause}", complaint)
            self.assertNotIn(WARNING, complaint)
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_passes_signals_on(self) -> None:
        process = self.start_listener()
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGTERM):
            process.send_signal(number)
            self.assertEqual(self.next_line(process), number.name)
        self.finish(process, 7)

    def test_a_terminals_interrupt_arrives_once(self) -> None:
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        process = self.start_listener(sys.executable, "-c", IN_TERMINAL, os.ttyname(terminal))
        # Stopped, the wrapper cannot pass its copy on so early that the two would merge.
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        os.write(keyboard, b"\x03")
        self.assertEqual(self.next_line(process), "SIGINT")
        process.send_signal(signal.SIGCONT)
        process.terminate()
        self.assertEqual(self.finish(process, 7).stdout, "SIGTERM\n")

    def test_the_command_does_not_outlive_it(self) -> None:
        process = self.start(
            PLAIT, "run", "sh", "-c", "echo ready; exec sleep 90", settings=self.settings
        )
        self.assertEqual(self.next_line(process), "ready")
        process.kill()
        self.finish(process, -signal.SIGKILL)

    def test_warns_only_without_traffic(self) -> None:
        leaks = {"ASAN_OPTIONS": "detect_leaks=1"}
        self.assertEqual(self.wrap(HELLO, more=leaks).stderr, "")
        self.assertIn(WARNING, self.wrap(PLAIT, "info", more=leaks).stderr)
        self.assertIn("It failed", self.wrap("false", status=1).stderr)
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_keeps_the_users_counters_and_is_not_misled_by_old_ones(self) -> None:
        stats = {"PLAIT_STATS_DIR": os.path.relpath(self.scratch / "counters")}
        self.assertEqual(self.wrap("env", "-C", "/", HELLO, more=stats).stderr, "")
        self.assertIn(WARNING, self.wrap("true", more=stats).stderr)
        self.assertEqual(self.wrap(HELLO, more=stats).stderr, "")
        self.assertEqual(len(list((self.scratch / "counters").iterdir())), 4)

    def test_counters_that_are_all_zero_are_no_traffic(self) -> None:
        self.wrap(HELLO, more={"PLAIT_STATS_DIR": str(self.scratch)})
        real = next(self.scratch.glob("*.json"))
        script = 'sed -E "/_messages/s/: [0-9]+/: 0/g" "$0" >"$PLAIT_STATS_DIR/plait-host-1.json"'
        self.assertIn(WARNING, self.wrap("sh", "-ec", script, real).stderr)
        self.assertEqual(self.wrap("sh", "-ec", 'cp "$0" "$PLAIT_STATS_DIR"', real).stderr, "")

    def test_no_place_for_the_counters(self) -> None:
        outcome = self.wrap("true", status=1, more={"TMPDIR": str(self.scratch / "absent")})
        self.assertIn("set TMPDIR or PLAIT_STATS_DIR", outcome.stderr)

    def test_installed_tree(self) -> None:
        prefix = self.scratch / "prefix"
        build = os.environ["TEST_BUILD"]
        self.execute(os.environ["TEST_CMAKE"], "--install", build, "--prefix", prefix)

        def maps(status: int) -> Outcome:
            command = (prefix / "bin" / "plait", "run", "cat", "/proc/self/maps")
            return self.execute(*command, status=status, settings=self.settings)

        drop_in = Path(os.environ["TEST_LIBDIR"]) / "plait" / DROP_IN.name
        prefix = prefix.rename(self.scratch / "moved")
        self.assertIn(str((prefix / drop_in).resolve()), maps(0).stdout)
        prefix = prefix.rename(self.scratch / "with space")
        self.assertIn("a space or a colon", maps(1).stderr)
        (prefix / drop_in).unlink()
        self.assertIn("libucx-dev", maps(1).stderr)
