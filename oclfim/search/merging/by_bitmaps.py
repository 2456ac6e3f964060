"""Merge dense data as projections are merged, by a bit for every row. See cl/deep/merge.cl."""

from collections.abc import Iterable, Iterator

import numpy as np

from oclfim.core.arrays import Items, Vector, ceil_div
from oclfim.device import on_host
from oclfim.search.deep import gather, merge
from oclfim.search.deep.gather import WORD_LANES
from oclfim.search.deep.layout import PROJECTION
from oclfim.search.merging.base import MOST_SPLITS, Chunks, FewRepeats, Merging
from oclfim.store import Chunk, DiskChunk
from oclfim.store.chunk import is_bitmap, row_width
from oclfim.store.store import hold
from oclfim.stream import Feed

ROWS_PER_SPLIT = 15  # whose parity tells the two halves apart, as one sparse row would not halve the transactions

Lanes = tuple[Vector, Vector]  # of every row, and the shift of each lane


class ByBitmaps(Merging[Lanes]):
    """What is left of a slab is measured in columns."""

    def _bytes_of(self, chunks: Chunks) -> list[int]:
        rows = max(64, len(self._items) + 1 + (1 << MOST_SPLITS))
        return [8 * rows * (row_width(chunk.transactions) + WORD_LANES) for chunk in chunks]

    def _merged(self, slab: Feed, keeps: float, splits: int) -> tuple[Lanes, float]:
        """Transactions that differ in a compared row are never merged, so some such rows split them into parts.
        Each part is a projection of the same rows, whose prefix is its mark:

            rows   | those that are not compared | a mark for each part | those that are compared |
        """
        parts, loose, width = 1 << splits, len(slab) - self._compared, gather.whole_width(slab)
        places, shifts = np.append(loose + parts + np.arange(self._compared), np.arange(loose)), np.zeros(width, "u8")
        rows = on_host(gather.whole_rows(slab, places, shifts)).reshape(-1, width)
        marks, compared = rows[loose : loose + parts], rows[loose + parts :]
        np.bitwise_or.reduce(compared, out=marks[0])
        columns = sum(chunk.transactions for chunk in self._store.chunks)
        by_balance = np.argsort(abs(2 * slab.own_entries[: self._compared] - columns))
        for split in range(splits):
            parity = np.bitwise_xor.reduce(compared[by_balance[split::splits][:ROWS_PER_SPLIT]])
            marks[1 << split : 2 << split] = marks[: 1 << split] & parity
            marks[: 1 << split] &= ~parity
        headers = np.zeros(parts, PROJECTION)
        headers["width"], headers["size"], headers["guards"] = width, len(rows), loose + np.arange(parts)
        merged = merge.merged_rows(self._job, headers, rows, shifts, keeps, sampled=False, compares_guards=not loose)
        kept = (sum(len(own_shifts) for *_, own_shifts in merged) - WORD_LANES * parts) / width
        if len(merged) < parts or kept > keeps:
            raise FewRepeats
        _, part_rows, part_shifts = zip(*merged, strict=True)
        return (np.hstack([own[places] for own in part_rows]), np.concatenate(part_shifts)), kept

    def _stored(self, slabs: Iterable[Lanes]) -> tuple[list[Chunk | DiskChunk], Vector, Vector]:
        entries = np.zeros(len(self._all_items), np.int64)
        at_once = ceil_div(max((chunk.transactions for chunk in self._store.chunks), default=1), 64)

        def chunks() -> Iterator[Chunk]:
            for rows, shifts in slabs:
                for shift in np.unique(shifts).tolist():
                    lanes = np.flatnonzero(shifts == shift)
                    for first in range(0, len(lanes), at_once):
                        chunk = _chunk(rows.take(lanes[first : first + at_once], axis=1), self._places, shift)
                        entries[chunk.index[:, 0]] += chunk.index[:, 1]
                        yield chunk

        return hold(chunks(), self._job), np.arange(len(entries)), entries


def _chunk(lanes: Vector, items: Items, shift: int) -> Chunk:
    transactions = 64 * lanes.shape[1]
    rows = np.zeros((len(lanes), row_width(transactions)), np.uint64)
    rows[:, : lanes.shape[1]] = lanes
    counts = np.bitwise_count(rows).sum(axis=1, dtype=np.uint32)
    dense, index = is_bitmap(counts, rows.shape[1]), np.column_stack((items, counts))[counts > 0].astype(np.uint32)
    bits = np.unpackbits(rows[~dense].view(np.uint8), bitorder="little").view(bool)
    tids = (np.flatnonzero(bits) % (64 * rows.shape[1])).astype(np.uint16)
    return Chunk(transactions, shift, index, rows[dense].ravel(), tids)
