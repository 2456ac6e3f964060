"""The tables of several groups, each with labels of its own, as one table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.columns import Coded, Column, Columns, row_count
from oclfim.core.labels import Labels, as_objects
from oclfim.core.ragged import ItemLists
from oclfim.results.itemsets import number_labels


def shared_labels(own: Sequence[Labels]) -> tuple[list[Vector], Labels]:
    """The place of each group's own labels among those of all, and the latter. Groups may share one array."""
    arrays = {id(labels): labels for labels in own}
    every = np.concatenate(list(arrays.values()))
    places, labels = number_labels(every.tolist())
    places_of = dict(zip(arrays, np.split(places, offsets_of(list(map(len, arrays.values())))[1:-1]), strict=True))
    return [places_of[id(labels)] for labels in own], labels.astype(every.dtype)


def stacked(groups: Sequence[str], tables: Sequence[Columns], places: Sequence[Vector]) -> Columns:
    """With a first column `group`. Item i of table t becomes `places[t][i]`."""

    def joined(parts: list[Any]) -> Column:
        if not isinstance(parts[0], ItemLists):
            return np.concatenate(parts)
        return ItemLists.joined([ItemLists(part.offsets, places[t][part.items]) for t, part in enumerate(parts)])

    names = Coded(np.repeat(np.arange(len(tables)), list(map(row_count, tables))), as_objects(groups))
    return {"group": names, **{name: joined([table[name] for table in tables]) for name in tables[0]}}
