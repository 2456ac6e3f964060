"""Columns as Arrow arrays, for the formats that are written through Arrow."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from oclfim.core.columns import Coded, Columns, in_pieces, row_count
from oclfim.core.labels import Labels, as_objects
from oclfim.core.ragged import ItemLists
from oclfim.results.frames import arrow_numbers, arrow_texts
from oclfim.runtime.budget import Lease
from oclfim.write.spelling import LABELS_AT_ONCE

COPIES = 3  # of the labels' text at the peak: while its parts are joined, or a dictionary page is made of it


def arrow_rows(columns: Columns, group: str | None, labels: Any, texts: Callable[[Labels], Any]) -> Any:
    """A table. `labels` is an Arrow array, and `texts` makes one of a coded column's values."""
    if group is not None:
        columns = {"group": Coded(np.zeros(row_count(columns), np.int32), as_objects([group])), **columns}
    arrays = []
    for column in columns.values():
        if isinstance(column, ItemLists):
            offsets = arrow_numbers(column.offsets.astype(np.int64, copy=False))
            arrays.append(pa.LargeListArray.from_arrays(offsets, labels.take(arrow_numbers(column.items))))
        elif isinstance(column, Coded):
            used, which = np.unique(column.codes, return_inverse=True)
            arrays.append(texts(column.values[used]).take(arrow_numbers(which)))
        else:
            arrays.append(
                arrow_numbers(column.astype(np.float64 if column.dtype.kind == "f" else np.int64, copy=False))
            )
    return pa.Table.from_arrays(arrays, list(columns))


def arrow_words(labels: Labels, spell: Callable[[Labels], list[str]], lease: Lease) -> Any:
    """The labels as an array of texts. Only a few are Python's strings at a time, and `lease` pays for the array."""
    parts, nbytes = [arrow_texts([])], 0
    for some in in_pieces([labels], LABELS_AT_ONCE):
        parts.append(arrow_texts(spell(some)))
        nbytes += parts[-1].nbytes
        lease.hold(COPIES * nbytes, "the text of the labels", "raise the threshold")
    return pa.concat_arrays(parts)
