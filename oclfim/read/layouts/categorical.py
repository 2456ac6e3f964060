"""Categorical tables, whose items are column=value, or column=[low,high) for numbers that are cut into bins.

Whether `--bins 4` cuts a column depends on all its rows, and so do the edges. Until the input ends, the batches wait
with those columns beside them. A column waits as codes while it has few values, and as numbers once it has more.
"""

import collections
import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector
from oclfim.core.errors import UsageError
from oclfim.read.batch import BLANK, Batch
from oclfim.read.cells.columns import Column, as_numbers, as_text, blank_cells, distinct, listed
from oclfim.read.cells.numbers import NO_NUMBER, is_number
from oclfim.read.formats.names import column_of, columns_of, find_column, name_of_column, typed
from oclfim.read.formats.table import Rows
from oclfim.read.layouts.bins import QUANTILE_SAMPLE, Sample, bin_labels, bins_of, equal_shares
from oclfim.read.layouts.coders import codes_of
from oclfim.read.layouts.context import Context
from oclfim.read.layouts.items import named_values, opened, side_by_side
from oclfim.read.layouts.measures import ColumnNumbers
from oclfim.read.layouts.plan import Plan
from oclfim.read.layouts.rows import RowReader
from oclfim.read.waiting import WaitingBatches

MANY_NUMBERS = 50  # distinct ones in a column that is not cut, from which bins are suggested
CASE_VALUES = 12  # a column of cases with more distinct numbers is cut
MOSTLY = 0.9  # the share of its distinct values that must be numbers, for a column to be numeric
Cuts = int | tuple[float, ...] | None  # how many bins, or their edges, or None for those that `Cases.edges` chooses


@dataclasses.dataclass(eq=False)
class Variable:
    """One column, across the files."""

    name: str
    may_be_cut: bool = False
    is_cut: bool = False
    cuts: Cuts = None
    most_uncut: int = 0  # distinct numbers, for a column that nobody named
    numbers: dict[int, float] = dataclasses.field(default_factory=dict)  # of each code, from while it had few values
    sample: Sample = dataclasses.field(default_factory=Sample)
    values: set[str] = dataclasses.field(default_factory=set)  # the first that were met, for the advice on bins
    is_advised: bool = False  # whether all has been said of it that need be
    edges: list[float] = dataclasses.field(default_factory=list)
    bin_codes: Vector | None = None  # and then BLANK, for no value


def read_categorical(plans: Iterable[Plan], context: Context) -> Iterator[Batch]:
    return _Reader(context).batches(plans)


