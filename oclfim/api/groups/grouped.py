"""`oclfim.Grouped`: a result for each group."""

import dataclasses
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from oclfim.api.delivery import saving, write_collected
from oclfim.core.arrays import Vector
from oclfim.core.columns import Columns, count_columns, row_count
from oclfim.core.errors import UsageError
from oclfim.core.labels import Labels
from oclfim.results import Counts, ItemsetTables, Summary
from oclfim.results.frames import Tabular
from oclfim.results.stacking import shared_labels, stacked
from oclfim.results.summary import plural, reading_text
from oclfim.store.groups.names import as_name, listed
from oclfim.write.output import Destination

Result = TypeVar("Result")
NO_LABELS = np.empty(0, np.int64)


@dataclass(frozen=True)
class GroupsSummary(Summary):
    """Of all the groups together. `min_count` is the lowest of their thresholds."""

    groups: int = 0
    highest_min_count: int = 0
    rules: int | None = None

    def __str__(self) -> str:
        rules = "" if self.rules is None else f"{plural(self.rules, 'rule')} from "
        highest = f" to {self.highest_min_count:,}" if self.highest_min_count > self.min_count else ""
        threshold = f" at min count {self.min_count:,}{highest}" if self.min_count else ""
        reading = reading_text(self.layout, self.transactions, self.items, self.skipped)
        found = f"{rules}{plural(self.itemsets, 'itemset')} in {plural(self.groups, 'group')}"
        return f"{found}{threshold} in {self.seconds:.2f} s ({reading})"

    def of(self, parts: Iterable[Summary]) -> "GroupsSummary":
        """This summary of the input, with what was found in these groups."""
        parts = list(parts)
        rules = [part.rules for part in parts if hasattr(part, "rules")]
        return dataclasses.replace(
            self,
            itemsets=sum(part.itemsets for part in parts),
            rules=sum(rules) if rules else None,
            min_count=min((part.min_count for part in parts), default=0),
            highest_min_count=max((part.min_count for part in parts), default=0),
        )


class Grouped(Mapping[str, Result], Tabular):
    """Each group's `Itemsets`, `Rules` or `Counts`, by its name, in the groups' natural order.

    Names are text, and a number or a date finds the group that is spelled like it. As a frame or a file, this is
    the rows of all the groups, with a first column `group`.
    """

    def __init__(self, results: Mapping[str, Result], summary: GroupsSummary) -> None:
        self._results: dict[str, Any] = dict(results)
        self.summary = summary

    def __getitem__(self, group: Any) -> Result:
        name = group if isinstance(group, str) and group in self._results else as_name(group)
        if name not in self._results:
            raise KeyError(f"there is no group {name!r}. The groups are {listed(list(self))}.")
        result: Result = self._results[name]
        return result

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def total(self) -> int:
        """The number of itemsets or rules in all the groups."""
        return sum(own.total if isinstance(own, Counts) else len(own) for own in self._results.values())

    @property
    def labels(self) -> Labels:  # type: ignore[override]
        return self._shared_labels()[1]

    def columns(self, rows: int | None = None) -> Columns:
        tables, left = [], rows
        for result in self._results.values():
            tables.append(count_columns(result) if isinstance(result, Counts) else result.columns(left))
            if left is not None and (left := left - row_count(tables[-1])) <= 0:
                break
        return stacked(list(self), tables, self._shared_labels()[0])

    def rules(self, **options: Any) -> "Grouped[Any]":
        """The rules of each group's itemsets. The keywords are those of `oclfim.rules`, but for `output`."""
        if "output" in options or not all(isinstance(own, ItemsetTables) for own in self._results.values()):
            raise UsageError("rules() takes the itemsets of groups, and returns their rules. Write those with save().")
        started, found = time.perf_counter(), {name: own.rules(**options) for name, own in self._results.items()}
        summary = self.summary.of(own.summary for own in found.values())
        return Grouped(found, dataclasses.replace(summary, seconds=time.perf_counter() - started))

    def save(self, path: Any, format: str | None = None, **resources: Any) -> None:
        """Write one file, in the format of its extension. `oclfim.load(path, group=NAME)` reads a group of it."""
        first, output = next(iter(self.values())), Destination(path, format)
        default = "parquet" if isinstance(first, ItemsetTables) else "csv"
        with saving(output, resources) as (file, job), output.writer(file, job, default) as writer:
            if isinstance(first, Counts):
                writer.counts(self._results)
            else:
                for name, result in self._results.items():
                    write_collected(writer, result, name)
            writer.keep(self.summary)

    def _shared_labels(self) -> tuple[list[Vector], Labels]:
        return shared_labels([getattr(result, "labels", NO_LABELS) for result in self._results.values()])

    def __repr__(self) -> str:
        return f"<Grouped: {self.summary}>"
