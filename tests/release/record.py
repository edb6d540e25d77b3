"""Writes this release's record."""

import json
from collections import Counter

from abi import describe
from facts import Facts
from harness import ROOT
from releases import CURRENT
from wire import plain_samples, signed_samples

SAMPLES_OF_A_KIND = 3


def excerpt_of_samples() -> str:
    seen: Counter[str] = Counter()
    kept = []
    for sample in (*plain_samples(), *signed_samples()):
        name = sample.rpartition(" ")[0]
        seen[name] += 1
        if seen[name] <= SAMPLES_OF_A_KIND:
            kept.append(sample)
    return "\n".join(sorted(kept)) + "\n"


def excerpt_of_results() -> str:
    """The first and last row of each section."""
    saved = json.loads((ROOT / "docs/performance/results.json").read_text())
    for section in saved["sections"].values():
        del section["rows"][1:-1]
    return json.dumps(saved).replace(' {"work"', '\n{"work"') + "\n"


def main() -> None:
    facts = Facts()
    try:
        lines = sorted(facts.of_plait() | facts.of_drop_in())
    finally:
        facts.doCleanups()
    CURRENT.mkdir(exist_ok=True)
    (CURRENT / "abi.xml").write_text(describe())
    (CURRENT / "facts.txt").write_text("\n".join(lines) + "\n")
    (CURRENT / "wire.txt").write_text(excerpt_of_samples())
    (CURRENT / "results.json").write_text(excerpt_of_results())


if __name__ == "__main__":
    main()
