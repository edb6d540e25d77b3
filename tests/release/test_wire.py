"""Workers exchange the very bytes that they did in each earlier release."""

import os

from harness import ToolTest
from releases import CURRENT, assert_kept
from wire import Names, constants, plain_samples, signed_samples

# These need a card or a GPU, or are never sent. Only their numbers are recorded.
UNSAMPLED = {"PAIRS", "LOAN", "RETURN", "SPURN", "ANSWER/FIRST"}


class Wire(ToolTest):
    def check(self, made: list[str], signed: bool) -> None:
        assert_kept(self, "wire.txt", made, "signed ", signed)

    def test_each_sample_is_still_written_and_understood(self) -> None:
        self.check(plain_samples(), signed=False)

    def test_so_is_each_signed_greeting(self) -> None:
        if os.environ["TEST_HAS_SODIUM"] != "ON":
            self.cannot_run("needs libsodium")
        self.check(signed_samples(), signed=True)

    def test_this_release_has_a_sample_of_every_greeting_and_frame(self) -> None:
        names = Names(constants())
        rows = [line.split() for line in (CURRENT / "wire.txt").read_text().splitlines()]
        for kind, known in (("greeting", names.greetings), ("frame", names.frames)):
            sampled = {row[1] for row in rows if row[0] == kind}
            self.assertEqual(set(known.values()) - sampled - UNSAMPLED, set())