class _Reader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._variables: dict[str, Variable] = {}
        self._lease = context.job.budget.lease()

    def batches(self, plans: Iterable[Plan]) -> Iterator[Batch]:
        waiting = WaitingBatches(self._context.job)
        beside: collections.deque[list[Variable]] = collections.deque()  # of each batch that waits
        for plan in plans:
            reader, cuts, numbers = RowReader(plan, self._context), _named_cuts(plan, self._context), {}
            for rows in reader.blocks():
                for index in (at for at in plan.items if at not in numbers and at not in plan.table.unseen):
                    numbers[index] = self._variable(plan, index, cuts), ColumnNumbers(plan.table, index, plan.options)
                batch, blank, pending = self._block(rows, plan, numbers)
                batch, kept = reader.transactions(batch, blank, rows)
                if not pending and not beside:
                    yield batch
                    continue
                waiting.append(batch, *(cells if kept.all() else cells[kept] for _, cells in pending))
                beside.append([variable for variable, _ in pending])
                sampled = sum(len(variable.sample.values) for variable in self._variables.values())
                self._lease.hold(8 * (sampled + QUANTILE_SAMPLE), "the samples for --bins", "name the columns to cut")
        self._choose_edges()
        for batch, columns in waiting:
            yield self._with_bins(batch, list(zip(beside.popleft(), columns, strict=True)))
        self._lease.release()

    def _variable(self, plan: Plan, index: int, cuts: dict[int | None, Cuts]) -> Variable:
        name = name_of_column(plan.table, index)
        if name in self._variables:
            return self._variables[name]
        variable = self._variables[name] = Variable(name)
        if index in cuts:
            variable.may_be_cut, variable.is_cut, variable.cuts = True, True, cuts[index]
        elif (cases := self._context.reading.cases) and index in columns_of(plan.table, cases.uncut):
            variable.is_advised = True
        elif None in cuts and not plan.holds_lists(index):
            values = set(plan.table.column_sample(index)).difference(NO_NUMBER, map(str, plan.missing))
            variable.may_be_cut, variable.cuts = not values or _are_numbers(values), cuts[None]
            variable.most_uncut = (
                CASE_VALUES if variable.cuts is None else variable.cuts if isinstance(variable.cuts, int) else 0
            )
        return variable

    def _block(
        self, rows: Rows, plan: Plan, readers: dict[int, tuple[Variable, ColumnNumbers]]
    ) -> tuple[Batch, Vector, list[tuple[Variable, Vector]]]:
        """The items that are known now, which rows are blank, and the cells of the columns that may be cut."""
        blank, pending, uncut = np.ones(rows.size, bool), [], []
        for index, (variable, reader) in readers.items():
            numbers = self._numbers(rows, plan, index, variable, reader) if variable.may_be_cut else None
            if numbers is not None and variable.is_cut:
                pending.append((variable, numbers))
                if blank.any():
                    blank &= np.isnan(numbers)
                    blank &= blank_cells(rows.column(index)) if blank.any() else False
                continue
            is_list = plan.holds_lists(index) or (plan.options.item_separator is not None and numbers is None)
            sizes, items, no_list = opened(rows, plan, index) if is_list else (None, rows.column(index), None)
            indices, values = distinct(items)
            self._advise(plan, variable, values)
            uncut.append((variable, numbers, sizes, no_list, indices, *named_values(variable.name, values, plan)))
        # The labels of all the columns are coded in one call, which costs the device a few launches.
        found = self._context.coder.encode(pa.concat_arrays([own[-1] for own in uncut])) if uncut else None
        single, parts, start = [], [], 0
        for variable, numbers, sizes, no_list, indices, codes, labels in uncut:
            codes[codes == 0] = found[start : (start := start + len(labels))]  # type: ignore[index]
            cells = codes[indices]
            blank &= cells == BLANK if no_list is None else no_list
            if numbers is not None:
                of_value = np.empty(len(codes))
                of_value[indices] = numbers
                variable.numbers.update(zip(codes.tolist(), of_value.tolist(), strict=True))
                pending.append((variable, cells))
            elif sizes is None:
                single.append(cells)
            else:
                parts.append((sizes, cells))
        return Batch.of_cells(*side_by_side([_matrix(single, rows.size), *parts])), blank, pending

    def _numbers(self, rows: Rows, plan: Plan, index: int, variable: Variable, reader: ColumnNumbers) -> Vector | None:
        """The cells as numbers, or None if the column turns out to be text. This is where it is found to be cut."""
        if plan.holds_lists(index) and not variable.is_cut:
            variable.may_be_cut = False
            return None
        numbers, words = reader.floats(rows)
        if not variable.is_cut:
            met = np.unique(
                np.concatenate((list(variable.numbers.values()), _some_distinct(numbers, variable.most_uncut)))
            )
            values = (
                set(listed(as_text(distinct(rows.column(index))[1]))).difference(NO_NUMBER, map(str, plan.missing))
                if len(words)
                else set()
            )
            if values and not _are_numbers(values):
                variable.may_be_cut = False
                return None
            variable.is_cut = len(met[~np.isnan(met)]) > variable.most_uncut
        if len(words) and variable.is_cut:
            raise reader.not_a_number(rows, int(words[0]), "so it fits no bin")
        if len(words):
            variable.may_be_cut = False
            return None
        if not isinstance(variable.cuts, tuple):
            variable.sample.add(numbers)
        return numbers

    def _advise(self, plan: Plan, variable: Variable, values: Column) -> None:
        """Remark on a column of many numbers that is not cut."""
        if variable.is_advised or variable.may_be_cut:
            return
        variable.values.update(listed(as_text(values[: 4 * MANY_NUMBERS])))
        variable.is_advised = len(variable.values) > MANY_NUMBERS
        words = sorted(
            text for text in variable.values.difference(NO_NUMBER, map(str, plan.missing)) if not is_number(text)
        )
        numbers = len(variable.values) - len(words)
        if variable.most_uncut and words and numbers > max(variable.most_uncut, len(words)):
            self._context.note(
                plan.table.name,
                f"column {variable.name} is not cut into bins, as it holds text too. If that means no value, name it "
                "with --missing.",
            )
        elif (
            len(variable.values) > MANY_NUMBERS and _are_numbers(variable.values) and self._context.reading.like is None
        ):
            self._context.note(
                plan.table.name,
                f"each number in column {variable.name} is an item of its own. "
                f"To make ranges of them, pass --bins {typed(f'{variable.name}=4')}.",
            )

    def _choose_edges(self) -> None:
        reading, cut = self._context.reading, [variable for variable in self._variables.values() if variable.is_cut]
        samples = {variable.name: np.sort(variable.sample.values) for variable in cut if variable.cuts is None}
        of_cases = reading.cases.edges(samples) if reading.cases and not reading.like else {}
        for variable in cut:
            if isinstance(variable.cuts, int):
                variable.edges = equal_shares(np.sort(variable.sample.values), variable.cuts)
            else:
                variable.edges = list(map(float, of_cases[variable.name] if variable.cuts is None else variable.cuts))
            codes = codes_of(self._context.coder, bin_labels(variable.name, variable.edges))
            variable.bin_codes = np.append(codes, BLANK).astype(np.int32)
            reading.kept.append(codes)
        reading.record(edges={variable.name: tuple(variable.edges) for variable in cut})

    def _with_bins(self, batch: Batch, pending: list[tuple[Variable, Vector]]) -> Batch:
        columns = []
        for variable, cells in pending:
            if variable.bin_codes is not None and cells.dtype == np.int32:  # from while it had few values
                codes = np.array(sorted(variable.numbers))
                cells = np.array(list(map(variable.numbers.get, codes.tolist())))[np.searchsorted(codes, cells)]
            columns.append(
                cells if variable.bin_codes is None else variable.bin_codes.take(bins_of(cells, variable.edges))
            )
        sizes = batch.sizes.astype(np.int64)
        if len(batch) and (sizes == sizes[0]).all():
            joined = _matrix([*batch.codes.view(np.int32).reshape(len(batch), sizes[0]).T, *columns], len(batch))
        else:
            joined = side_by_side([(sizes, batch.codes), _matrix(columns, len(batch))])
        return dataclasses.replace(Batch.of_cells(*joined), weights=batch.weights, facts=batch.facts)


