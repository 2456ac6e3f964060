"""One-hot data that is already numbers: arrays, sparse matrices and sparse frames. Sparse data stays sparse."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, portions
from oclfim.core.errors import InputError
from oclfim.read.batch import BLANK, Batch
from oclfim.read.options import ReadOptions
from oclfim.runtime.job import Job

ABSENT, PRESENT, UNCLEAR = 0, 1, 2  # what a one-hot cell says, unless it is BLANK
SORT_BELOW = 1 / 8  # the share of filled cells below which sorting them is faster than transposing all


def number_states(values: Vector, quantities: bool, missing: Sequence[str] = ()) -> Vector:
    """What each number says. One other than 0 and 1 is only known to mean present if there are `quantities`."""
    if values.dtype == bool:
        return values.view(np.int8)
    present = values > 0 if quantities else values == 1
    states = present.view(np.int8)
    if np.count_nonzero(present) != np.count_nonzero(values):
        states[~present & (values != 0)] = UNCLEAR
        states[values != values] = BLANK
    for text in missing:
        if text.lstrip("-").replace(".", "", 1).isdecimal():
            states[values == float(text)] = ABSENT
    return states


def unknown_cell(place: str, value: Any, quantities: bool) -> InputError:
    other = "" if quantities else " If positive numbers or yes mean present, pass --layout onehot."
    return InputError(
        f"{place}: {value!r} does not say whether the item is present, as 0, 1, true, false or a blank would. "
        f"If it means absent, pass --missing {str(value)!r}.{other} If cells are values, pass --layout categorical."
    )


def marked(present: Vector, codes: Vector) -> Batch:
    """The transactions of a boolean matrix, whose columns have these codes."""
    rows, width = present.shape
    if present.strides[0] < present.strides[1] and np.count_nonzero(present) < SORT_BELOW * present.size:
        column, row = np.divmod(np.flatnonzero(present.T), rows)
        return by_row(row, codes[column], rows)
    cells, starts = np.flatnonzero(present), np.arange(rows + 1) * width
    sizes = np.diff(np.searchsorted(cells, starts))
    cells -= np.repeat(starts[:-1], sizes)
    return Batch.of_cells(sizes, codes[cells])


def by_row(row: Vector, codes: Vector, rows: int) -> Batch:
    """The transactions of (row, code) pairs that come in any order."""
    pairs = row.astype(np.int64) << 32
    pairs |= codes.astype(np.int32, copy=False).view(np.uint32)
    pairs.sort()
    return Batch.of_cells(np.bincount(row, minlength=rows), pairs.astype(np.int32))


def dense(rows_between: Callable[[int, int], Vector], rows: int, codes: Vector, job: Job) -> Iterator[Batch]:
    """Read booleans, a block of rows at a time."""
    step = max(1, job.block_bytes // max(1, len(codes)))
    for first in range(0, rows, step):
        yield marked(rows_between(first, first + step), codes)
        job.monitor.advance(min(step, rows - first))


def sparse(matrix: Any, codes: Vector, options: ReadOptions, job: Job) -> Iterator[Batch]:
    """Read a SciPy matrix or array of any format."""
    matrix = matrix.tocsr()
    for first, end in portions(matrix.indptr.astype(np.int64), max(1, job.block_bytes // 4)):
        offsets = matrix.indptr[first : end + 1]
        columns, values = (array[offsets[0] : offsets[-1]] for array in (matrix.indices, matrix.data))
        states = number_states(values, True, options.missing_texts)
        for at in np.flatnonzero(states == UNCLEAR)[:1]:
            row = first + np.searchsorted(offsets, offsets[0] + at, "right") - 1
            raise unknown_cell(f"the matrix, row {row}, column {columns[at]}", values[at].item(), True)
        yield Batch.of_cells(np.diff(offsets), np.where(states == PRESENT, codes[columns], BLANK))
        job.monitor.advance(end - first)


def sparse_frame(frame: Any, codes: Vector, options: ReadOptions, job: Job) -> Iterator[Batch]:
    """Read a pandas frame whose columns are all sparse, and filled with zero or NaN."""
    # The public way makes a Series of each column, which takes longer than all the rest.
    arrays = list(getattr(frame, "_iter_column_arrays", lambda: (column.array for _, column in frame.items()))())
    rows = [array.sp_index.to_int_index().indices for array in arrays]
    stored = [array.sp_values for array in arrays]
    # A pair takes some 40 bytes on its way, and each block costs a step per column.
    step = max(1, len(frame) * (job.work_bytes // 64) // max(1, sum(map(len, rows))))
    for first in range(0, len(frame), step):
        end = min(first + step, len(frame))
        parts = [slice(*own.searchsorted((first, end))) for own in rows]
        row, values = (np.concatenate(list(map(np.ndarray.__getitem__, each, parts))) for each in (rows, stored))
        column = np.repeat(np.arange(len(parts), dtype=np.int32), [part.stop - part.start for part in parts])
        states = number_states(values, True, options.missing_texts)
        for at in np.flatnonzero(states == UNCLEAR)[:1]:
            place = f"the frame, row {row[at]}, column {frame.columns[column[at]]}"
            raise unknown_cell(place, values[at].item(), True)
        yield by_row(row - first, np.where(states == PRESENT, codes[column], BLANK), end - first)
        job.monitor.advance(end - first)
