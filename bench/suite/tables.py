"""Each section's results as Markdown."""

import statistics
from dataclasses import replace
from itertools import pairwise

from .markdown import quotients, spread, table
from .plans import IDLE_GROWTH, MPI_GAIN, NATIVE_TARGETS, TARGETS
from .results import DROP_IN, LIMIT, NATIVE, Row, Section, is_slower
from .work import TRANSPORT_TITLES, Work, size_title

STEP = 1.5  # How much longer than its size explains a message may take, beside the size before.


def figures(row: Row, libraries: list[str]) -> list[str]:
    return [row.work.figure(row.median(one)) if one in row.samples else "" for one in libraries]


def ratio(row: Row, gains: list[float]) -> str:
    """In bold where Plait loses."""
    if not gains:
        return ""
    text = spread(row.ratios(gains))
    return f"**{text}**" if statistics.median(gains) < 1 else text


def verdict(ratios: list[float], target: float, is_ceiling: bool) -> list[str]:
    aim = f"at {'most' if is_ceiling else 'least'} {target:g}"
    if not ratios:
        return [aim, "not measured"]
    median = statistics.median(ratios)
    return [aim, "met" if (median <= target if is_ceiling else median >= target) else "**missed**"]


def against_ucx(section: Section) -> list[str]:
    """Any rows, with every library's figure."""
    libraries = section.libraries
    lines = [
        [
            row.work.title,
            *figures(row, libraries),
            *(ratio(row, row.gains(ours, row.faster_ucx)) for ours in (row.drop_in, NATIVE)),
        ]
        for row in section.rows
    ]
    return [table(["work"], [*libraries, "drop-in / faster UCX", "Plait / faster UCX"], lines)]


def targets(section: Section) -> list[str]:
    limits = [row for row in section.rows if LIMIT in row.samples]
    rows = [row for row in section.rows if not row.work.variant]
    judged = []
    for row in rows:
        for words, ours, aims in (("", row.drop_in, TARGETS), (", native", NATIVE, NATIVE_TARGETS)):
            if row.work in aims:
                gains = row.gains(ours, row.faster_ucx)
                result = verdict(row.ratios(gains), aims[row.work], row.work.is_latency)
                judged.append([row.work.title + words, ratio(row, gains), *result])

    def limit_of(work: Work) -> str:
        rates = [one.median(LIMIT) for one in limits if replace(one.work, variant="") == work]
        return work.figure(max(rates)) if rates else ""

    libraries = [library for library in section.libraries if library != LIMIT]
    measured = [[row.work.title, *figures(row, libraries), limit_of(row.work)] for row in rows]
    bare = [
        [row.work.variant.replace("-", " "), size_title(row.work.size), *figures(row, [LIMIT])]
        for row in limits
    ]
    return [
        table(["work"], ["drop-in / faster UCX", "target", "result"], judged),
        table(["work"], [*libraries, LIMIT], measured),
        table(["with no library"], ["size", LIMIT], bare),
    ]


def grid(rows: list[Row], transport: str) -> str:
    cells = {}
    for row in rows:
        if row.work.transport == transport and (gains := row.drop_in_gains):
            text = f"{statistics.median(gains):.2f}"
            cells[row.work.size, row.work.test] = f"**{text}**" if is_slower(gains) else text
    tests = list(dict.fromkeys(test for _, test in cells))
    lines = [
        [size_title(size), *(cells.get((size, test), "") for test in tests)]
        for size in sorted({size for size, _ in cells})
    ]
    return table([f"{TRANSPORT_TITLES[transport]}, times as fast as the faster UCX"], tests, lines)


def steps(rows: list[Row]) -> list[list[str]]:
    """Where the drop-in itself falls off, in every round, whatever UCX does."""
    lines = []
    for before, row in pairwise(rows):
        ours = str(row.drop_in)
        is_next = replace(before.work, size=row.work.size) == row.work
        if is_next and ours in row.samples and ours in before.samples:
            longer = quotients(before.samples[ours], row.samples[ours])
            if min(longer) > STEP * row.work.size / before.work.size:
                lines.append([row.work.title, size_title(before.work.size), spread(longer)])
    return lines


