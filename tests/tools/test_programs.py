"""The first example and the benchmarks."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import PLAIT, PROGRAMS, ROOT, ToolTest, damage

# Stands in for ucx_perftest. As a server it takes one connection, and as a client it reports RATE.
MOCK_PERFTEST = """#!{python}
import socket, sys
address = ("127.0.0.1", int(sys.argv[sys.argv.index("-p") + 1]))
if "-t" in sys.argv:
    socket.create_connection(address).close()
    print("iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr")
    print("1,1,1,1,1,1,1,{rate}")
else:
    socket.create_server(address).accept()
"""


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

    def compare(self, rates: list[float], *arguments: str) -> list[list[str]]:
        """The cells of the table, beside a mock of ucx_perftest for each rate."""
        command = [sys.executable, str(ROOT / "bench" / "compare.py"), "--plait", str(PLAIT)]
        command += ["--rounds", "1", "--time", "0.005", *arguments]
        with tempfile.TemporaryDirectory(dir=os.environ["TEST_BUILD"]) as folder:
            for rate in rates:
                mock = Path(folder) / str(rate)
                mock.write_text(MOCK_PERFTEST.format(python=sys.executable, rate=rate))
                mock.chmod(0o700)
                command += ["--ucx", str(mock)]
            lines = self.execute(*command).stdout.splitlines()[2:]
        return [line.strip("| ").split(" | ") for line in lines if line.startswith("|")]

    def test_compare_gives_both_programs_the_peers_default_window(self) -> None:
        rows = ("put-bandwidth:shm:8", "get-bandwidth:tcp:8", "get-bandwidth:shm:8:4")
        self.assertEqual(
            [cells[0] for cells in self.compare([1e6], *(f"--row={row}" for row in rows))],
            [
                "shm put-bandwidth, 8 B, 32 in flight",
                "tcp get-bandwidth, 8 B, 1 in flight",
                "shm get-bandwidth, 8 B, 4 in flight",
            ],
        )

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

    def test_compare_takes_ratios_against_the_faster_peer(self) -> None:
        [[work, ours, slow, fast, ratio, _]] = self.compare([1e6, 1e7], "--row=tag-latency:shm:1k")
        self.assertEqual((work, slow, fast), ("shm tag-latency, 1k", "1.000 us", "0.100 us"))
        self.assertAlmostEqual(float(ratio[:-1]), float(ours.split()[0]) / 0.1, delta=0.02)
