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
