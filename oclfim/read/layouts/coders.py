"""From cells to codes. Only the distinct values of a block are looked at."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector
from oclfim.core.labels import Labels, as_objects
from oclfim.read.batch import BLANK, MISSING
from oclfim.read.cells.columns import Column, as_text, distinct, is_among, is_empty, listed, string_parts, to_arrow
from oclfim.read.formats.lists import ObjectCodes
from oclfim.read.options import ReadOptions
from oclfim.read.text.vocabulary import Vocabulary


class Coder(Protocol):
    labels: Callable[[Vector], Labels]  # of the codes that it has given out

    def encode(self, column: Column) -> Vector:
        """An int32 per cell: its code, BLANK or MISSING."""


def codes_of(coder: Coder, labels: Sequence[Any]) -> Vector:
    return coder.encode(as_objects(labels))


def absences(texts: pa.Array, missing: Sequence[str]) -> Vector:
    """An int32 per text: BLANK, MISSING, or 0 for an item."""
    return np.where(is_empty(texts), BLANK, np.where(is_among(texts, missing), MISSING, 0)).astype(np.int32)


class TextCoder:
    """For files, whose labels are trimmed text."""

    def __init__(self, vocabulary: Vocabulary, options: ReadOptions) -> None:
        self._vocabulary, self._missing = vocabulary, options.missing_texts
        self.labels: Callable[[Vector], Labels] = vocabulary.labels

    def encode(self, column: Column) -> Vector:
        self._vocabulary.integers = False
        indices, values = distinct(column)
        texts = as_text(values)
        codes = absences(texts, self._missing)
        if len(items := np.flatnonzero(codes == 0)):
            texts = texts.take(to_arrow(items))
            if not string_parts(texts)[0].all():  # the vocabulary ends a label at a zero byte
                texts = pc.replace_substring(texts, "\0", "\N{SYMBOL FOR NULL}")
            text, offsets = string_parts(texts)
            codes[items] = self._vocabulary.encode(text, offsets.astype(np.int64))
        return codes.take(indices)


class ObjectCoder:
    """For frames, whose labels come back as they went in."""

    def __init__(self, codes: ObjectCodes) -> None:
        self._codes = codes
        self.labels: Callable[[Vector], Labels] = codes.labels

    def encode(self, column: Column) -> Vector:
        if isinstance(column, np.ndarray) and column.dtype == object:
            return self._codes.of(column.tolist(), len(column))
        indices, values = distinct(column)
        return self._codes.of(listed(values))[indices]
