"""`plait perf` with both sides on this host, when a message is spoiled or a side goes away."""

import itertools
import os
import signal

from harness import BRIEFLY, PLAIT, Process, ToolTest, children_of, damage, has_ended


class Damage(ToolTest):
    def complaint(self, how: str, *arguments: str) -> str:
        command = ("perf", *arguments, "--verify", *BRIEFLY)
        outcome = self.execute(PLAIT, *command, status=1, settings=damage(how))
        self.assertEqual(outcome.stdout, "")
        return outcome.stderr

    def test_flipped_bit(self) -> None:
        tests = ("tag-latency", "tag-bandwidth")
        for test, transport in itertools.product(tests, ("self", "shm", "tcp")):
            with self.subTest(test=test, transport=transport):
                said = self.complaint("flip 5", test, "--transport", transport, "--size", "8")
                self.assertIn("message 1 differs at byte 5 of 8", said)

    def test_spoiled_access(self) -> None:
        cases = (
            ("put-latency", "8", "flip 5", "message 1 differs at byte 5 of 8"),
            ("put-bandwidth", "1000003", "flip 1000002", "differs at byte 1000002 of 1000003"),
            ("get-bandwidth", "64", "halve", "message 1 differs"),
            ("atomic-latency", "4", "flip 3", "the word differs"),
            ("atomic-latency", "8", "flip 7", "the word differs"),
        )
        for (test, size, how, said), transport in itertools.product(cases, ("self", "shm", "tcp")):
            with self.subTest(test=test, size=size, transport=transport):
                arguments = (test, "--transport", transport, "--size", size)
                self.assertIn(said, self.complaint(how, *arguments))

    def test_every_part_of_a_long_message_is_checked(self) -> None:
        for offset in (0, 500000, 1000002):
            said = self.complaint(f"flip {offset}", "tag-bandwidth", "--size", "1000003")
            self.assertIn(f"differs at byte {offset} of 1000003", said)

    def test_short_message(self) -> None:
        self.assertIn("63 bytes instead of 64", self.complaint("shorten", "--size", "64"))

    def test_repeated_message(self) -> None:
        self.assertIn("message 1 differs", self.complaint("repeat", "--size", "64"))


class Sides(ToolTest):
    def start_pair(self, *arguments: str) -> tuple[Process, int]:
        """Returns the command and its child, once they are some way into a sweep."""
        parent = self.start(PLAIT, "perf", "--json", "--time", "0.1", *arguments)
        assert parent.stdout
        self.assertIn("latency_us", parent.stdout.readline())
        [child] = children_of(parent.pid)
        return parent, child

    def test_pinned_apart(self) -> None:
        if len(os.sched_getaffinity(0)) < 2:
            self.cannot_run("needs two CPUs")
        parent, child = self.start_pair()
        [own], [other] = os.sched_getaffinity(parent.pid), os.sched_getaffinity(child)
        self.assertNotEqual(own, other)

    def test_killed_child(self) -> None:
        tests = ("tag-latency", "tag-bandwidth", "put-latency", "get-bandwidth")
        for test, transport in itertools.product(tests, ("shm", "tcp")):
            with self.subTest(test=test, transport=transport):
                parent, child = self.start_pair(test, "--transport", transport)
                os.kill(child, signal.SIGKILL)
                self.assertIn("lost the other side", self.finish(parent, 1).stderr)

    def test_stopped_child(self) -> None:
        parent, child = self.start_pair("--timeout", "1")
        os.kill(child, signal.SIGSTOP)
        self.assertIn("the other side has been silent for 1.0 s", self.finish(parent, 1).stderr)
        self.assertTrue(has_ended(child))

    def test_killed_parent_takes_even_a_stopped_child_along(self) -> None:
        parent, child = self.start_pair()
        os.kill(child, signal.SIGSTOP)
        parent.kill()
        self.until(lambda: has_ended(child))

    def test_size_beyond_memory(self) -> None:
        outcome = self.execute(PLAIT, "perf", "--size", "1000000 GiB", status=1)
        self.assertIn("need more memory than this host has", outcome.stderr)
