"""The drop-in as a file: what it exports, what it links, and where it is installed."""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CMAKE, BUILD, HEADERS, LIBDIR = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4]
LIBRARY = BUILD / "lib/plait/libucp.so.0"
SINCE_1_13 = {"ucp_dt_query", "ucp_memh_buffer_release", "ucp_memh_pack", "ucp_rkey_compare"}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def symbols(option: str) -> set[str]:
    return {line.split()[-1] for line in output("nm", "--dynamic", option, LIBRARY).splitlines()}


def declared() -> set[str]:
    text = "".join((HEADERS / "ucp/api" / name).read_text() for name in ("ucp.h", "ucp_compat.h"))
    code = re.sub(r"/\*.*?\*/|#define.*?[^\\]\n", "", text, flags=re.DOTALL)
    return set(re.findall(r"\b(ucp_\w+)\(", code)) - {"ucp_init"}


class Library(unittest.TestCase):
    def test_it_exports_the_public_functions_of_ucx_1_22_and_no_more(self) -> None:
        exported = symbols("--defined-only")
        self.assertEqual(exported, declared() | SINCE_1_13)
        self.assertEqual(len(exported), 114)

    def test_it_links_nothing_of_ucx(self) -> None:
        needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "--dynamic", LIBRARY))
        self.assertIn("libplait.so.1", needed)
        self.assertEqual([name for name in needed if name.startswith("libuc")], [])
        imported = symbols("--undefined-only")
        self.assertEqual([name for name in imported if re.match(r"uc[mpst]_|pl_", name)], [])

    def test_it_is_installed_in_a_folder_of_its_own_and_finds_libplait(self) -> None:
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
            first = Path(scratch) / "first"
            output(CMAKE, "--install", BUILD, "--prefix", first)
            libraries = first.rename(Path(scratch) / "moved") / LIBDIR
            library = libraries / "plait/libucp.so.0"
            self.assertEqual(list(libraries.rglob("libucp*")), [library])
            found = re.findall(r"libplait\S* => (.*) \(", output("ldd", library))
            self.assertEqual([Path(path).resolve().parent for path in found], [libraries.resolve()])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
