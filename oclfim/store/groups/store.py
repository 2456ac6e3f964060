"""A store that knows the group of each transaction, and can give some groups as a store of their own."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import StoreError
from oclfim.core.records import record
from oclfim.runtime.budget import Lease
from oclfim.runtime.job import Job
from oclfim.runtime.ranks import ALONE, Ranks
from oclfim.store.chunk import Chunk
from oclfim.store.groups.names import UNNAMED, listed, matching
from oclfim.store.groups.segments import BYTES_PER_ENTRY, GroupedChunk, Segments, numbered
from oclfim.store.renumbered import RenumberedStore
from oclfim.store.store import Catalog, hold

OF_GROUP = ", group "  # in a catalog's name
GroupNumbers = Vector  # rising places in `Groups.names`


@record
class Groups:
    """Which transactions belong to which group. A group may have none."""

    names: Sequence[str]  # in their natural order
    segments: Segments
    skipped: Vector  # per group: the blank rows of the inputs that were this group alone

    def matching(self, patterns: Iterable[str]) -> GroupNumbers:
        """The groups that any of the names, patterns or ranges stands for."""
        return np.array(sorted({number for own in patterns for number in matching(self.names, own)}), np.int64)

    def check_named(self, patterns: Iterable[str], ranks: Ranks = ALONE) -> None:
        """Refuse a name, pattern or range that stands for no group of any rank."""
        for pattern in patterns:
            if not any(ranks.all(bool(matching(self.names, pattern)))):
                raise StoreError(f"there is no group {pattern!r}. {self._advice(pattern)}")

    def mask(self, numbers: GroupNumbers) -> Vector:
        is_chosen = np.zeros(len(self.names), bool)
        is_chosen[numbers] = True
        return is_chosen

    @functools.cached_property
    def longest(self) -> Vector:
        """The size of each group's longest transaction."""
        sizes = np.zeros(len(self.names), np.int64)
        np.maximum.at(sizes, self.segments["group"], self.segments["longest"].astype(np.int64))
        return sizes

    def _advice(self, pattern: str) -> str:
        if set(self.names) <= {UNNAMED}:
            return "The store has no groups: `oclfim build` records them with --group or --group-by."
        if pattern and any(name.startswith(pattern) for name in self.names):
            return f"For all that start so, pass --group {pattern + '*'!r}."
        return f"Choose among {listed(self.names)}."


@record
class GroupedStore(RenumberedStore):
    groups: Groups

    @functools.cached_property
    def group_transactions(self) -> Vector:
        """The transactions of each group, with their weights."""
        segments, totals = self.groups.segments, np.zeros(len(self.groups.names), np.int64)
        np.add.at(totals, segments["group"], self.segment_transactions())
        return totals

    @property
    def smallest_group(self) -> int:
        """The transactions of the smallest group that has any."""
        return int(self.group_transactions[self.group_transactions > 0].min())

    @functools.cached_property
    def catalog_items(self) -> Vector:
        """The catalog's item for each number that the chunks use."""
        items = np.zeros(len(self.entries), np.int64)
        items[self.items] = np.arange(len(self.items))
        return items

    def segment_transactions(self) -> Vector:
        """The transactions of each segment, with their weights."""
        segments, shifts = self.groups.segments, np.array([chunk.shift for chunk in self.chunks], np.int64)
        return segments["transactions"].astype(np.int64) << shifts[segments["chunk"]]

    def grouped_chunk(self, number: int) -> GroupedChunk:
        first, end = self._segment_offsets[number : number + 2]
        return GroupedChunk(self.chunks[number], self.groups.segments[first:end])

    def chunks_with(self, is_chosen: Vector) -> Iterator[GroupedChunk]:
        """Those that hold any of the groups that a mask marks."""
        segments = self.groups.segments
        return map(self.grouped_chunk, dict.fromkeys(segments["chunk"][is_chosen[segments["group"]]].tolist()))

    def of_groups(self, numbers: GroupNumbers, job: Job) -> "GroupedStore":
        """These groups alone. No other chunk is read, and one that they share with other groups is cut."""
        if len(numbers) == len(self.groups.names):
            return self
        is_chosen = self.groups.mask(numbers)
        chosen = list(self.chunks_with(is_chosen))
        per_chunk = [grouped.segments[is_chosen[grouped.segments["group"]]] for grouped in chosen]
        shared = [place for place, own in enumerate(per_chunk) if len(own) < len(chosen[place].segments)]

        def cut() -> Iterator[Chunk]:
            for place in shared:
                with room_to_cut(chosen[place], job):
                    yield chosen[place].only(is_chosen).loaded()

        chunks = hold(cut(), job)  # this very list must last, as it has the leases of the cut chunks
        cut_chunks = dict(zip(shared, chunks, strict=True))
        chunks[:] = [cut_chunks.get(place, grouped.chunk) for place, grouped in enumerate(chosen)]
        counts, entries = np.zeros((2, len(self.entries)), np.int64)
        for grouped in map(GroupedChunk, chunks, per_chunk):
            add_totals(counts, entries, grouped)
        present = np.flatnonzero(entries[self.items])
        own, segments = self.items[present], numbered(per_chunk)
        segments["group"] = np.searchsorted(numbers, segments["group"])
        groups = Groups([self.groups.names[number] for number in numbers], segments, self.groups.skipped[numbers])
        return GroupedStore(self.catalog_of(numbers, present, counts[own], entries[own]), chunks, own, entries, groups)

    def catalog_of(self, numbers: GroupNumbers, items: Vector, counts: Vector, entries: Vector) -> Catalog:
        """The catalog of some groups, which hold these items of the whole catalog with these totals."""
        whole, groups, kin = self.catalog, self.groups, self.catalog.kin
        return dataclasses.replace(
            whole,
            name=f"{whole.name.partition(OF_GROUP)[0]}{OF_GROUP}{listed([groups.names[n] for n in numbers.tolist()])}",
            transactions=int(self.group_transactions[numbers].sum()),
            skipped=int(groups.skipped[numbers].sum()),
            distinct=len(items),
            top_count=int(counts.max()) if len(items) else min(whole.top_count, whole.floor - 1),
            longest=[(int(groups.longest[numbers].max(initial=0)), 0)],
            counts=counts,
            entries=entries,
            labels=lambda own: whole.labels(items[own]),
            rare=None,
            kin=None if kin is None else lambda own: kin(items[own]),
        )

    @functools.cached_property
    def _segment_offsets(self) -> Vector:
        return np.searchsorted(self.groups.segments["chunk"], np.arange(len(self.chunks) + 1))


def add_totals(counts: Vector, entries: Vector, grouped: GroupedChunk, sign: int = 1) -> None:
    """Add a chunk to the totals of its items, with and without weights, or take it away."""
    index = grouped.chunk.read_index()
    sizes = sign * index[:, 1].astype(np.int64)
    counts[index[:, 0]] += sizes << grouped.chunk.shift
    entries[index[:, 0]] += sizes


def room_to_cut(grouped: GroupedChunk, job: Job) -> Lease:
    """A lease on the memory that cutting takes beyond a piece of work. The store may have been built with more."""
    beyond = max(0, BYTES_PER_ENTRY * grouped.entries - job.work_bytes)
    return job.budget.lease().hold(beyond, "parting the groups of one chunk", "build the store again under this budget")
