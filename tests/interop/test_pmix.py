"""Teams from PMIx, under Open MPI's launcher."""

import sys
from pathlib import Path

from harness import BRIEFLY, PLAIT, PROGRAMS, ROOT, Outcome, Settings, damage, results
from jobs import LAUNCHER_SETTINGS, InteropTest

# PMIx and Open MPI leak.
LEAKY = {"ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0"}


class Pmix(InteropTest):
    def setUp(self) -> None:
        super().setUp()
        self.mpirun = self.installed("mpirun.openmpi", "openmpi-bin")
        self.rank = self.built("pmix", "libopenmpi-dev and libpmix-dev")
        self.settings = {**LAUNCHER_SETTINGS, **LEAKY, "TMPDIR": str(self.scratch())}

    def launched(self, *line: str | Path, status: int = 0, more: Settings | None = None) -> Outcome:
        settings = {**self.settings, **(more or {})}
        return self.execute(self.mpirun, *line, status=status, settings=settings)

    def test_teams_one_after_another(self) -> None:
        for ranks in (1, 3):
            said = self.launched("-np", str(ranks), self.rank, "team", "team").stdout
            self.assertEqual(said, "has a team\n" * 2 * ranks)

    def test_beside_mpi_in_one_process(self) -> None:
        said = self.launched("-np", "2", self.rank, "team", "init", "team", "finalize").stdout
        self.assertEqual(said, "has a team\n" * 4)

    def test_a_process_that_comes_too_late(self) -> None:
        sign = {"SIGN": str(self.scratch() / "sign")}
        said = self.launched("-np", "2", self.rank, "stagger", "team", more=sign).stdout
        self.assertRegex(said, "(?s)have not all met within 100 ms.*an earlier .* still waits")
        self.assertEqual(said.count("has a team\n"), 2)

    def test_no_launcher(self) -> None:
        outcome = self.execute(self.rank, "team", status=1, settings=self.settings)
        self.assertIn("no launcher with PMIx has started this process", outcome.stderr)

    def test_no_server(self) -> None:
        settings = {**self.settings, "PMIX_NAMESPACE": "absent", "PMIX_RANK": "0"}
        outcome = self.execute(PLAIT, "perf", "barrier", status=1, settings=settings)
        self.assertIn("cannot reach the launcher's PMIx server", outcome.stderr)

    def test_a_library_that_cannot_be_loaded(self) -> None:
        folder = self.scratch()
        (folder / "libpmix.so.2").touch()
        settings = {"PMIX_NAMESPACE": "absent", "LD_LIBRARY_PATH": str(folder)}
        outcome = self.execute(PLAIT, "perf", "barrier", status=1, settings=settings)
        self.assertIn("PMIx's library cannot be loaded", outcome.stderr)

    def test_perf(self) -> None:
        for test, transport in (("allreduce", []), ("alltoall", ["--transport", "tcp"])):
            command = (PLAIT, "perf", test, "--size=40k", "--verify", "--json", "--timeout=120")
            [row] = results(self.launched("-np", "3", *command, *transport, *BRIEFLY))
            self.assertEqual((row["ranks"], row["transport"]), (3, "tcp" if transport else "shm"))

    def test_the_benchmark(self) -> None:
        command = [sys.executable, "-B", str(ROOT / "bench" / "collectives.py")]
        command += ["--plait", str(PROGRAMS / "bench_allreduce"), "--transport", "tcp"]
        command += ["--mpicc", self.installed("mpicc.openmpi", "libopenmpi-dev")]
        command += ["--rounds", "1", "--time", "0.002", "--trials", "1", "--mib", "1"]
        lines = self.execute(*command, settings=self.settings).stdout.splitlines()
        rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("|")]
        ratio = next(place for place, cells in enumerate(rows) if cells[0] == "ratio")
        [ours, *theirs] = [float(cells[1]) for cells in rows[2:ratio]]
        quoted = float(rows[ratio][1][:-1])
        self.assertAlmostEqual(quoted, ours / min(theirs), delta=0.01 + quoted / 50)
        self.assertIn("Plait, progress thread", [cells[0] for cells in rows[ratio:]])

    def test_the_benchmark_checks_its_sums(self) -> None:
        spoiler = [f"{name}={value}" for name, value in (damage("flip 3") | LEAKY).items()]
        command = ["env", *spoiler, str(PROGRAMS / "bench_allreduce"), "time", "0.002", "4000"]
        self.assertIn("a sum is wrong", self.launched("-np", "2", *command, status=1).stderr)
