"""`plait perf --memory` and the search for a GPU, on whichever driver is found."""

from harness import BRIEFLY, PLAIT, PROGRAMS, ToolTest, results

TESTS = "tag-latency tag-bandwidth am-bandwidth stream-bandwidth put-bandwidth get-bandwidth"
PAIRINGS = ["cuda,cuda", "cuda,host", "host,cuda", "cuda-managed,cuda"]
NO_DEVICE = {"CUDA_VISIBLE_DEVICES": ""}


class Memory(ToolTest):
    def verify(self, test: str, transport: str, memory: str, size: int) -> None:
        with self.subTest(test=test, transport=transport, memory=memory, size=size):
            choice = ("--transport", transport, "--memory", memory, "--size", str(size))
            briefly = ("--window", "4", "--timeout", "60", *BRIEFLY)
            outcome = self.execute(PLAIT, "perf", test, *choice, *briefly, "--verify", "--json")
            found = [(row["transport"], row["memory"], row["bytes"]) for row in results(outcome)]
            self.assertEqual(found, [(transport, memory, size)])

    def test_every_byte_arrives_in_every_pairing(self) -> None:
        for transport in ("shm", "tcp"):
            for test in TESTS.split():
                self.verify(test, transport, "cuda,cuda", 100)
                for memory in PAIRINGS:
                    self.verify(test, transport, memory, 1_200_003)

    def test_one_worker_sends_to_itself(self) -> None:
        for size in (0, 100, 1_200_003):
            self.verify("tag-bandwidth", "self", "cuda,cuda", size)

    def test_the_table_names_the_memory(self) -> None:
        outcome = self.execute(PLAIT, "perf", "--memory", "cuda", "--size", "8", *BRIEFLY)
        self.assertIn("tag-latency over shm, cuda memory here and cuda there", outcome.stdout)

    def test_a_side_without_a_device_says_so(self) -> None:
        for memory in ("cuda,host", "host,cuda"):
            outcome = self.execute(PLAIT, "perf", "--memory", memory, status=1, settings=NO_DEVICE)
            self.assertIn("cannot start CUDA", outcome.stderr)

    def test_the_probe_skips_with_the_reason(self) -> None:
        probe = PROGRAMS / "test_cuda_probe"
        self.execute(probe)
        outcome = self.execute(probe, status=77, settings={**NO_DEVICE, "CI": ""})
        self.assertIn("Skipped: cannot start CUDA", outcome.stderr)
