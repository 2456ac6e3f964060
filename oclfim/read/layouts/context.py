"""What the tables of one input share."""

from dataclasses import dataclass, field
from typing import Any

from oclfim.read.layouts.coders import Coder
from oclfim.read.reading import Reading
from oclfim.runtime.job import Job


@dataclass
class Context:
    reading: Reading
    job: Job
    coder: Coder
    fact_states: dict[str, Any] = field(default_factory=dict)  # what each fact has met; see fact_columns.py
    engine: Any = None  # for SQL, once a condition needs it
    passed: int = 0  # the rows that have met --where
    filtered: int = 0  # and those that have not

    def note(self, place: str, text: str) -> None:
        self.reading.note(self.job.notes, place, text)
