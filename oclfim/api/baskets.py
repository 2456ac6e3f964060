"""Transactions that itemsets or rules from elsewhere are applied to: read as theirs were, and kept with their ids."""

import contextlib
import dataclasses
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oclfim.api.sources import Source, dropped_error, find_alike, refuse_unlike
from oclfim.core.arrays import Vector, portions
from oclfim.core.errors import StoreError
from oclfim.core.labels import Labels
from oclfim.core.ragged import ItemLists, used_items
from oclfim.core.thresholds import Threshold
from oclfim.read import ID, Batch, Key, Reading, ReadSettings
from oclfim.read.waiting import WaitingBatches
from oclfim.results import Summary
from oclfim.results.summary import plural, reading_text
from oclfim.runtime.job import Job
from oclfim.store import Store, build_in_memory
from oclfim.store.subset import transactions


@dataclass(frozen=True)
class UseSummary(Summary):
    """Of a job that applies itemsets or rules to transactions. Its `rows` are each a `noun`."""

    rows: int = 0
    noun: str = "row"

    def __str__(self) -> str:
        reading = reading_text(self.layout, self.transactions, self.items, self.skipped)
        return f"{plural(self.rows, self.noun)} in {self.seconds:.2f} s ({reading})"


@dataclass(frozen=True)
class Piece:
    """Some transactions. Their items are places in the labels of their `Baskets`, in any order and with repeats."""

    lists: ItemLists
    ids: Vector
    weights: Vector | None


class Baskets:
    """They can be gone through once. `labels` has those of their items."""

    def __init__(
        self,
        job: Job,
        batches: Iterable[Batch],
        codes: Vector,
        labels: Labels,
        rarity: Vector,
        about: Summary,
        floor: int = 1,
    ) -> None:
        """Code `codes[i]` stands for `labels[i]`, and `rarity[i]` is its count in some of the transactions."""
        self.job, self.labels, self._batches, self._rarity, self._about = job, labels, batches, rarity, about
        self.rows = about.transactions
        self._floor = floor  # items with a lower count may have been dropped
        self._places = np.zeros(codes.max(initial=0) + 1, np.uint32)
        self._places[codes] = np.arange(len(codes))

    def __iter__(self) -> Iterator[Piece]:
        self.job.monitor.begin("applying", self._about.transactions, " transactions")
        position = 0
        for piece in (own for batch in self._batches for own in _pieces(batch, self.job.block_bytes // 4)):
            ids = piece.facts[ID] if ID in piece.facts else np.arange(position, position + len(piece))
            yield Piece(ItemLists(piece.offsets.astype(np.int64), self._places[piece.codes]), ids, piece.weights)
            position += len(piece)
            self.job.monitor.advance(len(piece))

    def meet(self, labels: Labels, sets: Iterable[ItemLists], like: ReadSettings | None) -> "Meeting":
        """How these items relate to those of a result, which has these `sets` and whose input was read `like` that."""
        used = used_items(sets, len(labels))
        own = ReadSettings.from_json(dict(self._about.settings)) if self._about.settings else None
        items = find_alike(labels, self.labels, like, own)
        mine = find_alike(self.labels, labels, like, own)
        if self._floor > 1 and len(lacking := labels[used & (mine < 0)]):
            raise dropped_error(self._floor, lacking[:1].tolist()[0])
        rarity = np.append(self._rarity, 0)[mine]
        if len(labels) and len(self.labels) and (items < 0).all():
            theirs, ours = (some[:1].tolist()[0] for some in (labels, self.labels))
            self.job.notes.append(
                f"the transactions share no item with the rules or itemsets: they have labels such as {ours!r}, and "
                f"not such as {theirs!r}. Check how they are read."
            )
        return Meeting(items, np.where(mine >= 0, np.append(items, -1)[mine], np.arange(len(labels))), rarity)

    def summary(self, itemsets: int, rows: int, noun: str) -> UseSummary:
        monitor, about = self.job.monitor, UseSummary(**vars(self._about), rows=rows, noun=noun)
        seconds, notes = time.perf_counter() - monitor.started, tuple(self.job.notes)
        return dataclasses.replace(about, itemsets=itemsets, seconds=seconds, notes=notes, profile=monitor.profile)


@dataclass(frozen=True)
class Meeting:
    """Where the labels of some baskets meet those of a result."""

    items: Vector  # for each of the baskets' labels, the result's item or -1
    same: Vector  # for each of the result's items, the one that stands for all that the baskets cannot tell from it
    rarity: Vector  # for each of the result's items, its count in some of the baskets

    def sets(self, lists: ItemLists) -> ItemLists:
        """Sets of the result's items, as the baskets see them."""
        return lists if (self.same == np.arange(len(self.same))).all() else lists.as_sets(self.same)


@contextlib.contextmanager
def open_baskets(source: Source, job: Job, like: ReadSettings | None) -> Iterator[Baskets]:
    """Every transaction in its place: a blank row is an empty basket, and weights do not matter."""
    if source.store is None:
        kept = _Kept(
            Source(source.given, {**source.options, "keep_empty": True}).read(job, like=like, facts={ID: Key()}), job
        )
        with job.monitor.phase("read"):
            for _ in kept.reading.batches:
                pass
        yield kept.baskets()
        return
    with source.store_in(job, Threshold()) as opened:
        catalog = opened.catalog
        if sum(chunk.transactions for chunk in opened.chunks) != catalog.transactions or any(
            c.shift for c in opened.chunks
        ):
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
    with source.store_in(job, Threshold()) as opened:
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
        self._sample = max(self._sample, batch.codes[: 1 << 18], key=len)
        self._waiting.append(batch)
        return dataclasses.replace(batch, facts={})

    def baskets(self) -> Baskets:
        reading, codes = self.reading, np.flatnonzero(self._seen)
        rarity = np.bincount(np.searchsorted(codes, self._sample), minlength=len(codes))
        about = Summary(
            reading.layout, self._rows, len(codes), reading.skipped, 0, 0, settings=reading.settings.to_json()
        )
        return Baskets(self._job, (batch for batch, _ in self._waiting), codes, reading.labels(codes), rarity, about)


def _of_store(opened: Store, job: Job, like: ReadSettings | None) -> Baskets:
    catalog, items = opened.catalog, np.arange(len(opened.catalog.counts))
    refuse_unlike(catalog, like)
    settings: Any = catalog.settings.to_json() if catalog.settings else {}
    about = Summary(catalog.layout, catalog.transactions, catalog.distinct, catalog.skipped, 0, 0, settings=settings)
    return Baskets(job, transactions(opened), items, catalog.labels(items), catalog.counts, about, catalog.floor)


def _pieces(batch: Batch, items_at_once: int) -> Iterator[Batch]:
    return (batch.between(*ends) for ends in portions(batch.offsets.astype(np.int64), items_at_once))
