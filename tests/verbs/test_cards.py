"""`plait perf` and an unmodified MPI program, over Soft-RoCE."""

import itertools
import json
from pathlib import Path

from harness import PLAIT, results
from jobs import InteropTest

CARD_MTU = 4096
SET_UP_BYTES_MAX = 8192  # What TCP may carry, to make the RDMA lanes.
PATIENT = {"PLAIT_VERBS_TIMEOUT": "60s"}
PERF = (PLAIT, "perf", "--transport", "verbs", "--json", "--timeout", "120", "--time", "0.005")


def packets(card: str) -> int:
    return int(Path(f"/sys/class/infiniband/{card}/ports/1/hw_counters/rcvd_pkts").read_text())


class Programs(InteropTest):
    def setUp(self) -> None:
        """The cards belong to the guest's own network, which leads nowhere."""
        if not Path("/.job/run").exists():
            self.cannot_run("runs only in tests/verbs/rxe-vm")
        self.foreign = self.for_foreign_programs()

    def test_perf_sweeps_over_every_card(self) -> None:
        settings = {**PATIENT, "PLAIT_DEVICES": ""}
        rows = results(self.execute(*PERF, "--verify", "--window", "4", settings=settings))
        self.assertEqual(
            [(row["transport"], row["test"]) for row in rows],
            [("verbs", "tag-latency")] * 9 + [("verbs", "tag-bandwidth")] * 9,
        )

    def test_perf_uses_the_card_that_is_named(self) -> None:
        tests = ("am-bandwidth", "stream-bandwidth", "put-bandwidth", "get-bandwidth")
        for test, size in [*itertools.product(tests, ["1MiB"]), ("atomic-latency", "8")]:
            with self.subTest(test):
                folder = self.scratch()
                before = packets("rxe1")
                options = (test, "--verify", "--size", size, "--window", "4")
                settings = {**PATIENT, "PLAIT_STATS_DIR": str(folder)}
                outcome = self.execute(*PERF, *options, "--devices", "lo,rxe1", settings=settings)
                (row,) = results(outcome)
                self.assertEqual(row["transport"], "verbs")
                self.assertGreater(packets("rxe1") - before, row["bytes"] // CARD_MTU)
                reports = [json.loads(path.read_text()) for path in folder.iterdir()]
                self.assertEqual(
                    [{name for name in each["lanes"] if "verbs" in name} for each in reports],
                    [{"verbs/rxe1:1"}] * 2,
                )

    def check_mpi(self, mpi: str, packages: tuple[str, str], *parts: str) -> None:
        least_bytes = 1_200_000
        launcher = self.installed(f"mpirun.{mpi}", packages[0])
        line = (PLAIT, "run", "--", launcher, "-np", "2", self.built(mpi, packages[1]))
        before = packets("rxe0")
        settings = {**PATIENT, "PLAIT_DEVICES": "lo,rxe0"}
        job = self.start_job(*line, *parts, transport="verbs", settings=settings)
        outcome = self.finish_job(job, 2, least_bytes, stray_bytes=SET_UP_BYTES_MAX)
        self.assertEqual(outcome.stdout.split(), list(parts))
        self.assertGreater(packets("rxe0") - before, least_bytes // CARD_MTU)

    def test_mpich(self) -> None:
        self.check_mpi("mpich", ("mpich", "libmpich-dev"), "modes", "probes", "collectives")
