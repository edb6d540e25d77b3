"""`make bench`: its arithmetic, what it writes, and tiny runs whose figures mean nothing."""

import json
import os
import sys
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from harness import PLAIT, PROGRAMS, ROOT, Outcome
from jobs import TRANSPORTS, InteropTest
from suite import charts, plans, tables
from suite.commands import RunError
from suite.programs import Program, Rates, interpolated, read_perftest
from suite.results import Row, Section, load, save
from suite.rounds import Plan, Rounds
from suite.sections import KINDS, PAGE, RESULTS, write_docs
from suite.work import MIB, Work

# Stands in for ucx_perftest. It uses no library, and reports one rate for each line of its batch.
MOCK_PERFTEST = """#!{python}
import socket, sys
address = ("127.0.0.1", int(sys.argv[sys.argv.index("-p") + 1]))
if "-f" in sys.argv:
    socket.create_connection(address).close()
    print("b,iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr")
    for line in open(sys.argv[sys.argv.index("-b") + 1]):
        print("0,1,1,1,0.5,1,1,1,2000000")
else:
    socket.create_server(address).accept()
"""
LATENCY, RATE = Work("tag-latency", "shm", 8), Work("tag-bandwidth", "shm", 8)


def section(*rows: Row) -> Section:
    return Section(3, 0.1, "2000-01-01", "A machine", "Plait 0", ["A note."], list(rows))


def pair(work: Work, ours: list[float], theirs: list[float]) -> Row:
    return Row(work, {"drop-in for UCX 1": ours, "UCX 1": theirs})


def blank_docs(folder: Path) -> Path:
    marks = [f"<!-- bench {name} -->\nold {name}\n<!-- end of {name} -->\n" for name in KINDS]
    (folder / PAGE).write_text("".join(["Before.\n", *marks, "After.\n"]))
    return folder


@dataclass
class Scripted(Program):
    turns: list[str]
    lives: int

    def rates(self, works: list[Work], seconds: float) -> Rates:
        self.turns.append(self.title)
        if self.turns.count(self.title) > self.lives:
            raise RunError("as the test wants")
        return dict.fromkeys(works, len(self.turns))


