"""The samples, the ratios that follow from them, and the file that keeps them."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .commands import RunError
from .markdown import quotients
from .work import Work

FORMAT = 1
NATIVE, DROP_IN, LIMIT = "Plait", "drop-in", "limit"
NOISE = 0.05


def drop_in_for(rival: str) -> str:
    """The title of the drop-in, when it runs the very program that the rival does."""
    return f"{DROP_IN} for {rival}"


@dataclass
class Row:
    """Each library has one sample for each round, or is absent."""

    work: Work
    samples: dict[str, list[float]] = field(default_factory=dict)

    def median(self, library: str) -> float:
        return statistics.median(self.samples[library])

    def fastest(self, libraries: list[str]) -> str | None:
        present = [library for library in libraries if library in self.samples]
        return max(present, key=self.median, default=None)

    def gains(self, ours: str | None, rival: str | None) -> list[float]:
        """How many times as fast in each round. It is empty if either is absent."""
        if ours in self.samples and rival in self.samples:
            return quotients(self.samples[ours], self.samples[rival])
        return []

    @property
    def faster_ucx(self) -> str | None:
        return self.fastest([library for library in self.samples if library.startswith("UCX")])

    @property
    def drop_in(self) -> str | None:
        """The drop-in under the faster UCX's program, or under the only program."""
        titles = (drop_in_for(str(self.faster_ucx)), DROP_IN)
        return next((title for title in titles if title in self.samples), None)

    @property
    def drop_in_gains(self) -> list[float]:
        return self.gains(self.drop_in, self.faster_ucx)

    def ratios(self, gains: list[float]) -> list[float]:
        """Of the figures as they are quoted, so that a latency's is better below 1."""
        return [1 / gain if self.work.is_latency else gain for gain in gains]


def is_slower(gains: list[float]) -> bool:
    """Beyond the noise: in every round, and by more than NOISE in the median one."""
    return bool(gains) and max(gains) < 1 and statistics.median(gains) < 1 - NOISE


@dataclass
class Section:
    rounds: int
    seconds: float
    date: str
    hardware: str
    version: str  # Plait's. The other libraries have theirs in their titles.
    notes: list[str]
    rows: list[Row]

    @property
    def libraries(self) -> list[str]:
        return list(dict.fromkeys(library for row in self.rows for library in row.samples))


def load(path: Path) -> dict[str, Section]:
    if not path.exists():
        return {}
    try:
        stored = json.loads(path.read_text())
        if stored["format"] != FORMAT:
            raise RunError(f"{path} has format {stored['format']}, and this reads {FORMAT}")
        for section in stored["sections"].values():
            section["rows"] = [Row(Work(**row["work"]), row["samples"]) for row in section["rows"]]
        return {name: Section(**section) for name, section in stored["sections"].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RunError(f"{path} does not hold results: {error!r}") from error


def save(path: Path, name: str, section: Section) -> None:
    """The other sections stay. A row takes one line."""
    sections = {key: asdict(one) for key, one in sorted({**load(path), name: section}.items())}
    text = json.dumps({"format": FORMAT, "sections": sections})
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(text.replace(' {"work"', '\n{"work"') + "\n")
    draft.replace(path)
