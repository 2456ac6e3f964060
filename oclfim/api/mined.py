"""Rules from itemsets that were mined before, held in Python or saved in a file."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Union

from oclfim.api.collect import sorted_tables
from oclfim.api.named_items import KnownItems
from oclfim.api.origins import check_catalog, not_theirs, source_behind
from oclfim.api.sources import Source, find_items, settings_of
from oclfim.association import RuleOptions, sourcing, table
from oclfim.association.plan import Plan
from oclfim.association.recount import StoreCounter, has_every_subset
from oclfim.association.splitter import Splitter
from oclfim.association.spooled import SpooledItemsets
from oclfim.core.errors import UsageError
from oclfim.core.families import in_tables, table_bytes
from oclfim.core.options import flag, names, pick
from oclfim.core.thresholds import Threshold
from oclfim.results import ItemsetTables, Summary
from oclfim.runtime.job import Job, Resources, open_job
from oclfim.search import Query

if TYPE_CHECKING:
    from oclfim.write.loading import SavedItemsets

Mined = Union[ItemsetTables, "SavedItemsets"]


@contextlib.contextmanager
def splitter_of(source: Source, wanted: RuleOptions) -> Iterator[tuple[Splitter, Summary]]:
    """For the itemsets that the source's keywords name, with the summary of those that are split."""
    for name in names(Query):
        if name in source.options:
            raise UsageError(f"{flag(name)} says how to mine, and these itemsets are already mined. Leave it out.")
    with open_job(pick(Resources, source.options)) as job, contextlib.ExitStack() as closer:
        given = _loaded(source, job)
        least = _least_count(given.summary, pick(Threshold, source.options))
        known = KnownItems(lambda: given.labels, settings_of(given.summary))
        plan = Plan(known.resolved(wanted, job.notes), given.labels, given.transactions)
        itemsets = _spooled(job, given, least)
        subsets = _subsets(given, itemsets, least, may_recount=source.named or given.origin is not None)
        if subsets is None or source.named:  # a source that is not needed is checked all the same
            counter = closer.enter_context(_counter(source_behind(given.origin, source), job, given, itemsets))
        if subsets is None:
            splitter = sourcing.from_incomplete(itemsets, plan, counter)
        else:
            splitter = sourcing.from_complete(itemsets, plan, subsets)
        yield splitter, dataclasses.replace(given.summary, min_count=least, notes=tuple(job.notes))


def _loaded(source: Source, job: Job) -> Mined:
    if isinstance(given := source.options["itemsets"], ItemsetTables):
        return given
    from oclfim.write.loading import SavedItemsets  # slow to import

    return SavedItemsets(given, job, source.options.get("transactions"))


def _least_count(mined: Summary, threshold: Threshold) -> int:
    """Of the itemsets that are split: they meet a further threshold, and at least occur."""
    least = threshold.count_for(mined.transactions)
    if threshold.given and least < mined.min_count and mined.layout != "itemsets":
        raise UsageError(
            f"these itemsets were mined at min count {mined.min_count:,}, and lack rarer ones. Mine again."
        )
    return max(least, mined.min_count)


def _spooled(job: Job, given: Mined, least: int) -> SpooledItemsets:
    blocks = (piece for block in given.blocks() for piece in block.pieces(job.block_bytes // 4))
    return SpooledItemsets(
        job, (block if block.counts.min() >= least else block.where(block.counts >= least) for block in blocks)
    )


def _subsets(given: Mined, itemsets: SpooledItemsets, least: int, may_recount: bool) -> SpooledItemsets | None:
    """Itemsets at hand that include every subset of `itemsets`, if there are such."""
    if given.complete:
        return itemsets
    if isinstance(given, ItemsetTables) and given.subsets is not None:
        return _spooled(itemsets.job, given.subsets, max(least, itemsets.least_count))
    if itemsets.longest >= table.LENGTHS or len(itemsets.by_length) < itemsets.longest:
        return None
    with itemsets.job.budget.lease() as lease:
        what = "checking that these itemsets include all their subsets"
        nbytes = 4 * table_bytes(itemsets.by_length)
        if may_recount and not lease.try_hold(nbytes):
            return None
        lease.hold(nbytes, what, "name the transactions too; or save the itemsets as Parquet, which needs no check")
        held = ItemsetTables(
            sorted_tables(in_tables(itemsets.blocks(), itemsets.job.block_bytes)), given.labels, given.summary
        )
        return itemsets if has_every_subset(held) else None


@contextlib.contextmanager
def _counter(source: Source, job: Job, given: Mined, itemsets: SpooledItemsets) -> Iterator[StoreCounter]:
    """Counts in the source, which must give the itemsets the counts that they have."""
    like = settings_of(given.summary)
    with source.store_in(job, Threshold(min_count=max(1, given.summary.min_count)), like) as opened:
        check_catalog(opened.catalog, given.summary, given.origin)
        counter = StoreCounter(job, opened, find_items(opened.catalog, given.labels, like))
        for rows, counts in in_tables(itemsets.blocks(), job.block_bytes):
            if (counter(rows) != counts).any():
                raise not_theirs(opened.catalog.name)
        yield counter
