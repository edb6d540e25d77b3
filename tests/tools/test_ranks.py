"""The collective tests of `plait perf` with ranks that it starts itself, and the example job."""

import itertools
import os
import re
import signal
from typing import Any

from harness import (
    BRIEFLY,
    PLAIT,
    PROGRAMS,
    Process,
    ToolTest,
    children_of,
    damage,
    has_ended,
    results,
)

TESTS = ("barrier", "allreduce", "broadcast", "alltoall")
FIELDS = ["test", "transport", "bytes", "latency_us", "mib_per_s", "msg_per_s", "ranks"]


class Collectives(ToolTest):
    def perf(self, *arguments: str) -> list[dict[str, Any]]:
        outcome = self.execute(PLAIT, "perf", "--json", *BRIEFLY, *arguments)
        self.assertEqual(outcome.stderr, "")
        return results(outcome)

    def test_verified_sweeps_of_two_ranks(self) -> None:
        for test in TESTS:
            with self.subTest(test):
                rows = self.perf(test, "--verify")
                sizes = sorted({row["bytes"] for row in rows})
                self.assertLessEqual({0} if test == "barrier" else {8, 1 << 20}, set(sizes))
                self.assertEqual(
                    [(row["test"], row["ranks"], row["transport"], row["bytes"]) for row in rows],
                    list(itertools.product([test], [2], ["shm", "tcp"], sizes)),
                )

    def test_other_numbers_of_ranks(self) -> None:
        for test, ranks in itertools.product(TESTS, (1, 5)):
            with self.subTest(test=test, ranks=ranks):
                size = "0" if test == "barrier" else "30004"
                rows = self.perf(test, "--ranks", str(ranks), "--size", size, "--verify")
                transports = ["self", "self"] if ranks == 1 else ["shm", "tcp"]
                self.assertEqual(
                    [(row["ranks"], row["transport"]) for row in rows],
                    list(itertools.product([ranks], transports)),
                )

    def test_json_fields_agree(self) -> None:
        [row] = self.perf("allreduce", "--ranks", "3", "--size", "64k", "--transport", "shm")
        self.assertEqual(list(row), FIELDS)
        self.assertAlmostEqual(row["latency_us"] * row["msg_per_s"] / 1e6, 1, places=3)
        self.assertAlmostEqual(row["mib_per_s"] * 16 / row["msg_per_s"], 1, places=3)

    def test_table(self) -> None:
        outcome = self.execute(PLAIT, "perf", "barrier", "--ranks=3", "--transport=tcp", *BRIEFLY)
        table = r"barrier of 3 ranks over tcp\n +size .* collectives/s\n +0 B( +[\d.]+){3}\n"
        self.assertRegex(outcome.stdout, f"^{table}$")

    def test_verify_finds_damage(self) -> None:
        cases = (
            ("barrier", "0", "hurry", r"barrier \d+ ended before rank \d had entered it"),
            ("allreduce", "4000", "flip 3999", "sum 1 differs at element 999 of 1000"),
            ("broadcast", "4000", "flip 3999", "message 1 differs at byte 3999 of 4000"),
            ("alltoall", "4000", "flip 3999", "message 1 differs at byte 3999 of 4000"),
        )
        for test, size, how, said in cases:
            with self.subTest(test):
                command = ("perf", test, "--ranks", "3", "--size", size, "--verify", *BRIEFLY)
                outcome = self.execute(PLAIT, *command, status=1, settings=damage(how))
                self.assertRegex(outcome.stderr, rf"\Aplait: (rank \d: )?{said}.*\n\Z")
                self.assertEqual(outcome.stdout, "")

    def test_size_beyond_memory(self) -> None:
        outcome = self.execute(PLAIT, "perf", "alltoall", "--size", "1000000 GiB", status=1)
        self.assertIn("need more memory than this host has", outcome.stderr)

    def test_a_launcher_without_pmix(self) -> None:
        hydra = {"PMI_RANK": "0"}
        outcome = self.execute(PLAIT, "perf", "barrier", status=1, settings=hydra)
        self.assertRegex(outcome.stderr, "no launcher with PMIx|built without <pmix.h>")
        outcome = self.execute(PLAIT, "perf", "barrier", "--ranks=2", status=2, settings=hydra)
        self.assertIn("leave --ranks out", outcome.stderr)


class Ranks(ToolTest):
    def start_ranks(self, *arguments: str) -> tuple[Process, list[int]]:
        """Returns the command and its children, in a run that does not end by itself."""
        command = ("perf", "barrier", "--ranks", "3", "--time", "86400", *arguments)
        parent = self.start(PLAIT, *command)
        self.until(lambda: len(children_of(parent.pid)) == 2)
        return parent, children_of(parent.pid)

    def test_killed_child(self) -> None:
        for transport in ("shm", "tcp"):
            parent, children = self.start_ranks("--transport", transport, "--timeout", "2")
            os.kill(children[0], signal.SIGKILL)
            self.assertRegex(self.finish(parent, 1).stderr, r"\Aplait: .+\n\Z")
            self.assertTrue(all(map(has_ended, children)))

    def test_stopped_child(self) -> None:
        parent, children = self.start_ranks("--timeout", "0.5")
        os.kill(children[0], signal.SIGSTOP)
        self.assertRegex(self.finish(parent, 1).stderr, "silent for 0.5 s|started within 0.5 s")
        self.assertTrue(all(map(has_ended, children)))

    def test_killed_parent_takes_its_children_along(self) -> None:
        parent, children = self.start_ranks()
        parent.kill()
        self.until(lambda: all(map(has_ended, children)))


class Training(ToolTest):
    def test_the_job_loses_a_rank_and_finishes(self) -> None:
        for settings in ({}, {"PLAIT_TRANSPORTS": "tcp"}):
            said = self.execute(PROGRAMS / "training", settings=settings).stdout
            self.assertRegex(said, r"A rank is lost.* 3 go on from step \d+\.\n")
            fit = re.search(r"3 ranks have finished 200 steps: y = (.+) x \+ (.+)\n", said)
            assert fit, said
            self.assertAlmostEqual(float(fit[1]), 3, places=2)
            self.assertAlmostEqual(float(fit[2]), 2, places=2)
