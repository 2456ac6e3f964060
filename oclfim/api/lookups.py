"""`oclfim.support`."""

import collections
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from oclfim.api.collect import sorted_tables
from oclfim.api.delivery import deliver, write_collected
from oclfim.api.given import GivenItemsets, given_itemsets
from oclfim.api.groups.options import Grouping, by_group
from oclfim.api.itemsets import Itemsets
from oclfim.api.public import delivers
from oclfim.api.sources import Inputs, Source, dropped_error, find_items, summarise
from oclfim.association.recount import StoreCounter
from oclfim.core.arrays import CountArray, ItemTable, Marks
from oclfim.core.errors import UsageError
from oclfim.core.families import Block, in_tables, table_bytes
from oclfim.core.labels import Labels
from oclfim.core.options import keywords, option, pick
from oclfim.core.records import record
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions, ReadSettings
from oclfim.results import Summary
from oclfim.runtime.job import Job, Resources
from oclfim.store import Store
from oclfim.write.output import Destination, Output
from oclfim.write.writer import Writer


@record
class SupportOptions(Inputs):
    """What to count."""

    itemsets: Any = option(None, "saved itemsets or rules, or a file with an itemset on each line", metavar="FILE")


@keywords
class SupportKeywords(Destination, Grouping, ReadOptions, Resources, SupportOptions): ...


@delivers(SupportKeywords, Itemsets, Summary)
def support(source: Any = None, itemsets: Any = None, **options: Any) -> Any:
    """Count the given itemsets in `source`, or in the saved `store`, however rare they are there.

    `itemsets` is an `Itemsets`, `Rules`, a file of either, or anything that `mine` reads, with an itemset in place of
    each transaction. `source` is read as their own input was. Returns them with their new counts, shortest first and
    then by label. With `output`, it writes them there and returns the summary. With `group_by` or `each_group`, it
    counts them in each group, and returns a `Grouped`.

    >>> list(support([["tea", "jam"], ["tea"]], [["tea", "jam"], ["oat"]]))
    [(('oat',), 0), (('jam', 'tea'), 1)]
    """
    if itemsets is None:
        raise UsageError("say which itemsets to count: pass --itemsets, with saved itemsets or a list of them.")
    named = Source(source, options | {"itemsets": itemsets})
    output = pick(Output, options)
    if by_group(options):
        from oclfim.api.groups import trends  # a job without groups does not pay for this import

        return trends.support(named, output)
    with output.open(named.paths) as file, named.job() as job:
        wanted = given_itemsets(itemsets, job)
        with named.store_in(job, Threshold(), wanted.settings) as opened:
            return deliver(CountedItemsets(job, opened, wanted), output, file)


class CountedItemsets:
    """The wanted itemsets with their counts in a store, as `Findings`."""

    def __init__(self, job: Job, store: Store, wanted: GivenItemsets) -> None:
        self.job, self._store, self._wanted = job, store, wanted
        used, self._lengths = np.zeros(len(wanted.labels), bool), collections.Counter[int]()
        for block in wanted.blocks():
            used[block.items >> 1] = True
            self._lengths.update(dict(enumerate(np.bincount(block.sizes).tolist())))
        self._counter = counter_for(job, store, wanted.labels, used, wanted.settings)

    def count(self) -> dict[int, int]:
        return dict(+self._lengths)

    def collect(self) -> Itemsets:
        remedy = "write them to a file with --output"
        with self.job.budget.lease().hold(2 * table_bytes(self.count()), "these itemsets", remedy):
            tables = sorted_tables(self._counted())
        return Itemsets(tables, self._wanted.labels, self.summary(self._lengths.total()))

    def stream(self, writer: Writer | None, group: str | None) -> int:
        assert writer is not None, "itemsets are looked up on one rank"
        if table_bytes(self.count()) <= self.job.budget.spare:
            write_collected(writer, self.collect(), group)
        else:
            self.job.notes.append("the itemsets are too many to sort within --memory, so they come in no fixed order.")
            writer.keep(about := self.summary(0))
            blocks = itertools.starmap(Block.of_table, self._counted())
            writer.itemsets(blocks, self._wanted.labels, about.transactions, group)
        return self._lengths.total()

    def summary(self, found: int) -> Summary:
        return summarise(self.job, self._store, 0, found)

    def _counted(self) -> Iterator[tuple[ItemTable, CountArray]]:
        self.job.monitor.begin("counting", self._lengths.total(), " itemsets")
        for table, _ in in_tables(self._wanted.blocks(), self.job.block_bytes // 2):
            yield table, self._counter(table)
            self.job.monitor.advance(len(table))


def counter_for(job: Job, store: Store, labels: Labels, used: Marks, like: ReadSettings | None) -> StoreCounter:
    """For itemsets from elsewhere, which hold the `used` ones of these labels. The absent ones get a note."""
    catalog, items = store.catalog, find_items(store.catalog, labels, like)
    absent = labels[used & (items < 0)]
    if len(absent):
        example = absent[:1].tolist()[0]
        if catalog.floor > 1:
            raise dropped_error(catalog.floor, example)
        job.notes.append(f"no transaction holds {len(absent):,} of the items, such as {example!r}.")
    return StoreCounter(job, store, items)
