"""Hashes of keys, to deal them into partitions and to estimate how many there are."""

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector
from oclfim.read.cells.columns import Column, as_numbers, as_text, is_empty, string_parts, to_numpy

MIXER = 0x9E3779B97F4A7C15
HASHED_WORDS = 12  # of a long key, besides its last
MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
SMALLEST = 1 << 13  # hashes that are kept for an estimate, whose error is then about 1%


class DistinctCount:
    """Estimates a column's distinct values from its smallest hashes. Few are counted exactly."""

    def __init__(self) -> None:
        self.cells, self._smallest = 0, np.zeros(0, np.uint64)

    def add(self, column: Column) -> None:
        """Blank cells do not count."""
        numbers = as_numbers(column)
        if numbers is None:
            texts = as_text(column)
            new = hashes_of(texts)[~is_empty(texts)] if len(texts) else self._smallest[:0]
        else:
            new = _mixed(
                numbers[numbers == numbers]
                .astype(np.float64 if numbers.dtype.kind == "f" else np.int64)
                .view(np.uint64)
            )
        self.cells += len(new)
        new = new[new < self._smallest[-1]] if len(self._smallest) == SMALLEST else new
        self._smallest = np.unique(np.concatenate((self._smallest, new)))[:SMALLEST]

    @property
    def distinct(self) -> int:
        return len(self._smallest) if len(self._smallest) < SMALLEST else (SMALLEST << 64) // int(self._smallest[-1])


def hashes_of(keys: pa.Array) -> Vector:
    """Equal for equal keys, wherever they lie. Only the spread depends on its quality, and never the answer."""
    if keys.type == pa.int64():
        return _mixed(to_numpy(keys).astype(np.uint64))
    text, offsets = string_parts(keys)
    padded = np.concatenate((text, np.zeros(8, np.uint8)))
    # The eight bytes from each place. NumPy gathers them faster as bytes than as numbers that are not aligned.
    words = np.ndarray(len(text) + 1, "V8", padded, strides=(1,))
    starts, ends, sizes = offsets[:-1], offsets[1:], np.diff(offsets)
    hashes = _mixed(words[starts].view(np.uint64) & MASKS.take(sizes, mode="clip"))
    for word in range(1, min(HASHED_WORDS + 1, (int(sizes.max()) + 7) // 8)):
        longer = np.flatnonzero(sizes > 8 * word)
        last = ends[longer] - 8
        places = np.minimum(starts[longer] + 8 * word, last) if word < HASHED_WORDS else last
        hashes[longer] = _mixed(hashes[longer] ^ words[places].view(np.uint64))
    return hashes


def _mixed(values: Vector) -> Vector:
    values *= np.uint64(MIXER)
    values ^= values >> np.uint64(32)
    values *= np.uint64(MIXER)
    return values
