"""Itemsets of one length, and the candidates that join them."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oclfim.core.arrays import CountArray, Marks, Offsets, Places, Rows, RowTable, offsets_of, portions, run_offsets
from oclfim.core.records import record
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool
from oclfim.stream import Feed

BYTES_PER_FOUND = 128  # twice what a frequent pair takes on its way into a level
MOST_FOUND = 1 << 22  # sorting more of them would keep a signal waiting


def most_found(job: Job) -> int:
    """How many frequent pairs are handled at a time."""
    return min(MOST_FOUND, job.work_bytes // BYTES_PER_FOUND)


@record
class Level:
    """Itemsets of one length, or some whole prefix classes of them. Those of a class lie together."""

    rows: RowTable  # uint32; the rarest row comes first
    counts: CountArray

    @classmethod
    def of_pairs(cls, prefixes: Rows, partners: Rows, counts: CountArray) -> "Level":
        rows = np.empty((len(counts), 2), np.uint32)
        rows[:, 0], rows[:, 1] = prefixes, partners
        return cls(rows, counts.astype(np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Level"]) -> "Level":
        if len(parts) == 1:
            return parts[0]
        return cls(np.concatenate([part.rows for part in parts]), np.concatenate([part.counts for part in parts]))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, which: Marks | Places | slice) -> "Level":
        if isinstance(which, slice):
            return Level(self.rows[which], self.counts[which])
        places = np.flatnonzero(which) if which.dtype == bool else which
        return Level(self.rows.take(places, axis=0), self.counts.take(places, axis=0))  # far quicker than indexing

    @property
    def length(self) -> int:
        return self.rows.shape[1]

    @functools.cached_property
    def class_offsets(self) -> Offsets:
        return run_offsets(self.rows[:, :-1] if self.length != 2 else self.rows[:, 0])

    def sorted_pairs(self) -> "Level":
        return self[np.argsort(self.rows[:, 0].astype(np.int64) << 32 | self.rows[:, 1])]


def by_prefix(parts: Iterable[Level], feed: Feed, prefixes: range) -> Iterator[Level]:
    """Pairs that were found in any order, as whole classes by rising prefix. They may be too many for memory."""
    job, sizes = feed.job, np.zeros(len(prefixes), np.int32)
    with contextlib.closing(Spool(job.scratch, job.budget)) as spool:
        for part in parts:
            np.add.at(sizes, part.rows[:, 0] - prefixes.start, np.int32(1))
            spool.append(part.rows, part.counts)
        for first, end in portions(offsets_of(sizes), most_found(job)):
            first, end = prefixes.start + first, prefixes.start + end
            held = (Level(*record) for record in spool.records())
            yield Level.joined(
                [part[(first <= part.rows[:, 0]) & (part.rows[:, 0] < end)] for part in held]
            ).sorted_pairs()


@record
class Candidates:
    """Candidate i is itemset `left[i]` plus the last item of `right[i]`, an earlier one of its class."""

    level: Level
    left: Places  # rising
    right: Places

    def __len__(self) -> int:
        return len(self.left)
