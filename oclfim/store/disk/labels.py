"""A saved store's labels: all integers, or all text."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, ranges
from oclfim.core.errors import InputError
from oclfim.core.labels import Labels, find_labels, label_texts, pack, unpack

DATASETS = {"integer": ("labels/integers",), "text": ("labels/text", "labels/offsets")}


@dataclass(frozen=True, eq=False)
class StoredLabels:
    """Text stays packed as it is on disk, as a run spells only the frequent labels."""

    values: Vector  # the integers, or UTF-8 end to end
    offsets: Vector | None = None  # of the texts

    @classmethod
    def of(cls, labels: Labels) -> "StoredLabels":
        """Only int64 and strings come back from a store unchanged, so anything else is refused."""
        kinds = set(map(type, labels)) if labels.dtype == object else {int}
        if all(issubclass(kind, int | np.integer) and kind is not bool for kind in kinds):
            with contextlib.suppress(OverflowError):
                return cls(labels.astype(np.int64))
        elif all(issubclass(kind, str) for kind in kinds):
            try:
                return cls(*pack(labels))
            except UnicodeEncodeError as error:
                raise InputError(
                    f"the label {error.object!a} is not valid Unicode, so a store cannot hold it."
                ) from None
        raise InputError("a store's labels must be all strings, or all integers below 2^63. Convert them with str().")

    @classmethod
    def joined(cls, parts: Sequence["StoredLabels"]) -> "StoredLabels":
        """Once one part is text, all are."""
        if all(part.offsets is None for part in parts):
            return cls(np.concatenate([part.values for part in parts]))
        texts = [
            pack(label_texts(part.values)) if part.offsets is None else (part.values, part.offsets) for part in parts
        ]
        sizes = np.concatenate([np.diff(offsets) for _, offsets in texts])
        return cls(np.concatenate([text for text, _ in texts]), offsets_of(sizes))

    @property
    def kind(self) -> str:
        return "integer" if self.offsets is None else "text"

    @property
    def datasets(self) -> dict[str, Vector]:
        arrays = [self.values] if self.offsets is None else [self.values, self.offsets]
        return dict(zip(DATASETS[self.kind], arrays, strict=True))

    def __len__(self) -> int:
        return len(self.values) if self.offsets is None else len(self.offsets) - 1

    def __getitem__(self, items: Vector) -> Labels:
        if self.offsets is None:
            return self.values[items]
        return unpack(self.values, self.offsets[items], self.offsets[items + 1])

    def all(self) -> Labels:
        return self[np.arange(len(self))]

    def only(self, items: Vector) -> "StoredLabels":
        if np.array_equal(items, np.arange(len(self))):
            return self
        if self.offsets is None:
            return StoredLabels(self.values[items])
        sizes = np.diff(self.offsets)[items]
        return StoredLabels(self.values[ranges(self.offsets[items], sizes)], offsets_of(sizes))

    def as_integers(self) -> "StoredLabels":
        """For labels that became text only because of an append that has since been dropped."""
        return self if self.offsets is None else StoredLabels(np.fromiter(map(int, self.all()), np.int64, len(self)))

    def places_of(self, labels: Labels, trimmed: bool, ignore_case: bool) -> Vector:
        """The place of each of some distinct labels, or -1. No two get the same place.

        The very label comes first: version 1 did not normalise Unicode, and may hold two spellings of one word.
        """
        places = np.full(len(labels), -1)
        if labels.dtype != object and self.offsets is None:
            _, own, known_places = np.intersect1d(labels, self.values, assume_unique=True, return_indices=True)
            places[own] = known_places
            return places
        known = np.array(label_texts(self.all()), object)
        texts = np.array(label_texts(labels), object)
        places = find_labels(known, texts, trimmed, ignore_case)
        found = np.flatnonzero(places >= 0)
        rivals = found[np.bincount(places[found])[places[found]] > 1]
        places[rivals[texts[rivals] != known[places[rivals]]]] = -1
        return places
