"""`plait info`."""

import json

from harness import PLAIT, ToolTest


class Info(ToolTest):
    def test_text(self) -> None:
        text = self.execute(PLAIT, "info").stdout
        for word in ("self", "shm", "tcp", "lo", "PLAIT_TRANSPORTS", "PLAIT_DEVICES", "PLAIT_LOG"):
            self.assertRegex(text, rf"\b{word}\b")

    def test_json(self) -> None:
        report = json.loads(self.execute(PLAIT, "info", "--json").stdout)
        self.assertLessEqual({"transports", "devices", "settings"}, set(report))

    def test_follows_the_environment(self) -> None:
        outcome = self.execute(PLAIT, "info", "--json", settings={"PLAIT_TRANSPORTS": " TCP "})
        enabled = {row["name"]: row["enabled"] for row in json.loads(outcome.stdout)["transports"]}
        self.assertTrue(enabled["tcp"])
        self.assertFalse(enabled["shm"])

    def test_bad_setting_is_named_with_the_valid_values(self) -> None:
        outcome = self.execute(PLAIT, "info", status=2, settings={"PLAIT_TRANSPORTS": "pigeon"})
        for word in ("PLAIT_TRANSPORTS", "pigeon", "shm"):
            self.assertIn(word, outcome.stderr)

    def test_says_why_there_is_no_card(self) -> None:
        settings = {"PLAIT_DEVICES": "lo"}
        text = self.execute(PLAIT, "info", settings=settings).stdout
        self.assertRegex(text, r"verbs +on, but with no card: \w")
        self.execute(PLAIT, "info", settings=settings | {"PLAIT_TRANSPORTS": "^tcp"})
        settings["PLAIT_TRANSPORTS"] = "shm,verbs"
        outcome = self.execute(PLAIT, "info", status=2, settings=settings)
        self.assertRegex(outcome.stderr, r"asks for RDMA, but no card can be used: \w")
