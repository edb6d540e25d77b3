"""Which of the guest's cards and interfaces the settings choose, as `plait info` shows them."""

import json
import subprocess
import sys
import time
import unittest

PLAIT = sys.argv[1]


def info(**settings: str) -> subprocess.CompletedProcess[str]:
    environment = {f"PLAIT_{name}": value for name, value in settings.items()}
    command = [PLAIT, "info", "--json"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def devices(transport: str, **settings: str) -> dict[str, str]:
    rows = json.loads(info(**settings).stdout)["devices"]
    return {row["device"]: row["detail"] for row in rows if row["transport"] == transport}


class Devices(unittest.TestCase):
    def test_ports_are_chosen_by_name_and_use_ipv4(self) -> None:
        found = devices("verbs", DEVICES="rxe0,RXE3:1")
        self.assertEqual(list(found), ["rxe0:1", "rxe3:1"])
        self.assertIn("RoCE v2 192.0.2.1,", found["rxe0:1"])
        self.assertEqual(list(devices("verbs", DEVICES="^rxe0,rxe2:1")), ["rxe1:1", "rxe3:1"])
        self.assertIn("fe80::", devices("verbs", DEVICES="rxe0", VERBS_GID_INDEX="0")["rxe0:1"])

    def test_interfaces_that_are_left_out_only_set_up_rdma(self) -> None:
        self.assertIn("only to set up", devices("tcp", DEVICES="rxe0")["rail1"])
        self.assertNotIn("only to set up", devices("tcp", DEVICES="rxe0,rail1")["rail1"])
        found = devices("tcp", TRANSPORTS="verbs", DEVICES="rxe0,rail0")
        self.assertEqual(found, {"rail0": "192.0.2.1/24, only to set up RDMA"})
        self.assertEqual(list(devices("tcp", TRANSPORTS="tcp", DEVICES="rxe0,rail0")), ["rail0"])

    def test_asking_for_cards_that_cannot_be_used_is_explained(self) -> None:
        self.assertIn("leaves out every RDMA port", info(TRANSPORTS="verbs", DEVICES="lo").stderr)
        self.assertIn("rxe0:1: it has no GID", info(DEVICES="rxe0", VERBS_GID_INDEX="99").stderr)
        self.assertIn("rxe0:1, rxe1:1", info(DEVICES="rxe9").stderr)

    def test_a_port_that_is_down_is_kept(self) -> None:
        link = ["ip", "link", "set", "far1"]
        subprocess.run([*link, "down"], check=True)
        try:
            found = devices("verbs", DEVICES="rxe3")
        finally:
            subprocess.run([*link, "up"], check=True)
        self.assertRegex(found["rxe3:1"], r"198\.51\.100\.2,.*down")
        deadline = time.monotonic() + 60
        while "down" in str(devices("verbs")):
            self.assertLess(time.monotonic(), deadline)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
