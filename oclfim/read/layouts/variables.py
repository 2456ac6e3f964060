"""The columns of a categorical table, and the edges at which those of numbers or times are cut."""

import dataclasses
import typing
from collections.abc import Callable

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError, UsageError
from oclfim.read.batch import BLANK
from oclfim.read.cells.columns import distinct
from oclfim.read.facts import Span
from oclfim.read.formats.names import column_of, find_column
from oclfim.read.layouts.bins import QUANTILE_SAMPLE, bin_labels, equal_shares
from oclfim.read.layouts.coders import codes_of
from oclfim.read.layouts.context import Context
from oclfim.read.layouts.plan import Plan

SAMPLE_BYTES = 16  # that a value of a sample takes, with its copy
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
    first_word: InputError | None = None  # for when it is cut, if a cell has been no number
    values: set[str] = dataclasses.field(default_factory=set)  # the first that were met, for the advice on bins
    is_advised: bool = False  # whether all has been said of it that need be
    span: Span = dataclasses.field(default_factory=Span)  # among cases
    edges: list[float] = dataclasses.field(default_factory=list)
    bin_codes: Vector | None = None  # and then BLANK, for no value

    def as_numbers(self, cells: Vector) -> Vector:
        """Cells that have waited, as numbers or as codes."""
        if cells.dtype != np.int32:
            return cells
        indices, codes = distinct(cells)
        return np.array([self.numbers.get(code, np.nan) for code in codes.to_pylist()], np.float64)[indices]


def choose_edges(
    cut: list[Variable], samples: Callable[[list[Variable]], dict[Variable, Vector]], rows: int, context: Context
) -> None:
    """Give each column its edges and the codes of its bins. `samples` takes a pass over the rows."""
    reading, job = context.reading, context.job
    if reading.cases and reading.cases.spans is not None:
        reading.cases.spans.update({variable.name: variable.span for variable in cut})
    sample_bytes = SAMPLE_BYTES * min(max(1, rows), QUANTILE_SAMPLE)
    by_shares, at_once = (
        [variable for variable in cut if isinstance(variable.cuts, int)],
        max(1, job.work_bytes // sample_bytes),
    )
    for first in range(0, len(by_shares), at_once):
        for variable, values in samples(by_shares[first : first + at_once]).items():
            variable.edges = equal_shares(values, typing.cast(int, variable.cuts))
    if reading.cases and not reading.like:
        chosen = [variable for variable in cut if variable.cuts is None]
        with job.budget.lease().hold(
            max(0, len(chosen) - at_once) * sample_bytes,
            "the samples of the numeric columns",
            "leave some out with --ignore-column",
        ):
            edges = reading.cases.edges({variable.name: values for variable, values in samples(chosen).items()})
        for variable in chosen:
            variable.edges = list(map(float, edges[variable.name]))
    for variable in cut:
        variable.edges = list(variable.cuts) if isinstance(variable.cuts, tuple) else variable.edges
        codes = codes_of(context.coder, bin_labels(variable.name, variable.edges))
        variable.bin_codes = np.append(codes, BLANK).astype(np.int32)
        reading.kept.append(codes)
    reading.record(edges={variable.name: tuple(variable.edges) for variable in cut})


def named_cuts(plan: Plan, context: Context) -> dict[int | None, Cuts]:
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
