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


def packed(keys: pa.Array) -> Vector:
    """The first eight bytes of each text as a uint64. That is all of a short one, which numbers handle faster."""
    words, offsets = _words(keys)
    first: Vector = words[offsets[:-1]].view("<u8")
    first &= MASKS.take(np.diff(offsets), mode="clip")
    return first


def unpacked(keys: Vector) -> list[str]:
    """The short texts that `packed` made these numbers of. None ended with a zero byte."""
    return list(map(bytes.decode, keys.view("S8").tolist()))


def _words(keys: pa.Array) -> tuple[Vector, Vector]:
    """The eight bytes from each place of the texts, and their offsets. NumPy gathers bytes faster than numbers."""
    text, offsets = string_parts(keys)
    return np.ndarray(len(text) + 1, "V8", np.concatenate((text, np.zeros(8, np.uint8))), strides=(1,)), offsets


def hashes_of(keys: pa.Array) -> Vector:
    """Equal for equal keys, wherever they lie. Only the spread depends on its quality, and never the answer."""
    if keys.type != pa.string():
        return _mixed(to_numpy(keys).astype(np.uint64))
    words, offsets = _words(keys)
    starts, ends, sizes = offsets[:-1], offsets[1:], np.diff(offsets)
    hashes = _mixed(packed(keys))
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
