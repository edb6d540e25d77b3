"""The ABI as libabigail describes it, and how a later one may differ.

What is described is a stand-in, with the library's name and symbols, and the headers' prototypes
over empty bodies. The library's own debug information would show the insides of opaque types, and
depends on how it was built."""

import re
import subprocess
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

from harness import PATIENCE_SECONDS, ROOT
from releases import COMPILE, LIBRARY, exported, output

PLAIN = ("--no-architecture", "--no-corpus-path", "--no-comp-dir-path", "--no-elf-needed")
BRIEF = ("--no-show-locs", "--no-parameter-names", "--short-locs", "--type-id-style", "hash")
# They have no struct_size, as only Plait makes them.
MADE_BY_PLAIT = {"plait_am", "plait_lane_event"}


def code_of(headers: Path) -> str:
    text = "".join(path.read_text() for path in sorted(headers.glob("plait/*.h")))
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


def describe(headers: Path = ROOT / "include") -> str:
    prototypes = re.findall(r"^(?!static|typedef)(\w.*\bplait_\w+\([^;]*);", code_of(headers), re.M)
    # The first line keeps the insides of FILE out, which differ between C libraries.
    source = "#define __struct_FILE_defined 1\n#include <plait/plait.h>\n"
    source += "".join(f"{prototype} {{ __builtin_trap(); }}\n" for prototype in prototypes)
    versions: dict[str, str] = {}
    for name, _, version in (symbol.partition("@@") for symbol in exported(LIBRARY)):
        versions[version] = versions.get(version, "") + f"{name}; "
    script = [f"{key} {{ {names}}};" for key, names in versions.items() if "PRIVATE" not in key]
    soname = re.findall(r"\(SONAME\).*\[(.*)\]", output("readelf", "--dynamic", LIBRARY))[0]
    with tempfile.TemporaryDirectory() as scratch:
        code, symbols, stand_in = (Path(scratch) / f"plait.{end}" for end in ("c", "map", "so"))
        code.write_text(source)
        symbols.write_text("\n".join(script))
        linking = f"-Wl,-soname={soname},--version-script={symbols}"
        options = (f"-I{headers}", "-gdwarf-4", "-shared", "-fPIC", "-nostdlib", linking)
        output(*COMPILE, *options, code, "-o", stand_in)
        return output("abidw", *PLAIN, *BRIEF, stand_in)


def offset(member: ET.Element) -> int:
    return int(member.attrib["layout-offset-in-bits"])


def hide_new_fields(old: ET.Element, new: ET.Element) -> None:
    """They may follow the old size, padding and all, or take the place of a last `reserved`."""
    names = [member[0].attrib["name"] for member in old]
    size = int(old.attrib["size-in-bits"])
    grows = names[0] == "struct_size" or old.attrib["name"] in MADE_BY_PLAIT
    if grows and int(new.get("size-in-bits", 0)) > size:
        new.set("size-in-bits", str(size))
    free_from = offset(old[-1]) if names[-1] == "reserved" else size
    for struct in (old, new):
        struct[:] = [member for member in struct if offset(member) < free_from]


def hide_new_enumerators(old: ET.Element, new: ET.Element) -> None:
    known = {child.get("name") for child in old}
    new[:] = [child for child in new if child.get("name") in known]


def breaches(recorded: str, described: str) -> str:
    """abidiff's report of all that differs, but for additions. Its own suppressions would hide a
    struct's other changes with them, and it takes a new name or a lost `const` to be harmless."""
    old, new = ET.fromstring(recorded), ET.fromstring(described)
    for tag, hide in (("class-decl", hide_new_fields), ("enum-decl", hide_new_enumerators)):
        later = {each.attrib["name"]: each for each in new.iter(tag)}
        for each in old.iter(tag):
            if len(each) > 0 and each.attrib["name"] in later:
                hide(each, later[each.attrib["name"]])
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch) / "old.xml", Path(scratch) / "new.xml"]
        for path, tree in zip(files, (old, new), strict=True):
            path.write_text(ET.tostring(tree, "unicode").replace('"', "'"))
        command = ["abidiff", "--no-default-suppression", "--harmless", "--no-added-syms", *files]
        done = subprocess.run(
            list(map(str, command)),
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
    return f"status {done.returncode}\n{done.stdout}{done.stderr}" if done.returncode else ""
