"""Charts against size, as SVG. They have no background, and colours that suit light and dark."""

import math
from dataclasses import dataclass
from html import escape

from .results import NATIVE, Section
from .work import MIB, TRANSPORT_TITLES, size_title

WIDTH, HEIGHT = 720, 400
LEFT, RIGHT, TOP, BOTTOM = 72, 690, 64, 364
INK = "#7a828c"
# A colour and a pattern of dashes for each line in turn.
STYLES = [("#2f81f7", "none"), ("#1f9e6e", "none"), ("#d9730d", "7 4"), ("#b062d6", "2 4")]
QUANTITIES = {"latency": "one-way latency, us", "bandwidth": "bandwidth, MiB/s"}

Points = list[tuple[int, float]]


@dataclass(frozen=True)
class Axis:
    """Logarithmic, from one whole power of its base to another."""

    base: int
    low: int
    high: int
    start: int
    end: int

    def place(self, value: float) -> float:
        share = (math.log(value, self.base) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)


def axis_for(values: list[float], base: int, start: int, end: int) -> Axis:
    powers = [round(math.log(value, base), 9) for value in values]
    low = math.floor(min(powers))
    return Axis(base, low, max(low + 1, math.ceil(max(powers))), start, end)


def label(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x}" y="{y}"{more}>{escape(words)}</text>'


def rule(path: str) -> str:
    return f'<path d="{path}" stroke="{INK}" stroke-opacity="0.3"/>'


def chart(title: str, lines: dict[str, Points]) -> str:
    points = [point for line in lines.values() for point in line]
    across = axis_for([size for size, _ in points], 2, LEFT, RIGHT)
    up = axis_for([value for _, value in points], 10, BOTTOM, TOP)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" role="img"'
        f' viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12" fill="{INK}">',
        f"<title>{escape(title)}</title>",
        label(LEFT, 22, title, ' font-size="15" font-weight="bold"'),
    ]
    for power in range(across.low, across.high + 1, 2):
        x = across.place(2**power)
        parts.append(rule(f"M{x} {TOP}V{BOTTOM}"))
        if across.high - across.low <= 16 or (across.high - power) % 4 < 2:
            parts.append(label(x, BOTTOM + 20, size_title(2**power), ' text-anchor="middle"'))
    for power in range(up.low, up.high + 1):
        y = up.place(10**power)
        parts.append(rule(f"M{LEFT} {y}H{RIGHT}"))
        parts.append(label(LEFT - 8, y + 4, f"{10**power:,}", ' text-anchor="end"'))
    for number, (name, line) in enumerate(lines.items()):
        colour, dashes = STYLES[number % len(STYLES)]
        style = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        places = " ".join(f"{across.place(size)},{up.place(value)}" for size, value in line)
        x = LEFT + number * (RIGHT - LEFT) // max(4, len(lines))
        parts.append(f'<polyline points="{places}" {style}/>')
        parts += [f'<path d="M{x} 44h28" {style}/>', label(x + 34, 48, name)]
    return "\n".join([*parts, "</svg>", ""])


def lines_of(section: Section, transport: str, quantity: str) -> dict[str, Points]:
    lines: dict[str, Points] = {}
    for row in section.rows:
        if (row.work.transport, row.work.test) != (transport, f"tag-{quantity}"):
            continue
        libraries = {"Plait, drop-in": row.drop_in, "Plait, native": NATIVE}
        libraries |= {library: library for library in row.samples if library.startswith("UCX")}
        for name, library in libraries.items():
            if library in row.samples:
                rate = row.median(library)
                value = 1e6 / rate if row.work.is_latency else rate * row.work.size / MIB
                lines.setdefault(name, []).append((row.work.size, value))
    return lines


def charts_of(sweep: Section) -> dict[str, str]:
    """By their files' names."""
    return {
        f"{transport}-{quantity}.svg": chart(f"Tagged messages over {title}: {words}", lines)
        for transport, title in TRANSPORT_TITLES.items()
        for quantity, words in QUANTITIES.items()
        if (lines := lines_of(sweep, transport, quantity))
    }
