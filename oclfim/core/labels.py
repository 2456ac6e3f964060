"""The label table: what each item is called.

Labels are one array, indexed by item: int64 when every label is a whole number, and objects otherwise.
The objects are strings, unless Python code passed something else.
"""

import itertools
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, offsets_of

Labels = Vector


def as_objects(values: Iterable[Any]) -> Labels:
    """An array of the values themselves; `np.array` would unpack tuples and convert strings."""
    return np.fromiter(values, object)


def label_order(labels: Labels) -> Vector:
    """The items in the order in which results list them: numbers by value, then text, then the rest."""
    if labels.dtype != object:
        return np.argsort(labels, kind="stable")
    keys = list(map(_sort_key, labels))
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)


def _sort_key(label: Any) -> tuple[int, Any, str]:
    if isinstance(label, str):
        is_number = label.isascii() and label.isdigit() and len(label) < 20
        return (0, int(label), label) if is_number else (1, 0, label)
    if isinstance(label, numbers.Real):
        return 0, label, ""
    return 2, 0, repr(label)


def label_texts(labels: Labels) -> list[str]:
    return list(map(str, labels.tolist()))


def pack(texts: Iterable[str]) -> tuple[Vector, Vector]:
    """Texts as UTF-8 bytes end to end, and their offsets."""
    encoded = list(map(str.encode, texts))
    return np.frombuffer(b"".join(encoded), np.uint8), offsets_of(np.fromiter(map(len, encoded), np.int64))


def unpack(text: Vector, starts: Vector, ends: Vector) -> Labels:
    """The strings that lie at these places in UTF-8 bytes."""
    pieces = map(text.data.__getitem__, map(slice, starts.tolist(), ends.tolist()))
    return as_objects(map(bytes.decode, map(bytes, pieces)))


def find_labels(labels: Labels, wanted: Iterable[Any]) -> Vector:
    """The place of each wanted label, or -1. Text from a shell finds a number with that spelling, and the reverse."""
    wanted = as_objects(wanted)
    places = np.full(len(wanted), -1)
    for spelled in (np.ndarray.tolist, label_texts):
        if len(missing := np.flatnonzero(places < 0)):
            known = dict(zip(spelled(labels), range(len(labels)), strict=True))
            places[missing] = np.fromiter(map(known.get, spelled(wanted[missing]), itertools.repeat(-1)), np.int64)
    return places
