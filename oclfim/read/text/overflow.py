"""More distinct words than memory can hold, of which only the frequent ones are wanted.

Once the vocabulary is crowded, the rest of the text is set aside on disk, and its unknown words are only counted,
by hash. When the input ends, its threshold is known. The text is then read again, and only the words whose hash
is frequent are learnt. Words that share a hash inflate each other's count, so no frequent one is missed.
"""

from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.read.text.vocabulary import PADDING
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool

LEAST_COUNTERS, MOST_COUNTERS = 1 << 16, 1 << 27
SPREAD = np.uint64(0x9E3779B97F4A7C15)


class Overflow:
    def __init__(self, job: Job) -> None:
        bits = min(MOST_COUNTERS, max(LEAST_COUNTERS, job.budget.spare // 8)).bit_length() - 1
        self._lease = job.budget.lease().hold(8 << bits, "counting the rare labels")
        self._counts, self._shift = np.zeros(1 << bits, np.int64), np.uint64(64 - bits)
        self._texts = Spool(job.scratch, None)
        self.least_count = 1  # set when the input has ended
        self.dropped = 0  # at least so many distinct words

    def set_aside(self, text: Vector, size: int) -> None:
        self._texts.append(text[: size + PADDING])  # goes straight to disk, so the buffer may be reused

    def count(self, keys: Vector) -> Vector:
        """Count these words, and say that none is to be learnt yet."""
        np.add.at(self._counts, self._cells(keys), 1)
        return np.zeros(len(keys), bool)

    def may_be_frequent(self, keys: Vector) -> Vector:
        return self._counts[self._cells(keys)] >= self.least_count

    def texts(self) -> Iterator[tuple[Vector, int]]:
        self.dropped = int(np.count_nonzero((self._counts > 0) & (self._counts < self.least_count)))
        for (text,) in self._texts.records(last_time=True):
            yield text, len(text) - PADDING

    def _cells(self, keys: Vector) -> Vector:
        return (keys * SPREAD >> self._shift).view(np.int64)
