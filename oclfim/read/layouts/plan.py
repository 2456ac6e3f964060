"""How a table is to be read."""

from collections.abc import Callable
from dataclasses import dataclass, field

from oclfim.core.arrays import Vector
from oclfim.read.formats.names import name_of_column
from oclfim.read.formats.table import Rows, Table
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.settings import KNOWN_COLUMNS


@dataclass
class RowValues:
    """Something that is worked out for each row, such as a group or the truth of a condition."""

    columns: list[int]  # that it is worked out from
    read: Callable[[Rows], Vector]


@dataclass
class Plan:
    """Columns are counted from 0."""

    table: Table
    options: ReadOptions
    layout: str = ""
    ids: list[int] = field(default_factory=list)  # the key of a long table; in other layouts they only name the row
    items: list[int] = field(default_factory=list)
    chosen: bool = False  # the items are those of --item-column, and not all that is left
    weight: int | None = None
    ignored: list[int] = field(default_factory=list)
    left_out: set[int] = field(default_factory=set)  # these hold no items, where rows may be wider than the sample's
    guessed_ids: list[int] = field(default_factory=list)  # of `ids`, which the rest of the rows must bear out
    row_names: list[int] = field(default_factory=list)  # beside a column of lists: they give keys, and join no rows
    written_lists: set[int] = field(default_factory=set)  # the columns whose text is lists in brackets
    missing: tuple[str, ...] = ()
    has_float_padding: bool = False  # whole numbers are written as 7.0 in the columns that have blank cells
    header: list[str] = field(default_factory=list)  # as text, if it was a row
    facts: dict[str, RowValues] = field(default_factory=dict)
    condition: RowValues | None = None  # of --where

    @property
    def others(self) -> list[int]:
        """The columns that say something of a transaction, but hold no items."""
        of_facts = [index for fact in self.facts.values() for index in fact.columns]
        return [*self.ids, *([] if self.weight is None else [self.weight]), *of_facts]

    @property
    def columns(self) -> list[int]:
        return sorted({*self.items, *self.others, *self.row_names, *(self.condition.columns if self.condition else ())})

    def holds_lists(self, index: int) -> bool:
        return index in self.table.lists or index in self.written_lists

    def leave_out(self, index: int) -> None:
        self.left_out.add(index)
        self.items.remove(index)

    def record(self, reading: Reading) -> None:
        def names(columns: list[int]) -> tuple[str, ...]:
            return tuple(name_of_column(self.table, index) for index in columns)

        reading.has_id_column = bool(self.ids or self.row_names)
        reading.record(
            id_column=names(self.ids) if self.layout == "long" else (),
            item_column=names(self.items) if self.options.item_column or self.layout == "long" else (),
            ignore_column=() if self.chosen else names(self.ignored),
            weight_column="" if self.weight is None else name_of_column(self.table, self.weight),
            columns=names(self.items[:KNOWN_COLUMNS]) if self.table.named else (),
            width=0 if self.table.named else len(self.table.names),
            item_separator=self.options.item_separator or "",
            prefix_columns=bool(self.options.prefix_columns),
        )
