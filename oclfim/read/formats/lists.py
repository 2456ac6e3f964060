"""Transactions that are Python iterables of hashable labels."""

import contextlib
import dataclasses
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.core.labels import Labels, as_objects, is_blank, label_key
from oclfim.read.batch import BLANK, MISSING, Batch
from oclfim.read.facts import ID
from oclfim.read.reading import Reading

BATCH_ITEMS = 1 << 20


class ObjectCodes(dict[Any, int]):
    """The code of each label, from 0 in the order met. Looking up a known label runs no Python."""

    def __init__(self, missing: Iterable[Any], trimmed: bool = False) -> None:
        """Spellings with one `label_key` share a code, and come back as the first of them."""
        super().__init__(dict.fromkeys(missing, MISSING))
        self._labels: list[Any] = []
        self._trimmed = trimmed

    def __missing__(self, label: Any) -> int:
        if is_blank(label):
            return BLANK  # not kept, as no NaN equals another
        key = label_key(label, self._trimmed)
        code = self[label] = self.setdefault(key, len(self._labels))
        if code == len(self._labels):
            self._labels.append(label)
        return code

    def of(self, labels: Iterable[Any], size: int = -1) -> Vector:
        try:
            return np.fromiter(map(self.__getitem__, labels), np.int32, size)
        except TypeError as error:
            raise InputError(f"an item must be a string, a number or another hashable value: {error}.") from None

    def has_text(self) -> bool:
        return any(issubclass(kind, str) for kind in set(map(type, self._labels)))

    def labels(self, codes: Vector) -> Labels:
        labels = list(map(self._labels.__getitem__, codes.tolist()))
        if set(map(type, self._labels)) == {int}:
            with contextlib.suppress(OverflowError):
                return np.array(labels, np.int64)
        return as_objects(labels)


def read_lists(baskets: Iterable[Any], codes: ObjectCodes, reading: Reading, keep_empty: bool) -> Iterator[Batch]:
    """Every loop over transactions or items here runs in C."""
    baskets, at_once = iter(baskets), 256
    while some := list(itertools.islice(baskets, at_once)):
        kinds, positions = set(map(type, some)), reading.next_positions(len(some))
        if not all(map(_is_basket, kinds)):
            blank = list(map(is_blank, some))
            kept = list(itertools.compress(some, map(operator.not_, blank)))
            if not all(map(_is_basket, set(map(type, kept)))):
                raise not_split(next(basket for basket in kept if not _is_basket(type(basket))))
            if keep_empty:
                kept = [() if empty else basket for basket, empty in zip(some, blank, strict=True)]
            else:
                positions = positions[~np.array(blank)]
            reading.skipped += len(some) - len(kept)
            some = kept
        if not all(issubclass(kind, Sized) for kind in kinds):
            some = list(map(list, some))
        elif kinds == {np.ndarray} and all(map(operator.attrgetter("ndim"), some)):
            some = list(map(np.ndarray.tolist, some))
        sizes = np.fromiter(map(len, some), np.int64, len(some))
        items = codes.of(itertools.chain.from_iterable(some), sizes.sum())
        if some:
            yield dataclasses.replace(
                Batch.of_cells(sizes, items), facts={ID: positions} if ID in reading.facts else {}
            )
            at_once = min(4 * at_once, 1 + BATCH_ITEMS * len(some) // (len(items) + len(some)))


def not_split(basket: Any) -> InputError:
    remedy = (
        "Make a table of records first: pandas.DataFrame(records)."
        if isinstance(basket, Mapping)
        else "Split strings first: [line.split(',') for line in lines]."
    )
    return InputError(
        f"each transaction must be a list of items, such as ['tea', 'jam'], and not {basket!r:.60}. {remedy}"
    )


def _is_basket(kind: type) -> bool:
    return issubclass(kind, Iterable) and not issubclass(kind, str | bytes | Mapping)
