"""Turn the lists of labels in a file's rows into lists of item numbers, which stay the same from piece to piece."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.labels import Labels, as_objects
from oclfim.core.ragged import ItemLists
from oclfim.results.itemsets import number_labels
from oclfim.runtime.budget import Budget
from oclfim.write import spelling

BYTES_PER_LABEL = 320  # in a dict, and while the labels are sorted; its text is on top of that


class Numbering:
    """Gives each label a number, in the order in which they are met."""

    def __init__(self, budget: Budget) -> None:
        self._numbers: dict[Any, int] = {}
        self._lease = budget.lease()
        self._are_integers = False

    @property
    def labels(self) -> Labels:
        return np.fromiter(self._numbers, np.int64) if self._are_integers else as_objects(self._numbers)

    def of_cells(self, cells: Iterable[str], separator: str) -> ItemLists:
        """The labels in each cell. One search runs over them all, and a line's end is a word that marks a cell's."""
        words = re.findall(f"\n| ?{spelling.QUOTED}|[^{separator}\n]+", "\n".join(["", *cells, ""]))
        places, distinct = number_labels(words)
        numbers = self._number(spelling.unquoted(map(str.strip, distinct[1:])))
        sizes = np.diff(np.flatnonzero(places == 0)) - 1
        return ItemLists(offsets_of(sizes), numbers[places[places > 0] - 1])

    def of_lists(self, lists: list[Any]) -> ItemLists:
        if set(map(type, lists)) != {list}:
            raise ValueError("the items of a row are not a list")
        places, distinct = number_labels(itertools.chain.from_iterable(lists))
        return ItemLists(offsets_of(np.fromiter(map(len, lists), np.int64)), self._number(distinct.tolist())[places])

    def of_arrow(self, column: Any) -> ItemLists:
        """The labels of an Arrow array of lists."""
        import pyarrow as pa

        if not hasattr(column, "value_lengths"):
            raise ValueError("a column of items does not hold lists")
        coded = column.flatten().dictionary_encode()
        self._are_integers = pa.types.is_signed_integer(coded.dictionary.type)
        numbers = self._number(coded.dictionary.to_pylist())
        return ItemLists(offsets_of(values_of(column.value_lengths())), numbers[values_of(coded.indices)])

    def _number(self, labels: list[Any]) -> Vector:
        numbers = self._numbers
        new = dict.fromkeys(itertools.filterfalse(numbers.__contains__, labels))
        text_bytes = sum(map(len, map(str, new)))
        self._lease.add(BYTES_PER_LABEL * len(new) + text_bytes, "the saved labels")
        numbers.update(zip(new, itertools.count(len(numbers))))
        return np.fromiter(map(numbers.__getitem__, labels), np.uint32, len(labels))


def values_of(array: Any) -> Vector:
    """Arrow's `to_numpy` would first import pandas."""
    if array.null_count:
        raise ValueError("a value is missing")
    return np.array(np.from_dlpack(array))
