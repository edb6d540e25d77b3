"""The sections of `make bench`, and their places in the docs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import plans, tables
from .charts import charts_of
from .commands import RunError
from .results import Section, load
from .rounds import Plan

PAGE, FOLDER, RESULTS = "performance.md", "performance", "performance/results.json"


@dataclass(frozen=True)
class Kind:
    plan: Callable[[plans.Setup], Plan]
    tables: Callable[[Section], list[str]]
    seconds: float  # For one run of one row, by default.

    def text(self, section: Section) -> str:
        return "\n\n".join(filter(None, [*self.tables(section), *tables.conditions(section)]))


KINDS = {
    "targets": Kind(plans.targets, tables.targets, 0.1),
    "sweep": Kind(plans.sweep, tables.sweep, 0.015),
    "mpi": Kind(plans.under_mpi, tables.under_mpi, 0.04),
    "changing": Kind(plans.changing, tables.changing, 0.04),
    "idle": Kind(plans.idle, tables.idle, 0.1),
    "operations": Kind(plans.operations, tables.against_ucx, 0.04),
}


def between_markers(page: str, name: str, text: str) -> str:
    opening, closing = f"<!-- bench {name} -->", f"<!-- end of {name} -->"
    page, found = re.subn(
        f"(?s){opening}.*?{closing}", lambda _: f"{opening}\n\n{text}\n\n{closing}", page
    )
    if not found:
        raise RunError(f"{PAGE} needs the lines {opening} and {closing}")
    return page


def write_docs(docs: Path) -> None:
    """From the saved results. A section that has none stays as it is."""
    page = (docs / PAGE).read_text()
    for name, section in load(docs / RESULTS).items():
        if name not in KINDS:
            raise RunError(f"{docs / RESULTS} has an unknown section, '{name}'")
        charts = charts_of(section) if name == "sweep" else {}
        for file, chart in charts.items():
            (docs / FOLDER / file).write_text(chart)
        images = [f"![{Path(file).stem} against size]({FOLDER}/{file})" for file in charts]
        page = between_markers(page, name, "\n\n".join([*images, KINDS[name].text(section)]))
    (docs / PAGE).write_text(page)
