"""Sort an input's transactions by group before they are built into chunks, and say where each group then lies."""

import collections
import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, portions, run_offsets
from oclfim.core.thresholds import Threshold
from oclfim.read import Batch, Reading
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool
from oclfim.store.builder import Builder
from oclfim.store.census import check_weight
from oclfim.store.chunk import Chunk
from oclfim.store.groups.names import in_order
from oclfim.store.groups.segments import SEGMENT, GroupedChunk, numbered
from oclfim.store.groups.store import GroupedStore, Groups
from oclfim.store.pages import DiskChunk
from oclfim.store.store import hold

GROUP = "group"  # the name of the fact that a reader gives each transaction
MOST_SORTED = 1 << 30  # bytes of batches at a time, which keeps their offsets within 32 bits
MOST_SPOOLS = 32  # that batches are dealt out to at once, as each may be an open file
TAKEN_AT_ONCE = 1 << 19  # codes


class GroupedInput:
    """A `Builder` of chunks in which each group's transactions are adjacent.

    With `name`, the whole input is that group. Otherwise the reading must carry the fact `GROUP`. Items are then
    dropped only if they are below the threshold of the smallest group.
    """

    def __init__(self, reading: Reading, name: str | None, threshold: Threshold, job: Job) -> None:
        self._sorter = None
        if name is None:
            with job.monitor.phase("read"):
                self._sorter = _Sorter(reading, job)
            totals = self._sorter.transactions
            threshold = Threshold(min_count=threshold.count_for(int(min(totals[totals > 0], default=1))))
            reading.batches = self._sorter.batches()
        self.builder = Builder(reading, threshold, job)
        self.names = self._sorter.names if self._sorter else [name or ""]

    def grouped(self, chunks: Iterable[Chunk | DiskChunk]) -> Iterator[GroupedChunk]:
        """The builder's chunks with their segments, whose groups are places in `names`."""
        census, done = self.builder.census, collections.Counter[int]()
        longest = self._sorter.longest if self._sorter else np.array([max(census.longest, default=[0])[0]])
        for chunk in chunks:
            offsets = self._sorter.offsets[chunk.shift] if self._sorter else np.array([0, census.rows])
            sizes = np.diff(np.clip(offsets - done[chunk.shift], 0, chunk.transactions))
            done[chunk.shift] += chunk.transactions
            groups = np.flatnonzero(sizes)
            segments = np.zeros(len(groups), SEGMENT)
            segments["group"], segments["transactions"], segments["longest"] = groups, sizes[groups], longest[groups]
            yield GroupedChunk(chunk, segments)


def build_by_group(reading: Reading, job: Job) -> GroupedStore:
    """A store for this job alone, of a reading that carries the fact `GROUP`. It keeps every item."""
    source = GroupedInput(reading, None, Threshold(), job)
    with job.monitor.phase("build"):
        chunks = hold(source.builder.chunks(), job)
        segments = numbered([grouped.segments for grouped in source.grouped(chunks)])
    catalog, groups = source.builder.catalog(), Groups(source.names, segments, np.zeros(len(source.names), np.int64))
    return GroupedStore(catalog, chunks, np.arange(len(catalog.counts)), catalog.entries, groups)


