"""A sheet of a workbook: xlsx, xls, ods or any other that calamine reads."""

import itertools
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook, CellError

from oclfim.core.errors import InputError
from oclfim.core.labels import as_objects, text_of
from oclfim.read.cells.columns import as_text
from oclfim.read.formats.table import MOST_TITLE_ROWS, Grid, RaggedRows, sample_rows
from oclfim.read.formats.workbooks import Range, SeveralSheets, Workbook, cell_name
from oclfim.read.options import ReadOptions
from oclfim.read.streams.inputs import Input, damage_errors
from oclfim.runtime.job import Job

CELL_BYTES = 64  # of a cell as a Python object


class Sheet(Grid):
    """A merged cell holds its value in all its rows. In rows of data it holds it in all its columns too."""

    def __init__(self, opened: Input, options: ReadOptions, job: Job) -> None:
        super().__init__(opened.name, job)
        self._first, self._skipped, self._missing = 0, options.skip_rows or 0, options.missing_texts
        self._lease = job.budget.lease()
        assert opened.workbook is not None
        with damage_errors(self.name):
            self._workbook = Workbook(opened.workbook)
            self._hold(self._workbook.shared_bytes)
            opened.workbook.seek(0)
            book = CalamineWorkbook.from_filelike(opened.workbook)
            self._sheet = self._choose(book, options.sheet)
            self._merged = sorted(
                self._workbook.merged_in_ods(self._sheet.name)
                if self._workbook.is_ods
                else self._sheet.merged_cell_ranges
            )
            self._unsaved = self._workbook.survey(self._sheet.name).unsaved
            book.close()
        self._left = self._sheet.start[1] if self._sheet.height else 0  # calamine leaves out the empty columns before
        rows = itertools.islice(self._rows(across_from=None), MOST_TITLE_ROWS + sample_rows(self._sheet.width))
        self.sample = [[text_of(getattr(cell, "value", cell)) for cell in row] for row in rows]

    def place(self, row: int) -> str:
        return f"{self.name}, row {self._skipped + row + 1}"

    def start_at(self, row: int) -> None:
        self._first = row

    def ragged_blocks(self, unread: Collection[int] = ()) -> Iterator[RaggedRows]:
        self._refuse_unsaved(unread)
        rows, first = itertools.islice(self._rows(self._first), self._first, None), self._first
        step = 1 + self._job.block_bytes // (CELL_BYTES * max(1, self._sheet.width))
        self._job.monitor.begin("reading", self._sheet.height, " rows")
        while some := list(itertools.islice(rows, step)):
            last = first + len(some) - 1
            if self.is_footer and self._skipped + last == self._sheet.end[0]:
                unmerged = [text for text, _ in itertools.groupby(map(text_of, some[-1]))]
                del some[len(some) - self.is_footer(unmerged, self.place(last)) :]
            if not some:
                break
            cells = as_objects(itertools.chain.from_iterable(some))
            kinds = as_objects(map(type, cells))
            is_flag = np.equal(kinds, np.array(bool, object))
            cells[is_flag] = np.where(cells[is_flag], "True", "False")  # which would pass for 1 and 0
            for at in np.flatnonzero(np.equal(kinds, np.array(CellError, object))).tolist():
                row, column = divmod(at, len(some[0]))
                if cells[at].value not in self._missing and column not in unread:
                    raise InputError(
                        f"{self.name}, cell {cell_name(self._skipped + first + row, self._left + column)}: it holds "
                        f"the error {cells[at].value}. Correct it, or pass --missing '{cells[at].value}' if it means "
                        "no value."
                    )
                cells[at] = cells[at].value
            offsets = np.arange(len(some) + 1) * len(some[0])
            yield RaggedRows(offsets, as_text(cells), lambda row, first=first: self.place(first + row))  # type: ignore[misc]
            first += len(some)
            self._job.monitor.advance(len(some))
        del self._sheet
        self._lease.release()

    def _refuse_unsaved(self, unread: Collection[int]) -> None:
        cells = [(row, column) for column, row in self._unsaved.items() if column - self._left not in unread]
        for row, column in sorted(cells)[:1]:
            raise InputError(
                f"{self.name}, cell {cell_name(row, column)}: its formula was saved without a value. "
                "Open the workbook in a spreadsheet program and save it, or leave the column out with --ignore-column."
            )

    def _rows(self, across_from: int | None) -> Iterator[list[Any]]:
        if not self._sheet.height:
            return iter(())
        rows = self._sheet.iter_rows(preserve_errors=True)
        if self._merged:
            rows = _filled(rows, self._merged, self._left, None if across_from is None else self._skipped + across_from)
        return itertools.islice(rows, self._skipped, None)

    def _hold(self, nbytes: int) -> None:
        self._lease.hold(nbytes, f"{self.name}, which is read whole,", "save the sheet as CSV, which is read in pieces")

    def _load(self, book: Any, index: int) -> Any:
        self._hold(self._workbook.shared_bytes + self._workbook.survey(book.sheet_names[index]).nbytes)
        return book.get_sheet_by_index(index, load_merged_cells=not self._workbook.is_ods)

    def _choose(self, book: Any, wanted: Any) -> Any:
        names = book.sheet_names
        if wanted is None:
            filled = [index for index in range(len(names)) if len(names) > 1 and self._is_filled(book, index)]
            if len(filled) <= 1:
                return self._load(book, filled[0] if filled else 0)
            names = [names[index] for index in filled]
            error = SeveralSheets(
                f"{self.name}: several sheets hold data. Pass --sheet with one of: {', '.join(names)}."
            )
            error.filled = {index + 1: name for index, name in zip(filled, names, strict=True)}
            raise error
        for spellings in (list(map(str.casefold, names)), [str(number + 1) for number in range(len(names))]):
            if str(wanted).casefold() in spellings:
                return self._load(book, spellings.index(str(wanted).casefold()))
        raise InputError(f"{self.name}: there is no sheet {wanted}. Pass --sheet with one of: {', '.join(names)}.")

    def _is_filled(self, book: Any, index: int) -> bool:
        return self._workbook.survey(book.sheet_names[index]).has_values or bool(self._load(book, index).height)


def _filled(rows: Iterator[list[Any]], merged: list[Range], left: int, across_from: int | None) -> Iterator[list[Any]]:
    """Copy each merged cell's value down, and from the row `across_from` on also across. `merged` is sorted."""
    waiting, active = merged[::-1], []
    for number, row in enumerate(rows):
        while waiting and waiting[-1][0][0] <= number:
            (_, first), (bottom, last) = waiting.pop()
            if 0 <= first - left < len(row):
                is_across = across_from is not None and number >= across_from
                active.append(
                    (
                        bottom,
                        range(first - left, min(len(row), (last if is_across else first) - left + 1)),
                        row[first - left],
                    )
                )
        for _, columns, value in active:
            row[columns.start : columns.stop] = [value] * len(columns)
        active = [cell for cell in active if cell[0] > number]
        yield row
