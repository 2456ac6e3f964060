"""A sheet of a workbook: xlsx, xls, ods or any other that calamine reads."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook

from oclfim.core.errors import InputError
from oclfim.core.labels import as_objects
from oclfim.read.formats.columns import as_text, text_of
from oclfim.read.formats.table import MOST_TITLE_ROWS, Grid, Ragged, sample_rows
from oclfim.read.options import ReadOptions
from oclfim.read.streams.inputs import Input, damage_errors
from oclfim.runtime.job import Job

CELL_BYTES = 64  # of a cell as a Python object


class Sheet(Grid):
    def __init__(self, opened: Input, options: ReadOptions, job: Job) -> None:
        self.name, self._job, self._first = opened.name, job, 0
        self._skipped = options.skip_rows or 0
        with damage_errors(self.name):
            self._sheet = self._choose(CalamineWorkbook.from_filelike(opened.workbook), options.sheet)  # type: ignore[arg-type]
        rows = itertools.islice(self._rows(), MOST_TITLE_ROWS + sample_rows(self._sheet.width))
        self.sample = [list(map(text_of, row)) for row in rows]

    def place(self, row: int) -> str:
        return f"{self.name}, row {self._skipped + row + 1}"

    def start_at(self, row: int) -> None:
        self._first = row

    def ragged_blocks(self) -> Iterator[Ragged]:
        rows, first = itertools.islice(self._rows(), self._first, None), self._first
        step = 1 + self._job.block_bytes // (CELL_BYTES * max(1, self._sheet.width))
        self._job.monitor.begin("reading", self._sheet.height, " rows")
        while some := list(itertools.islice(rows, step)):
            last = first + len(some) - 1
            if self.is_footer and self._skipped + last == self._sheet.end[0]:
                del some[len(some) - self.is_footer(list(map(text_of, some[-1])), self.place(last)) :]
            if not some:
                return
            cells = as_objects(itertools.chain.from_iterable(some))
            is_flag = np.fromiter(map(isinstance, cells, itertools.repeat(bool)), bool, len(cells))
            cells[is_flag] = np.where(cells[is_flag], "True", "False")  # which would pass for 1 and 0
            offsets = np.arange(len(some) + 1) * len(some[0])
            yield Ragged(offsets, as_text(cells), lambda row, first=first: self.place(first + row))  # type: ignore[misc]
            first += len(some)
            self._job.monitor.advance(len(some))

    def _rows(self) -> Iterator[list[Any]]:
        return itertools.islice(self._sheet.iter_rows(), self._skipped, None) if self._sheet.height else iter(())

    def _choose(self, book: Any, wanted: Any) -> Any:
        names, load = book.sheet_names, functools.partial(book.get_sheet_by_index, load_merged_cells=False)
        if wanted is None:
            filled = [sheet for sheet in map(load, range(len(names))) if sheet.height]
            if len(filled) <= 1:
                return filled[0] if filled else load(0)
            names = [sheet.name for sheet in filled]
            raise InputError(f"{self.name}: several sheets hold data. Pass --sheet with one of: {', '.join(names)}.")
        for spellings in (list(map(str.casefold, names)), [str(number + 1) for number in range(len(names))]):
            if str(wanted).casefold() in spellings:
                return load(spellings.index(str(wanted).casefold()))
        raise InputError(f"{self.name}: there is no sheet {wanted}. Pass --sheet with one of: {', '.join(names)}.")
