#!/usr/bin/env python3
"""Prints the API reference, from the public headers: scripts/api_reference.py >docs/api.md

A header's first comment opens its section. Each run of declarations up to a blank line is an entry,
and the comment above it is its text. An entry whose text starts "Not for programs" is left out.
"""

import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

HEADERS = Path(__file__).resolve().parents[1] / "include" / "plait"

# Each header, in the order of reading.
TITLES = {
    "types": "Common rules and types",
    "status": "Statuses",
    "context": "Contexts",
    "worker": "Workers",
    "endpoint": "Endpoints",
    "listener": "Clients and servers",
    "request": "Requests",
    "buffer": "Buffers",
    "tag": "Tagged messages",
    "am": "Active messages",
    "stream": "Streams",
    "region": "Regions and keys",
    "access": "One-sided access",
    "lane": "Lanes",
    "pool": "Pools",
    "team": "Teams",
    "collective": "Collectives",
    "schedule": "Schedules",
}

PREFACE = """\
<!-- Edit the headers, and then: scripts/api_reference.py >docs/api.md -->
# API reference

This page is made from the headers. A program includes `<plait/plait.h>` alone, in C11 or C++17.
The [guide](guide.md) shows the calls at work.
"""

BOILERPLATE = re.compile(
    r"^#ifndef \w+_H\n#define \w+_H\n"
    r"|^#include .*\n"
    r'|^#ifdef __cplusplus\n(extern "C" \{|\})\n#endif\n'
    r"|^#if .*\n#error .*\n#endif\n"
    r"|^/\* clang-format o(n|ff) \*/\n"
    r"|^#endif\n\Z",
    re.MULTILINE,
)
FUNCTION_BODY = re.compile(r"\n\{\n.*?\n\}$", re.MULTILINE | re.DOTALL)
# A comment, and the code up to the next comment or the next blank line outside braces.
ENTRY = re.compile(r"(?:^/\*(.*?)\*/\n)?^([\w#].*?)\n(?=/|\n+\S|\n*\Z)", re.MULTILINE | re.DOTALL)
NAME = re.compile(
    r"^#define (\w+)"
    r"|^(?:typedef )?(?:struct|enum) (\w+)"
    r"|^typedef \w+ (?:\(\*)?(\w+)"
    r"|^\w[^(\n]*?(plait_\w+)\(",
    re.MULTILINE,
)
WORD = re.compile(r"`[^`]*`|docs/[\w-]+\.md|\bplait_\w+|\bPLAIT_[\w*]*|\b_[A-Z_]+|[<\[]")


@dataclass
class Entry:
    names: list[str]
    code: str
    comment: str

    def anchor(self) -> str:
        return "-".join(self.names).lower()


@dataclass
class Section:
    header: str
    comment: str
    entries: list[Entry]


def read(header: str) -> Section:
    comment, rest = (HEADERS / f"{header}.h").read_text().removeprefix("/*").split("*/\n", 1)
    entries = []
    for text, code in ENTRY.findall(FUNCTION_BODY.sub("", BOILERPLATE.sub("", rest))):
        names = list(dict.fromkeys("".join(groups) for groups in NAME.findall(code)))
        if code.startswith("enum {"):
            names = re.findall(r"(PLAIT_\w+) =", code)
        if not names:
            sys.exit(f"{header}.h: cannot tell what this declares:\n{code}")
        if not text.startswith("* Not for programs"):
            entries.append(Entry(names, code, text.removeprefix("*")))
    return Section(header, comment, entries)


def prose(comment: str, anchors: dict[str, str]) -> list[str]:
    """A comment's paragraphs. One that is indented is a table or a sample, and keeps its lines."""

    def mark(match: re.Match[str]) -> str:
        word = match[0]
        if word.startswith("`"):
            return word
        if word.startswith("docs/"):
            return f"[{word}]({word.removeprefix('docs/')})"
        if word in anchors:
            return f"[`{word}`](#{anchors[word]})"
        return f"`{word}`" if len(word) > 1 else f"\\{word}"

    paragraphs = []
    for lines in re.sub(r"(?m)^ \*", "", comment).rstrip().split("\n\n"):
        if lines.startswith("    "):
            paragraphs.append(f"```text\n{textwrap.dedent(lines)}\n```")
        elif lines:
            paragraphs.append(WORD.sub(mark, " ".join(lines.split())))
    return paragraphs


def page(sections: list[Section]) -> str:
    # A type's definition may follow its bare name, and wins.
    anchors = {
        name: entry.anchor()
        for section in sections
        for entry in section.entries
        for name in entry.names
        if name.islower()
    }
    contents = [f"- [{title}](#{title.lower().replace(' ', '-')})" for title in TITLES.values()]
    parts = [PREFACE + "\n" + "\n".join(contents)]
    for section in sections:
        path = f"plait/{section.header}.h"
        parts += [f"## {TITLES[section.header]}", f"From [`{path}`](../include/{path})."]
        parts += prose(section.comment, anchors)
        for entry in section.entries:
            parts.append("### " + ", ".join(f"`{name}`" for name in entry.names))
            parts.append(f"```c\n{entry.code}\n```")
            parts += prose(entry.comment, anchors)
    return "\n\n".join(parts)


def main() -> None:
    if len(sys.argv) > 1:
        sys.exit("It takes no argument. Usage: scripts/api_reference.py >docs/api.md")
    if odd := {path.stem for path in HEADERS.glob("*.h")} ^ {"plait", *TITLES}:
        sys.exit(f"TITLES in {__file__} and the headers differ in: {', '.join(sorted(odd))}")
    print(page([read(header) for header in TITLES]))


if __name__ == "__main__":
    main()
