"""Results as Markdown tables."""

import statistics
from collections.abc import Iterable, Sequence

from tools.bench.results import Figures, Row

SLOW_SECONDS = 2.0  # below this, a ratio mostly compares start-up times


def races(rows: Iterable[Row]) -> list[Row]:
    """The rows that set oclfim against the fastest peer."""
    return [row for row in rows if row.figures.get("fastest peer")]


def number(row: Row, column: str) -> float:
    return float(row.figures[column] or 0)


def headline(rows: Sequence[Row]) -> list[Row]:
    """For each origin of the data, a line for all its jobs, and then one for each kind of job."""
    lines = []
    for origin in dict.fromkeys(row.origin for row in races(rows) if row.origin):
        own = [row for row in races(rows) if row.origin == origin]
        lines.append(_summed_up(f"**{origin} data**", own))
        lines += [_summed_up(job, [row for row in own if row.job == job]) for job in sorted({row.job for row in own})]
    return lines


def _summed_up(name: str, rows: Sequence[Row]) -> Row:
    slow = [number(row, "ratio") for row in rows if number(row, "its s") >= SLOW_SECONDS]
    losses = [number(row, "oclfim s") - number(row, "its s") for row in rows if number(row, "ratio") < 1]
    figures: Figures = {
        "jobs": len(rows),
        "lost": len(losses),
        "worst loss s": max(losses, default=None),
        f"jobs of {SLOW_SECONDS:g} s or more": len(slow),
        "their geometric mean": statistics.geometric_mean(slow) if slow else None,
        "their least": min(slow, default=None),
        "unchecked": sum(not row.figures["checked"] for row in rows),
    }
    return Row(name, figures)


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
        if lines := headline(section):
            paragraphs.append(table(lines))
        for columns in dict.fromkeys(tuple(row.figures) for row in section):
            paragraphs.append(table([row for row in section if tuple(row.figures) == columns]))
    return "\n\n".join(paragraphs) + "\n"
