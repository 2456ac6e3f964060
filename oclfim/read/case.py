"""Labels that are spelled in several ways.

An accent that is a character of its own makes no other item. Letter case does, with a remark, unless --ignore-case.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.labels import Labels, as_objects, label_key
from oclfim.read.batch import Batch
from oclfim.read.reading import Reading
from oclfim.runtime.job import Job

CHECKED = 1 << 16  # labels searched for a pair to remark on; those met first are the common ones
FOLDED_BYTES = 200  # that a label takes in the table of merged ones


def watch_spellings(
    reading: Reading,
    first: int,
    has_text: Callable[[], bool],
    is_composed: Callable[[], bool],
    ignore_case: bool,
    job: Job,
) -> None:
    """Codes from `first` on must be given out without gaps. They are looked at only while `has_text()`.

    `is_composed()` says that every accent so far is one character with its letter, which is known without a look.
    """
    key = functools.partial(label_key, trimmed=reading.recorded.trimmed, ignore_case=ignore_case)
    merger = _Merger(reading.labels, first, has_text if ignore_case else lambda: not is_composed(), key, job)
    reading.batches, reading.labels = map(merger.merge, reading.batches), merger.labels
    if not ignore_case:
        reading.batches = _remarking(reading.batches, reading.labels, first, has_text, job.notes)


def _remarking(
    batches: Iterable[Batch],
    labels: Callable[[Vector], Labels],
    first: int,
    has_text: Callable[[], bool],
    notes: list[str],
) -> Iterator[Batch]:
    limit = first
    for batch in batches:
        limit = max(limit, batch.limit)
        yield batch
    if limit > first and has_text():
        notes += remark_on_case(labels(np.arange(first, min(limit, first + CHECKED))))


def remark_on_case(labels: Labels) -> list[str]:
    """A note on the first two labels that differ only in letter case, if any do."""
    spellings: dict[str, str] = {}
    for label in labels.tolist():
        if (
            isinstance(label, str)
            and (other := spellings.setdefault(label_key(label, ignore_case=True), label)) != label
        ):
            return [
                f"{min(label, other)!r} and {max(label, other)!r} differ only in letter case or in how a character is "
                "stored, and are counted apart. Pass --ignore-case to make one item of such labels."
            ]
    return []


class _Merger:
    """Gives the spellings of a label the code of the first one, and reports the commonest."""

    def __init__(
        self,
        labels: Callable[[Vector], Labels],
        first: int,
        is_needed: Callable[[], bool],
        key: Callable[[Any], Any],
        job: Job,
    ) -> None:
        self._labels, self._first, self._is_needed, self._lease = labels, first, is_needed, job.budget.lease()
        self._key = key
        self._codes: dict[Any, int] = {}
        self._merged = np.zeros(0, np.uint32)  # per code from `first`
        self._uses = np.zeros(0, np.int64)

    def merge(self, batch: Batch) -> Batch:
        if batch.limit <= self._first or not self._is_needed():
            return batch
        if len(new := np.arange(self._first + len(self._merged), batch.limit)):
            self._lease.hold((batch.limit - self._first) * FOLDED_BYTES, "merging the spellings of the labels")
            merged = map(self._codes.setdefault, map(self._key, self._labels(new).tolist()), new.tolist())
            self._merged = np.concatenate((self._merged, np.fromiter(merged, np.uint32)))
            self._uses = np.concatenate((self._uses, np.zeros(len(new), np.int64)))
        codes, is_word = batch.codes.copy(), batch.codes >= self._first
        words = codes[is_word] - self._first
        self._uses += np.bincount(words, minlength=len(self._uses))
        codes[is_word] = self._merged[words]
        return batch.with_data(codes)

    def labels(self, codes: Vector) -> Labels:
        if not len(self._merged):
            return self._labels(codes)
        shared = np.flatnonzero(np.bincount(self._merged - self._first)[self._merged - self._first] > 1)
        spellings = zip(self._uses[shared].tolist(), self._labels(shared + self._first).tolist(), shared, strict=True)
        commonest = {self._merged[word]: word + self._first for _, _, word in sorted(spellings)}
        labels = self._labels(np.fromiter(map(commonest.get, codes.tolist(), codes.tolist()), np.int64, len(codes)))
        return as_objects(map(label_key, labels)) if self._first else labels  # those of Python stay as they came