def _matrix(columns: list[Vector], rows: int) -> tuple[Vector, Vector]:
    """Columns of codes as a ragged array."""
    return np.full(rows, len(columns)), np.array(columns, np.int32).T.ravel()


def _are_numbers(values: set[str]) -> bool:
    return sum(map(is_number, values)) > MOSTLY * len(values)


def _some_distinct(numbers: Vector, wanted: int) -> Vector:
    """More than so many of the distinct values, or else all."""
    first = np.unique(numbers[: 64 * (wanted + 1)])
    return first if len(first) > wanted + 1 else as_numbers(distinct(numbers)[1])  # type: ignore[return-value]


def _named_cuts(plan: Plan, context: Context) -> dict[int | None, Cuts]:
    """How each column is cut that --bins names, and under None how any other numeric one is."""
    table, like = plan.table, context.reading.like
    given = {None if name is None else column_of(table, name): cuts for name, cuts in (plan.options.bins or {}).items()}
    if like is None or like.layout != "categorical":
        return ({None: None} if context.reading.cases else {}) | given
    places = {name: find_column(table.names, name, by_number=not table.named) for name in like.edges}
    earlier: dict[int | None, Cuts] = {index: like.edges[name] for name, index in places.items() if index is not None}
    for index, cuts in given.items():
        if index is not None and not isinstance(cuts, int) and cuts != earlier.get(index):
            raise UsageError(
                f"--bins cuts {table.names[index]} at other edges than the earlier input had, so their items would not "
                "match. Leave --bins out, and the earlier edges are used."
            )
    return earlier