class _Sorter:
    """Reads the whole input, and gives it again by group. Within a group the order stays.

    What cannot be sorted in memory at once is first dealt out to spools, each for a range of groups.
    """

    def __init__(self, reading: Reading, job: Job) -> None:
        self._job, self._spool, self._limit = job, Spool(job.scratch, job.budget), 0
        self._totals: dict[str | int, Vector] = {}  # by a total's name, or by a shift; indexed by the reader's code
        self._weight = 0.0
        for batch in filter(len, reading.batches):
            self._add(batch)
        texts = reading.categories.get(GROUP, [])
        code_of = {texts[code]: code for code in np.flatnonzero(self._total("bytes", 0)).tolist()}
        self.names = in_order(code_of)
        codes = np.array([code_of[name] for name in self.names], np.int64)
        narrowest = np.uint16 if len(codes) <= 1 << 16 else np.uint32  # NumPy sorts 16 bits by radix
        self._numbers: Vector = np.zeros(len(texts), narrowest)
        self._numbers[codes] = np.arange(len(codes))
        self._bytes, self.longest = (self._total(name, len(texts))[codes] for name in ("bytes", "longest"))
        rows = {shift: self._total(shift, len(texts))[codes] for shift in list(self._totals) if isinstance(shift, int)}
        self.offsets = {shift: offsets_of(own) for shift, own in rows.items()}  # of the groups, in each weight's chunks
        self.transactions = sum((own << shift for shift, own in rows.items()), np.zeros(len(codes), np.int64))

    def batches(self) -> Iterator[Batch]:
        if self._is_sorted():
            return self._read(self._spool)
        ends = portions(offsets_of(self._bytes), min(MOST_SORTED, self._job.work_bytes // 4))
        return self._in_order(self._spool, np.array([0, *(end for _, end in ends)]))

    def _add(self, batch: Batch) -> None:
        codes, sizes = batch.facts[GROUP], batch.sizes.astype(np.int64)
        size, self._limit = int(codes.max()) + 1, max(self._limit, batch.limit)
        np.add.at(self._total("bytes", size), codes, 4 * sizes + 32)
        np.maximum.at(self._total("longest", size), codes, sizes)
        if batch.weights is None:
            np.add.at(self._total(0, size), codes, 1)
        else:
            self._weight += batch.weights.sum(dtype=np.float64)
            check_weight(self._weight)
            bits = int(np.bitwise_or.reduce(batch.weights))
            for shift in (shift for shift in range(bits.bit_length()) if bits >> shift & 1):
                np.add.at(self._total(shift, size), codes, batch.weights >> shift & 1)
        self._spool.append(*_as_record(batch))

    def _total(self, name: str | int, size: int) -> Vector:
        """A total for each group, with room for at least `size` of them."""
        totals = self._totals.setdefault(name, np.zeros(0, np.int64))
        if len(totals) < size:
            totals = self._totals[name] = np.pad(totals, (0, size - len(totals)))
        return totals

    def _read(self, spool: Spool, last_time: bool = True) -> Iterator[Batch]:
        for offsets, codes, groups, *weights in spool.records(last_time):
            yield Batch(offsets, codes, self._limit, next(iter(weights), None), {GROUP: groups})

    def _is_sorted(self) -> bool:
        last = 0
        for batch in self._read(self._spool, last_time=False):
            numbers = self._numbers[batch.facts[GROUP]]
            if numbers[0] < last or (numbers[1:] < numbers[:-1]).any():
                return False
            last = numbers[-1]
        return True

    def _in_order(self, spool: Spool, cuts: Vector) -> Iterator[Batch]:
        """The groups between two neighbouring cuts can be sorted at once, unless they are one group."""
        with contextlib.closing(spool):
            if len(cuts) > 2:
                chosen = np.unique(np.linspace(0, len(cuts) - 1, MOST_SPOOLS + 1).astype(np.int64))
                spools = self._dealt_out(spool, cuts[chosen])
                for own, (first, last) in zip(spools, itertools.pairwise(chosen), strict=True):
                    yield from self._in_order(own, cuts[first : last + 1])
            elif cuts[1] - cuts[0] == 1:
                yield from self._refilled(spool)
            else:
                batch = Batch.joined(list(self._read(spool)))
                order = np.argsort(self._numbers.take(batch.facts[GROUP]), kind="stable")
                at_once = min(TAKEN_AT_ONCE, self._job.block_bytes // 4)
                yield from dataclasses.replace(batch, facts={}).taken(order, at_once)

    def _dealt_out(self, spool: Spool, cuts: Vector) -> list[Spool]:
        spools = [Spool(self._job.scratch, self._job.budget) for _ in cuts[1:]]
        spool_of = (np.searchsorted(cuts, self._numbers, "right") - 1).astype(np.uint8)
        for batch in self._refilled(spool):
            places = spool_of.take(batch.facts[GROUP])
            order = np.argsort(places, kind="stable")
            [dealt], places = batch.taken(order, len(batch.codes)), places[order]
            for first, end in itertools.pairwise(run_offsets(places).tolist()):
                spools[places[first]].append(*map(np.copy, _as_record(dealt.between(first, end))))
        return spools

    def _refilled(self, spool: Spool) -> Iterator[Batch]:
        """Dealing out makes batches small, so they are joined again."""
        waiting, nbytes = [], 0
        for batch in self._read(spool):
            waiting.append(batch)
            if (nbytes := nbytes + sum(array.nbytes for array in _as_record(batch))) >= self._job.block_bytes // 2:
                yield Batch.joined(waiting)
                waiting, nbytes = [], 0
        if waiting:
            yield Batch.joined(waiting)


def _as_record(batch: Batch) -> tuple[Vector, ...]:
    return batch.offsets, batch.codes, batch.facts[GROUP], *([] if batch.weights is None else [batch.weights])
