"""A search's itemsets: streamed as they come, or collected in memory in a fixed order."""

import collections
import contextlib
import weakref

import numpy as np

from oclfim.api.sources import summarise
from oclfim.core.arrays import Vector
from oclfim.core.errors import LimitError
from oclfim.core.families import expanded
from oclfim.core.ragged import row_order
from oclfim.core.sizes import MIB, format_size
from oclfim.results import ItemsetTables, Summary
from oclfim.results.itemsets import Tables
from oclfim.results.origin import Origin
from oclfim.search import Miner, Query
from oclfim.write.writer import Writer

CHECK_AFTER = 256 * MIB  # collected before the rest is counted, to learn early that it cannot fit
EXPANDED_AT_ONCE = 1 << 19  # items


class MinedItemsets:
    """A search's itemsets, as `Findings`."""

    def __init__(self, miner: Miner, origin: Origin | None = None) -> None:
        self.job, self._miner, self._origin = miner.job, miner, origin

    def count(self) -> dict[int, int]:
        return self._miner.count()

    def collect(self) -> ItemsetTables:
        return collect(self._miner, self._origin)

    def stream(self, writer: Writer | None, group: str | None) -> int:
        miner, about = self._miner, self.summary(0)
        with contextlib.closing(miner.blocks()) as blocks:
            if writer is None:
                collections.deque(blocks, maxlen=0)
                return 0
            writer.keep(about, holds_subsets(miner.query), self._origin)
            return writer.itemsets(blocks, miner.labels, about.transactions, group, miner)

    def summary(self, found: int) -> Summary:
        return summarise(self.job, self._miner.store, self._miner.min_count, found)


def collect(miner: Miner, origin: Origin | None = None) -> ItemsetTables:
    job = miner.job
    parts: dict[int, list[tuple[Vector, Vector]]] = collections.defaultdict(list)
    nbytes, checked, lease = 0, False, job.budget.lease()
    with contextlib.closing(miner.blocks()) as blocks:
        for table, counts in expanded(blocks, EXPANDED_AT_ONCE):
            parts[table.shape[1]].append((table, counts))
            nbytes += _nbytes(table.shape[1], len(counts))
            if not lease.try_hold(nbytes) or (not checked and nbytes > CHECK_AFTER):  # sorting takes as much again
                _check_size(miner, lease.room // 2)
                checked = True
    with job.monitor.phase("sort"):
        tables = _tables(miner, {length: _sorted(parts.pop(length)) for length in list(parts)}, origin)
    weakref.finalize(tables, lease.release)
    return tables


def _tables(miner: Miner, tables: Tables, origin: Origin | None) -> ItemsetTables:
    summary = summarise(miner.job, miner.store, miner.min_count, sum(len(counts) for _, counts in tables.values()))
    return ItemsetTables(tables, miner.labels, summary, holds_subsets(miner.query), origin)


def holds_subsets(query: Query) -> bool:
    """Whether every subset of an itemset that answers the query answers it too."""
    return query.target in ("all", "generators") and query.min_length == 1 and not query.require


def _nbytes(length: int, itemsets: int) -> int:
    return itemsets * (4 * length + 8)


def _sorted(parts: list[tuple[Vector, Vector]]) -> tuple[Vector, Vector]:
    table, counts = (np.concatenate(column) for column in zip(*parts, strict=True))
    parts.clear()
    order = row_order(table)
    return table.take(order, axis=0), counts[order]


def _check_size(miner: Miner, room: int) -> None:
    by_length = miner.count(enough=room // _nbytes(1, 1) + 1)
    if sum(_nbytes(*entry) for entry in by_length.items()) > room:
        size, number = miner.store.catalog.longest[0]
        which = f", number {number:,}," if number else ""
        raise LimitError(
            f"there are at least {sum(by_length.values()):,} itemsets, too many to collect or sort in "
            f"{format_size(room)}. The longest transaction{which} has {size:,} items, and every subset of "
            "a frequent itemset is frequent. Raise the threshold; or pass --max-length, --top-k, or --target closed or "
            "maximal; or only --count them; or stream them to a file with --output and without --sort."
        )
