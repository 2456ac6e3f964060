"""Collect a search's itemsets in memory, in a fixed order."""

import collections
import contextlib

import numpy as np

from oclfim.api.sources import summarise
from oclfim.core.arrays import Vector
from oclfim.core.errors import LimitError
from oclfim.core.labels import Labels
from oclfim.core.ragged import expanded, row_order
from oclfim.core.sizes import MIB, format_size
from oclfim.results import Itemsets
from oclfim.results.itemsets import Tables
from oclfim.results.origin import Origin
from oclfim.search import Miner, Query

CHECK_AFTER = 256 * MIB  # collected before the rest is counted, to learn early that it cannot fit
EXPANDED_AT_ONCE = 1 << 19  # items


def collect(miner: Miner, origin: Origin | None = None) -> Itemsets:
    job, labels = miner.job, miner.labels
    room = job.memory // 4  # sorting takes as much again, and the search needs the rest
    parts: dict[int, list[tuple[Vector, Vector]]] = collections.defaultdict(list)
    nbytes, checked = 0, False
    with contextlib.closing(miner.blocks()) as blocks:
        for table, counts in expanded(blocks, EXPANDED_AT_ONCE):
            parts[table.shape[1]].append((table, counts))
            nbytes += _nbytes(table.shape[1], len(counts))
            if not checked and nbytes > min(CHECK_AFTER, room):
                _check_size(miner, room)
                checked = True
    with job.monitor.phase("sort"):
        tables = {length: _sorted(parts.pop(length)) for length in list(parts)}
    return as_itemsets(miner, tables, labels, origin)


def as_itemsets(miner: Miner, tables: Tables, labels: Labels, origin: Origin | None) -> Itemsets:
    summary = summarise(miner.job, miner.store, miner.min_count, sum(len(counts) for _, counts in tables.values()))
    return Itemsets(tables, labels, summary, holds_subsets(miner.query), origin)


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
