"""A search's itemsets: streamed as they come, or collected in memory in a fixed order."""

import collections
import contextlib
from collections.abc import Iterable, Iterator

import numpy as np

from oclfim.api.itemsets import Itemsets
from oclfim.api.sources import summarise
from oclfim.core.arrays import CountArray, ItemTable
from oclfim.core.errors import LimitError
from oclfim.core.families import Block, table_bytes
from oclfim.core.ragged import row_order
from oclfim.core.sizes import MIB, format_size
from oclfim.results import Summary
from oclfim.results.itemsets import Tables
from oclfim.results.origin import Origin
from oclfim.results.summary import explosion, rough
from oclfim.runtime.budget import Lease
from oclfim.runtime.pool import mapped
from oclfim.search import Miner
from oclfim.write.writer import Writer

COUNT_AFTER = 256 * MIB  # collected before the rest is counted, to learn early that it cannot fit


class MinedItemsets:
    """A search's itemsets, as `Findings`."""

    def __init__(self, miner: Miner, origin: Origin | None = None) -> None:
        self.job, self._miner, self._origin = miner.job, miner, origin

    def count(self) -> dict[int, int]:
        return self._miner.count()

    def collect(self) -> Itemsets:
        miner = self._miner
        with self.job.budget.lease() as lease, contextlib.closing(miner.blocks()) as blocks:
            parts = collections.deque(self._within(lease, self._expanded(blocks)))
            with self.job.monitor.phase("sort"):
                tables = sorted_tables(parts.popleft() for _ in range(len(parts)))
        summary = self.summary(sum(len(counts) for _, counts in tables.values()))
        return Itemsets(tables, miner.labels, summary, miner.query.holds_subsets, self._origin)

    def stream(self, writer: Writer | None, group: str | None) -> int:
        miner, about = self._miner, self.summary(0)
        with contextlib.closing(miner.blocks()) as blocks:
            if writer is None:
                collections.deque(blocks, maxlen=0)
                return 0
            writer.keep(about, miner.query.holds_subsets, self._origin)
            return writer.itemsets(blocks, miner.labels, about.transactions, group, miner)

    def stream_share(self, writer: Writer) -> int:
        writer.keep(about := self.summary(0))
        with contextlib.closing(self._miner.blocks(pooled=False)) as blocks:
            return writer.itemsets(blocks, self._miner.labels, about.transactions)

    def summary(self, found: int) -> Summary:
        return summarise(self.job, self._miner.store, self._miner.min_count, found)

    def _expanded(self, blocks: Iterable[Block]) -> Iterator[tuple[ItemTable, CountArray]]:
        def pieces(block: Block) -> Iterator[Block]:
            return block.in_expandable_pieces(self.job.block_bytes // (4 * block.items.itemsize))

        for tables in mapped(Block.tables, (piece for block in blocks for piece in pieces(block.narrowed()))):
            yield from tables.values()

    def _within(
        self, lease: Lease, parts: Iterable[tuple[ItemTable, CountArray]]
    ) -> Iterator[tuple[ItemTable, CountArray]]:
        """Pass the parts on while they fit, with as much room again for sorting."""
        nbytes, count_after = 0, COUNT_AFTER
        for table, counts in parts:
            nbytes += table_bytes({table.shape[1]: len(table)})
            if not (fits := lease.try_hold(nbytes)) or nbytes > count_after:
                room, count_after = lease.room // 2, lease.room
                by_length = self._miner.count(enough=room // table_bytes({1: 1}) + 1)
                if not fits or table_bytes(by_length) > room:
                    raise LimitError(
                        f"there are at least {rough(sum(by_length.values()))} itemsets, too many to collect or sort in "
                        f"{format_size(room)}. {explosion(self._miner.store.catalog.longest)}Raise the threshold; or "
                        "pass --max-length, --top-k, --max-transaction-size, or --target closed or maximal; or only "
                        "--count them; or stream them to a file with --output and without --sort."
                    )
            yield table, counts


def sorted_tables(parts: Iterable[tuple[ItemTable, CountArray]]) -> Tables:
    """Join tables of itemsets by their length, and sort each. That takes their room twice over."""
    by_length: dict[int, list[tuple[ItemTable, CountArray]]] = collections.defaultdict(list)
    for table, counts in parts:
        by_length[table.shape[1]].append((table, counts))

    def sort(length: int) -> tuple[int, tuple[ItemTable, CountArray]]:
        table, counts = (np.concatenate(column) for column in zip(*by_length.pop(length), strict=True))
        order = row_order(table)
        return length, (table.take(order, axis=0), counts.take(order))

    return dict(mapped(sort, sorted(by_length)))
