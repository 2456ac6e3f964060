"""A chunk: a range of transactions in vertical form. Kernels see it through cl/common/chunk.h.

index        item 0, count 900 | item 1, count 2 | item 4, count 3 | ...    only the items that occur
bitmaps      item 0: w0 w1 w2 ...                 a row for each item with more than one bit in 16
tid_values   item 1: 7 40 | item 4: 0 7 9 | ...   the ascending TIDs of each other item
"""

import functools

import numpy as np

from oclfim.core.arrays import Vector, ceil_div
from oclfim.core.records import record
from oclfim.device import Data, on_host

WORD_BITS = 512  # bitmap rows are whole multiples of the widest word that a kernel loads
TIDS_PER_LANE = 4  # 16-bit TIDs that take the room of 64 bits


def row_width(transactions: int) -> int:
    """The 64-bit lanes in a bitmap row."""
    return ceil_div(transactions, WORD_BITS) * (WORD_BITS // 64)


def is_bitmap(counts: Vector, width: int) -> Vector:
    """Each row takes the smaller of its two forms."""
    return counts > TIDS_PER_LANE * width


def row_starts(counts: Vector, width: int) -> Vector:
    """Where each row starts: in `bitmaps`, in lanes, or in `tid_values`. The second is APFMS's TID index table."""
    dense = np.flatnonzero(is_bitmap(counts, width))
    sizes = counts.astype(np.uint32)
    sizes[dense] = 0
    starts = np.cumsum(sizes, dtype=np.uint32) - sizes
    starts[dense] = np.arange(len(dense)) * width
    return starts


@record
class Chunk:
    transactions: int
    shift: int  # each transaction has the weight 2**shift
    index: Vector  # uint32 [rows, 2]: item and count, by rising item
    bitmaps: Data  # uint64
    tid_values: Data  # uint16

    @property
    def width(self) -> int:
        return row_width(self.transactions)

    @property
    def parts(self) -> tuple[Vector, Vector, Vector]:
        """On the host."""
        return self.index, on_host(self.bitmaps), on_host(self.tid_values)

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + self.bitmaps.nbytes + self.tid_values.nbytes

    def read_index(self) -> Vector:
        """This and `loaded` are for code that may have a `DiskChunk` instead."""
        return self.index

    def loaded(self, wanted: "Wanted | None" = None) -> "Chunk":
        return self

    def on_host(self) -> "Chunk":
        return Chunk(self.transactions, self.shift, *self.parts)

    @functools.cached_property
    def _spans(self) -> Vector:
        counts = self.index[:, 1]
        return np.column_stack((row_starts(counts, self.width), counts)).view(np.uint64).reshape(-1)

    def spans(self, wanted: "Wanted") -> Vector:
        """uint32 [wanted rows, 2]: the start and the count of each. An item that is absent has the count 0."""
        spans = np.zeros(wanted.size + 1, np.uint64)
        spans[wanted.places.take(self.index[:, 0], mode="clip")] = self._spans
        return spans[:-1].view(np.uint32).reshape(-1, 2)


class Wanted:
    """The items whose rows a pass needs, in the order in which its kernels number them."""

    def __init__(self, items: Vector) -> None:
        self.size = len(items)
        self.last = int(items.max(initial=0))
        self.places = np.full(self.last + 2, self.size, np.intp)  # every other item goes to a spare place
        self.places[items] = np.arange(self.size)
