"""The answer to a question: subgroups as columns, as rows, and as a table in plain words."""

import dataclasses
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.columns import Columns
from oclfim.core.labels import Labels
from oclfim.core.ragged import ItemLists
from oclfim.discovery.found import Found
from oclfim.discovery.question import Question
from oclfim.discovery.totals import COUNT, POSITIVES
from oclfim.results.frames import Tabular
from oclfim.results.summary import Summary, plural, reading_text

LEAST_SHOWN_P = 1e-6
WIDEST_DESCRIPTION = 60  # characters; a longer one takes a line of its own


@dataclass(frozen=True, kw_only=True)
class SubgroupSummary(Summary):
    """`transactions` are those that have an outcome, and `itemsets` is the number of subgroups."""

    outcome: str  # in words
    is_numeric: bool
    overall: float  # the rate or the mean of all the transactions
    left_out: int  # transactions with no outcome
    by: str
    direction: str
    unfiltered: bool
    max_length: int | None  # to which every description was searched; None for any length
    is_coarse: bool  # descriptions of over two items were searched with only some edges of each numeric column
    sides: tuple[tuple[str, int], ...] = ()  # the name and the transactions of each of two sets that are compared

    @property
    def level_name(self) -> str:
        return "mean" if self.is_numeric else "rate"

    def level_text(self, level: float) -> str:
        """A rate or a mean, with enough digits to tell it from the overall one."""
        scale = 1 if self.is_numeric else 100
        size = min(abs(level) or math.inf, 10 * abs(level - self.overall) or math.inf) * scale
        places = 0 if size == math.inf else max(0, 2 - math.floor(math.log10(size)))
        if places > 9 or abs(level) >= 1e15:
            return f"{level * scale:.4g}{'' if self.is_numeric else '%'}"
        return f"{level * scale:,.{places}f}{'' if self.is_numeric else '%'}"

    @property
    def searched(self) -> str:
        length = f" of up to {plural(self.max_length, 'item')}" if self.max_length else ""
        return f"every description{length}{', with coarse ranges beyond 2,' if self.is_coarse else ''}"

    @property
    def headline(self) -> str:
        level, whole = self.level_text(self.overall), plural(self.transactions, "transaction")
        return f"{self.outcome}: the {self.level_name} is {level} in all {whole}."

    @property
    def nothing(self) -> str:
        """What an empty list means."""
        if self.unfiltered:
            return f"No subgroup has {plural(self.min_count, 'transaction')} or more."
        which = {"high": "higher", "low": "lower", "both": "different"}[self.direction]
        return f"No subgroup has a significantly {which} {self.level_name}: nothing stands out from chance."

    def __str__(self) -> str:
        reading = reading_text(self.layout, self.transactions, self.items, self.skipped)
        found = plural(self.itemsets, "subgroup") if self.itemsets else "no subgroups"
        return f"{found} from {self.searched} in {self.seconds:.2f} s ({reading})"


@dataclass(frozen=True)
class Subgroup:
    """One row. An outcome of yes or no has `positives` and `rate`, and a number has `mean`."""

    items: tuple[Any, ...]
    count: int
    support: float
    lift: float
    quality: float
    p_value: float
    adjusted_p_value: float
    interval: tuple[float, float]  # of the rate or the mean, at 95%
    positives: int | None = None
    rate: float | None = None
    mean: float | None = None

    @property
    def level(self) -> float:
        """Whichever of `rate` and `mean` it has."""
        level = self.mean if self.rate is None else self.rate
        assert level is not None
        return level


