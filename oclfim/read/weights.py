"""Weights: how many times each transaction counts."""

import dataclasses
import io
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError, UsageError
from oclfim.core.labels import as_objects
from oclfim.read.batch import Batch
from oclfim.read.libraries import make_room_for
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.streams.inputs import as_utf8, name_of, open_input
from oclfim.read.streams.lines import line_blocks
from oclfim.runtime.job import Job

LIMIT = 1 << 62


def whole_weights(values: Vector, place: Callable[[int], str]) -> Vector:
    """Numbers, or their texts, as int64. `place` names a value for the error."""
    if values.dtype.kind in "biuf":
        good = (values >= 0) & (values < float(LIMIT)) & (values == np.floor(values))
        weights = np.where(good, values, 0).astype(np.int64) - ~good
    else:
        listed = values.tolist()
        try:
            weights = np.fromiter(map(int, map(str, listed)), np.int64, len(listed))
        except (ValueError, OverflowError):
            weights = np.fromiter(map(_whole, listed), np.int64, len(listed))
    for at in np.flatnonzero((weights < 0) | (weights >= LIMIT))[:1].tolist():
        value = values[at : at + 1].tolist()[0]
        raise InputError(
            f"{place(at)}: a weight must be a whole number from 0 to 2^62, and not {'' if value is None else value!r}. "
            "Correct it; if weights are fractions, scale them all and round them."
        )
    return weights


def _whole(value: Any) -> int:
    """Such as `3.0` or `1e3`, or -1."""
    try:
        number = Decimal(str(value))
        return int(number) if 0 <= number < LIMIT and number == int(number) else -1
    except ArithmeticError:
        return -1


def weighted(batches: Iterable[Batch], reading: Reading, options: ReadOptions, job: Job) -> Iterator[Batch]:
    """Give the n-th transaction the n-th weight. Skipped rows are not transactions, and take none."""
    weights = options.weights
    is_file = isinstance(weights, str | os.PathLike | io.IOBase)
    pieces = _from_file(weights, options.decimal, job) if is_file else iter([_from_python(weights)])
    held, transactions, given = np.zeros(0, np.int64), 0, 0
    for batch in batches:
        if reading.layout == "long":
            raise UsageError("the transactions of a long table have no order for --weights. Pass --weight-column.")
        transactions += len(batch)
        while len(held) < len(batch) and (piece := next(pieces, None)) is not None:
            held, given = np.concatenate((held, piece)), given + len(piece)
        if given >= transactions:
            yield dataclasses.replace(batch, weights=held[: len(batch)])
            held = held[len(batch) :]
    given += sum(map(len, pieces))
    if given != transactions:
        blank = f" Its {reading.skipped:,} skipped rows take none, unless you pass --keep-empty."
        raise InputError(
            f"{name_of(weights) if is_file else 'weights'}: there are {given:,} weights for the {transactions:,} "
            f"transactions of {reading.name}. Give one weight for each." + (blank if reading.skipped else "")
        )


def _from_python(weights: Any) -> Vector:
    if not isinstance(weights, Iterable) or isinstance(weights, Mapping | set | bytes):
        raise UsageError("weights must be a file, or a sequence with a whole number for each transaction.")
    values = np.asarray(weights) if hasattr(weights, "__array__") else np.fromiter(weights, object)
    if values.ndim != 1:
        raise UsageError(f"weights must have one dimension, and not the shape {values.shape}.")
    return whole_weights(values, "weights[{}]".format)


def _from_file(source: Any, decimal: str | None, job: Job) -> Iterator[Vector]:
    opened = as_utf8(open_input(source, job), None)
    reader = None
    for block, line in line_blocks(opened, job, size=job.block_bytes // 8):
        has_only_digits = not block.translate(None, b"0123456789\r\n")
        if has_only_digits and block.strip() and (weights := np.fromstring(block, np.int64, sep=" ")).max() < LIMIT:
            yield weights  # NumPy makes a number that is too large the largest there is, so that one is named below
            continue
        lines = list(map(bytes.strip, block.splitlines()))
        numbers = line + np.flatnonzero(np.fromiter(map(len, lines), np.int64, len(lines)))
        texts = np.fromiter(map(bytes.decode, itertools.compress(lines, lines)), object)

        def place(at: int, numbers: Vector = numbers) -> str:
            return f"{opened.name}, line {numbers[at]}"

        if not has_only_digits:
            make_room_for("pyarrow", job)
            from oclfim.read.cells.columns import strings_of
            from oclfim.read.cells.numbers import NumberReader

            reader = reader or NumberReader(decimal)
            texts = as_objects(reader.plain_or_same(strings_of(texts), place).to_pylist())
        yield whole_weights(texts, place)


def aligned(values: Any, source: Any, what: str) -> Any:
    """A pandas Series in the order of a pandas source's index. Anything else goes by position, and stays as it is."""
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(values, pandas.Series) and isinstance(source, pandas.DataFrame | pandas.Series)):
        return values
    own, index = values.index, source.index
    if own.equals(index):
        return values
    if own.is_unique:
        places = own.get_indexer(index)
        found = places[places >= 0]
        if len(found) < len(index) and own.equals(pandas.RangeIndex(len(own))):
            return values  # its labels are only positions, and the source is no reordering of them
        if index.is_unique and len(found) in (len(index), len(own)):  # rows that are skipped need no value
            return values.iloc[found]
    raise UsageError(
        f"the index of the {what} cannot be aligned with the frame's, as their labels differ or repeat. "
        "Give both one index, or pass its to_numpy() to go by position."
    )
