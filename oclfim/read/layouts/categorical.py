"""Categorical tables, whose items are column=value, or column=[low,high) for numbers that are cut into bins.

Whether `--bins 4` cuts a column depends on all its rows, and so do the edges. Until the input ends, the batches wait
with those columns beside them. A column waits as codes while it has few values, and as numbers once it has more.
"""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector
from oclfim.read.batch import BLANK, Batch
from oclfim.read.cells.columns import Column, blank_cells, distinct, take, to_numpy
from oclfim.read.cells.numbers import NO_NUMBER, is_number
from oclfim.read.facts import Span
from oclfim.read.formats.names import columns_of, name_of_column, typed
from oclfim.read.formats.table import Rows
from oclfim.read.layouts.bins import Sample, bins_of
from oclfim.read.layouts.context import Context
from oclfim.read.layouts.items import named_values, opened, side_by_side
from oclfim.read.layouts.known_cells import KnownCells
from oclfim.read.layouts.measures import ColumnNumbers, times_to_cut
from oclfim.read.layouts.plan import Plan
from oclfim.read.layouts.rows import RowReader
from oclfim.read.layouts.variables import Cuts, Variable, choose_edges, named_cuts
from oclfim.read.waiting import WaitingBatches

MANY_NUMBERS = 50  # distinct ones in a column that is not cut, from which bins are suggested
CASE_VALUES = 12  # a column of cases with more distinct numbers is cut
MOSTLY = 0.9  # the share of its distinct values that must be numbers, for a column to be numeric


@dataclasses.dataclass
class _Labelled:
    """Some cells of a block, whose labels are yet to be coded."""

    variable: Variable
    column: int
    indices: Vector  # of each cell, into `codes`
    codes: Vector  # BLANK, MISSING, or 0 for the values that have labels
    labels: pa.Array
    sizes: Vector | None = None  # the number of cells in each row, unless that is 1
    numbers: Vector | None = None  # of each cell, in a column that may yet be cut
    words: Vector = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))  # the rows there that hold none


Pending = list[tuple[Variable, Vector]]  # the cells of the columns that may be cut


def read_categorical(plans: Iterable[Plan], context: Context) -> Iterator[Batch]:
    return _Reader(context).batches(plans)


