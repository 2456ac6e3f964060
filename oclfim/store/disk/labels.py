"""A saved store's labels: all integers, or all text."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import xxhash

from oclfim.core.arrays import Vector, offsets_of, places_among, ranges
from oclfim.core.columns import in_pieces
from oclfim.core.errors import InputError
from oclfim.core.labels import Labels, label_key, label_texts, pack, unpack
from oclfim.core.records import record

DATASETS = {"integer": ("labels/integers",), "text": ("labels/text", "labels/offsets")}
LABELS_AT_ONCE = 1 << 14
NOT_STORABLE = "a store's labels must be all strings, or all integers below 2^63. Convert them with str()."


@record
class StoredLabels:
    """Text stays packed as it is on disk, as a run spells only the frequent labels."""

    values: Vector  # the integers, or UTF-8 end to end
    offsets: Vector | None = None  # of the texts

    @classmethod
    def of(cls, pieces: Iterable[Labels]) -> "StoredLabels":
        """Only int64 and strings come back from a store unchanged, so anything else is refused."""
        parts = [cls._of_piece(labels) for labels in pieces]
        if len({part.kind for part in parts}) > 1:
            raise InputError(NOT_STORABLE)
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence["StoredLabels"]) -> "StoredLabels":
        """Once one part is text, all are."""
        if len(parts := list(filter(len, parts))) == 1:
            return parts[0]
        if all(part.offsets is None for part in parts):
            return cls(np.concatenate([np.empty(0, np.int64), *(part.values for part in parts)]))
        texts = [text for part in parts for text in part._packed()]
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

    def pieces(self, items: Vector | None = None) -> Iterator[Labels]:
        """These labels, or all, a few at a time: as Python's strings they take ten times the room."""
        return map(self.__getitem__, in_pieces([np.arange(len(self)) if items is None else items], LABELS_AT_ONCE))

    def only(self, items: Vector) -> "StoredLabels":
        if np.array_equal(items, np.arange(len(self))):
            return self
        if self.offsets is None:
            return StoredLabels(self.values[items])
        starts, sizes = self.offsets[items], np.diff(self.offsets)[items]
        texts = map(
            self.values.take, map(ranges, in_pieces([starts], LABELS_AT_ONCE), in_pieces([sizes], LABELS_AT_ONCE))
        )
        return StoredLabels(np.concatenate([self.values[:0], *texts]), offsets_of(sizes))

    def as_integers(self) -> "StoredLabels":
        """For labels that became text only because of an append that has since been dropped."""
        if self.offsets is None:
            return self
        return StoredLabels(np.fromiter(map(int, itertools.chain.from_iterable(self.pieces())), np.int64, len(self)))

    def places_of(self, others: "StoredLabels", trimmed: bool, ignore_case: bool) -> Vector:
        """The place of each of some distinct labels, or -1. No two get the same place.

        The very label comes first: version 1 did not normalise Unicode, and may hold two spellings of one word.
        """
        if self.offsets is None and others.offsets is None:
            return places_among(self.values, others.values)
        places = places_among(_digests(self.pieces()), _digests(others.pieces()))
        if len(self) and len(missing := np.flatnonzero(places < 0)):
            key = functools.partial(label_key, trimmed=trimmed, ignore_case=ignore_case)
            free = np.setdiff1d(np.arange(len(self)), places)
            found = places_among(_digests(self.pieces(free), key), _digests(others.pieces(missing), key))
            taken, first_asker = np.unique(found, return_index=True)
            places[missing[first_asker[taken >= 0]]] = free[taken[taken >= 0]]
        return places

    @classmethod
    def _of_piece(cls, labels: Labels) -> "StoredLabels":
        kinds = set(map(type, labels)) if labels.dtype == object else {int}
        if all(issubclass(kind, int | np.integer) and kind is not bool for kind in kinds):
            with contextlib.suppress(OverflowError):
                return cls(labels.astype(np.int64))
        elif all(issubclass(kind, str) for kind in kinds):
            return cls(*pack(labels))
        raise InputError(NOT_STORABLE)

    def _packed(self) -> Iterable[tuple[Vector, Vector]]:
        return map(pack, map(label_texts, self.pieces())) if self.offsets is None else [(self.values, self.offsets)]


def _digests(pieces: Iterable[Labels], key: Callable[[str], str] = str) -> Vector:
    """128 bits stand for each label's key. Two are far less likely to be equal by chance than the disk is to fail."""
    parts = [b"".join(map(xxhash.xxh3_128_digest, map(str.encode, map(key, label_texts(own))))) for own in pieces]
    return np.frombuffer(b"".join(parts), "S16")
