"""`plait perf` with both sides on this host, when all goes well."""

import itertools
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from harness import BRIEFLY, PLAIT, Settings, ToolTest, results

TESTS = ["tag-latency", "tag-bandwidth"]
ONE_SIDED = ["put-latency", "put-bandwidth", "get-bandwidth", "atomic-latency"]
FIELDS = ["test", "transport", "bytes", "latency_us", "mib_per_s", "msg_per_s"]


class Perf(ToolTest):
    def perf(self, *arguments: str, settings: Settings | None = None) -> list[dict[str, Any]]:
        outcome = self.execute(PLAIT, "perf", "--json", *BRIEFLY, *arguments, settings=settings)
        self.assertEqual(outcome.stderr, "")
        return results(outcome)

    def test_verified_sweep_over_each_transport(self) -> None:
        for transport in ("self", "shm", "tcp"):
            with self.subTest(transport):
                rows = self.perf("--transport", transport, "--verify")
                sizes = sorted({row["bytes"] for row in rows})
                self.assertLessEqual({8, 1 << 20}, set(sizes))
                self.assertEqual(
                    [(row["transport"], row["test"], row["bytes"]) for row in rows],
                    list(itertools.product([transport], TESTS, sizes)),
                )

    def test_active_messages_and_streams(self) -> None:
        tests = ("am-latency", "am-bandwidth", "stream-bandwidth")
        for test, transport in itertools.product(tests, ("self", "shm", "tcp")):
            with self.subTest(test=test, transport=transport):
                rows = self.perf(test, "--transport", transport, "--verify")
                self.assertEqual(
                    {(row["test"], row["transport"]) for row in rows}, {(test, transport)}
                )
                self.assertLessEqual({8, 1 << 20}, {row["bytes"] for row in rows})

    def test_one_sided(self) -> None:
        for test, transport in itertools.product(ONE_SIDED, ("self", "shm", "tcp")):
            with self.subTest(test=test, transport=transport):
                size = 8 if test == "atomic-latency" else 1 << 20
                for more in ([], ["--verify", "--window", "4"]):
                    [row] = self.perf(test, "--transport", transport, "--size", str(size), *more)
                    self.assertEqual(
                        (row["test"], row["transport"], row["bytes"]), (test, transport, size)
                    )

    def test_one_sided_sweeps(self) -> None:
        rows = self.perf("atomic-latency", "--verify")
        self.assertEqual([row["bytes"] for row in rows], [4, 8] * 2)
        for arguments in (["put-latency"], ["get-bandwidth", "--verify"]):
            self.assertLessEqual({8, 1 << 20}, {row["bytes"] for row in self.perf(*arguments)})

    def test_one_sided_at_odd_sizes(self) -> None:
        for test, size in itertools.product(("put-bandwidth", "get-bandwidth"), (0, 13, 300001)):
            with self.subTest(test=test, size=size):
                rows = self.perf(test, "--size", str(size), "--verify")
                self.assertEqual([row["bytes"] for row in rows], [size] * 2)

    def test_every_bandwidth_test_over_a_pool(self) -> None:
        kinds = ("put", "get", "am", "tag", "stream")
        cases = (("self", "8"), ("shm", "8"), ("shm", "300k"), ("tcp", "8"), ("tcp", "300k"))
        for kind, (transport, size) in itertools.product(kinds, cases):
            with self.subTest(kind=kind, transport=transport, size=size):
                arguments = ("--transport", transport, "--size", size, "--window", "4", "--verify")
                [row] = self.perf(f"{kind}-bandwidth", "--threads", "3", *arguments)
                self.assertEqual((row["transport"], row["threads"]), (transport, 3))

    def test_each_thread_of_a_pool_has_a_lane(self) -> None:
        for transport, lane in (("shm", "shm/memory"), ("tcp", "tcp/lo")):
            with self.subTest(transport), tempfile.TemporaryDirectory() as folder:
                arguments = ("put-bandwidth", "--threads", "3", "--transport", transport)
                [row] = self.perf(*arguments, "--size", "8", settings={"PLAIT_STATS_DIR": folder})
                self.assertEqual(list(row), [*FIELDS, "threads"])
                sides = [json.loads(path.read_text()) for path in Path(folder).iterdir()]
                self.assertEqual(
                    [(side["workers"], side["lanes"][lane]["connections"]) for side in sides],
                    [(3, 3), (3, 3)],
                )

    def test_default_is_both_tests_over_shm_and_tcp(self) -> None:
        rows = self.perf("--size", "8")
        self.assertEqual(
            [(row["transport"], row["test"]) for row in rows],
            list(itertools.product(["shm", "tcp"], TESTS)),
        )

    def test_json_fields_agree(self) -> None:
        for row in self.perf("--size", "64 KiB", "--transport", "shm"):
            self.assertEqual(list(row), FIELDS)
            self.assertEqual(row["bytes"], 65536)
            self.assertAlmostEqual(row["latency_us"] * row["msg_per_s"] / 1e6, 1, places=3)
            self.assertAlmostEqual(row["mib_per_s"] * 16 / row["msg_per_s"], 1, places=3)

    def test_odd_sizes_and_windows(self) -> None:
        for size, window in ((0, 64), (1, 1), (13, 1000), (300001, 3)):
            with self.subTest(size=size, window=window):
                rows = self.perf("--size", str(size), "--window", str(window), "--verify")
                self.assertEqual([row["bytes"] for row in rows], [size] * 4)

    def test_table(self) -> None:
        outcome = self.execute(PLAIT, "perf", "tag-latency", "--size=4k", *BRIEFLY)
        table = r"tag-latency over {}\n +size +latency \(us\) .*\n +4 KiB( +[\d.]+){{3}}\n"
        self.assertRegex(outcome.stdout, f"^{table.format('shm')}\n{table.format('tcp')}$")

    def test_variable_chooses_the_transport_unless_the_option_does(self) -> None:
        for option, expected in (([], "tcp"), (["--transport", "SHM"], "shm")):
            rows = self.perf("--size", "8", *option, settings={"PLAIT_TRANSPORTS": "tcp"})
            self.assertEqual([row["transport"] for row in rows], [expected] * 2)

    def test_one_cpu(self) -> None:
        allowed = os.sched_getaffinity(0)
        self.addCleanup(os.sched_setaffinity, 0, allowed)
        os.sched_setaffinity(0, {max(allowed)})
        self.assertEqual(len(self.perf("--size", "8", "--verify")), 4)
        self.assertEqual(len(self.perf("put-latency", "--size", "8")), 2)
