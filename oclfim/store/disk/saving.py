"""Build a store, append to one, or drop groups from it, and refuse what would count twice or mix meanings."""

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oclfim.core.columns import in_pieces
from oclfim.core.errors import LimitError, StoreError, UsageError
from oclfim.core.labels import Labels, as_objects, label_key
from oclfim.core.monitor import Monitor
from oclfim.core.thresholds import Threshold
from oclfim.read import Category, Reading, ReadOptions, ReadSettings, input_paths, read
from oclfim.read.streams.inputs import name_of
from oclfim.read.streams.paths import as_files
from oclfim.runtime.job import Job
from oclfim.store.census import MAX_WEIGHT
from oclfim.store.disk import history
from oclfim.store.disk.changing import Addition, Change
from oclfim.store.disk.committing import Commit, locked
from oclfim.store.disk.contents import NO_KIN
from oclfim.store.disk.folders import NoStore
from oclfim.store.disk.history import Append, Fingerprint
from oclfim.store.disk.labels import LABELS_AT_ONCE, StoredLabels
from oclfim.store.disk.saved import SavedStore, open_store
from oclfim.store.groups.names import UNNAMED, is_pattern
from oclfim.store.groups.sorting import GROUP, GroupedInput

BYTES_PER_LABEL = 48  # of the arrays that match, number and total the items, besides their text


@dataclass(frozen=True)
class NewInput:
    """Transactions for a store, and the groups that they go to."""

    source: Any
    how_to_read: ReadOptions
    group: str | None = None  # of them all
    group_by: Any = None  # the column that gives each its group

    def read(self, job: Job, like: ReadSettings | None, source: Any = None) -> Reading:
        facts = {} if self.group_by is None else {GROUP: Category(self.group_by)}
        return read(self.source if source is None else source, self.how_to_read, job, facts, like)


def save(new: NewInput, threshold: Threshold, folders: Sequence[Path], job: Job, force: bool) -> None:
    """Build a store. It replaces any store in these folders at the moment that it is complete."""
    reading = new.read(job, None)
    with locked(folders):
        if not force:
            _refuse_wiping(folders)
        record, addition = _take_in(new, reading, threshold, None, job, may_be_empty=False)
        with job.monitor.phase("build"):
            Change(None, (), record, addition).apply(Commit(folders, None, job.monitor))


def append(new: NewInput, folders: Sequence[Path], job: Job, replace: bool, force: bool) -> None:
    """Add transactions to the store, or start one. With `replace`, they take the place of their groups."""
    if not all(map(os.path.isdir, folders)):  # a mistyped folder beside those of a store is not created
        with _existing(folders):
            pass
    with locked(folders), _existing(folders) as old:
        if old and old.catalog.floor > 1:
            raise StoreError(
                f"{old.catalog.name}: this store dropped the items with a count below {old.catalog.floor:,}, so it "
                "cannot take more transactions. Build it again without --min-support or --min-count."
            )
        like = old.contents.settings if old and old.catalog.transactions else None
        reading = new.read(job, like)
        record, addition = _take_in(new, reading, Threshold(), old, job, may_be_empty=True)
        names = addition.source.names if addition else [] if record.group_by else [record.group]
        change = Change(old, names if replace else (), record, addition)
        if old and addition and (staying := change.surviving_history()) and not force:
            _refuse_repeats(new, record, staying, old, job)
            _refuse_other_meaning(new, reading.settings, record, staying, old)
        with job.monitor.phase("build"):
            change.apply(Commit(folders, old, job.monitor), job.tuning.chunk_width)


def drop(patterns: Sequence[str], folders: Sequence[Path], monitor: Monitor) -> list[str]:
    """Remove the groups that the patterns choose, and return their names. Only a plain name must find one."""
    with open_store(folders):  # a missing store gets neither a lock nor a folder
        pass
    with locked(folders), open_store(folders) as old:
        old.groups.check_named(itertools.filterfalse(is_pattern, patterns))
        names = [old.groups.names[number] for number in old.groups.matching(patterns)]
        if names:
            Change(old, names).apply(Commit(folders, old, monitor))
        return names


@contextlib.contextmanager
def _existing(folders: Sequence[Path]) -> Iterator[SavedStore | None]:
    with contextlib.ExitStack() as closer:
        try:
            store = closer.enter_context(open_store(folders))
        except NoStore:
            store = None
        yield store


