"""An MPI job on two hosts, whose two rails are cut and restored in turn."""

import json
import subprocess

from harness import PLAIT, PROGRAMS, Process
from jobs import InteropTest

HOSTS, RAILS = (0, 1), (1, 2)
# Each rail's own failures stay fewer than would count as flapping.
CUTS = (("drop-both", 1, 0), ("link-down", 2, 1), ("reset", 1, 1), ("drop-one", 2, 0))
# More than two rounds of the job bring a host, so the job cannot be stuck while this arrives.
PROGRESS_BYTES = 12_000_000


class Rails(InteropTest):
    job: Process

    def setUp(self) -> None:
        super().setUp()
        self.launcher = self.installed("mpirun.mpich", "mpich")
        self.program = self.built("rounds", "libmpich-dev")
        pipe = subprocess.PIPE
        console = subprocess.Popen(
            PROGRAMS / "rails_console", stdin=pipe, stdout=pipe, text=True, bufsize=1
        )
        self.addCleanup(console.__exit__, None, None, None)
        assert console.stdin and console.stdout
        self.orders, self.answers = console.stdin, console.stdout
        self.networks = [self.answers.readline().strip() for _ in HOSTS]
        if not all(self.networks):
            self.cannot_run("needs a testbed of network namespaces")

    def ask(self, *words: str | int) -> int:
        if self.job.poll() is not None:
            self.fail(f"the job ended early: {self.job.communicate()}")
        print(*words, file=self.orders)
        return int(self.answers.readline())

    def await_traffic(self, rail: int) -> None:
        goal = self.ask("count bytes", rail, 0) + PROGRESS_BYTES
        self.until(lambda: self.ask("count bytes", rail, 0) >= goal)

    def cut_and_restore(self, kind: str, rail: int, host: int) -> None:
        self.ask("break", kind, rail, host)
        if kind != "reset":
            self.until(lambda: not any(self.ask("count connections", rail, at) for at in HOSTS))
        self.await_traffic(3 - rail)
        self.ask("repair", kind, rail, host)
        self.await_traffic(rail)

    def test_the_answer_is_right(self) -> None:
        stop = self.scratch() / "stop"
        first, second = (
            ("-np", "1", "nsenter", f"--net={network}", PLAIT, "run", "--", self.program, stop)
            for network in self.networks
        )
        defaults = {"PLAIT_DEVICES": "", "PLAIT_TRANSPORTS": ""}
        job = self.start_job(
            self.launcher, *first, ":", *second, transport="tcp", settings=defaults
        )
        self.job = job.process
        for rail in RAILS:
            self.await_traffic(rail)
        for cut in CUTS:
            self.cut_and_restore(*cut)
        stop.touch()

        outcome = self.finish_job(job, len(HOSTS), 2 * len(CUTS) * PROGRESS_BYTES)
        rounds, reduced, accumulated = map(int, outcome.stdout.split())
        self.assertEqual([reduced, accumulated], 2 * [len(HOSTS) * rounds * (rounds + 1) // 2])
        for path in job.counters.glob("*.json"):
            report = json.loads(path.read_text())
            self.assertEqual(report["links"]["failed"], 0, report)
            for rail in RAILS:
                lane = report["lanes"][f"tcp/rail{rail}"]
                cuts = sum(cut[1] == rail for cut in CUTS)
                self.assertGreaterEqual(lane["failures"], cuts, report)
                self.assertGreater(lane["connections"], cuts, report)
