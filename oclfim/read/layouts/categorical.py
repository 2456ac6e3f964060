"""Categorical tables, whose items are column=value, and the bins that make such values of numbers."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.read.batch import BLANK, MISSING, Batch
from oclfim.read.formats.columns import as_text, distinct, is_among, is_empty, strings_of, text_of, to_arrow, to_numpy
from oclfim.read.formats.names import column_of, typed
from oclfim.read.formats.table import Rows
from oclfim.read.layouts import sample
from oclfim.read.layouts.coders import Coder, codes_of
from oclfim.read.layouts.earlier import edges_like
from oclfim.read.layouts.plan import Plan
from oclfim.read.layouts.rows import finish_rows, repeated_headers
from oclfim.read.reading import Reading
from oclfim.read.settings import ReadSettings
from oclfim.read.waiting import WaitingBatches
from oclfim.runtime.job import Job

MANY_NUMBERS = 50  # distinct ones in a column's sample, from which bins are suggested
QUANTILE_SAMPLE = 1 << 17  # values of a column, evenly spaced, from which the edges of its bins are taken
Cuts = int | tuple[float, ...]


def read_categorical(plans: Iterable[Plan], coder: Coder, reading: Reading, job: Job) -> Iterator[Batch]:
    """With bins, the rows wait in a spool until every number has been seen."""
    bins: dict[str, _Bins] | None = None
    spool = WaitingBatches(job)
    for plan in plans:
        names = {index: str(plan.table.names[index]) or str(index + 1) for index in plan.items}
        if bins is None:
            bins = {names[index]: _Bins(cuts) for index, cuts in _binned(plan, reading.like, job.notes).items()}
        for rows in plan.table.blocks(plan.columns, not plan.chosen):
            codes = np.empty((len(names), rows.size), np.int32)
            numbers = np.full((len(bins), rows.size), np.nan)
            for own, (index, name) in zip(codes, names.items(), strict=True):
                indices, values = distinct(rows.column(index))
                texts = as_text(values)
                found = np.where(is_empty(texts), BLANK, np.where(is_among(texts, plan.missing), MISSING, 0))
                stated = np.flatnonzero(found == 0)
                if name in bins:
                    numbers[list(bins).index(name)] = _numbers(texts, stated, indices, rows, plan, name)
                    found[stated] = MISSING  # until its bin is known
                else:
                    prefix, nothing = strings_of([f"{name}=", ""])
                    found[stated] = coder.encode(
                        pc.binary_join_element_wise(prefix, texts.take(to_arrow(stated)), nothing)
                    )
                own[:] = found[indices]
            batch = Batch.of_cells(np.full(rows.size, len(names)), codes.T.ravel())
            batch, kept = finish_rows(batch, (codes == BLANK).all(axis=0), rows, plan, reading)
            if not bins:
                yield batch
                continue
            numbers = numbers[:, kept]
            for column, own in zip(bins.values(), numbers, strict=True):
                column.add(own)
            spool.append(batch, numbers)
    if bins:
        reading.record(edges={name: tuple(column.edges()) for name, column in bins.items()})
        yield from _with_bins(spool, bins, coder)


def _binned(plan: Plan, like: ReadSettings | None, notes: list[str]) -> dict[int, Cuts]:
    table, given = plan.table, dict(plan.options.bins or {})
    if like is not None and like.layout == "categorical":
        return edges_like(like, plan)
    everywhere = given.pop(None, None)
    cuts = {column_of(table, name): own for name, own in given.items()}
    rows = table.sample[table.sample.index(plan.header) + 1 :] if plan.header else table.sample
    for index in plan.items:
        values = set(sample.column(rows, index)).difference(["", *map(str, plan.missing)])
        if index in cuts or sum(map(sample.is_number, values)) <= sample.MOSTLY * len(values):
            continue
        if everywhere is not None and len(values) > (everywhere if isinstance(everywhere, int) else 0):
            cuts[index] = everywhere
        elif len(values) > MANY_NUMBERS:
            name = table.names[index]
            notes.append(
                f"{table.name}: each number in column {name} is an item of its own. "
                f"To make ranges of them, pass --bins {typed(f'{name}=4')}."
            )
    return {index: own for index, own in cuts.items() if index in plan.items}


def _numbers(texts: pa.Array, stated: Vector, indices: Vector, rows: Rows, plan: Plan, name: str) -> Vector:
    """The cells of a column, from its distinct texts, with NaN for no value."""
    numbers = np.full(len(texts), np.nan)
    try:
        numbers[stated] = to_numpy(texts.take(to_arrow(stated)).cast(pa.float64()))
    except pa.ArrowInvalid:
        is_data = ~repeated_headers(rows, plan)
        for at in stated.tolist():
            try:
                numbers[at] = float(texts[at].as_py())
            except ValueError:
                for row in np.flatnonzero((indices == at) & is_data)[:1].tolist():
                    raise InputError(
                        f"{rows.place(row)}, column {name}: {texts[at].as_py()!r} is not a number such as 1234.5, so "
                        "it fits no bin. Correct it, or pass it to --missing if it means no value."
                    ) from None
    return numbers[indices]


class _Bins:
    """The edges of one column's bins: those given, or those that put about as many values in each."""

    def __init__(self, cuts: Cuts) -> None:
        self._cuts = cuts
        self._sample = np.zeros(0)
        self._seen, self._stride = 0, 1

    def add(self, numbers: Vector) -> None:
        """Keep every `stride`-th value, so that the sample does not depend on the size of blocks."""
        numbers = numbers[np.isfinite(numbers)]
        self._sample = np.concatenate((self._sample, numbers[-self._seen % self._stride :: self._stride]))
        self._seen += len(numbers)
        while len(self._sample) > QUANTILE_SAMPLE:
            self._sample, self._stride = self._sample[::2], 2 * self._stride

    def edges(self) -> list[float]:
        if not isinstance(self._cuts, int):
            return list(self._cuts)
        values = np.sort(self._sample)
        parts = min(self._cuts, len(values))
        edges = np.unique(values[np.arange(1, parts) * len(values) // max(1, parts)])
        # An edge at the least value would leave the first bin empty; the next value sets the least apart.
        above = values[values > values[:1].min(initial=math.inf)]
        return np.unique(np.maximum(edges, above[0])).tolist() if len(above) else []


def _with_bins(spool: WaitingBatches, bins: dict[str, _Bins], coder: Coder) -> Iterator[Batch]:
    edges = [column.edges() for column in bins.values()]
    bin_codes = [codes_of(coder, _bin_labels(name, own)) for name, own in zip(bins, edges, strict=True)]
    for waiting, (numbers,) in spool:
        offsets, codes = waiting.offsets, waiting.codes
        found: Any = [
            np.where(np.isnan(values), BLANK, own_codes[np.searchsorted(own_edges, values, "right")])
            for values, own_edges, own_codes in zip(numbers, edges, bin_codes, strict=True)
        ]
        ends = np.repeat(offsets[1:].astype(np.int64), len(bins))
        cells = np.insert(codes.astype(np.int32), ends, np.stack(found).T.ravel())
        batch = Batch.of_cells(np.diff(offsets).astype(np.int64) + len(bins), cells)
        yield dataclasses.replace(batch, weights=waiting.weights, facts=waiting.facts)


def _bin_labels(name: str, edges: list[float]) -> list[str]:
    ends = list(map(text_of, [-math.inf, *edges, math.inf]))
    return [f"{name}=[{low},{high})" for low, high in itertools.pairwise(ends)]
