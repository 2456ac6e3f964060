"""`oclfim.support`."""

import dataclasses
import os
from typing import Any

import numpy as np

from oclfim.api.delivery import write_collected
from oclfim.api.itemsets import Itemsets
from oclfim.api.public import delivers
from oclfim.api.sources import Inputs, Source, summarise
from oclfim.association.baskets import read_whole
from oclfim.association.recount import counter, find_items
from oclfim.core.arrays import Vector
from oclfim.core.errors import StoreError, UsageError
from oclfim.core.options import keywords, option, pick
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions
from oclfim.results import Summary
from oclfim.runtime.job import Job, Resources
from oclfim.write.loading import load_itemsets, saved_kind
from oclfim.write.output import Destination


@dataclasses.dataclass(frozen=True)
class Asked(Inputs):
    """What to count."""

    itemsets: Any = option(None, "saved itemsets or rules, or a file with an itemset on each line", metavar="FILE")


@keywords
class SupportKeywords(Destination, ReadOptions, Resources, Asked): ...


@delivers(SupportKeywords, Itemsets, Summary)
def support(source: Any = None, itemsets: Any = None, **options: Any) -> Itemsets | Summary:
    """Count the given itemsets in `source`, or in the saved `store`, however rare they are there.

    `itemsets` is an `Itemsets`, a file of saved itemsets, or anything that `mine` reads, with an itemset in place of
    each transaction. Returns them with their new counts, shortest first and then by label. With `output`, it writes
    them there and returns the summary.

    >>> list(support([["tea", "jam"], ["tea"]], [["tea", "jam"], ["oat"]]))
    [(('oat',), 0), (('jam', 'tea'), 1)]
    """
    if itemsets is None:
        raise UsageError("say which itemsets to count: pass --itemsets, with saved itemsets or a list of them.")
    named, output = Source(source, options | {"itemsets": itemsets}), pick(Destination, options)
    with output.open(named.paths) as file, named.open(Threshold()) as (job, opened):
        wanted = _wanted(itemsets, job)
        items = find_items(opened.catalog, wanted.labels)
        absent = wanted.labels[np.intersect1d(np.flatnonzero(items < 0), _used(wanted))].tolist()
        if absent and opened.catalog.floor > 1:
            raise StoreError(
                f"{opened.catalog.name}: this store dropped the items with a count below {opened.catalog.floor:,}, and "
                f"{absent[0]!r} may be one of them. Count in the input itself, or in a store built with no threshold."
            )
        if absent:
            job.notes.append(f"no transaction holds {len(absent):,} of the items, such as {absent[0]!r}.")
        count_rows, tables = counter(job, opened, items), {}
        for length, (table, _) in wanted.tables.items():
            counts, occurs = np.zeros(len(table), np.int64), (items[table] >= 0).all(axis=1)
            if occurs.any():
                counts[occurs] = count_rows(table[occurs])
            tables[length] = table, counts
        result = Itemsets(tables, wanted.labels, summarise(job, opened, 0, len(wanted)))
        if file is None:
            return result
        with output.writer(file, job, output.format_for(opened.catalog.layout)) as writer:
            write_collected(writer, result)
        return result.summary


def _used(itemsets: Itemsets) -> Vector:
    """A result's labels are those of all frequent items, and its itemsets may hold only some."""
    used = np.zeros(len(itemsets.labels), bool)
    for table, _ in itemsets.tables.values():
        used[table] = True
    return np.flatnonzero(used)


def _wanted(itemsets: Any, job: Job) -> Itemsets:
    if isinstance(itemsets, Itemsets):
        return itemsets
    if isinstance(itemsets, str | os.PathLike) and saved_kind(itemsets):
        return Itemsets.of(load_itemsets(itemsets, 1 << 62))
    lists, labels = read_whole(itemsets, ReadOptions(), job)
    return Itemsets.from_arrays(lists, labels, np.zeros(len(lists), np.int64), 1)
