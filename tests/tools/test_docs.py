"""The manual: its C compiles, its links lead somewhere, and its reference is the headers'."""

import functools
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from harness import ROOT, ToolTest

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md")), *sorted(ROOT.glob("tests/*/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
STRICT = ("-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wno-unused")

# What a snippet may use without declaring it.
GIVEN = """
#include <plait/plait.h>
extern plait_context *context;
extern plait_worker *worker;
extern plait_pool *pool;
extern plait_endpoint *endpoint;
extern plait_region *region;
extern plait_key *key;
extern plait_team *team;
extern plait_schedule *schedule;
extern plait_request request, first, second, flush;
extern plait_status status;
extern plait_buffer buffer;
extern uint64_t tag;
extern int timeout_ms;
extern unsigned count, rank;
extern size_t size, length, limit, offset, bytes, n, my_count, counts[];
extern void *data, *record, *gpu_pointer, *in, *out, *local, *total, *mine, *all;
extern const void *their_address, *their_key, *addresses[];
"""


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each relative link."""
    targets = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [(page.parent / name if name else page, anchor) for name, anchor in targets]


@functools.cache
def anchors(page: Path) -> set[str]:
    """As GitHub makes them: a repeated heading gets a number."""
    titles = re.findall(r"^#+ (.*)", re.sub(r"\]\(.*?\)", "", prose(page)), re.MULTILINE)
    names = Counter(re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles)
    return {f"{name}-{i}" if i else name for name, count in names.items() for i in range(count)}


def squeeze(code: str) -> str:
    return " ".join(code.split())


def contents(paths: Iterable[Path]) -> str:
    return "".join(path.read_text() for path in sorted(paths))


def own_snippets(page: Path) -> list[tuple[int, str]]:
    """With their lines, those that are not cut from a source file which the page links to."""
    text = page.read_text()
    built = squeeze(contents({path for path, _ in links(page) if path.suffix in (".c", ".h")}))
    return [
        (text.count("\n", 0, block.start(2)) + 1, block[2])
        for block in FENCED.finditer(text)
        if block[1] == "c" and squeeze(block[2]) not in built
    ]


class Docs(ToolTest):
    def test_snippets_compile(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        sources: list[Path] = []
        for page in PAGES:
            for line, code in own_snippets(page):
                source = f'#line {line} "{page.relative_to(ROOT)}"\n{code}'
                if "#include" not in code:
                    source = f"{GIVEN}void snippet(void) {{\n{source}}}\n"
                sources.append(Path(folder.name) / f"{len(sources)}.c")
                sources[-1].write_text(source)
        self.assertTrue(sources)
        compiler = os.environ["TEST_COMPILER"]
        self.execute(compiler, *STRICT, f"-I{ROOT / 'include'}", "-fsyntax-only", *sources)

    def test_c_is_marked_as_c(self) -> None:
        for page in PAGES:
            text = FENCED.sub(lambda block: "" if block[1] else block[2], page.read_text())
            calls = re.findall(r"^[^`\n]*\bplait_\w+\(.*\);", text, re.MULTILINE)
            self.assertEqual(calls, [], f"{page}: put these in a ```c block")

    def test_the_guide_quotes_the_examples(self) -> None:
        self.assertEqual(own_snippets(DOCS / "guide.md"), [])

    def test_links_resolve(self) -> None:
        broken = [
            f"{page.relative_to(ROOT)}: {path.name}#{anchor}"
            for page in PAGES
            for path, anchor in links(page)
            if not path.exists()
            or (anchor and path.suffix == ".md" and anchor not in anchors(path))
        ]
        self.assertEqual(broken, [])

    def test_the_reference_is_up_to_date(self) -> None:
        made = self.execute(sys.executable, ROOT / "scripts/api_reference.py").stdout
        is_same = made == (DOCS / "api.md").read_text()
        self.assertTrue(is_same, "the headers have changed: scripts/api_reference.py >docs/api.md")

    def test_the_reference_has_every_exported_call(self) -> None:
        public = (ROOT / "src/libplait.map").read_text().split("PLAIT_PRIVATE {")[0]
        calls = set(re.findall(r"(plait_\w+);", public))
        self.assertIn("plait_tag_send", calls)
        headings = re.findall(r"^### .*", prose(DOCS / "api.md"), re.MULTILINE)
        self.assertEqual(calls - set(re.findall(r"\w+", "".join(headings))), set())

    def test_the_pages_for_newcomers_name_only_what_exists(self) -> None:
        code = contents([*ROOT.glob("include/plait/*.h"), DOCS / "settings.md"])
        for page in ("guide.md", "from-ucp.md", "mpi.md"):
            named = set(re.findall(r"`((?:plait|PLAIT)_\w+)", prose(DOCS / page)))
            self.assertEqual(named - set(re.findall(r"\w+", code)), set(), page)
