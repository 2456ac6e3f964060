"""Chunks that hold several groups, each in segments of adjacent transactions, and how they are cut and joined.

    TIDs        0 1 2 | 3 4 | 5 6 7 8          three segments
    item 4      0   2 | 3   |   6 7            A row's TIDs rise, so its part in each segment is one run of them.
    item 9            |   4 | 5

Cutting and joining therefore move whole runs, and never sort a TID.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, portions, ranges, run_offsets
from oclfim.core.ragged import row_order
from oclfim.core.records import record
from oclfim.store.chunk import Chunk, is_bitmap, row_width
from oclfim.store.pages import DiskChunk

# `append` is the build or append that brought the transactions, and `longest` bounds their sizes.
SEGMENT = np.dtype([(name, "<u4") for name in ("chunk", "group", "append", "transactions", "longest")])
BYTES_PER_ENTRY = 12  # at the most, while a chunk is cut
MOST_JOINED_ENTRIES = 1 << 20
BITS_AT_ONCE = 1 << 19  # unpacked to a byte each, which should stay in the cache
TIDS_AT_ONCE = 1 << 16  # NumPy makes a 64-bit index of each, which should stay there too

Segments = Vector  # of SEGMENT, in the order of their chunks and then of their TIDs


@record
class Runs:
    """Parts of rows. Run r says that item `items[r]` is in the transactions `tids[starts[r]:starts[r] + sizes[r]]`."""

    items: Vector
    starts: Vector  # int64, like sizes
    sizes: Vector
    tids: Vector  # uint16

    @classmethod
    def of(cls, chunk: Chunk) -> "Runs":
        """A run for each row, end to end: the chunk's own lists, and then its bitmaps as lists."""
        index = chunk.index[np.argsort(is_bitmap(chunk.index[:, 1], chunk.width), kind="stable")]
        sizes = index[:, 1].astype(np.int64)
        _, bitmaps, tid_values = chunk.parts
        tids = np.concatenate([tid_values, *_set_bits(bitmaps.reshape(-1, chunk.width))])
        return cls(index[:, 0], offsets_of(sizes)[:-1], sizes, tids)

    def __getitem__(self, which: Vector | slice) -> "Runs":
        return Runs(self.items[which], self.starts[which], self.sizes[which], self.tids)

    def alone(self) -> "Runs":
        """The same runs, without the TIDs of any others."""
        return Runs(self.items, offsets_of(self.sizes)[:-1], self.sizes, self._listed())

    def split(self, marks: Vector) -> tuple["Runs", Vector]:
        """Cut runs that lie end to end wherever their transactions' marks change. Also gives each new run's mark."""
        marked = np.empty(len(self.tids), marks.dtype)
        for at in range(0, len(marked), TIDS_AT_ONCE):
            marked[at : at + TIDS_AT_ONCE] = marks.take(self.tids[at : at + TIDS_AT_ONCE])
        begins = np.empty(len(marked), bool)
        np.not_equal(marked[1:], marked[:-1], out=begins[1:])
        begins[self.starts] = True
        starts = np.flatnonzero(begins)
        per_run = np.diff(np.searchsorted(starts, self.starts), append=len(starts))
        sizes = np.diff(starts, append=len(marked))
        return Runs(np.repeat(self.items, per_run), starts, sizes, self.tids), marked[starts]

    def as_chunk(self, transactions: int, shift: int, new_tids: Vector | None = None) -> Chunk:
        """The runs of one item must come by rising TID. `new_tids` renumbers the transactions, in the same order."""
        runs = self[row_order(self.items[:, None])]
        rows = run_offsets(runs.items)
        counts = np.diff(offsets_of(runs.sizes)[rows])
        is_dense = is_bitmap(counts, row_width(transactions))
        in_bitmap = np.repeat(is_dense, np.diff(rows))
        bitmaps = _bitmaps(runs[in_bitmap]._listed(new_tids), counts[is_dense], row_width(transactions))
        index = np.column_stack((runs.items[rows[:-1]], counts)).astype(np.uint32)
        return Chunk(transactions, shift, index, bitmaps, runs[~in_bitmap]._listed(new_tids))

    def _listed(self, new_tids: Vector | None = None) -> Vector:
        """The TIDs of these runs, end to end."""
        offsets = offsets_of(self.sizes)
        listed = np.empty(offsets[-1], np.uint16)
        for first, end in portions(offsets, TIDS_AT_ONCE):
            tids = self.tids.take(ranges(self.starts[first:end], self.sizes[first:end]))
            listed[offsets[first] : offsets[end]] = tids if new_tids is None else new_tids.take(tids)
        return listed


