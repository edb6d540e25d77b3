"""Tables and figures as the docs have them."""

import statistics


def line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def heading(words: list[str], figures: list[str]) -> str:
    return line(words + figures) + "\n" + line(["---"] * len(words) + ["---:"] * len(figures))


def table(words: list[str], figures: list[str], lines: list[list[str]]) -> str:
    """Empty if it has no lines."""
    return "\n".join([heading(words, figures), *map(line, lines)]) if lines else ""


def print_line(cells: list[str]) -> None:
    print(line(cells), flush=True)


def print_heading(words: list[str], figures: list[str]) -> None:
    print(f"\n{heading(words, figures)}", flush=True)


def quotients(above: list[float], below: list[float]) -> list[float]:
    return [one / other for one, other in zip(above, below, strict=True)]


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
