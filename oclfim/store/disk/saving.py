"""Write a store, or add to one, so that it changes whole or not at all. See folders.py for the protocol."""

import collections
import contextlib
import errno
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import DiskError, InputError, LimitError, StoreError, UsageError
from oclfim.core.labels import Labels, label_texts, pack
from oclfim.core.sizes import format_size
from oclfim.core.thresholds import Threshold
from oclfim.read import Reading
from oclfim.read.case import fold_case
from oclfim.runtime.job import Job
from oclfim.runtime.threads import Stream, merged
from oclfim.store.builder import Builder
from oclfim.store.census import MAX_WEIGHT, longest_of
from oclfim.store.disk.folders import RECEIPT, build_named, receipt_name, shard_name, store_files
from oclfim.store.disk.saved import SavedStore, open_store
from oclfim.store.disk.shard import Shard, ShardWriter, write_errors
from oclfim.store.store import Catalog

PARTIAL = ".part"


def save(reading: Reading, threshold: Threshold, ignore_case: bool, folders: Sequence[Path], job: Job) -> None:
    """Build a store. It replaces any store in these folders at the moment that it is complete."""
    with _locked(folders):
        builder = Builder(reading, threshold, job)
        labels = _storable(reading.labels(builder.codes))
        _write_layer(builder, labels, ignore_case, folders, job, None, store_files(folders))


def append(reading: Reading, ignore_case: bool, folders: Sequence[Path], job: Job) -> None:
    """Add transactions as a new layer of shards. The older files are not touched."""
    with open_store(folders):  # a missing store gets neither a lock nor a folder
        pass
    with _locked(folders), open_store(folders) as old:
        if old.catalog.floor > 1:
            raise StoreError(
                f"{old.catalog.name}: this store dropped the items with a count below {old.catalog.floor:,}, so it "
                "cannot take more transactions. Build it again without --min-support or --min-count."
            )
        if ignore_case != old.layers[-1][0].manifest["ignore_case"]:
            raise UsageError(
                f"{old.catalog.name}: this store was built with{'out' * ignore_case} --ignore-case. "
                "Append in the same way, or build it again."
            )
        builder = Builder(reading, Threshold(), job)
        if old.catalog.transactions + builder.census.transactions >= MAX_WEIGHT:
            raise LimitError(f"{old.catalog.name}: the weights would add up to 2^62 or more. Start another store.")
        labels = _storable(reading.labels(builder.codes))
        items = _items_called(labels, old, ignore_case)
        builder.number_items(items)
        own_folders = [shard.path.parent for shard in old.layers[-1]]
        new_labels = labels[items >= len(old.catalog.counts)]
        _write_layer(builder, new_labels, ignore_case, own_folders, job, old, _outdated(store_files(folders), old))


def _outdated(paths: Sequence[Path], old: SavedStore) -> list[Path]:
    """What an append makes needless: the receipts, and what killed builds of this store left behind."""
    own = {layer[0].build for layer in old.layers}
    replaced = old.layers[-1][0].manifest["replaces"]
    strays = _shards([path for path in paths if build_named(path) not in own])
    related = [shard.path for shard in strays if shard.build in replaced or own.intersection(shard.earlier)]
    in_use = {shard.path for layer in old.layers for shard in layer}  # whatever they have been renamed to
    return [path for path in paths if path.suffix == RECEIPT] + [path for path in related if path not in in_use]


def _shards(paths: Sequence[Path]) -> Iterator[Shard]:
    """Those that can be opened. A damaged shard is replaced like any other."""
    for path in paths:
        if path.suffix != RECEIPT:
            with contextlib.suppress(StoreError, DiskError), contextlib.ExitStack() as closer:
                yield Shard(path, closer)


def _storable(labels: Labels) -> Labels:
    """Labels as int64 or as strings, the two kinds that come back from a store unchanged."""
    kinds = set(map(type, labels)) if labels.dtype == object else {int}
    if all(issubclass(kind, int | np.integer) and kind is not bool for kind in kinds):
        with contextlib.suppress(OverflowError):
            return labels.astype(np.int64)
    elif all(issubclass(kind, str) for kind in kinds):
        try:
            collections.deque(map(str.encode, labels), maxlen=0)
        except UnicodeEncodeError as error:
            raise InputError(f"the label {error.object!a} is not valid Unicode, so a store cannot hold it.") from None
        return labels
    raise InputError("a store's labels must be all strings, or all integers below 2^63. Convert them with str().")


def _items_called(labels: Labels, old: SavedStore, ignore_case: bool) -> Vector:
    """The store's item for each label. New labels get the next numbers, in order."""
    known = old.catalog.labels(np.arange(len(old.catalog.counts)))
    if labels.dtype == object or known.dtype == object:
        key = fold_case if ignore_case else str
        numbers = dict(zip(map(key, label_texts(known)), range(len(known)), strict=True))
        items = np.fromiter(map(numbers.get, map(key, label_texts(labels)), [-1] * len(labels)), np.int64)
    else:
        items = np.full(len(labels), -1)
        _, own, theirs = np.intersect1d(labels, known, assume_unique=True, return_indices=True)
        items[own] = theirs
    items[items < 0] = len(known) + np.arange(np.count_nonzero(items < 0))
    return items