class Arithmetic(unittest.TestCase):
    def test_a_ratio_is_the_median_of_the_rounds_beside_the_faster_ucx(self) -> None:
        samples = {"UCX 1": [9e6, 1e6, 1e6], "drop-in for UCX 1": [1e9] * 3}
        samples |= {"UCX 2": [1e6, 2e6, 4e6], "drop-in for UCX 2": [4e6, 1e6, 8e6]}
        rows = [Row(LATENCY, samples), Row(RATE, {**samples, "Plait": [2e6, 4e6, 8e6]})]
        self.assertEqual(
            tables.targets(section(*rows))[0].splitlines()[2:],
            [
                "| shm tag-latency, 8 B | 0.50x (0.25 to 2.00) | at most 0.9 | met |",
                "| shm tag-bandwidth, 8 B | 2.00x (0.50 to 4.00) | at least 1.5 | met |",
                "| shm tag-bandwidth, 8 B, native | 2.00x (2.00 to 2.00) | at least 2.5 |"
                " **missed** |",
            ],
        )

    def test_losses_and_absent_peers_are_shown(self) -> None:
        text = tables.targets(section(pair(LATENCY, [1e6], [2e6]), Row(RATE, {"Plait": [1e6]})))
        self.assertIn("| **2.00x (2.00 to 2.00)** | at most 0.9 | **missed** |", text[0])
        self.assertIn("| at least 2.5 | not measured |", text[0])
        self.assertIn("| shm tag-latency, 8 B | 1.00 us | 0.500 us |", text[1])

    def test_a_cliff_is_a_loss_beyond_the_noise_in_every_round(self) -> None:
        ours = {1: [99.0, 98, 99], 2: [80.0, 101, 80], 4: [90.0, 80, 90], 5: [40.0, 40, 40]}
        rows = [pair(Work("am-bandwidth", "tcp", size), ours[size], [100] * 3) for size in ours]
        summary, cliffs, steps, _, grid, _ = tables.sweep(section(*rows))
        self.assertIn("in 2 of 4 rows. The target is none: **missed**", summary)
        self.assertRegex(cliffs, r"---: \|\n\| TCP am-bandwidth, 4 B .*\n.*, 5 B .*\Z")
        self.assertRegex(steps, r"---: \|\n\| TCP am-bandwidth, 5 B \| 4 B \| 2.25x .*\Z")
        self.assertIn("| 2 B | 0.80 |\n| 4 B | **0.90** |", grid)

    def test_an_mpi_on_plait_meets_itself_on_ucx_and_open_mpis_own(self) -> None:
        titles = ["M on Plait", "M on UCX 1", "O on its own", "O on UCX 1"]
        rows = [
            Row(work, {title: [rate] for title, rate in zip(titles, rates, strict=True)})
            for work, rates in ((LATENCY, (8, 4, 1, 99)), (RATE, (8, 1, 16, 99)))
        ]
        summary, figures = tables.under_mpi(section(*rows))
        self.assertIn(
            "| O on its own | 2.00x (2.00 to 2.00) | at least 1.3 | met | 1 of 2: **missed** |",
            summary,
        )
        self.assertRegex(figures, r"\| 0\.50x \(.*\n.*\| \*\*0\.50x \(")

    def test_idle_peers_may_add_a_fifth(self) -> None:
        among = Work("tag-latency", "shm", 8, variant="64-idle-peers")
        for rate, result in ((9e5, "met"), (8e5, "**missed**")):
            rows = [Row(LATENCY, {"drop-in": [1e6]}), Row(among, {"drop-in": [rate]})]
            self.assertIn(f"| at most 1.2 | {result} |", tables.idle(section(*rows))[0])

    def test_rounds_alternate_and_survive_a_failure(self) -> None:
        turns: list[str] = []
        programs: list[Program] = [Scripted(name, turns, 1 if name == "b" else 3) for name in "abc"]
        rounds = Rounds(3, 1)
        [row] = rounds.measure(Plan([[RATE]], programs))
        self.assertEqual("".join(turns), "abccbaac")
        self.assertEqual(row.samples, {"a": [1, 6, 7], "c": [3, 4, 8]})
        self.assertEqual(len(rounds.failures), 1)

    def test_rates_between_and_beyond_the_trials(self) -> None:
        known = {Work("t", "shm", 10): 1.0, Work("t", "shm", 30): 1 / 3, Work("u", "shm", 20): 9.0}
        for size, seconds in {1: 1, 20: 2, 60: 6}.items():
            self.assertAlmostEqual(1 / interpolated(Work("t", "shm", size), known), seconds)

    def test_the_finer_of_perftests_figures_is_read(self) -> None:
        lines = ["b,,,,overall_lat,,,,overall_mr", "0,,,,0.007,,,,150000000", "1,,,,400000,,,,2"]
        self.assertEqual(read_perftest("\n".join([*lines, "2,,,,0,,,,inf"])), [150e6, 2.5, 1e9])