class _Reader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._variables: dict[str, Variable] = {}
        self._waiting, self._known = WaitingBatches(context.job), KnownCells()
        self._beside: list[list[Variable]] = []  # of each batch that waits
        self._rows = 0  # that wait

    def batches(self, plans: Iterable[Plan]) -> Iterator[Batch]:
        for plan in plans:
            plan.table.repeating = set(filter(plan.table.has_few_values, plan.columns))
            self._known = KnownCells()
            reader, cuts, columns = RowReader(plan, self._context), named_cuts(plan, self._context), {}
            for rows in reader.blocks():
                for index in (at for at in plan.items if at not in columns and at not in plan.table.unseen):
                    columns[index] = self._column(plan, index, cuts)
                batch, blank, pending = self._block(rows, plan, columns)
                batch, kept = reader.transactions(batch, blank, rows)
                if not pending and not self._beside:
                    yield batch
                    continue
                self._waiting.append(batch, *(cells if kept.all() else cells[kept] for _, cells in pending))
                self._beside.append([variable for variable, _ in pending])
                self._rows += len(batch)
        cut = [variable for variable in self._variables.values() if variable.is_cut]
        choose_edges(cut, self._samples, self._rows, self._context)
        for variables, (batch, waited) in zip(self._beside, self._waiting, strict=True):
            yield _with_bins(batch, list(zip(variables, waited, strict=True)))

    def _column(self, plan: Plan, index: int, cuts: dict[int | None, Cuts]) -> tuple[Variable, ColumnNumbers]:
        """Among cases, a column of times is cut, unless an option says what becomes of it."""
        variable, reading = self._variable(plan, index, cuts), self._context.reading
        may_be_times = index in cuts if reading.like else index not in cuts and not variable.is_advised
        if reading.cases and may_be_times:
            earlier = (reading.cases.spans or {}).get(variable.name, variable.span)
            if times := times_to_cut(plan.table, index, plan.options, earlier):
                variable.may_be_cut, variable.is_cut, variable.cuts = True, True, cuts.get(index)
                variable.span = variable.span.joined(Span(zone="UTC" if times.in_utc else "naive"))
                return variable, times
        return variable, ColumnNumbers(plan.table, index, plan.options)

    def _variable(self, plan: Plan, index: int, cuts: dict[int | None, Cuts]) -> Variable:
        name, cases = name_of_column(plan.table, index), self._context.reading.cases
        if name in self._variables:
            return self._variables[name]
        variable = self._variables[name] = Variable(name)
        if index in cuts:
            variable.may_be_cut, variable.is_cut, variable.cuts = True, True, cuts[index]
        elif cases and index in columns_of(plan.table, cases.uncut):
            variable.is_advised = True
        elif None in cuts and not plan.holds_lists(index):
            values = set(plan.table.column_sample(index)).difference(NO_NUMBER, plan.missing)
            variable.may_be_cut, variable.cuts = not values or _are_numbers(values), cuts[None]
            if not isinstance(variable.cuts, tuple):
                variable.most_uncut = variable.cuts or CASE_VALUES
        return variable

    def _block(
        self, rows: Rows, plan: Plan, columns: dict[int, tuple[Variable, ColumnNumbers]]
    ) -> tuple[Batch, Vector, Pending]:
        """The items that are known now, which rows are blank, and the cells that must wait."""
        pending: Pending = []
        blank, others, single = np.ones(rows.size, bool), [], []
        known = self._known.look_up(rows, list(columns))
        for index, (variable, reader) in columns.items():
            if index in known and not variable.is_cut:
                blank &= known[index] == BLANK
                if variable.may_be_cut:
                    pending.append((variable, known[index].copy()))  # a view would keep the whole block
                else:
                    single.append(known[index])
                continue
            numbers, words = None, np.zeros(0, np.int64)
            if variable.may_be_cut and not plan.holds_lists(index):
                numbers, words = self._numbers(rows, variable, reader)
            if numbers is not None and variable.is_cut:
                pending.append((variable, numbers))
                if blank.any() and (blank := blank & np.isnan(numbers)).any():
                    blank &= blank_cells(rows.column(index))
                if len(words):
                    others.append(_labelled(variable, index, take(rows.column(index), words), plan))
                    others[-1].sizes = np.bincount(words, minlength=rows.size)
                continue
            sizes, items = None, rows.column(index)
            if plan.holds_lists(index) or (plan.options.item_separator is not None and numbers is None):
                sizes, items, no_list = opened(rows, plan, index)
                blank &= no_list
            others.append(
                dataclasses.replace(_labelled(variable, index, items, plan), sizes=sizes, numbers=numbers, words=words)
            )
            self._advise(plan, variable, others[-1].labels)
        return Batch.of_cells(*self._joined(others, single, blank, pending)), blank, pending

    def _joined(
        self, columns: list[_Labelled], single: list[Vector], blank: Vector, pending: Pending
    ) -> tuple[Vector, Vector]:
        """The items of each row, with those of the `single` columns of codes.

        Rows that have some leave `blank`, and columns that may yet be cut join `pending`.
        """
        ragged = []
        for column, cells in zip(columns, self._coded(columns), strict=True):
            if column.sizes is not None:
                ragged.append((column.sizes, cells))
                continue
            blank &= cells == BLANK
            if not len(column.words):
                self._known.learn(column.column, cells)
            if column.numbers is None:
                single.append(cells)
                continue
            if len(column.words):  # they stay items, whether or not the numbers are cut
                ragged.append((np.bincount(column.words, minlength=len(blank)), cells[column.words]))
                cells[column.words] = BLANK
            of_value = np.empty(len(column.codes))
            of_value[column.indices] = column.numbers
            known = ~np.isnan(of_value)
            column.variable.numbers.update(zip(column.codes[known].tolist(), of_value[known].tolist(), strict=True))
            pending.append((column.variable, cells))
        return side_by_side([_matrix(single, len(blank)), *ragged])

    def _coded(self, columns: list[_Labelled]) -> Iterator[Vector]:
        """The code of each cell. All the columns share one call, as each costs the device a few launches."""
        if columns:
            found = self._context.coder.encode(pa.concat_arrays([column.labels for column in columns]))
            for column, own in zip(
                columns, np.split(found, np.cumsum([len(column.labels) for column in columns])[:-1]), strict=True
            ):
                column.codes[column.codes == 0] = own
                yield column.codes[column.indices]

    def _numbers(self, rows: Rows, variable: Variable, reader: ColumnNumbers) -> tuple[Vector, Vector]:
        """The cells as numbers, and the rows that hold words. This is where a column is found to be cut.

        Words beside the numbers that --bins cuts are an error. Where nobody asked for bins, they are items.
        """
        numbers, words = reader.floats(rows)
        if self._context.reading.cases:
            low, high = np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=-np.inf)
            variable.span = variable.span.joined(Span(float(low), float(high)))
        if not variable.is_cut:
            met = np.union1d(list(variable.numbers.values()), _some_distinct(numbers, variable.most_uncut))
            variable.is_cut = len(met[~np.isnan(met)]) > variable.most_uncut
        if (
            len(words)
            and variable.cuts is not None
            and not (self._context.reading.like and self._context.reading.cases)
        ):
            variable.first_word = variable.first_word or reader.not_a_number(rows, int(words[0]), "so it fits no bin")
        if variable.is_cut and variable.first_word:
            raise variable.first_word
        return numbers, words

    def _advise(self, plan: Plan, variable: Variable, labels: pa.Array) -> None:
        """Remark on a column of many numbers that is not cut."""
        if variable.is_advised or variable.may_be_cut or self._context.reading.like:
            return
        met = {label[len(variable.name) + 1 :] for label in labels[: MANY_NUMBERS + 1].to_pylist()}
        if met <= variable.values:
            return
        variable.values |= met
        variable.is_advised = len(variable.values) > MANY_NUMBERS
        numbers = sum(map(is_number, variable.values))
        words = len(variable.values.difference(NO_NUMBER)) - numbers
        if variable.most_uncut and words and numbers > max(variable.most_uncut, words):
            self._context.note(
                plan.table.name,
                f"column {variable.name} is not cut into bins, as it holds text too. If that means no value, name it "
                "with --missing.",
            )
        elif variable.is_advised and _are_numbers(variable.values):
            self._context.note(
                plan.table.name,
                f"each number in column {variable.name} is an item of its own. "
                f"To make ranges of them, pass --bins {typed(f'{variable.name}=4')}.",
            )

    def _samples(self, wanted: list[Variable]) -> dict[Variable, Vector]:
        """The sorted samples of some columns, from one pass over what waits."""
        samples = {variable: Sample() for variable in wanted}
        for variables, waited in zip(self._beside, self._waiting.beside(), strict=True) if wanted else ():
            for variable, cells in zip(variables, waited, strict=True):
                if variable in samples:
                    samples[variable].add(variable.as_numbers(cells))
        return {variable: np.sort(samples.pop(variable).values) for variable in wanted}


def _labelled(variable: Variable, column: int, cells: Column, plan: Plan) -> _Labelled:
    indices, values = distinct(cells)
    return _Labelled(variable, column, indices, *named_values(variable.name, values, plan))


def _with_bins(batch: Batch, pending: Pending) -> Batch:
    columns = [
        cells
        if variable.bin_codes is None
        else variable.bin_codes.take(bins_of(variable.as_numbers(cells), variable.edges))
        for variable, cells in pending
    ]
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
    return first if len(first) > wanted + 1 else to_numpy(distinct(numbers)[1])
