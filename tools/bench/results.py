"""Measurements, and the JSON file that gathers them over several runs."""

import dataclasses
import json
import os
import platform
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tools.bench.process import BenchmarkError

Figures = dict[str, float | str | None]  # by column heading


@dataclass(frozen=True)
class Row:
    """One line of a table."""

    case: str
    figures: Figures
    times: dict[str, list[float]] = field(default_factory=dict)  # the runs behind each median
    origin: str = ""  # of a headline row's input: public, resampled or generated
    job: str = ""  # what a headline row asks for, such as "closed, counted"
    suite: str = ""
    task: str = ""  # the case's name before any scaling; one case may give several rows
    conditions: str = ""  # the machine, seed, scaling and peers; rows that differ in these never share a table

    @property
    def key(self) -> tuple[str, str, str]:
        return self.suite, self.conditions, self.task


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def merge(batches: Iterable[list[Row]]) -> list[Row]:
    """Keep each task's rows from the last batch that has any, in the place where the task came first."""
    tasks: dict[tuple[str, str, str], list[Row]] = {}
    for batch in batches:
        tasks |= {key: [row for row in batch if row.key == key] for key in dict.fromkeys(row.key for row in batch)}
    return [row for rows in tasks.values() for row in rows]


def load(path: Path) -> list[Row]:
    try:
        return [Row(**row) for row in json.loads(path.read_text())]
    except (TypeError, ValueError):
        raise BenchmarkError(f"{path} does not hold results of this benchmark") from None


def add(latest: list[Row], path: Path) -> None:
    """Merge rows into the file. Called after each row, so that an interrupted run keeps what it measured."""
    rows = merge([load(path) if path.exists() else [], latest])
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text("[\n" + ",\n".join(json.dumps(dataclasses.asdict(row)) for row in rows) + "\n]\n")
    partial.replace(path)
