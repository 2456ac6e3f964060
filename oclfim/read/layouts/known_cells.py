"""The codes of a wide table's cells, remembered from earlier blocks.

A block of a wide table has few rows, so a call for each column would take far longer than its cells do. Such tables,
of answers or of genotypes, mostly have a few values that all columns share.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector
from oclfim.read.cells.columns import distinct
from oclfim.read.formats.table import Rows

LEAST_COLUMNS, MOST_VALUES = 64, 128
UNSEEN = np.iinfo(np.int32).min


class KnownCells:
    def __init__(self) -> None:
        self._columns: dict[int, int] = {}  # the place of each in the tables below
        self._values: dict[str, int] = {}  # a number for each text
        self._codes = np.empty((0, MOST_VALUES), np.int32)  # [columns, values]
        self._cells: Vector | None = None  # [columns, rows]: the values of the last block, if it has few

    def look_up(self, rows: Rows, columns: Sequence[int]) -> dict[int, Vector]:
        """The codes of the cells of each column that holds only values which `learn` has been given for it."""
        self._cells = None
        if len(columns) < LEAST_COLUMNS or len(self._values) > MOST_VALUES:
            return {}
        if not isinstance(cells := rows.together(columns), pa.Array):
            return {}
        indices, values = distinct(cells)
        numbers = [self._values.setdefault(text, len(self._values)) for text in values[: MOST_VALUES + 1].to_pylist()]
        if len(self._values) > MOST_VALUES:
            return {}
        if list(self._columns) != columns:
            self._columns = {column: place for place, column in enumerate(columns)}
            self._codes = np.full((len(columns), MOST_VALUES), UNSEEN, np.int32)
        self._cells = np.array(numbers, np.uint8)[indices].reshape(rows.size, len(columns)).T
        codes = np.take_along_axis(self._codes, self._cells, axis=1)
        return {columns[place]: codes[place] for place in np.flatnonzero((codes != UNSEEN).all(axis=1)).tolist()}

    def learn(self, column: int, codes: Vector) -> None:
        """Note the codes of a column's cells in the last block."""
        if self._cells is not None:
            self._codes[self._columns[column], self._cells[self._columns[column]]] = codes
