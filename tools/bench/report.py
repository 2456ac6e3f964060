"""Results as Markdown tables."""

import statistics
from collections.abc import Iterable, Sequence

from tools.bench.results import Row

SLOW_SECONDS = 1.0  # below this, a ratio mostly compares start-up times


def races(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.figures.get("ratio") is not None]


def number(row: Row, column: str) -> float:
    return float(row.figures[column] or 0)


def slow_races(rows: Iterable[Row]) -> list[Row]:
    return [row for row in races(rows) if number(row, "peer s") >= SLOW_SECONDS]


def verdict(rows: Sequence[Row]) -> list[str]:
    """Sum up the comparisons with peers among the rows."""
    sentences = []
    if ratios := [number(row, "ratio") for row in slow_races(rows)]:
        sentences.append(
            f"Where the fastest peer takes {SLOW_SECONDS:g} s or more ({len(ratios)} of {len(races(rows))} cases), the "
            f"geometric mean of the ratios is {statistics.geometric_mean(ratios):.2f} and the least {min(ratios):.2f}."
        )
    if quick := [row for row in races(rows) if number(row, "peer s") < SLOW_SECONDS]:
        lag = max(number(row, "oclfim s") - number(row, "peer s") for row in quick)
        sentences.append(
            f"Where it takes under {SLOW_SECONDS:g} s, oclfim's time minus the peer's is at most {lag:.2f} s."
        )
    return sentences


def cell(value: float | str | None) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return value.replace("|", "\\|")
    return f"{value:,}" if isinstance(value, int) else f"{value:,.{3 if value < 1 else 2 if value < 100 else 0}f}"


def table(rows: Sequence[Row]) -> str:
    columns = list(rows[0].figures)
    rules = ["---" if any(isinstance(row.figures[column], str) for row in rows) else "--:" for column in columns]
    lines = [["case", *columns], ["---", *rules], *([row.case, *map(cell, row.figures.values())] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def sections(rows: Iterable[Row]) -> dict[tuple[str, str], list[Row]]:
    """Group the rows by suite and conditions."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.suite, row.conditions), []).append(row)
    return groups


def markdown(rows: Iterable[Row]) -> str:
    paragraphs = []
    for (suite, conditions), section in sections(rows).items():
        paragraphs += [f"## {suite}", f"{conditions}."]
        for columns in dict.fromkeys(tuple(row.figures) for row in section):
            paragraphs.append(table([row for row in section if tuple(row.figures) == columns]))
        paragraphs += verdict(section)
    return "\n\n".join(paragraphs) + "\n"
