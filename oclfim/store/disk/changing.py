"""Work out a change to a store: which layers stay, which are written again, and its new table of contents.

    layers    | kept | dropped whole | cut, and written again | kept | small  small  small  new: merged into one |

A shard never changes, so a layer that loses a group is written again without it. Layers of several groups are
kept short for that reason. Small appends are merged with their predecessors, so that they cost no chunk each.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.ragged import distinct_rows
from oclfim.core.records import record
from oclfim.core.sizes import MIB
from oclfim.core.tuning import MAX_CHUNK_WIDTH
from oclfim.read import ReadSettings
from oclfim.runtime.budget import Lease
from oclfim.runtime.threads import Stream, merged
from oclfim.store.census import longest_of
from oclfim.store.chunk import Chunk
from oclfim.store.disk.committing import Commit
from oclfim.store.disk.contents import NO_KIN, Contents, Items, Layer
from oclfim.store.disk.history import Append, ways_of_reading
from oclfim.store.disk.labels import StoredLabels
from oclfim.store.disk.saved import SavedStore
from oclfim.store.disk.shard import VERSION
from oclfim.store.groups.names import in_order
from oclfim.store.groups.segments import SEGMENT, GroupedChunk, Segments, numbered, packed
from oclfim.store.groups.sorting import GroupedInput
from oclfim.store.groups.store import Groups, add_totals

LAYER_BYTES = 32 * MIB  # past which a layer takes no chunk of another group
MOST_LAYERS = 256  # of one change, about; a larger input gets larger layers
SMALL_LAYER = MAX_CHUNK_WIDTH // 2, 2 * MIB  # a layer below both, in transactions and in bytes, is worth merging
MERGED_AT_ONCE = 4  # layers of one size class. Each class is as many times larger than the one before
LEAST_CLASS = 1024  # transactions
MOST_SMALL_LAYERS = 16  # in a row, as version 1 may have left them
NOTHING = np.empty(0, np.int64)


@record
class Addition:
    """An input that has been read, and whose chunks are yet to be built."""

    source: GroupedInput
    labels: StoredLabels  # of the builder's codes
    places: Vector  # of those labels among the store's items, or -1 for new ones
    kin: Vector  # [pairs, 2]: the places among the labels of an item and of an ancestor
    lease: Lease  # on the memory of the labels, the store's included


class Change:
    """Takes the groups named `removed` out of `old`, and then records an append, which may have no `addition`."""

    def __init__(
        self,
        old: SavedStore | None,
        removed: Iterable[str] = (),
        append: Append | None = None,
        addition: Addition | None = None,
    ) -> None:
        self._old, self._append, self._addition = old, append, addition
        self._old_names, self._removed = old.groups.names if old else [], set(removed)
        self._stays = np.array([name not in self._removed for name in self._old_names], bool)
        self._history = old.contents.history() if old else []
        self._items = old.contents.items if old else Items(NOTHING, NOTHING, NOTHING, StoredLabels(NOTHING), NO_KIN)
        self._layers: list[Layer] = []
        self._segments: list[Segments] = []  # per chunk. Their groups count through the old names and then the new
        self._transactions = 0
        self._added_numbers = self._number_added_items()
        room = int(self._added_numbers.max(initial=-1)) + 1
        self._counts, self._entries = (
            self._items.spread(own, room) for own in (self._items.counts, self._items.entries)
        )

    def surviving_history(self) -> list[Append]:
        """The earlier appends that will still have transactions in the store."""
        segments = self._old.groups.segments if self._old else np.empty(0, SEGMENT)
        return [self._history[number] for number in np.unique(segments["append"][self._stays[segments["group"]]])]

    def apply(self, commit: Commit, chunk_width: int = 0) -> None:
        if self._addition:
            commit.check_space(self._addition.source.builder.least_bytes())
        steps = self._write_layers(commit, chunk_width or MAX_CHUNK_WIDTH)
        commit.run(steps, lambda: self._contents(commit))

    def _number_added_items(self) -> Vector:
        """Tell the builder the chunks' number for each of its items. New items fill the gaps that drops have left."""
        if self._addition is None:
            return NOTHING
        places, used = self._addition.places, self._items.numbers
        is_new, numbers = places < 0, np.empty(len(places), np.int64)
        unused = np.setdiff1d(np.arange(len(used) + np.count_nonzero(is_new)), used, assume_unique=True)
        numbers[is_new], numbers[~is_new] = unused[: np.count_nonzero(is_new)], used[places[~is_new]]
        self._addition.source.builder.number_items(numbers)
        return numbers

    def _write_layers(self, commit: Commit, width: int) -> Stream[None]:
        old = self._old_layers()
        sizes = [
            (sum(self._staying_transactions(grouped) for grouped in chunks), sum(own.nbytes for own in layer.shards))
            for layer, chunks in old
        ]
        builder = self._addition.source.builder if self._addition else None
        first_merged = len(old) - (_merged_with(sizes, builder.census.rows) if builder else 0)
        for layer, chunks in old[:first_merged]:
            if chunks and all(self._stays[grouped.segments["group"]].all() for grouped in chunks):
                self._layers.append(layer)
                for grouped in chunks:
                    self._note(grouped)
            else:
                yield from self._write(commit, packed(self._cut(chunks), width), layer_bytes=None)
        if builder:
            with contextlib.closing(merged([builder.chunks()])) as built:
                stream = self._added(built)
                if first_merged < len(old):
                    earlier = self._cut([grouped for _, chunks in old[first_merged:] for grouped in chunks])
                    stream = packed(itertools.chain(earlier, stream), width)
                yield from self._write(commit, stream, max(LAYER_BYTES, builder.least_bytes() // MOST_LAYERS))
        if not self._layers:
            yield from commit.write_layer([], 0, self._layers)

    def _old_layers(self) -> list[tuple[Layer, list[GroupedChunk]]]:
        if self._old is None:
            return []
        layers, chunks = self._old.contents.layers, map(self._old.grouped_chunk, range(len(self._old.chunks)))
        return [(layer, list(itertools.islice(chunks, len(layer.chunk_sizes)))) for layer in layers]

    def _staying_transactions(self, grouped: GroupedChunk) -> int:
        return int(grouped.segments["transactions"][self._stays[grouped.segments["group"]]].sum())

    def _cut(self, chunks: Iterable[GroupedChunk]) -> Iterator[GroupedChunk]:
        """What stays of old chunks that are written again. They leave the totals until then."""
        for grouped in chunks:
            add_totals(self._counts, self._entries, grouped, -1)
            if self._staying_transactions(grouped):
                yield grouped.only(self._stays)

    def _added(self, chunks: Iterable[Chunk]) -> Iterator[GroupedChunk]:
        assert self._addition
        for grouped in self._addition.source.grouped(chunks):
            grouped.segments["group"] += len(self._old_names)
            grouped.segments["append"] = len(self._history)
            yield grouped

    def _write(self, commit: Commit, chunks: Iterable[GroupedChunk], layer_bytes: int | None) -> Stream[None]:
        def recorded(own: Iterable[tuple[int, GroupedChunk]]) -> Iterator[Chunk]:
            for _, grouped in own:
                loaded = dataclasses.replace(grouped, chunk=grouped.loaded())
                add_totals(self._counts, self._entries, loaded)
                self._note(loaded)
                yield loaded.loaded()

        for _, own in itertools.groupby(_in_layers(chunks, layer_bytes), lambda pair: pair[0]):
            yield from commit.write_layer(recorded(own), self._emptiest_shard(), self._layers)

    def _emptiest_shard(self) -> int:
        per_layer = [[shard.nbytes for shard in layer.shards] for layer in self._layers]
        return int(np.argmin(np.sum(per_layer, axis=0))) if per_layer else 0

    def _note(self, grouped: GroupedChunk) -> None:
        self._segments.append(grouped.segments)
        self._transactions += grouped.chunk.transactions << grouped.chunk.shift

    def _contents(self, commit: Commit) -> Contents:
        segments = numbered(self._segments)
        history = self._kept_history(segments)
        groups, items = self._groups(segments, history), self._kept_items(history)
        floor, dropped, top_dropped = self._floor()
        ways = ways_of_reading(history)
        return Contents(
            build=commit.build,
            version=VERSION,
            replaces=commit.replaces,
            layers=self._layers,
            items=items,
            groups=groups,
            history=history.copy,
            settings=self._settings(ways),
            knows_settings=bool(ways),
            transactions=self._transactions,
            skipped=sum(append.skipped for append in history),
            dropped=dropped,
            floor=floor,
            top_count=int(items.counts.max(initial=top_dropped)),
            longest=self._longest(groups, history),
        )

    def _settings(self, ways: Sequence[ReadSettings]) -> ReadSettings:
        """Those of the oldest input that stays, with any bins that forced appends have added."""
        if not ways:
            return self._old.contents.settings if self._old else ReadSettings()
        edges = {column: own for way in reversed(ways) for column, own in way.edges.items()}
        return dataclasses.replace(ways[0], edges=edges)

    def _floor(self) -> tuple[int, int, int]:
        """The floor, the items below it, and a bound on their counts. Only a build can have dropped any."""
        if self._old:
            catalog = self._old.catalog
        elif self._addition:
            catalog = self._addition.source.builder.catalog()
        else:
            return 1, 0, 0
        return catalog.floor, catalog.distinct - len(catalog.counts), min(catalog.top_count, catalog.floor - 1)

    def _longest(self, groups: Groups, history: Sequence[Append]) -> list[tuple[int, int]]:
        if self._removed or any(append.group_by for append in history):  # transactions have lost their numbers
            return [(int(groups.longest.max(initial=0)), 0)]
        earlier, so_far = (self._old.catalog.longest, self._old.catalog.transactions) if self._old else ([], 0)
        added = self._addition.source.builder.census.longest if self._addition else []
        return longest_of([*earlier, *((size, number + so_far) for size, number in added)])

    def _kept_history(self, segments: Segments) -> list[Append]:
        """An append is forgotten with the last of its groups. This renumbers the segments' appends to match."""
        history = [*self._history, *([self._append] if self._append else [])]
        is_kept = np.array([not (own.group_by or own.group in self._removed) for own in history], bool)
        is_kept[segments["append"]] = is_kept[len(self._history) :] = True
        segments["append"] = offsets_of(is_kept)[segments["append"]]
        return list(itertools.compress(history, is_kept))

    def _groups(self, segments: Segments, history: Sequence[Append]) -> Groups:
        """This renumbers the segments' groups to match."""
        added = self._addition.source.names if self._addition else []
        whole = [append for append in history if not append.group_by]
        names = in_order({*itertools.compress(self._old_names, self._stays), *added, *(own.group for own in whole)})
        number_of = {name: number for number, name in enumerate(names)}
        numbers = np.array([number_of.get(name, 0) for name in (*self._old_names, *added)], np.uint32)
        segments["group"] = numbers[segments["group"]]
        skipped = np.zeros(len(names), np.int64)
        for append in whole:
            skipped[number_of[append.group]] += append.skipped
        return Groups(names, segments, skipped)

    def _kept_items(self, history: Sequence[Append]) -> Items:
        numbers, labels, kin = self._items.numbers, self._items.labels, self._items.kin
        if added := self._addition:
            new = np.flatnonzero(added.places < 0)
            numbers = np.concatenate((numbers, self._added_numbers[new]))
            labels = StoredLabels.joined([labels, added.labels.only(new)])
            kin, _ = distinct_rows(np.concatenate((kin, self._added_numbers[added.kin])))
        kin = kin[(self._entries[kin] > 0).all(axis=1)]
        order = np.argsort(numbers, kind="stable")
        present = order[self._entries[numbers[order]] > 0]
        numbers, labels = numbers[present], labels.only(present)
        if all(append.labels == "integer" for append in history):
            labels = labels.as_integers()
        return Items(numbers, self._counts[numbers], self._entries[numbers], labels, kin)


def _merged_with(sizes: Sequence[tuple[int, int]], transactions: int) -> int:
    """How many of the newest layers, of these transactions and bytes, are merged with an append of so many.

    Layers are merged when a size class has enough of them, so a transaction is written again once for each class.
    """
    small = [own for own, _ in itertools.takewhile(_is_small, reversed(sizes))]
    if len(small) >= MOST_SMALL_LAYERS:
        return len(small)
    taken = 0
    while _is_small((transactions, 0)):
        limit = LEAST_CLASS
        while limit <= transactions:
            limit *= MERGED_AT_ONCE
        alike = list(itertools.takewhile(limit.__gt__, small[taken:]))
        if len(alike) + 1 < MERGED_AT_ONCE:
            break
        taken, transactions = taken + len(alike), transactions + sum(alike)
    return taken


def _is_small(size: tuple[int, int]) -> bool:
    return size[0] < SMALL_LAYER[0] and size[1] < SMALL_LAYER[1]


def _in_layers(chunks: Iterable[GroupedChunk], layer_bytes: int | None) -> Iterator[tuple[int, GroupedChunk]]:
    """Number the layers that the chunks go to. A layer of one group alone may have any size, as it is never cut."""
    layer, nbytes, groups = 0, 0, set[int]()
    for grouped in chunks:
        own = set(grouped.segments["group"].tolist())
        if layer_bytes is not None and nbytes >= layer_bytes and len(groups | own) > 1:
            layer, nbytes, groups = layer + 1, 0, set()
        nbytes, groups = nbytes + grouped.chunk.nbytes, groups | own
        yield layer, grouped