def sweep(section: Section) -> list[str]:
    rows = section.rows
    compared = [row for row in rows if row.drop_in_gains]
    cliffs = [
        [
            row.work.title,
            *figures(row, [str(row.drop_in), str(row.faster_ucx)]),
            spread(row.ratios(row.drop_in_gains)),
        ]
        for row in compared
        if is_slower(row.drop_in_gains)
    ]
    result = "not measured" if not compared else "**missed**" if cliffs else "met"
    return [
        f"The drop-in is slower than UCX beyond the noise in {len(cliffs)} of {len(compared)} rows."
        f" The target is none: {result}.",
        table(["slower than UCX"], ["drop-in", "faster UCX", "ratio"], cliffs),
        table(["a step in the drop-in's own time"], ["size before", "time over its"], steps(rows)),
        *(grid(rows, transport) for transport in TRANSPORT_TITLES),
    ]


def changing(section: Section) -> list[str]:
    libraries = section.libraries
    lines = [
        [
            row.work.title,
            *figures(row, libraries),
            ratio(row, row.drop_in_gains),
            *verdict(row.ratios(row.drop_in_gains), 1, row.work.is_latency),
        ]
        for row in section.rows
    ]
    return [table(["work"], [*libraries, "drop-in / faster UCX", "target", "result"], lines)]


def idle(section: Section) -> list[str]:
    """Both figures of a round are from one run."""
    rows = {row.work: row for row in section.rows}
    lines = []
    for work, among in rows.items():
        alone = rows.get(replace(work, variant=""), Row(work))
        if work.variant and DROP_IN in among.samples:
            growth = (
                quotients(alone.samples[DROP_IN], among.samples[DROP_IN]) if alone.samples else []
            )
            both = [*figures(alone, [DROP_IN]), *figures(among, [DROP_IN])]
            lines.append(
                [
                    work.title,
                    *both,
                    spread(growth) if growth else "",
                    *verdict(growth, IDLE_GROWTH, True),
                ]
            )
    return [
        table(["on the drop-in"], ["with none", "with them", "ratio", "target", "result"], lines)
    ]


def geometric_gains(rows: list[Row], ours: str, rival: str) -> list[float]:
    """One for each round."""
    rounds = zip(*(row.gains(ours, rival) for row in rows), strict=True)
    return [statistics.geometric_mean(gains) for gains in rounds]


def mpi_on(rows: list[Row], transport: str) -> tuple[str, list[list[str]]]:
    """The figures, and the verdicts. An MPI on Plait meets itself on UCX, and Open MPI's own."""
    libraries = list(rows[0].samples)
    columns: dict[str, list[str]] = {}
    judged = []
    for ours in (library for library in libraries if library.endswith(" on Plait")):
        name = ours.removesuffix(" on Plait")
        rivals = [one for one in libraries if one.startswith(f"{name} on UCX") or "its own" in one]
        if not rivals:
            continue
        gains = [row.gains(ours, row.fastest(rivals)) for row in rows]
        columns[f"{ours} / the row's best other"] = list(map(ratio, rows, gains))
        best = max(rivals, key=lambda one: statistics.geometric_mean(r.median(one) for r in rows))
        means, slower = geometric_gains(rows, ours, best), sum(map(is_slower, gains))
        judged.append(
            [
                f"{ours}, {transport}",
                best,
                spread(means),
                *verdict(means, MPI_GAIN, False),
                f"{slower} of {len(rows)}: {'**missed**' if slower else 'met'}",
            ]
        )
    lines = [
        [row.work.title, *figures(row, libraries), *(column[place] for column in columns.values())]
        for place, row in enumerate(rows)
    ]
    return table(["work"], [*libraries, *columns], lines), judged


def under_mpi(section: Section) -> list[str]:
    parts = [
        mpi_on(rows, title)
        for transport, title in TRANSPORT_TITLES.items()
        if (rows := [row for row in section.rows if row.work.transport == transport])
    ]
    titles = ["times as fast, geometric mean", "target", "result", "rows slower beyond the noise"]
    judged = [line for _, lines in parts for line in lines]
    return [table(["stack", "best other"], titles, judged), *(text for text, _ in parts)]


def conditions(section: Section) -> list[str]:
    rounds = f"{section.rounds} round{'s' if section.rounds > 1 else ''}"
    return [
        f"{rounds} of {section.seconds:g} s a row, on {section.date}. {section.version}."
        f" {section.hardware}.",
        *section.notes,
    ]