class SubgroupTable(Tabular):
    """Subgroups, best first."""

    def __init__(
        self, items: ItemLists, labels: Labels, measures: dict[str, Vector], intervals: Vector, summary: SubgroupSummary
    ) -> None:
        self._items, self.labels, self._measures = items, labels, measures
        self._intervals, self.summary = intervals, summary

    @classmethod
    def of(cls, question: Question, found: Found) -> Self:
        outcome, ranking, totals = question.outcome, question.ranking, found.totals
        places = np.sort(question.places[found.itemsets], axis=1)
        used, items = np.unique(places[places < question.conditions.none], return_inverse=True)
        labels = question.conditions.labels[np.argsort(question.places)[used]]

        counts, levels = np.ascontiguousarray(totals[:, COUNT]), outcome.levels(totals)
        lifts = levels / outcome.overall if outcome.overall else np.full(len(levels), np.nan)
        p_values = np.minimum(1, outcome.p_values(totals, found.signs) * len(ranking.signs))
        own = {"mean": levels} if question.counter.scale else {"positives": totals[:, POSITIVES].copy(), "rate": levels}
        measures = {"count": counts, "support": counts / outcome.transactions, **own, "lift": lifts}
        measures["quality"] = lifts if ranking.by == "lift" else found.qualities + 0.0  # no negative zero
        measures["p_value"], measures["adjusted_p_value"] = (
            p_values,
            np.minimum(1, p_values * question.tests(found.lengths)),
        )
        lists = ItemLists(offsets_of(found.lengths), items.astype(np.uint32))
        return cls(lists, labels, measures, outcome.intervals(totals), _summary(question, len(found)))

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Subgroup]:
        columns = {name: column.tolist() for name, column in self._objects().items()}
        for values, (low, high) in zip(zip(*columns.values(), strict=True), self._intervals.tolist(), strict=True):
            yield Subgroup(**dict(zip(columns, values, strict=True)), interval=(low, high))

    def __getitem__(self, which: Any) -> Any:
        """The subgroup at a rank from 0, or a list of those in a slice."""
        return list(self)[which]

    def columns(self, rows: int | None = None) -> Columns:
        end = len(self) if rows is None else min(rows, len(self))
        return {"items": self._items.between(0, end), **{name: own[:end] for name, own in self._measures.items()}}

    def __repr__(self) -> str:
        return f"<{plural(len(self), 'subgroup')} for {self.summary.outcome}>"

    def __str__(self) -> str:
        summary = self.summary
        if not len(self):
            return f"{_printable(summary.headline)}\n{summary.nothing}"
        heads = ["subgroup", "size", "share", summary.level_name, "overall", "lift", "p-value"]
        rows = [heads, *(self.texts(subgroup) for subgroup in self)]
        if summary.sides:  # a rate of being in the first says little of how much has changed
            heads[1:-1] = [head for name, _ in summary.sides for head in (_printable(f"in {name}"), "share")]
            for row, subgroup in zip(rows[1:], self, strict=True):
                first = subgroup.positives or 0
                counts = zip((first, subgroup.count - first), summary.sides, strict=True)
                row[1:-1] = [text for count, (_, whole) in counts for text in (f"{count:,}", _share(count / whole))]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        widths[0] = max(len(row[0]) for row in rows if len(row[0]) <= WIDEST_DESCRIPTION)
        lines = [_printable(summary.headline), ""]
        for description, *numbers in rows:
            start = (
                description.ljust(widths[0]) if len(description) <= widths[0] else f"{description}\n{'':{widths[0]}}"
            )
            lines.append("  ".join([start, *map(str.rjust, numbers, widths[1:])]))
        return "\n".join(
            [*lines, "", "The p-values allow for the whole search. These are associations, and need not be causes."]
        )

    def texts(self, subgroup: Subgroup) -> list[str]:
        """Its description, size, share, level, the overall level, its lift and its adjusted p-value."""
        summary, p_value = self.summary, subgroup.adjusted_p_value
        return [
            _printable(" and ".join(map(str, subgroup.items))),
            f"{subgroup.count:,}",
            _share(subgroup.support),
            summary.level_text(subgroup.level),
            summary.level_text(summary.overall),
            f"{subgroup.lift:,.{2 if abs(subgroup.lift) < 10 else 1}f}x" if summary.overall > 0 else "-",
            f"<{LEAST_SHOWN_P:f}"
            if p_value < LEAST_SHOWN_P
            else np.format_float_positional(p_value, 2, fractional=False, trim="-"),
        ]


def _share(share: float) -> str:
    return f"{share:.{max(1, -1 - math.floor(math.log10(share)))}%}" if share else "0%"


def _printable(text: str) -> str:
    """A label must not break a line, or command the terminal."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)


def _summary(question: Question, found: int) -> SubgroupSummary:
    job, population, ranking = question.job, question.population, question.ranking
    reach = question.reach
    catalogs = [part.store.catalog for part in population.parts]
    summary = SubgroupSummary(
        catalogs[0].layout,
        population.transactions,
        len(question.conditions),
        sum(catalog.skipped for catalog in catalogs),
        question.min_count,
        found,
        time.perf_counter() - job.monitor.started,
        profile=job.monitor.profile,
        settings=catalogs[0].settings.to_json() if catalogs[0].settings else {},
        outcome=population.outcome,
        is_numeric=population.numbers is not None,
        overall=question.outcome.overall,
        left_out=population.left_out,
        by=ranking.by,
        direction=ranking.direction or "high",
        unfiltered=ranking.unfiltered,
        max_length=None if reach.longest == math.inf else int(reach.longest),
        is_coarse=reach.coarse is not None,
        sides=tuple(zip(population.sides or (), (catalog.transactions for catalog in catalogs), strict=False)),
    )
    notes = list(job.notes)
    if population.left_out:
        notes.append(f"left out {plural(population.left_out, 'transaction')} with no outcome.")
    return dataclasses.replace(summary, notes=tuple(dict.fromkeys(notes)))
