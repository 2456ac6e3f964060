"""Collected rules."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oclfim.association.block import RuleBlock
from oclfim.association.measures import MEASURES
from oclfim.core.arrays import Vector
from oclfim.core.garbage import making
from oclfim.core.labels import Labels
from oclfim.core.options import one_of, pick, refuse_unknown
from oclfim.core.ragged import ItemLists
from oclfim.results import Summary
from oclfim.results.frames import Columns, Tabular
from oclfim.results.summary import plural
from oclfim.runtime.files import open_output
from oclfim.runtime.job import Job, Resources, open_job
from oclfim.write.output import Output
from oclfim.write.rules import RuleStream, write_rules

if TYPE_CHECKING:
    from oclfim.association.recommend import Recommendations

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


class Rules(Tabular):
    """Association rules, held as arrays.

    `antecedents` and `consequents` list item numbers, and item i is called `labels[i]`. `counts` are those of both
    sides together. `measure(name)` gives any measure; those in `measures` become columns of frames and files.
    """

    def __init__(self, block: RuleBlock, labels: Labels, measures: Sequence[str], summary: RuleSummary) -> None:
        self._block, self.labels, self.measures = block, labels, tuple(measures)
        self.summary = dataclasses.replace(summary, rules=len(block))
        self.antecedents: ItemLists = block.antecedents
        self.consequents: ItemLists = block.consequents
        self.counts, self.antecedent_counts, self.consequent_counts = block.evidence.arrays

    @property
    def transactions(self) -> int:
        return self.summary.transactions

    def measure(self, name: str) -> Vector:
        """A measure of each rule, as floats."""
        one_of("measures", name, MEASURES)
        return self._block.evidence.values(name)

    def __len__(self) -> int:
        return len(self._block)

    def __getitem__(self, which: Any) -> "Rules":
        """The rules that a slice, a mask or an array of indices selects."""
        which = which if isinstance(which, slice) else np.atleast_1d(which)
        return Rules(self._block[which], self.labels, self.measures, self.summary)

    def __iter__(self) -> Iterator[Rule]:
        labels = self.labels.astype(object)

        def listed(block: RuleBlock) -> list[Rule]:
            with making(3 * len(block)):
                sides = (side.objects(labels) for side in (block.antecedents, block.consequents))
                numbers = block.evidence.counts, *map(block.evidence.values, Rule._fields[3:])
                rows = zip(*(column.tolist() for column in (*sides, *numbers)), strict=True)
                return list(map(tuple.__new__, itertools.repeat(Rule), rows))  # Rule(...) would run Python

        return itertools.chain.from_iterable(map(listed, self._blocks()))

    def sorted(self, by: str | None = None) -> "Rules":
        """The same rules, best first by a measure; with none, shortest first and then by label."""
        if by is not None:
            one_of("by", by, MEASURES)
        return Rules(self._block.sorted(by), self.labels, self.measures, self.summary)

    def columns(self, rows: int | None = None) -> Columns:
        return (self._block if rows is None else self._block[:rows]).columns(self.measures)

    def recommend(self, baskets: Any, k: int = 5, by: str = "confidence", **options: Any) -> "Recommendations":
        """For each basket, up to `k` items that it lacks, best first.

        An item's score is the best measure `by` of a rule that has it on the right, and whose left is in the basket.
        `baskets` is anything that `oclfim.mine` takes, and the other keywords say how to read it.
        """
        from oclfim.association.recommend import recommend

        return recommend(self._block, self.labels, baskets, k, by, options)

    def save(self, path: Any, format: str | None = None, **resources: Any) -> None:
        """Write a file. Its format follows its extension, and is otherwise CSV."""
        refuse_unknown(resources, Resources)
        format = Output(path, format).named_format or "csv"
        with open_output(path) as file, open_job(pick(Resources, resources)) as job:
            self.write(file, format, job)

    def write(self, file: IO[bytes], format: str, job: Job) -> None:
        forms = (lambda: map(RuleBlock.as_splits, self._blocks())), self._blocks
        stream = RuleStream(*forms, self.labels, self.measures, self.transactions, self._block.evidence.tests)
        write_rules(file, stream, format, job)

    def _blocks(self) -> Iterator[RuleBlock]:
        return (self._block[first : first + ROWS_AT_ONCE] for first in range(0, len(self), ROWS_AT_ONCE))

    def __repr__(self) -> str:
        return f"<Rules: {self.summary}>"