def _take_in(
    new: NewInput, reading: Reading, threshold: Threshold, old: SavedStore | None, job: Job, may_be_empty: bool
) -> tuple[Append, Addition | None]:
    """Read the whole input. There is no addition if it has no transactions."""
    given, paths, fingerprint = as_files(new.source), input_paths(new.source), Fingerprint()
    are_paths = all(isinstance(file, str | os.PathLike) and file != "-" for file in given)
    are_plain = are_paths and all(map(os.path.isfile, paths))
    record = Append(
        time=history.now(),
        inputs=list(map(history.short_name, paths if are_paths else map(name_of, given))) or [reading.name],
        from_python=not given,
        group=new.group or UNNAMED,
        group_by="" if new.group_by is None else str(new.group_by),
    )
    with history.hashing(paths if are_plain else [], new.how_to_read.sheet) as file_hashes:
        reading.batches = fingerprint.watching(reading.batches)
        if may_be_empty and not _has_transactions(reading):
            return dataclasses.replace(record, skipped=reading.skipped), None
        source = GroupedInput(reading, None if record.group_by else record.group, threshold, job)
        record = dataclasses.replace(record, file_hashes=list(file_hashes), skipped=reading.skipped)
    codes, census = source.builder.codes, source.builder.census
    if (old.catalog.transactions if old else 0) + census.transactions >= MAX_WEIGHT:
        raise LimitError(f"{reading.name}: the store's weights would add up to 2^62 or more. Start another store.")
    pieces = map(reading.labels, in_pieces([codes], LABELS_AT_ONCE))
    labels = StoredLabels.of(_as_stored(reading, own, record) for own in pieces)
    known = old.contents.items.labels if old else StoredLabels.of([])
    nbytes = sum(2 * own.values.nbytes + BYTES_PER_LABEL * len(own) for own in (labels, known))
    lease = job.budget.lease().hold(nbytes, "the store's labels", "" if old else "pass a threshold to drop rare items")
    rule = reading.settings.trimmed, reading.settings.ignore_case
    places = known.places_of(labels, *rule) if len(known) else np.full(len(labels), -1)
    about = census.transactions, source.names if record.group_by else None
    digest = fingerprint.digest(codes, labels, census.occurrences[codes], *about)
    kin = reading.kin(reading.labels(codes)) if reading.kin else NO_KIN
    addition, settings = Addition(source, labels, places, kin, lease), history.settings_to_keep(reading.settings)
    return dataclasses.replace(record, fingerprint=digest, labels=labels.kind, settings=settings), addition


def _as_stored(reading: Reading, labels: Labels, record: Append) -> Labels:
    """Labels from Python are spelled as those of the store's files are."""
    if record.from_python and reading.settings.trimmed and labels.dtype == object:
        return as_objects(label_key(label, trimmed=True) for label in labels)
    return labels


def _has_transactions(reading: Reading) -> bool:
    """Look ahead, without losing a batch that counts."""
    batches = iter(reading.batches)
    for batch in batches:
        if len(batch) and (batch.weights is None or batch.weights.any()):
            reading.batches = itertools.chain([batch], batches)
            return True
    return False


def _refuse_wiping(folders: Sequence[Path]) -> None:
    """A store of several inputs or groups is more likely the victim of a forgotten --append than meant to go."""
    try:
        with open_store(folders) as old:
            inputs, groups, catalog = len(old.contents.history()), len(old.groups.names), old.catalog
    except StoreError:  # there is none, or it is damaged and is being built again
        return
    if inputs > 1 or groups > 1:
        held = " from a build and its appends" * (inputs > 1) + f" in {groups:,} groups" * (groups > 1)
        raise StoreError(
            f"{catalog.name}: this store holds {catalog.transactions:,} transactions{held}, which a new build would "
            "delete. Pass --append to add to it, or --force to start again."
        )


def _refuse_repeats(new: NewInput, record: Append, staying: Sequence[Append], old: SavedStore, job: Job) -> None:
    paths = input_paths(new.source)
    alone = dataclasses.replace(new, how_to_read=dataclasses.replace(new.how_to_read, weights=None))
    for place, earlier in history.repeats(record, staying):
        # One file of several may be a header alone, as it was on other days.
        if len(record.file_hashes) > 1 and not _has_transactions(alone.read(job, old.contents.settings, paths[place])):
            continue
        group = f" to the group {earlier.group!r}" if earlier.group else ""
        replacing = "; or --replace, to take the place of its groups" if record.group or record.group_by else ""
        raise StoreError(
            f"{record.inputs[place]}: this input was added{group} on {earlier.time}, and would count twice in "
            f"{old.catalog.name}. The store is unchanged. Pass --force to append it again{replacing}."
        )


def _refuse_other_meaning(
    new: NewInput, settings: ReadSettings, record: Append, staying: Sequence[Append], old: SavedStore
) -> None:
    """An input may be read like any that the store holds, so a new way needs to be forced only once."""
    if not (ways := history.ways_of_reading(staying)):  # they are all of version 1
        known = old.contents.settings
        if new.how_to_read.chooses_edges and settings.edges.keys() - known.edges.keys():
            raise UsageError(
                f"{old.catalog.name}: this store has not recorded such bins, and --append would cut its own. Give "
                "--bins the store's edges, as in --bins age=18,65."
            )
        ways = [dataclasses.replace(settings, layout=known.layout, ignore_case=known.ignore_case)]
    found = min(map(settings.differences, ways), key=len)
    columns = [append.group_by for append in staying if not append.group]
    if new.group is None and any(columns) and record.group_by.casefold() not in map(str.casefold, columns):
        given = repr(record.group_by) if record.group_by else "not given"
        found.append(f"--group-by is {given}, and was {max(columns)!r}")
    if found:
        raise UsageError(
            f"{old.catalog.name}: this input is read in another way than the store's was: {'; '.join(found)}. "
            "Read it in the same way, or pass --force to append it as it is."
        )
