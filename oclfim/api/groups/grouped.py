"""`oclfim.Grouped`: a result for each group."""

import dataclasses
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from oclfim.api.delivery import write_collected
from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.columns import Columns, count_columns
from oclfim.core.errors import UsageError
from oclfim.core.labels import Labels, as_objects
from oclfim.core.options import pick, refuse_unknown
from oclfim.core.ragged import ItemLists
from oclfim.results import Counts, ItemsetTables, Summary
from oclfim.results.frames import Tabular
from oclfim.results.itemsets import number_labels
from oclfim.results.summary import plural, reading_text
from oclfim.runtime.job import Resources, open_job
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
        return self._numbered_labels()[1]

    def columns(self, rows: int | None = None) -> Columns:
        parts, left = [], rows
        for result, places in zip(self._results.values(), self._numbered_labels()[0], strict=True):
            own = count_columns(result) if isinstance(result, Counts) else result.columns(left)
            parts.append({name: _renumbered(column, places) for name, column in own.items()})
            if left is not None and (left := left - _rows(own)) <= 0:
                break
        groups = np.repeat(as_objects(self)[: len(parts)], list(map(_rows, parts)))
        return {"group": groups, **{name: _joined([part[name] for part in parts]) for name in parts[0]}}

    def rules(self, **options: Any) -> "Grouped[Any]":
        """The rules of each group's itemsets. The keywords are those of `oclfim.rules`, but for `output`."""
        if "output" in options or not all(isinstance(own, ItemsetTables) for own in self._results.values()):
            raise UsageError("rules() takes the itemsets of groups, and returns their rules. Write those with save().")
        started, found = time.perf_counter(), {name: own.rules(**options) for name, own in self._results.items()}
        summary = self.summary.of(own.summary for own in found.values())
        return Grouped(found, dataclasses.replace(summary, seconds=time.perf_counter() - started))

    def save(self, path: Any, format: str | None = None, **resources: Any) -> None:
        """Write one file, in the format of its extension. `oclfim.load(path, group=NAME)` reads a group of it."""
        refuse_unknown(resources, Resources)
        output, are_itemsets = Destination(path, format), isinstance(next(iter(self.values())), ItemsetTables)
        with output.open() as file, open_job(pick(Resources, resources)) as job:
            if file is None:
                raise UsageError("say where to save: pass a path, or a binary file.")
            with output.writer(file, job, "parquet" if are_itemsets else "csv") as writer:
                if isinstance(next(iter(self.values())), Counts):
                    writer.counts(self._results)
                else:
                    for name, result in self._results.items():
                        write_collected(writer, result, name)
                writer.keep(self.summary)

    def _numbered_labels(self) -> tuple[list[Vector], Labels]:
        """The labels of all groups, and the place among them of each group's own. Groups may share one table."""
        own = [getattr(result, "labels", NO_LABELS) for result in self._results.values()]
        tables = {id(labels): labels for labels in own}
        every = np.concatenate(list(tables.values()))
        places, labels = number_labels(every.tolist())
        cuts = offsets_of(list(map(len, tables.values())))[1:-1]
        places_of = dict(zip(tables, np.split(places, cuts), strict=True))
        return [places_of[id(labels)] for labels in own], labels.astype(every.dtype)

    def __repr__(self) -> str:
        return f"<Grouped: {self.summary}>"


def _rows(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def _renumbered(column: Any, places: Vector) -> Any:
    return ItemLists(column.offsets, places[column.items]) if isinstance(column, ItemLists) else column


def _joined(parts: list[Any]) -> Any:
    return ItemLists.joined(parts) if isinstance(parts[0], ItemLists) else np.concatenate(parts)
