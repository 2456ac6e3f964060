"""An input as a reader hands it over."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.labels import Labels
from oclfim.read.batch import Batch
from oclfim.read.facts import Cases, Facts
from oclfim.read.settings import ReadSettings


@dataclass
class Reading:
    """An input being read. `batches` can be walked once; the other fields are final when it ends."""

    name: str  # for messages: the file, or what kind of object it is
    layout: str  # "fimi", "baskets", "long", "onehot" or "categorical"
    labels: Callable[[Vector], Labels]  # the labels of these codes
    batches: Iterable[Batch] = field(default=())
    skipped: int = 0  # blank lines and rows that are not transactions
    least_count: Callable[[int], int] | None = None  # among so many transactions; a reader may drop rarer labels
    may_merge: bool = False  # whether a reader may give identical transactions as one with a weight, in any order
    dropped: int = 0  # at least so many labels were, because there were too many for memory
    facts: Facts = field(default_factory=dict)  # that every batch carries
    categories: dict[str, list[str]] = field(default_factory=dict)  # the texts behind each `Category` fact
    cases: Cases | None = None
    kept: list[Vector] = field(default_factory=list)  # the codes of bins, which matter even where they are rare
    like: ReadSettings | None = None  # of the earlier input that this one is read to match
    recorded: ReadSettings = field(default_factory=ReadSettings)
    kin: Callable[[Labels], Vector] | None = None  # among some labels, the places [pairs, 2] of each and an ancestor
    has_id_column: bool = False  # from which the keys come
    rows: int = 0  # met so far, whether or not they are transactions
    _noted: set[str] = field(default_factory=set)

    @property
    def settings(self) -> ReadSettings:
        return dataclasses.replace(self.recorded, layout=self.layout)

    def record(self, **settings: Any) -> None:
        self.recorded = dataclasses.replace(self.recorded, **settings)

    def note(self, notes: list[str], place: str, text: str) -> None:
        """Remark on something once, however many files of a folder it holds for."""
        if text not in self._noted:
            self._noted.add(text)
            notes.append(f"{place}: {text}")

    def next_positions(self, rows: int) -> Vector:
        """The positions in the input of the next rows."""
        self.rows += rows
        return np.arange(self.rows - rows, self.rows)
