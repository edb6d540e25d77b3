"""The public headers: each compiles alone as C and C++, and what programs compile in stays."""

import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

INCLUDE = Path(sys.argv[1]) / "include"
HEADERS = sorted((INCLUDE / "plait").glob("*.h"))
TEXT = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in HEADERS), flags=re.DOTALL)
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{INCLUDE}"]
LANGUAGES = {"c": "-std=c11", "c++": "-std=c++17"}

# Macros and the members of unnamed enums, which no record of the library's ABI shows.
VALUES = {
    "ADDRESS_MAX": "1024",
    "ADDRESS_TEXT_MAX": "1664",
    "AM_EAGER": "1",
    "AM_HEADER_MAX": "4096",
    "AM_ID_MAX": "65535",
    "AM_RENDEZVOUS": "2",
    "BUFFER_LAID_OUT": "0x800000000000706b",
    "BUFFER_MEMORY_SHIFT": "56",
    "CALL_DATA_MAX": "1024",
    "COLLECTIVE_PER_RANK": "1",
    "EXPLANATION_MAX": "512",
    "FOREVER": "-1",
    "KEY_MAX": "256",
    "POOL_ADDRESS_MAX": "65535",
    "POOL_MAX": "64",
    "POOL_NEXT": "0xffffffffffffffff",
    "REGION_HARDWARE_ATOMICS": "1",
    "RIGHT_ATOMIC": "4",
    "RIGHT_GET": "1",
    "RIGHT_NONE": "8",
    "RIGHT_PUT": "2",
    "SOCKET_TEXT_MAX": "72",
    "TAG_ANY": "0",
    "TAG_EXACT": "0xffffffffffffffff",
    "TEAM_MAX": "32768",
    "WORKER_PROGRESS_THREAD": "2",
    "WORKER_SHARED": "1",
}

PROGRAM = """
#include <plait/plait.h>
#include <stdio.h>

#define CHECK(claim) check(claim, #claim)
#define CHECK_STRUCT(type, last) { \\
    type made = PLAIT_INIT(type); \\
    CHECK(made.struct_size == sizeof(type) && !made.last); \\
    CHECK(offsetof(type, last) + sizeof made.last == sizeof(type)); }

static void check(int holds, const char *claim)
{
    if (!holds)
        puts(claim);
}

int main(void)
{
    plait_layout layout = PLAIT_INIT(plait_layout);
    plait_request request = PLAIT_REQUEST_INIT;
    CHECK(sizeof request == 512 && !request.callback);
    CHECK(sizeof(plait_tag_info) == 24 && sizeof(plait_task) == 88);
    CHECK(plait_bytes(&layout, 5).data == &layout && plait_bytes(&layout, 5).size == 5);
    CHECK(plait_bytes_in(PLAIT_MEMORY_UNSTATED, &layout, 5).size == 5);
    CHECK(plait_bytes_in(PLAIT_MEMORY_HOST, &layout, 5).size == 0x8100000000000005);
    CHECK(plait_bytes_in(PLAIT_MEMORY_CUDA, &layout, 5).size == 0x8200000000000005);
    CHECK(plait_bytes_in(PLAIT_MEMORY_CUDA, &layout, 5).data == &layout);
    CHECK(plait_bytes_in(PLAIT_MEMORY_HOST, &layout, (size_t)1 << 56).size == SIZE_MAX);
    CHECK(plait_laid_out(&layout).data == &layout);
    CHECK(plait_laid_out(&layout).size == PLAIT_BUFFER_LAID_OUT);
    MORE
    return 0;
}
"""


def run(*command: str | Path) -> tuple[int, str]:
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def compilers() -> list[list[str]]:
    """A command for each installed compiler and language. gcc has C++ only with g++."""
    commands = [
        [name, "-x", language, standard]
        for name in ("gcc", "clang")
        for language, standard in LANGUAGES.items()
        if shutil.which(name)
    ]
    return [command for command in commands if run(*command, "-E", "/dev/null")[0] == 0]


class Headers(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.compilers = compilers()
        self.assertTrue(self.compilers, "neither gcc nor clang is installed")

    def test_each_compiles_alone(self) -> None:
        sources = [self.folder / header.stem for header in HEADERS]
        for source in sources:
            source.write_text(f"#include <plait/{source.name}.h>\n")
        for compiler in self.compilers:
            with self.subTest(compiler):
                self.assertEqual(run(*compiler, *STRICT, "-fsyntax-only", *sources), (0, ""))

    def test_every_macro_and_flag_has_a_value_here(self) -> None:
        names = set(re.findall(r"^#define PLAIT_(?!VERSION_)(\w+) ", TEXT, re.MULTILINE))
        for members in re.findall(r"^enum \{(.*?)\}", TEXT, re.MULTILINE | re.DOTALL):
            names |= set(re.findall(r"PLAIT_(\w+)", members))
        self.assertEqual(names - {"REQUEST_INIT"}, set(VALUES))

    def test_values_stay_and_structs_initialise_and_end_without_padding(self) -> None:
        """A field that is added in a struct's tail padding would not change its sizeof."""
        structs = re.findall(r"(plait_\w+) \{\s*size_t struct_size;[^}]*?(\w+);\s*\}", TEXT)
        self.assertEqual(len(structs), TEXT.count("size_t struct_size;"))
        lines = [f"CHECK_STRUCT({name}, {last})" for name, last in structs]
        lines += [f"CHECK(PLAIT_{name} == {value});" for name, value in VALUES.items()]
        source, program = self.folder / "source", self.folder / "program"
        source.write_text(PROGRAM.replace("MORE", "\n".join(lines)))
        for compiler in self.compilers:
            with self.subTest(compiler):
                self.assertEqual(run(*compiler, *STRICT, source, "-o", program), (0, ""))
                self.assertEqual(run(program), (0, ""))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
