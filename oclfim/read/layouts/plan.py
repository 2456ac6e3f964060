"""How a table is to be read."""

from dataclasses import dataclass, field
from typing import Any

from oclfim.read.formats.table import Table
from oclfim.read.layouts.fact_columns import FactColumn
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.settings import KNOWN_COLUMNS


@dataclass
class Plan:
    """Columns are counted from 0."""

    table: Table
    options: ReadOptions
    layout: str
    ids: list[int]  # the key of a long table; in other layouts, columns that only name the row
    items: list[int]
    weight: int | None
    left_out: set[int]  # the columns that hold no items, where rows may be wider than any in the sample
    chosen: bool  # the items are those of --item-column, and not all that is left
    missing: tuple[Any, ...]
    header: list[str] = field(default_factory=list)  # as text, if it was a row
    ignored: list[int] = field(default_factory=list)
    facts: dict[str, FactColumn] = field(default_factory=dict)

    @property
    def fact_columns(self) -> list[int]:
        return [index for fact in self.facts.values() for index in fact.columns]

    @property
    def others(self) -> list[int]:
        """The columns that are read, but hold no items."""
        return [*self.ids, *([] if self.weight is None else [self.weight]), *self.fact_columns]

    @property
    def columns(self) -> list[int]:
        return sorted({*self.items, *self.others})

    def record(self, reading: Reading) -> None:
        def names(columns: list[int]) -> tuple[str, ...]:
            return tuple(str(self.table.names[index]) for index in columns)

        reading.has_id_column = bool(self.ids)
        reading.record(
            id_column=names(self.ids) if self.layout == "long" else (),
            item_column=names(self.items) if self.chosen else (),
            ignore_column=() if self.chosen else names(self.ignored),
            weight_column="" if self.weight is None else str(self.table.names[self.weight]),
            columns=names(self.items[:KNOWN_COLUMNS]) if self.table.named else (),
            width=0 if self.table.named else len(self.table.names),
            separator=self.table.separator,
            item_separator=self.options.item_separator or "",
        )
