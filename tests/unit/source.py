"""Rules of the source: layers, exported names, and docs that agree with the code."""

import json
import re
import subprocess
import sys
import unittest
from pathlib import Path

ROOT, BUILD = Path(sys.argv[1]), Path(sys.argv[2])
EMULATOR = sys.argv[3:]  # Of a cross-build.
LAYERS = ["base", "memory", "transport", "link", "protocol", "collective", "api"]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def includes(folder: Path) -> list[tuple[Path, str]]:
    return [
        (path, name)
        for path in sorted(folder.rglob("*.[ch]"))
        for name in re.findall(r'^#include "([^"]+)"', path.read_text(), re.MULTILINE)
    ]


def symbols(*options: str | Path) -> set[str]:
    lines = output("nm", "--defined-only", "--extern-only", *options).splitlines()
    return {line.split()[2] for line in lines if len(line.split()) == 3}


class Source(unittest.TestCase):
    def test_includes_point_only_to_lower_layers(self) -> None:
        self.assertEqual(
            sorted(path.name for path in (ROOT / "src").iterdir() if path.is_dir()),
            sorted(LAYERS),
        )
        for rank, layer in enumerate(LAYERS):
            for path, name in includes(ROOT / "src" / layer):
                self.assertIn(name.split("/")[0], LAYERS[: rank + 1], f"{path}: {name}")

    def test_only_a_transport_includes_its_own_headers(self) -> None:
        for path, name in includes(ROOT / "src"):
            if name.count("/") > 1:
                self.assertEqual(path.parent, (ROOT / "src" / name).parent, f"{path}: {name}")

    def test_a_fork_knows_of_every_process_wide_mutex(self) -> None:
        owners = [
            path.name
            for path in (ROOT / "src").rglob("*.c")
            if re.search(r"^ *static pthread_mutex_t ", path.read_text(), re.MULTILINE)
        ]
        self.assertEqual(owners, ["fork.c"])

    def test_the_shared_library_exports_the_headers_with_a_version(self) -> None:
        expected = set()
        for version, pattern in (("PLAIT_1.0", "plait/*.h"), ("PLAIT_PRIVATE", "plait_private.h")):
            headers = "".join(path.read_text() for path in (ROOT / "include").glob(pattern))
            declared = re.findall(r"^(?!static|typedef)\w.*?\b(plait_\w+)\(", headers, re.MULTILINE)
            expected |= {version, *(f"{name}@@{version}" for name in declared)}
        self.assertEqual(symbols("--dynamic", BUILD / "lib/libplait.so"), expected)

    def test_the_static_library_claims_only_its_prefixes(self) -> None:
        names = symbols(BUILD / "lib/libplait.a")
        self.assertIn("plait_tag_send", names)
        self.assertEqual([name for name in names if not re.match(r"plait_|pl_|__odr", name)], [])

    def test_the_docs_give_every_setting_with_its_default(self) -> None:
        info = output(*EMULATOR, BUILD / "bin/plait", "info", "--json")
        settings = json.loads(info)["settings"]
        page = (ROOT / "docs/settings.md").read_text()
        rows = dict(re.findall(r"^\| `(PLAIT_\w+)` \| (?:`(.*?)`|none) \|", page, re.MULTILINE))
        self.assertEqual(rows, {name: entry["default"] for name, entry in settings.items()})


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