@record
class GroupedChunk:
    chunk: Chunk | DiskChunk
    segments: Segments

    @property
    def entries(self) -> int:
        return int(self.chunk.read_index()[:, 1].sum())

    def loaded(self) -> Chunk:
        return self.chunk.loaded()

    def per_transaction(self, values: Vector) -> Vector:
        """From a value for each segment."""
        return np.repeat(values, self.segments["transactions"])

    def only(self, is_chosen: Vector) -> "GroupedChunk":
        """Without the groups that a mask over all groups leaves out. At least one segment must stay."""
        stays = is_chosen[self.segments["group"]]
        if stays.all():
            return self
        is_kept = self.per_transaction(stays)
        runs, run_stays = Runs.of(self.loaded()).split(is_kept)
        chunk = runs[run_stays].as_chunk(int(is_kept.sum()), self.chunk.shift, closing_gaps(is_kept))
        return GroupedChunk(chunk, self.segments[stays])


def numbered(per_chunk: Sequence[Segments]) -> Segments:
    """The segments of some chunks as one table, with the chunks numbered from 0."""
    segments = np.concatenate([np.empty(0, SEGMENT), *per_chunk])
    segments["chunk"] = np.repeat(np.arange(len(per_chunk)), list(map(len, per_chunk)))
    return segments


def closing_gaps(is_kept: Vector) -> Vector:
    """The new TID of each transaction that is kept."""
    return np.cumsum(is_kept, dtype=np.uint16) - np.uint16(1)


def packed(chunks: Iterable[GroupedChunk], width: int) -> Iterator[GroupedChunk]:
    """The same transactions in fewer chunks: neighbours of one weight are joined while they fit in `width`."""
    waiting: dict[int, tuple[list[GroupedChunk], int, int]] = {}
    for grouped in chunks:
        shift, own_entries = grouped.chunk.shift, grouped.entries
        parts, transactions, entries = waiting.pop(shift, ([], 0, 0))
        if parts and (transactions + grouped.chunk.transactions > width or entries + own_entries > MOST_JOINED_ENTRIES):
            yield _joined(parts)
            parts, transactions, entries = [], 0, 0
        waiting[shift] = [*parts, grouped], transactions + grouped.chunk.transactions, entries + own_entries
    for parts, _, _ in waiting.values():
        yield _joined(parts)


def _joined(parts: Sequence[GroupedChunk]) -> GroupedChunk:
    if len(parts) == 1:
        return parts[0]
    each = [Runs.of(part.loaded()) for part in parts]
    first_tids = offsets_of([part.chunk.transactions for part in parts])
    sizes = np.concatenate([runs.sizes for runs in each])
    tids = np.concatenate([runs.tids + np.uint16(first) for runs, first in zip(each, first_tids, strict=False)])
    runs = Runs(np.concatenate([runs.items for runs in each]), offsets_of(sizes)[:-1], sizes, tids)
    segments = np.concatenate([part.segments for part in parts])
    return GroupedChunk(runs.as_chunk(int(first_tids[-1]), parts[0].chunk.shift), segments)


def _set_bits(bitmaps: Vector) -> Iterator[Vector]:
    """The TIDs of the rows, end to end."""
    columns = 64 * bitmaps.shape[1]
    at_once = BITS_AT_ONCE // columns
    for first in range(0, len(bitmaps), at_once):
        places = np.flatnonzero(
            np.unpackbits(bitmaps[first : first + at_once].view(np.uint8), None, None, "little") != 0
        )
        yield (places if columns == 1 << 16 else places.astype(np.uint32) % np.uint32(columns)).astype(np.uint16)


def _bitmaps(tids: Vector, counts: Vector, width: int) -> Vector:
    """The rows whose TIDs lie end to end."""
    bitmaps, offsets = np.empty((len(counts), width), np.uint64), offsets_of(counts)
    at_once = BITS_AT_ONCE // (64 * width)
    for first in range(0, len(counts), at_once):
        own = counts[first : first + at_once]
        bits = np.zeros(len(own) * 64 * width, bool)
        bits[np.repeat(np.arange(len(own)) * 64 * width, own) + tids[offsets[first] : offsets[first + len(own)]]] = True
        bitmaps[first : first + at_once] = np.packbits(bits, bitorder="little").view(np.uint64).reshape(-1, width)
    return bitmaps.reshape(-1)
