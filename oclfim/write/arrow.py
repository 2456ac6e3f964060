"""Columns as Arrow arrays, for the formats that are written through Arrow."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from oclfim.core.columns import Coded, Column, Columns, in_pieces, row_count
from oclfim.core.labels import Labels, as_objects
from oclfim.core.ragged import ItemLists
from oclfim.results.frames import arrow_table, arrow_texts
from oclfim.runtime.budget import Lease
from oclfim.write.spelling import LABELS_AT_ONCE

COPIES = 3  # of the labels' text at the peak: while its parts are joined, or a dictionary page is made of it


def arrow_rows(columns: Columns, group: str | None, labels: Any, texts: Callable[[Labels], Any]) -> Any:
    """A table. `labels` is an Arrow array, and `texts` makes one of a coded column's values."""
    if group is not None:
        columns = {"group": Coded(np.zeros(row_count(columns), np.int32), as_objects([group])), **columns}
    return arrow_table({name: _for_files(column) for name, column in columns.items()}, labels, texts)


def _for_files(column: Column) -> Column:
    """Numbers get one width, whichever piece they are in, and only the values that occur are spelled."""
    if isinstance(column, ItemLists):
        return column
    if isinstance(column, Coded):
        used, which = np.unique(column.codes, return_inverse=True)
        return Coded(which, column.values[used])
    return column.astype(np.float64 if column.dtype.kind == "f" else np.int64, copy=False)


def arrow_words(labels: Labels, spell: Callable[[Labels], list[str]], lease: Lease) -> Any:
    """The labels as an array of texts. Only a few are Python's strings at a time, and `lease` pays for the array."""
    parts, nbytes = [arrow_texts([])], 0
    for some in in_pieces([labels], LABELS_AT_ONCE):
        parts.append(arrow_texts(spell(some)))
        nbytes += parts[-1].nbytes
        lease.hold(COPIES * nbytes, "the text of the labels", "raise the threshold")
    return pa.concat_arrays(parts)
