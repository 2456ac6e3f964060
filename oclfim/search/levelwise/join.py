"""Make and prune a level's candidates on a device, and keep them there. See cl/search/join.cl."""

import functools
from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import (
    Hashes,
    Offsets,
    Places,
    Rows,
    RowTable,
    Sizes,
    Vector,
    Work,
    ceil_div,
    offsets_of,
    portions,
)
from oclfim.core.records import record
from oclfim.device import Data, Queue, on_host
from oclfim.runtime.job import Job
from oclfim.search.level import Candidates, Level
from oclfim.search.spooled import SpooledLevel
from oclfim.search.views import used_rows

MARKS_PER_WORD = 32
MOST_WORDS = 1 << 20  # of marks in one launch
TEAM_WORDS = 256  # of marks that one team makes; the same for every device, as ranks must cut their partitions alike
RUN = 256  # candidates that a cost is estimated for at a time, where no teams have made them
Lefts = Vector  # uint32 [itemsets + 1, 4], each a Left of the kernels


@record
class Joins:
    """`Candidates` that may lie on a device. The host knows only enough of them to estimate their cost."""

    level: Level
    pairs: Data  # uint32 [candidates, 2]: the left and the right itemset of each
    run_offsets: Offsets  # cut the candidates into short runs
    run_lefts: Places  # a left itemset that is typical of each run

    @classmethod
    def of(cls, candidates: Candidates) -> "Joins":
        pairs = np.empty((len(candidates), 2), np.uint32)
        pairs[:, 0], pairs[:, 1] = candidates.left, candidates.right
        offsets = np.append(np.arange(0, len(pairs), RUN), len(pairs))
        return cls(candidates.level, pairs, offsets, candidates.left[::RUN])

    def __len__(self) -> int:
        return int(self.run_offsets[-1])

    @functools.cached_property
    def used(self) -> tuple[Rows, RowTable]:
        """The rows that a pass needs, and the level's itemsets in its numbering."""
        return used_rows(self.level.rows, int(self.level.rows.max()) + 1)

    def on_host(self) -> Candidates:
        pairs = on_host(self.pairs).reshape(-1, 2)
        return Candidates(self.level, pairs[:, 0].astype(np.intp), pairs[:, 1].astype(np.intp))

    def work(self, per_candidate: Work) -> Work:
        """The work before each run and that of all, from that of one candidate of each run."""
        return offsets_of(np.diff(self.run_offsets) * np.ceil(per_candidate).astype(np.int64))

    def launches(self, work: Work, limit: float) -> Iterator[tuple[int, int, float]]:
        """Ranges of candidates with at most about `limit` of the work, and the work of each."""
        for first_run, end_run in portions(work, int(limit)):
            (first, end), own = self.run_offsets[[first_run, end_run]].tolist(), int(work[end_run] - work[first_run])
            step = max(1, min(end - first, int((end - first) * limit / max(1, own))))
            for start in range(first, end, step):
                yield start, min(end, start + step), own * step / (end - first)

    def spelled(self, queue: Queue, chosen: Data) -> RowTable:
        """The rows of these candidates, there after the queue's next wait."""
        length = self.level.length
        kernel = queue.device.kernel("search/join", "spell_candidates")
        longer = queue.empty(chosen.size * (length + 1), np.uint32)
        source = queue.put(chosen), queue.put(self.pairs), queue.put(self.level.rows, np.uint32), length
        queue.run_each(kernel, chosen.size, *source, longer)
        return queue.fetch(longer).reshape(-1, length + 1)


class SubsetFilter:
    """Says whether an itemset may be in a level. A false yes, of 1 in 300, only costs the counting of a candidate."""

    def __init__(self, level: SpooledLevel, keys: Hashes, room: int) -> None:
        """`keys` has a random uint64 for each row. The filter takes at most `room` bytes; with none, it says yes."""
        queue = self.queue = _queue_for_joins(level.job)
        words = min(level.size, room // 4)
        own_keys, table = queue.put(keys), queue.zeros(words, np.uint32)
        self.arguments = own_keys, table, words
        kernel = queue.device.kernel("search/join", "fill_filter")
        for part in level if words else ():
            queue.run_each(kernel, len(part), queue.put(part.rows, np.uint32), part.length, own_keys, words, table)
            queue.finish()


def _queue_for_joins(job: Job) -> Queue:
    return job.queue(max(job.devices, key=lambda device: device.rates.words))


def partitions(level: Level, subsets: SubsetFilter, limit: int, earlier: Sizes | None = None) -> Iterator[Candidates]:
    """`joins`, on the host."""
    return (part.on_host() for part in joins(level, subsets, limit, earlier))


def joins(level: Level, subsets: SubsetFilter, limit: int, earlier: Sizes | None = None) -> Iterator[Joins]:
    """Join each itemset with the earlier ones of its class, in partitions of about `limit` candidates.

    With `earlier`, itemset i is joined only with the first `earlier[i]` of its class.
    """
    class_starts = np.repeat(level.class_offsets[:-1], np.diff(level.class_offsets))
    earlier = np.arange(len(level)) - class_starts if earlier is None else earlier
    itemsets = np.flatnonzero(earlier)
    word_offsets = offsets_of(ceil_div(earlier[itemsets], MARKS_PER_WORD))
    for first, end in portions(word_offsets, min(MOST_WORDS, 8 * limit)):
        own, lefts = itemsets[first:end], np.zeros((end - first + 1, 4), np.uint32)
        lefts[:-1, 0], lefts[:-1, 1], lefts[:-1, 2] = own, class_starts[own], earlier[own]
        lefts[:, 3] = word_offsets[first : end + 1] - word_offsets[first]
        yield from _pruned(level, subsets, lefts, limit)


def _pruned(level: Level, subsets: SubsetFilter, lefts: Lefts, limit: int) -> Iterator[Joins]:
    queue, words = subsets.queue, int(lefts[-1, 3])
    mark, list_marked = (queue.device.kernel("search/join", name) for name in ("mark_joins", "list_joins"))
    team_words = max(1, min(TEAM_WORDS, limit // MARKS_PER_WORD))
    teams = ceil_div(words, team_words)
    shape = queue.put(lefts), len(lefts) - 1, team_words
    marks, totals = queue.empty(words, np.uint32), queue.empty(teams, np.uint32)
    itemsets = queue.put(level.rows[: lefts[-2, 0] + 1], np.uint32)
    queue.run(mark, teams, *shape, itemsets, level.length, *subsets.arguments, marks, totals)
    starts = offsets_of(queue.get(totals))

    team_lefts = np.searchsorted(lefts[:-1, 3], np.arange(teams + 1) * team_words, "right") - 1
    for first, end in portions(starts, limit):
        offsets = starts[first : end + 1] - starts[first]
        if not offsets[-1]:
            continue
        # A pass reads only the rows of the classes that it counts.
        low, high = int(lefts[team_lefts[first], 1]), int(lefts[team_lefts[end], 0]) + 1
        if 2 * (high - low) > len(level):
            low, high = 0, len(level)  # whose classes are already known
        pairs = queue.empty(2 * offsets[-1], np.uint32)
        queue.run(list_marked, end - first, *shape, marks, first, queue.put(offsets, np.uint32), low, pairs)
        listed = queue.kept(pairs)
        queue.finish()
        yield Joins(
            level if high - low == len(level) else level[low:high],
            listed,
            offsets,
            lefts[team_lefts[first:end], 0].astype(np.intp) - low,
        )
