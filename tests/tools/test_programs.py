"""The first example and the benchmarks."""

import subprocess

from harness import PROGRAMS, ToolTest, damage


class Programs(ToolTest):
    def test_hello(self) -> None:
        for settings in ({}, {"PLAIT_TRANSPORTS": "tcp"}):
            outcome = self.execute(PROGRAMS / "hello", settings=settings)
            self.assertEqual(outcome.stdout, "The parent received: Hello from the child\n")

    def test_hello_reports_errors(self) -> None:
        outcome = self.execute(PROGRAMS / "hello", status=1, settings={"PLAIT_DEVICES": "absent0"})
        self.assertIn("absent0", outcome.stderr)

    def test_match(self) -> None:
        outcome = self.execute(PROGRAMS / "bench_match")
        self.assertRegex(outcome.stdout, r"\nmean: [\d.]+ us per receive\n$")

    def test_match_checks_what_it_receives(self) -> None:
        outcome = self.execute(PROGRAMS / "bench_match", status=1, settings=damage("flip 0"))
        self.assertIn("asked for message 1 and got 0", outcome.stderr)

    def test_the_demo_survives_its_cut_rail(self) -> None:
        outcome = self.execute(PROGRAMS / "demo_rails", settings={"PLAIT_DEVICES": "all"})
        if "cannot be shown" in outcome.stdout:
            self.cannot_run(outcome.stdout)
        self.assertRegex(outcome.stdout, r"(?s)is cut\n.*is plugged in again\n.*\nAll \d+ messages")

    def test_the_demo_says_why_it_cannot_run(self) -> None:
        if subprocess.run(["unshare", "-Ur", "true"], check=False).returncode != 0:
            self.cannot_run("needs user namespaces")
        script = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$0"'
        outcome = self.execute("unshare", "-Ur", "sh", "-c", script, PROGRAMS / "demo_rails")
        self.assertRegex(outcome.stdout, r"\A.*namespaces are not allowed.*\n\Z")
