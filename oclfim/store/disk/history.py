"""What each build and append of a store was read from, and whether an input has been there before."""

import contextlib
import itertools
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np
import xxhash

from oclfim.core.arrays import Vector, grown
from oclfim.core.json_shapes import COUNT, check_shape
from oclfim.core.labels import label_texts
from oclfim.read import Batch, ReadSettings
from oclfim.runtime.threads import merged
from oclfim.store.disk.labels import StoredLabels
from oclfim.store.groups.sorting import GROUP

HASHED_AT_ONCE = 1 << 20  # bytes of a file
SAMPLED = 1 << 16  # entries that go into a fingerprint one by one

ODD_FACTORS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)  # SplitMix64's


@dataclass(frozen=True)
class Append:
    """A build or an append. What version 1 did not record is empty."""

    time: str = ""  # ISO 8601, in UTC
    inputs: Sequence[str] = ()  # the files' names without their folders, or what kind of object it was
    file_hashes: Sequence[str] = ()  # one for each input, if all were plain files
    fingerprint: str = ""  # of the transactions
    from_python: bool = False
    group: str = ""  # that it all went to, unless `group_by` is set
    group_by: str = ""
    skipped: int = 0
    labels: str = "integer"  # or "text"
    settings: dict[str, Any] = field(default_factory=dict)  # as JSON; empty too if it had no transactions


SHAPES = {
    str: str,
    bool: bool,
    int: COUNT,
    tuple: [str],
    dict: dict,
}  # of each field in JSON, by the type of its default


def encode(history: Sequence[Append]) -> Vector:
    return np.frombuffer(json.dumps(list(map(vars, history))).encode(), np.uint8)


def decode(text: Vector) -> list[Append]:
    records, defaults = json.loads(text.tobytes()), vars(Append())
    check_shape(records, [{name: SHAPES[type(default)] for name, default in defaults.items()}], "appends")
    history = [Append(**{name: record[name] for name in defaults}) for record in records]
    ways_of_reading(history)  # which checks them
    return history


def settings_to_keep(settings: ReadSettings) -> dict[str, Any]:
    return settings.to_json() | {"item_info": os.path.basename(settings.item_info)}


def ways_of_reading(history: Sequence[Append]) -> list[ReadSettings]:
    """The settings that these appends were read with, oldest first. Neighbours that are equal count once."""
    return [ReadSettings.from_json(own) for own, _ in itertools.groupby(append.settings for append in history) if own]


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def short_name(path: str) -> str:
    """A file's name and the Hive partitions that it lies in. Other folders could tell the user's name."""
    *folders, name = PurePath(path).parts
    partitions = []
    while folders and "=" in folders[-1]:
        partitions.append(folders.pop())
    return "/".join([*reversed(partitions), name]).encode(errors="replace").decode()


@contextlib.contextmanager
def hashing(paths: Sequence[str], sheet: Any) -> Iterator[Iterator[str]]:
    """Hash the files on a thread while they are read, so that each page comes from the disk once.

    A file's partitions are columns of it, and each sheet is an input of its own, so both are hashed too.
    """

    def hashes() -> Iterator[str]:
        buffer = memoryview(bytearray(HASHED_AT_ONCE))
        yield ""
        for path in paths:
            state = xxhash.xxh3_128(ascii((os.path.dirname(short_name(path)), str(sheet))).encode())
            with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:  # the reader reports a failure
                while size := file.readinto(buffer):
                    state.update(buffer[:size])
                    yield ""  # a point at which it can be stopped
            yield state.hexdigest()

    with contextlib.closing(merged([hashes()], ahead=sys.maxsize)) as found:
        next(found)
        yield filter(None, found)


class Fingerprint:
    """Knows an input again by its transactions, where its bytes cannot be had, as with a pipe or a frame.

    It covers the first transactions one by one, and the rest through those labels' totals. It depends neither on
    the order of items within a transaction nor on the reader's codes, as Python's sets change both from run to run.
    """

    def __init__(self) -> None:
        self._seen = self._entries = 0  # of the transactions so far
        self._sums = np.zeros(0, np.uint64)  # per code: of the marks of the transactions that hold it

    def watching(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            if self._entries < SAMPLED:
                self._add(batch.between(0, int(np.searchsorted(batch.offsets[:-1], SAMPLED - self._entries))))
            yield batch

    def digest(self, codes: Vector, labels: StoredLabels, counts: Vector, *about: Any) -> str:
        """Each of these codes has a label and a count. `about` is whatever else tells inputs apart."""
        known = np.flatnonzero(codes < len(self._sums))
        sampled = known[self._sums[codes[known]] != 0]
        hashes = map(xxhash.xxh3_64_intdigest, map(str.encode, label_texts(labels[sampled])))
        sums = self._sums[codes[sampled]] + counts[sampled].astype(np.uint64)
        terms = _mixed(np.fromiter(hashes, np.uint64, len(sampled)) + _mixed(sums))
        totals = int(terms.sum()), len(codes), int(counts.sum(dtype=np.uint64))
        return xxhash.xxh3_128_hexdigest(ascii((totals, about)).encode())

    def _add(self, batch: Batch) -> None:
        marks = _mixed(np.arange(self._seen + 1, self._seen + len(batch) + 1, dtype=np.uint64))
        for values in (batch.weights, batch.facts.get(GROUP)):
            marks = marks if values is None else _mixed(marks + values.astype(np.uint64))
        self._seen, self._entries = self._seen + len(batch), self._entries + len(batch.codes)
        self._sums = grown(self._sums, batch.limit)
        np.add.at(self._sums, batch.codes, np.repeat(marks, batch.sizes))


def repeats(new: Append, history: Sequence[Append]) -> Iterator[tuple[int, Append]]:
    """Each input of `new` that an earlier append had too, by its place in `new.inputs`, with that append.

    Two files are the same if their bytes are: two days may well sell the same baskets under other ids. Transactions
    that a program holds have no such mark, so they count as a repeat only in the same group.
    """
    by_hash = {own: earlier for earlier in history for own in earlier.file_hashes}
    yield from ((place, by_hash[own]) for place, own in enumerate(new.file_hashes) if own in by_hash)
    for earlier in history:
        if earlier.fingerprint != new.fingerprint or (new.file_hashes and earlier.file_hashes):
            continue
        if new.group == earlier.group or not (new.from_python or earlier.from_python):
            yield 0, earlier


def _mixed(values: Vector) -> Vector:
    """Stores keep fingerprints that are made with this, so its output must never change."""
    for factor in ODD_FACTORS:
        values = (values ^ values >> np.uint64(31)) * factor
    return values
