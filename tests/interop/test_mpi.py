"""The program in mpi/, on Debian's MPICH and Open MPI."""

import itertools

from harness import PLAIT, Settings
from jobs import TRANSPORTS, InteropTest

MESSAGES = ["modes", "wildcards", "probes", "cancels", "truncation", "datatypes", "collectives"]
# Each part named here moves more than this through every rank.
LEAST_BYTES = 1_200_000


class Mpich(InteropTest):
    mpi = "mpich"
    packages = ("mpich", "libmpich-dev")

    def setUp(self) -> None:
        super().setUp()
        self.launcher = self.installed(f"mpirun.{self.mpi}", self.packages[0])
        self.program = self.built(self.mpi, self.packages[1])

    def check(
        self, *parts: str, sizes: tuple[int, ...] = (2, 4), settings: Settings | None = None
    ) -> None:
        for transport, ranks in itertools.product(TRANSPORTS, sizes):
            with self.subTest(transport=transport, ranks=ranks):
                outcome = self.launch(
                    self.launcher,
                    ranks,
                    self.program,
                    *parts,
                    transport=transport,
                    least_bytes=LEAST_BYTES,
                    settings=settings,
                )
                self.assertEqual(outcome.stdout.split(), list(parts))

    def test_messages(self) -> None:
        self.check(*MESSAGES)

    def test_windows(self) -> None:
        self.check("windows")

    def test_threads(self) -> None:
        self.check("threads")

    def test_everything_under_thread_multiple(self) -> None:
        self.check("threads", *MESSAGES, "windows", sizes=(2,))

    def test_progress_thread(self) -> None:
        settings = {"PLAIT_PROGRESS_THREAD": "1"}
        self.check("overlap", *MESSAGES, "windows", sizes=(2,), settings=settings)
        self.check("overlap", "threads", sizes=(2,), settings=settings)

    def test_plait_run_under_the_launcher(self) -> None:
        """The form for several hosts, in which the launcher has to pass nothing on."""
        line = (self.launcher, "-np", "2", PLAIT, "run", "--", self.program, "probes")
        outcome = self.finish_job(self.start_job(*line, transport="tcp"), 2, LEAST_BYTES)
        self.assertEqual(outcome.stdout, "probes\n")


class OpenMpi(Mpich):
    mpi = "openmpi"
    packages = ("openmpi-bin", "libopenmpi-dev")

    def test_warns_when_another_transport_was_chosen(self) -> None:
        options = ("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "-np", "2")
        line = (PLAIT, "run", "--", self.launcher, *options, self.program, "probes")
        outcome = self.finish(self.start_job(*line, transport="shm").process)
        self.assertEqual(outcome.stdout, "probes\n")
        self.assertIn("no traffic through Plait", outcome.stderr)
