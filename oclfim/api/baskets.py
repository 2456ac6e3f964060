"""Transactions that itemsets or rules from elsewhere are applied to: read as theirs were, and kept with their ids."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from oclfim.api.sources import LABELS_AT_ONCE, Source, dropped_error, find_alike, refuse_unlike
from oclfim.core.arrays import CountArray, Items, Vector, portions
from oclfim.core.columns import in_pieces
from oclfim.core.errors import StoreError
from oclfim.core.labels import Labels, as_objects, find_labels, label_key
from oclfim.core.ragged import ItemLists, used_items
from oclfim.core.records import record
from oclfim.core.thresholds import Threshold
from oclfim.read import ID, Batch, Key, Reading, ReadSettings
from oclfim.read.waiting import WaitingBatches
from oclfim.results import Summary
from oclfim.results.summary import plural
from oclfim.runtime.job import Job
from oclfim.store import Catalog, Store, build_in_memory
from oclfim.store.subset import transactions

BYTES_PER_ITEM = 4  # of `Job.block_bytes`, for each item of a piece
SAMPLED = 1 << 18  # items of the input, which tell the rare ones from the common


@dataclass(frozen=True)
class UseSummary(Summary):
    """Of a job that applies itemsets or rules to transactions. Its `rows` are each a `noun`."""

    rows: int = 0
    noun: str = "row"

    def __str__(self) -> str:
        return f"{plural(self.rows, self.noun)} in {self.seconds:.2f} s ({self.reading})"


@record
class Piece:
    """Some transactions. Their items are numbered by their `Baskets`, and come in any order and with repeats."""

    lists: ItemLists
    ids: Vector
    weights: Vector | None


class Baskets:
    """They can be gone through once. Item i has the code `codes[i]` in the batches."""

    def __init__(
        self,
        job: Job,
        batches: Iterable[Batch],
        codes: Vector,
        rarity: CountArray,
        origin: Reading | Catalog,
        rows: int,
    ) -> None:
        """`rarity` has each item's count in some of the transactions."""
        self.job, self.rows, self.items = job, rows, len(codes)
        self._batches, self._codes, self._rarity, self._origin = batches, codes, rarity, origin
        self._places = np.zeros(codes.max(initial=0) + 1, np.uint32)
        self._places[codes] = np.arange(len(codes))

    def __iter__(self) -> Iterator[Piece]:
        self.job.monitor.begin("applying", self.rows, " transactions")
        position = 0
        for batch in self._batches:
            for ends in portions(batch.offsets.astype(np.int64), self.job.block_bytes // BYTES_PER_ITEM):
                piece = batch.between(*ends)
                ids = piece.facts[ID] if ID in piece.facts else np.arange(position, position + len(piece))
                yield Piece(ItemLists(piece.offsets.astype(np.int64), self._places[piece.codes]), ids, piece.weights)
                position += len(piece)
                self.job.monitor.advance(len(piece))

    def map_labels(self, function: Callable[[Labels], Vector], at_once: int = 0) -> Vector:
        """A value for each item. The labels may be too many to hold as objects, so they come in pieces."""
        pieces = in_pieces([self._codes], max(LABELS_AT_ONCE, at_once)) if self.items else [self._codes]
        return np.concatenate([function(self._origin.labels(codes)) for codes in pieces])

    def meet(self, labels: Labels, sets: Iterable[ItemLists], like: ReadSettings | None) -> "Meeting":
        """How these items relate to those of a result, which has these `sets` and whose input was read `like` that."""
        origin, own, same = self._origin, self._origin.settings, np.arange(len(labels))
        if labels.dtype == object and (own is None or own.trimmed or own.ignore_case):
            keys = [label_key(label, not own or own.trimmed, bool(own and own.ignore_case)) for label in labels]
            same = find_labels(as_objects(keys), keys)
        items = np.append(same, -1)[self.map_labels(lambda some: find_alike(labels, some, like, own), len(labels))]
        is_known = items >= 0
        floor = origin.floor if isinstance(origin, Catalog) else 1
        if floor > 1 and len(lacking := labels[used_items(sets, len(labels)) & ~np.isin(same, items)]):
            raise dropped_error(floor, lacking[:1].tolist()[0])
        if len(labels) and self.items and not is_known.any():
            theirs, ours = (some[:1].tolist()[0] for some in (labels, origin.labels(self._codes[:1])))
            self.job.notes.append(
                f"the transactions share no item with the rules or itemsets: they have labels such as {ours!r}, and "
                f"not such as {theirs!r}. Check how they are read."
            )
        return Meeting(items, same, np.bincount(items[is_known], self._rarity[is_known], len(labels)))

    def summary(self, itemsets: int, rows: int, noun: str) -> UseSummary:
        origin, monitor = self._origin, self.job.monitor
        seconds, notes = time.perf_counter() - monitor.started, tuple(self.job.notes)
        about = origin.layout, self.rows, self.items, origin.skipped
        return UseSummary(*about, 0, itemsets, seconds, notes, monitor.profile, rows=rows, noun=noun)


@record
class Meeting:
    """Where the labels of some baskets meet those of a result."""

    items: Items  # for each of the baskets' labels, the result's item or -1
    same: Items  # for each of the result's items, the one that stands for all that the baskets cannot tell from it
    rarity: CountArray  # for each of the result's items, its count in some of the baskets

    def sets(self, lists: ItemLists) -> ItemLists:
        """Sets of the result's items, as the baskets see them."""
        return lists if (self.same == np.arange(len(self.same))).all() else lists.as_sets(self.same)


@contextlib.contextmanager
def open_baskets(source: Source, job: Job, like: ReadSettings | None) -> Iterator[Baskets]:
    """Every transaction in its place: a blank row is an empty basket, and weights do not matter."""
    if source.store is None:
        with_blanks = Source(source.given, {**source.options, "keep_empty": True})
        kept = _Kept(with_blanks.read(job, like=like, facts={ID: Key()}), job)
        with job.monitor.phase("read"):
            for _ in kept.reading.batches:
                pass
        yield kept.baskets()
        return
    with source.store_in(job, Threshold(), like) as opened:
        catalog = opened.catalog
        if any(chunk.shift for chunk in opened.chunks):
            raise StoreError(
                f"{catalog.name}: its transactions have weights, so it does not keep them in their order, and they "
                "cannot be named. Name the input itself, or build a store without weights."
            )
        yield _of_store(opened, job, like)


@contextlib.contextmanager
def open_baskets_and_store(source: Source, job: Job, like: ReadSettings | None) -> Iterator[tuple[Baskets, Store]]:
    """The transactions that `mine` would see, both ways, from one reading."""
    if source.store is None:
        kept = _Kept(source.read(job, like=like, facts={ID: Key()}), job)
        opened = build_in_memory(kept.reading, Threshold(), job)
        yield kept.baskets(), opened
        return
    with source.store_in(job, Threshold(), like) as opened:
        yield _of_store(opened, job, like), opened


class _Kept:
    """Keeps the batches of a reading as they pass, since its labels are known only at its end."""

    def __init__(self, reading: Reading, job: Job) -> None:
        self.reading, self._job, self._waiting = reading, job, WaitingBatches(job)
        self._seen, self._rows, self._sample = np.zeros(0, bool), 0, np.empty(0, np.uint32)
        reading.batches = map(self._keep, reading.batches)

    def _keep(self, batch: Batch) -> Batch:
        if batch.limit > len(self._seen):
            self._seen = np.concatenate((self._seen, np.zeros(batch.limit - len(self._seen), bool)))
        self._seen[batch.codes] = True
        self._rows += len(batch)
        self._sample = max(self._sample, batch.codes[:SAMPLED], key=len)
        self._waiting.append(batch)
        return dataclasses.replace(batch, facts={})

    def baskets(self) -> Baskets:
        codes, batches = np.flatnonzero(self._seen), (batch for batch, _ in self._waiting)
        rarity = np.bincount(np.searchsorted(codes, self._sample), minlength=len(codes))
        return Baskets(self._job, batches, codes, rarity, self.reading, self._rows)


def _of_store(opened: Store, job: Job, like: ReadSettings | None) -> Baskets:
    catalog = opened.catalog
    refuse_unlike(catalog, like)
    items = np.arange(len(catalog.counts))
    return Baskets(job, transactions(opened), items, catalog.counts, catalog, catalog.transactions)
