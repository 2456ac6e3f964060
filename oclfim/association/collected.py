"""Collected rules, as a plain table. `oclfim.Rules` adds the methods that start a job."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from oclfim.association.block import RuleBlock
from oclfim.association.measures import MEASURES
from oclfim.core.arrays import Vector
from oclfim.core.columns import Columns, in_pieces
from oclfim.core.garbage import making
from oclfim.core.labels import Labels
from oclfim.core.options import one_of
from oclfim.core.ragged import ItemLists
from oclfim.results import Summary
from oclfim.results.frames import Tabular
from oclfim.results.summary import plural

ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class RuleSummary(Summary):
    """A summary whose itemsets are those that were split into rules."""

    rules: int = 0
    tests: int = 0  # the rules that the itemsets could give, by which p-values are adjusted

    def __str__(self) -> str:
        return f"{plural(self.rules, 'rule')} from {super().__str__()}"


class Rule(NamedTuple):
    antecedent: tuple[Any, ...]
    consequent: tuple[Any, ...]
    count: int  # type: ignore[assignment]
    support: float
    confidence: float
    lift: float


class RuleTable(Tabular):
    """Association rules, held as arrays.

    `antecedents` and `consequents` list item numbers, and item i is called `labels[i]`. `counts` are those of both
    sides together. `measure(name)` gives any measure; those in `measures` become columns of frames and files.
    """

    def __init__(self, block: RuleBlock, labels: Labels, measures: Sequence[str], summary: RuleSummary) -> None:
        self.block, self.labels, self.measures = block, labels, tuple(measures)
        self.summary = dataclasses.replace(summary, rules=len(block))
        self.antecedents: ItemLists = block.antecedents
        self.consequents: ItemLists = block.consequents
        self.counts, self.antecedent_counts, self.consequent_counts = block.evidence.arrays

    @classmethod
    def of(cls, other: "RuleTable") -> Self:
        return cls(other.block, other.labels, other.measures, other.summary)

    @property
    def transactions(self) -> int:
        return self.summary.transactions

    def measure(self, name: str) -> Vector:
        """A measure of each rule, as floats."""
        one_of("measures", name, MEASURES)
        return self.block.evidence.values(name)

    def __len__(self) -> int:
        return len(self.block)

    def __getitem__(self, which: Any) -> Self:
        """The rules that a slice, a mask or an array of indices selects."""
        which = which if isinstance(which, slice | list) else np.atleast_1d(which)
        return type(self)(self.block[which], self.labels, self.measures, self.summary)

    def __iter__(self) -> Iterator[Rule]:
        labels = self.labels.astype(object)

        def listed(block: RuleBlock) -> list[Rule]:
            with making(3 * len(block)):
                sides = (side.objects(labels) for side in (block.antecedents, block.consequents))
                numbers = block.evidence.counts, *map(block.evidence.values, Rule._fields[3:])
                rows = zip(*(column.tolist() for column in (*sides, *numbers)), strict=True)
                return list(map(tuple.__new__, itertools.repeat(Rule), rows))  # Rule(...) would run Python

        return itertools.chain.from_iterable(map(listed, self.blocks()))

    def sorted(self, by: str | None = None) -> Self:
        """The same rules, best first by a measure; with none, shortest first and then by label."""
        if by is not None:
            one_of("by", by, MEASURES)
        return type(self)(self.block.sorted(by), self.labels, self.measures, self.summary)

    def columns(self, rows: int | None = None) -> Columns:
        return (self.block if rows is None else self.block[:rows]).columns(self.measures)

    def blocks(self) -> Iterator[RuleBlock]:
        return in_pieces([self.block], ROWS_AT_ONCE)

    def __repr__(self) -> str:
        return f"<Rules: {self.summary}>"
