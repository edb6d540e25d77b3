"""The library has the ABI of each earlier release, and the check tells breaches from additions."""

import shutil
import tempfile
from pathlib import Path

from abi import breaches, describe
from harness import ROOT, ToolTest
from releases import CURRENT, RECORDED

# Each is what to replace in the headers, and with what.
ADDITIONS = [
    ("} plait_team_options;", "void *later;\n} plait_team_options;"),
    ("} plait_am;", "void *later;\n} plait_am;"),
    ("uint32_t reserved;\n} plait_listener_info;", "unsigned later;\n} plait_listener_info;"),
    ("PLAIT_OK = 0,", "PLAIT_OK = 0, PLAIT_LATER = 100,"),
    ("void plait_team_close(", "void plait_later(void);\nvoid plait_team_close("),
]
BREACHES = [
    ("} plait_tag_info;", "void *later;\n} plait_tag_info;"),
    ("uint64_t key;", "void *later; uint64_t key;"),
    ("uint64_t key;", "double key; void *later;"),
    ("uint64_t key;", "uint64_t name;"),
    ("plait_lane_state state;", "plait_lane_state state; int in_padding;"),
    ("uint64_t opaque[", "uint64_t opaque[1 + "),
    ("PLAIT_END = 3", "PLAIT_END = 4"),
    ("PLAIT_END = 3", "PLAIT_OVER = 3"),
    ("void plait_team_close(", "void plait_team_end("),
    ("plait_team_member(const ", "plait_team_member(int more, const "),
    ("plait_team_rank(const ", "plait_team_rank("),
    ("(*plait_exchange)(", "(*plait_exchange)(int more, "),
]


class Abi(ToolTest):
    def setUp(self) -> None:
        if not shutil.which("abidiff"):
            self.cannot_run("needs abigail-tools")

    def described_with(self, old: str, new: str) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            headers = shutil.copytree(ROOT / "include", Path(scratch) / "include")
            paths = [path for path in headers.glob("plait/*.h") if old in path.read_text()]
            self.assertTrue(paths, f"no header has '{old}'")
            paths[0].write_text(paths[0].read_text().replace(old, new))
            return describe(headers)

    def test_this_release_has_a_record(self) -> None:
        self.assertIn(CURRENT, RECORDED, "build the target record_release")

    def test_each_recorded_abi_holds(self) -> None:
        described = describe()
        for release in RECORDED:
            if report := breaches((release / "abi.xml").read_text(), described):
                self.fail(f"programs built against {release.name} would break: {report}")

    def test_additions_pass_and_breaches_do_not(self) -> None:
        described = describe()
        for change in ADDITIONS:
            with self.subTest(change):
                self.assertEqual(breaches(described, self.described_with(*change)), "")
        for change in BREACHES:
            with self.subTest(change):
                report = breaches(described, self.described_with(*change))
                self.assertRegex(report, r"[1-9]\d* (Removed|Changed)")
