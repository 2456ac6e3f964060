"""Transactions that are Python iterables of hashable labels."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sized
from typing import Any

import numpy as np

from oclfim.arrays import Vector
from oclfim.errors import InputError
from oclfim.labels import Labels, as_objects
from oclfim.read.batch import Batch, Reading

BATCH_ITEMS = 1 << 20


def read_lists(baskets: Iterable[Iterable[Any]]) -> Reading:
    codes: dict[Any, int] = collections.defaultdict(itertools.count().__next__)

    def labels(wanted: Vector) -> Labels:
        return as_objects(codes)[wanted]

    return Reading("the transactions", "baskets", labels, _batches(iter(baskets), codes))


def _batches(baskets: Iterator[Any], codes: dict[Any, int]) -> Iterator[Batch]:
    """Every loop over transactions or items here runs in C."""
    at_once = 256
    while some := list(itertools.islice(baskets, at_once)):
        kinds = set(map(type, some))
        if any(issubclass(kind, str | bytes) or not issubclass(kind, Iterable) for kind in kinds):
            raise InputError(
                "each transaction must be a list of items, such as ['tea', 'jam']. Split strings first: "
                "[line.split(',') for line in lines]."
            )
        if not all(issubclass(kind, Sized) for kind in kinds):
            some = list(map(list, some))
        sizes = np.fromiter(map(len, some), np.int64, len(some))
        try:
            items = np.fromiter(map(codes.__getitem__, itertools.chain.from_iterable(some)), np.uint32, sizes.sum())
        except TypeError as error:
            raise InputError(f"an item must be a string, a number or another hashable value: {error}.") from None
        yield Batch.of(sizes, items)
        at_once = min(4 * at_once, 1 + BATCH_ITEMS * len(some) // (len(items) + len(some)))
