"""A whole level, kept in parts so that it can be larger than memory, and lookups of subsets in it."""

from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool
from oclfim.search.level import Level


class SpooledLevel:
    """Parts hold whole prefix classes. They spill to disk when the level outgrows its share of memory."""

    def __init__(self, job: Job, length: int) -> None:
        self.length, self.size = length, 0
        self._spool = Spool(job.scratch, job.budget if job.tuning.resident else None)
        self._part_bytes = job.work_bytes // 16

    def append(self, part: Level) -> None:
        if len(part):
            self._spool.append(part.rows, part.counts)
            self.size += len(part)

    def __iter__(self) -> Iterator[Level]:
        """Small parts are joined, as each one costs a pass."""
        parts: list[Level] = []
        nbytes = 0
        for rows, counts in self._spool.records():
            if parts and nbytes + rows.nbytes + counts.nbytes > self._part_bytes:
                yield Level.joined(parts)
                parts, nbytes = [], 0
            parts.append(Level(rows, counts))
            nbytes += rows.nbytes + counts.nbytes
        if parts:
            yield Level.joined(parts)

    def close(self) -> None:
        self._spool.close()


def row_keys(rows: int, seed: int = 0) -> Vector:
    """A random key per row. An itemset's hash is the sum of its keys, so that of a subset is one subtraction away."""
    keys = (np.arange(rows, dtype=np.uint64) + np.uint64(seed << 32 | 1 << 63)) * np.uint64(0x9E3779B97F4A7C15)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64; numpy.random is slow to import
        keys = (keys ^ keys >> np.uint64(30)) * np.uint64(factor)
    return keys ^ keys >> np.uint64(31)


def hashes(level: Level, keys: Vector) -> Vector:
    return sum((keys[column] for column in level.rows.T), np.zeros(len(level), np.uint64))


class SubsetFilter:
    """Says whether an itemset may be in a level. A false yes only costs the counting of one candidate."""

    def __init__(self, level: SpooledLevel, keys: Vector, room: int) -> None:
        bits = min((16 * level.size).bit_length(), max(1, room.bit_length() - 1))
        self.keys, self._shift = keys, np.uint64(64 - bits)
        self._present = np.zeros(1 << bits, bool)
        for part in level:
            self._present[self._cells(hashes(part, keys))] = True

    def may_hold(self, itemset_hashes: Vector) -> Vector:
        return self._present[self._cells(itemset_hashes)]

    def _cells(self, itemset_hashes: Vector) -> Vector:
        return (itemset_hashes >> self._shift).view(np.int64)


class SubsetIndex:
    """Finds, exactly, the itemsets of one part that are subsets of itemsets one item longer."""

    def __init__(self, part: Level, rows: int) -> None:
        self._part, seed = part, 0
        while True:
            self._keys = row_keys(rows, seed)
            own = hashes(part, self._keys)
            self._order = np.argsort(own)
            self._hashes = own[self._order]
            if (self._hashes[1:] != self._hashes[:-1]).all():
                break
            seed += 1

    def subsets_of(self, longer: Level) -> Iterator[tuple[Vector, Vector]]:
        """For each column left out: itemsets of `longer`, and their subsets in the part. Rows fall within itemsets."""
        whole = hashes(longer, self._keys)
        for column in range(longer.length):
            wanted = whole - self._keys[longer.rows[:, column]]
            places = np.minimum(np.searchsorted(self._hashes, wanted), len(self._hashes) - 1)
            supersets = np.flatnonzero(self._hashes[places] == wanted)
            subsets = self._order[places[supersets]]
            same = (np.delete(longer.rows[supersets], column, axis=1) == self._part.rows[subsets]).all(axis=1)
            yield supersets[same], subsets[same]