class Writing(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.docs = blank_docs(Path(folder.name))

    def test_a_section_replaces_only_itself(self) -> None:
        kept, last = section(pair(RATE, [3e6], [1e6])), section(pair(RATE, [5e6], [1e6]))
        for name, results in (("operations", kept), ("targets", kept), ("operations", last)):
            save(self.docs / RESULTS, name, results)
            write_docs(self.docs)
        self.assertEqual(load(self.docs / RESULTS), {"targets": kept, "operations": last})
        page = (self.docs / PAGE).read_text()
        self.assertRegex(page, r"(?s)\ABefore.*3\.00x.*old sweep.*5\.00x.*A note.*After.\n\Z")
        self.assertEqual(page.count("3.00x"), 1)

    def test_charts_place_their_points(self) -> None:
        rows = [pair(Work("tag-latency", "tcp", 1), [1e6], [1e5])]
        rows += [pair(Work("tag-latency", "tcp", MIB), [1e4], [1e4])]
        save(self.docs / RESULTS, "sweep", section(*rows))
        write_docs(self.docs)
        self.assertIn("(performance/tcp-latency.svg)", (self.docs / PAGE).read_text())
        chart = ElementTree.parse(self.docs / "performance/tcp-latency.svg")
        end = f"{charts.RIGHT}.0,{charts.TOP}.0"
        self.assertEqual(
            [line.get("points") for line in chart.findall("{*}polyline")],
            [
                f"{charts.LEFT}.0,{charts.BOTTOM}.0 {end}",
                f"{charts.LEFT}.0,{(charts.TOP + charts.BOTTOM) / 2} {end}",
            ],
        )

    def test_foreign_results_are_refused(self) -> None:
        for text, why in ((json.dumps({"format": 99}), "format 99"), ("[", "does not hold")):
            (self.docs / "other.json").write_text(text)
            self.assertRaisesRegex(RunError, why, load, self.docs / "other.json")

    def test_the_manual_has_every_sections_markers(self) -> None:
        page = (ROOT / "docs" / PAGE).read_text()
        for name in KINDS:
            self.assertRegex(page, f"(?s)<!-- bench {name} -->.*<!-- end of {name} -->")


class Runs(InteropTest):
    def bench(self, *arguments: str | Path, status: int = 0) -> Outcome:
        command = (sys.executable, "-B", ROOT / "bench/run.py", "--build", PROGRAMS.parent)
        briefly = ("--rounds", "1", "--time", "0.001")
        return self.execute(*command, *briefly, *arguments, status=status, settings=self.foreign)

    def mock_ucx(self, **programs: str) -> Path:
        prefix = self.scratch()
        (prefix / "lib").mkdir()
        (prefix / "bin").mkdir()
        for name, text in {"ucx_info": "#!/bin/sh\necho 9.9\n", **programs}.items():
            (prefix / "bin" / name).write_text(text)
            (prefix / "bin" / name).chmod(0o700)
        return prefix

    def test_a_real_run(self) -> None:
        self.installed("ucx_perftest", "ucx-utils")
        # UCX's hooks in the allocator do not go with a sanitizer's.
        without, figures = (
            ("libfabric|^UCX", 3) if os.environ["TEST_SANITIZE"] else ("libfabric", 4)
        )
        outcome = self.bench("targets", "--ucx=/usr", "--only=:shm:8", "--without", without)
        self.assertRegex(
            outcome.stdout, rf"\| shm tag-latency, 8 B( \| [\d,.]+ us){{{figures}}} \|\n"
        )

    def test_changing_data_among_idle_peers(self) -> None:
        rows = ["tag-latency,heap,8,0", "tag-bandwidth,mapped,100000,2"]
        for transport in TRANSPORTS:
            line = (PLAIT, "run", "--", PROGRAMS / "bench_changing", "0.001")
            outcome = self.finish(self.start_job(*line, *rows, transport=transport).process)
            self.assertEqual(outcome.stdout.split()[::2], rows)

    def test_the_yardstick_runs_on_the_drop_in(self) -> None:
        compiler = self.installed("mpicc.mpich", "libmpich-dev")
        outcome = self.bench("mpi", "--mpicc", compiler, "--only=:shm:8", "--without=UCX")
        self.assertRegex(outcome.stdout, r"(?s)on Plait \|.*allreduce-latency, 8 B \| \S+ us \|")

    def test_a_run_is_saved_without_a_missing_peer(self) -> None:
        docs = blank_docs(self.scratch())
        self.bench("operations", "--max-size=8", "--ucx", self.mock_ucx(), "--docs", docs)
        self.assertEqual(len(load(docs / RESULTS)["operations"].rows), 14)
        self.assertRegex(
            (docs / PAGE).read_text(), r"(?s)shm put-bandwidth, 8 B, 32 in flight.*9\.9 was skipped"
        )

    def test_a_program_that_ignores_the_drop_in_is_found_out(self) -> None:
        ucx = self.mock_ucx(ucx_perftest=MOCK_PERFTEST.format(python=sys.executable))
        outcome = self.bench("--row=get-bandwidth:tcp:1k:4", "--ucx", ucx, status=1)
        self.assertIn("drop-in for UCX 9.9 did not run on Plait", outcome.stderr)
        self.assertRegex(outcome.stdout, r"1 KiB, 4 in flight \| \S+ M/s \| 2\.00 M/s \|  \|")

    def test_the_sweep_steps_past_each_threshold(self) -> None:
        sizes = plans.swept_sizes(plans.Setup(PROGRAMS.parent, [], [], "", 4), "shm")
        self.assertEqual(sizes[:4], [1, 2, 4, 49])
        self.assertGreater(len(sizes), 4)
