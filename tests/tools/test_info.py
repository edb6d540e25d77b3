"""`plait info`."""

import json

from harness import PLAIT, Settings, ToolTest


class Info(ToolTest):
    def test_text(self) -> None:
        text = self.execute(PLAIT, "info").stdout
        for word in ("self", "shm", "tcp", "lo", "PLAIT_TRANSPORTS", "PLAIT_DEVICES", "PLAIT_LOG"):
            self.assertRegex(text, rf"\b{word}\b")

    def test_json(self) -> None:
        report = json.loads(self.execute(PLAIT, "info", "--json").stdout)
        self.assertLessEqual({"transports", "devices", "settings"}, set(report))

    def test_lists_the_variables_that_it_ignores(self) -> None:
        names = ["PLAIT_A, PLAIT_B", 'PLAIT_"', "PLAIT_" + "X" * 300]
        outcome = self.execute(PLAIT, "info", "--json", settings=dict.fromkeys(names, "1"))
        self.assertCountEqual(json.loads(outcome.stdout)["ignored"], names)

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

    def lending(self, settings: Settings) -> set[tuple[str, int]]:
        devices = json.loads(self.execute(PLAIT, "info", "--json", settings=settings).stdout)
        return {
            (row["transport"], row["lend_min"]) for row in devices["devices"] if "lend_min" in row
        }

    def test_shows_from_what_size_tcp_lends(self) -> None:
        late = {"PLAIT_RENDEZVOUS_THRESHOLD": "2m"}
        self.assertEqual(self.lending(late), {("tcp", 2097152)})
        self.assertEqual(self.lending({"PLAIT_RENDEZVOUS_THRESHOLD": "1"}), {("tcp", 1048576)})
        self.assertEqual(self.lending({"PLAIT_TCP_ZERO_COPY": "off"}), set())
        text = self.execute(PLAIT, "info", settings=late).stdout
        self.assertRegex(text, r"tcp/lo .*; lends from 2097152 bytes\n")

    def test_shows_from_what_size_regions_are_read_in_place(self) -> None:
        for direct, expected in (("on", {"shm": 12288}), ("off", {})):
            shown = self.execute(PLAIT, "info", "--json", settings={"PLAIT_SHM_DIRECT": direct})
            rows = [row for row in json.loads(shown.stdout)["devices"] if "view_min" in row]
            self.assertEqual({row["transport"]: row["view_min"] for row in rows}, expected)

    def obstacles(self, script: str, wrapper: str = "", transports: str = "all") -> str:
        """What `plait info` finds once the script has run in namespaces of its own."""
        shell = ("unshare", "--map-root-user", "--net", "--mount", "sh", "-ec")
        if self.start(*shell, "true").wait(self.patience_seconds) != 0:
            self.cannot_run("needs user namespaces")
        script = f'ip link set lo up; {script}; exec {wrapper} "$0" info --json'
        outcome = self.execute(*shell, script, PLAIT, settings={"PLAIT_TRANSPORTS": transports})
        found = json.loads(outcome.stdout)["obstacles"]
        return "\n".join(f"{row['name']}: {row['text']}" for row in found)

    def test_points_out_small_socket_buffers(self) -> None:
        def limits(receive: int, send: int) -> str:
            return (
                f"echo 4096 16384 {receive} >/proc/sys/net/ipv4/tcp_rmem; "
                f"echo 4096 16384 {send} >/proc/sys/net/ipv4/tcp_wmem"
            )

        enough = 4 << 20
        remedy = "socket-buffers: socket buffers.*raise.*tcp_rmem.*tcp_wmem"
        self.assertRegex(self.obstacles(limits(enough - 1, enough)), remedy)
        self.assertRegex(self.obstacles(limits(enough, enough - 1)), remedy)
        self.assertNotRegex(self.obstacles(limits(enough, enough)), remedy)
        self.assertNotRegex(self.obstacles(limits(65536, 65536), transports="shm"), remedy)

    def test_points_out_yama(self) -> None:
        for scope, capable, denied in ((0, 0, 0), (1, 0, 1), (2, 1, 0), (3, 1, 1)):
            with self.subTest(scope=scope, capable=capable):
                found = self.obstacles(
                    "mount -t tmpfs none /proc/sys/kernel; mkdir /proc/sys/kernel/yama; "
                    f"echo {scope} >/proc/sys/kernel/yama/ptrace_scope",
                    "" if capable else "setpriv --bounding-set -sys_ptrace",
                )
                self.assertEqual("kernel.yama.ptrace_scope to 0" in found, bool(denied), found)

    def test_locked_memory_does_not_matter_without_cards(self) -> None:
        self.assertNotIn("locked memory", self.obstacles("ulimit -l 0"))