@contextlib.contextmanager
def _locked(folders: Sequence[Path]) -> Iterator[None]:
    with contextlib.ExitStack() as locks:
        for folder in folders:
            with write_errors(folder):
                folder.mkdir(parents=True, exist_ok=True)
                try:
                    locks.enter_context(filelock.FileLock(folder / ".oclfim.lock", timeout=0))
                except filelock.Timeout:
                    raise StoreError(f"{folder}: another build is writing here. Wait for it to end.") from None
                for leftover in folder.glob(f".oclfim-*{PARTIAL}"):  # of a build that was killed
                    leftover.unlink()
        yield


def _write_layer(
    builder: Builder,
    labels: Labels,
    ignore_case: bool,
    folders: Sequence[Path],
    job: Job,
    old: SavedStore | None,
    outdated: list[Path],
) -> None:
    """Write a shard to each folder, commit them, and remove the `outdated` files."""
    _check_space(builder.least_bytes(), folders)
    build = os.urandom(8).hex()
    paths = [folder / shard_name(build, number) for number, folder in enumerate(folders)]
    partials = [path.with_name(f".{path.name}{PARTIAL}") for path in paths]
    extends = [layer[0].build for layer in old.layers] if old else []
    replaces = {*map(build_named, outdated), *(shard.build for shard in _shards(outdated))}.difference(extends)
    common = {"build": build, "shards": len(folders), "extends": extends, "replaces": sorted(replaces)}

    def write() -> Stream[None]:
        with contextlib.ExitStack() as closer:
            writers = [closer.enter_context(contextlib.closing(ShardWriter(partial))) for partial in partials]
            for number, chunk in enumerate(closer.enter_context(contextlib.closing(merged([builder.chunks()])))):
                with job.monitor.disk():
                    writers[number % len(writers)].add(number, chunk)
                yield
            catalog = builder.catalog()
            with job.monitor.disk():
                about = {"shard": 0, "ignore_case": ignore_case} | _about(catalog, labels, old)
                writers[0].finish(common | about, _tables(catalog, labels))
                for number, writer in list(enumerate(writers))[1:]:
                    writer.finish(common | {"shard": number}, {})

    try:
        with job.monitor.phase("build"), contextlib.closing(merged([write()])) as steps:
            collections.deque(steps, maxlen=0)
        for partial, path in reversed(list(zip(partials, paths, strict=True))):
            with write_errors(path.parent):
                partial.rename(path)
                _sync(path.parent)
    finally:
        _remove(partials if os.path.exists(paths[0]) else [*partials, *paths])
    for folder in folders:
        with contextlib.suppress(OSError):  # the store is whole without it
            (folder / receipt_name(build)).touch()
    _remove(sorted(outdated, key=lambda path: not path.name.endswith("-0.h5")))


def _remove(paths: Sequence[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            path.unlink()


def _about(catalog: Catalog, labels: Labels, old: SavedStore | None) -> dict[str, Any]:
    """Shard 0's description of the whole store, this layer included."""
    before = old.catalog if old else None
    items = len(labels) + (len(before.counts) if before else 0)
    earlier = before.transactions if before else 0
    longest = [(size, number + earlier) for size, number in catalog.longest]
    return {
        "layout": catalog.layout,
        "transactions": catalog.transactions + earlier,
        "skipped": catalog.skipped + (before.skipped if before else 0),
        "items": items,
        "distinct": max(items, catalog.distinct),
        "floor": catalog.floor,
        "top_count": catalog.top_count,
        "longest": longest_of([*longest, *(before.longest if before else [])]),
        "labels": "text" if labels.dtype == object else "integer",
    }


def _tables(catalog: Catalog, labels: Labels) -> dict[str, Vector]:
    present = np.flatnonzero(catalog.entries).astype(np.uint32)
    totals = {
        "totals/items": present,
        "totals/counts": catalog.counts[present],
        "totals/entries": catalog.entries[present],
    }
    if labels.dtype != object:
        return totals | {"labels/integers": labels}
    return totals | dict(zip(("labels/text", "labels/offsets"), pack(labels), strict=True))


def _check_space(nbytes: int, folders: Sequence[Path]) -> None:
    disks = [folder.stat().st_dev for folder in folders]
    for folder, disk in zip(folders, disks, strict=True):
        needed, free = nbytes * disks.count(disk) // len(folders), shutil.disk_usage(folder).free
        if needed > free:
            raise DiskError(
                f"{folder}: the store needs about {format_size(needed)} on this disk, and {format_size(free)} is free. "
                "Free some space, add a --store folder on another disk, or pass a threshold to drop rare items."
            )


def _sync(folder: Path) -> None:
    """Make a rename survive a power cut, where the system can."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
        finally:
            os.close(descriptor)
