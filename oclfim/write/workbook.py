"""Write results as an Excel workbook, for people to read: plain lists, rounded measures, and labels as text cells.

Cells are slow to write, so the rows first wait in a temporary file. Too many for a sheet are then refused at once.
"""

import itertools
import math
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from oclfim.core.arrays import Vector
from oclfim.core.columns import Columns
from oclfim.core.errors import LimitError
from oclfim.core.families import Block, expanded
from oclfim.core.labels import Labels
from oclfim.core.ragged import ItemLists
from oclfim.results.frames import arrow_texts
from oclfim.results.itemsets import itemset_columns
from oclfim.runtime.job import Job
from oclfim.write import spelling
from oclfim.write.arrow import arrow_rows
from oclfim.write.batches import Batch
from oclfim.write.note import NOTE_KEY
from oclfim.write.room import Amount
from oclfim.write.writer import Writer

MOST_ROWS = (1 << 20) - 1  # of a sheet, below its header
MOST_CHARACTERS = 32_767  # of a cell
MOST_EXACT = 10**15  # Excel keeps 15 digits, so longer integers are written as text
DIGITS = 4  # of a measure: decimals, or significant ones if it is small
ROWS_AT_ONCE = 1 << 12  # held as Python objects
BYTES_PER_ITEM = 64  # while lists are joined into text
WIDEST = 60  # characters of a column
SEPARATOR = ", "


class WorkbookWriter(Writer):
    def __init__(self, file: IO[bytes], job: Job, path: str | None) -> None:
        super().__init__(file, job, path)
        self._spool = job.scratch.file()
        self._stream: Any = None
        self._words: Any = None  # the labels, as they stand in a list
        self._widths: dict[str, int] = {}

    def _finish(self) -> None:
        scratch = self.job.scratch
        with scratch.errors():
            self._stream.close()
            self._spool.seek(0)
            folder = tempfile.TemporaryDirectory(prefix="oclfim-", dir=scratch.folder)
        with folder, self.job.monitor.phase("write"):
            book = xlsxwriter.Workbook(self.file, {"constant_memory": True, "tmpdir": folder.name, "use_zip64": True})
            with scratch.errors():
                self._write_rows(book)
                self._write_note(book)
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None

    def close(self) -> None:
        """The job closes the temporary file."""

    def _begin_itemsets(self, labels: Labels, grouped: bool) -> None:
        none = itemset_columns(ItemLists.joined([]), np.empty(0, np.int64), 1)
        self._table(none, [], labels, "" if grouped else None)

    def _itemsets(self, batches: Iterable[Batch]) -> None:
        for part, block in itertools.chain.from_iterable(map(Batch.blocks, batches)):
            pieces = _plain(block, self.job.block_bytes // BYTES_PER_ITEM)
            self._add((itemset_columns(lists, counts, part.transactions) for lists, counts in pieces), part.group)

    def _table(self, empty: Columns, parts: Iterable[Columns], labels: Labels, group: str | None) -> None:
        spelling.refuse_twins(labels)
        self._words = arrow_texts(spelling.in_sheet_list(labels))
        if self._stream is None:
            schema = self._cells(empty, group).schema
            self._stream, self._widths = pa.ipc.new_stream(self._spool, schema), dict.fromkeys(schema.names, 0)
        self._add(parts, group)

    def _add(self, parts: Iterable[Columns], group: str | None) -> None:
        for part in parts:
            table = self._cells(part, group)
            self.written += Amount(len(table))
            if self.rows > MOST_ROWS:
                raise LimitError(
                    f"{self.path or 'the output'}: a sheet holds {MOST_ROWS:,} rows, and there are more. Write .csv or "
                    ".parquet; or keep fewer, with a higher threshold, --max-length, --top-k or --best."
                )
            with self.job.scratch.errors():
                self._stream.write_table(table, ROWS_AT_ONCE)

    def _cells(self, columns: Columns, group: str | None) -> Any:
        """The table with each list joined into one text."""
        table = arrow_rows(columns, group, self._words, lambda values: arrow_texts(spelling.in_sheet(values)))
        for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
            if pa.types.is_large_list(column.type):
                column = pc.binary_join(column, arrow_texts([SEPARATOR])[0])
                table = table.set_column(place, name, column)
            if pa.types.is_large_string(column.type) and len(column):
                longest = pc.max(pc.utf8_length(column)).as_py()
                self._widths[name] = max(self._widths[name], longest)
                if longest > MOST_CHARACTERS:
                    raise LimitError(
                        f"{self.path or 'the output'}: a cell holds {MOST_CHARACTERS:,} characters, and one in the "
                        f"column {name} has {longest:,}. Write .csv or .parquet."
                    )
        return table

    def _write_rows(self, book: Any) -> None:
        sheet = book.add_worksheet("results")
        as_text, bold = book.add_format({"num_format": "@"}), book.add_format({"bold": True})

        def write_text(row: int, place: int, text: str) -> None:
            sheet.write_string(row, place, text, as_text)

        def write_integer(row: int, place: int, number: int) -> None:
            if abs(number) < MOST_EXACT:
                sheet.write_number(row, place, number)
            else:
                write_text(row, place, str(number))

        def write_float(row: int, place: int, number: float) -> None:
            if math.isfinite(number):
                sheet.write_number(
                    row, place, round(number, DIGITS) if abs(number) >= 1 else float(f"{number:.{DIGITS}g}")
                )
            elif not math.isnan(number):
                sheet.write_string(row, place, str(number))

        for place, (name, width) in enumerate(self._widths.items()):
            sheet.set_column(place, place, min(WIDEST, max(len(name) + 4, width + 1, 10)))
            sheet.write_string(0, place, name, bold)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, self.rows, len(self._widths) - 1)
        batches, row = pa.ipc.open_stream(self._spool), 0
        by_type = {pa.int64(): write_integer, pa.float64(): write_float}
        writers = list(enumerate(by_type.get(kind, write_text) for kind in batches.schema.types))
        self.job.monitor.begin("writing the workbook", self.rows, " rows")
        for batch in batches:
            for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                row += 1
                for place, write in writers:
                    write(row, place, cells[place])
            self.job.monitor.advance(len(batch))

    def _write_note(self, book: Any) -> None:
        """A hidden sheet has the columns' names, and then the note. Bars keep its pieces from looking like markup."""
        sheet, text = book.add_worksheet(NOTE_KEY), self.note.to_json(self.rows, self.path)
        for place, name in enumerate(self._widths):
            sheet.write_string(0, place, name)
        for row, first in enumerate(range(0, len(text), MOST_CHARACTERS // 2), 1):
            sheet.write_string(row, 0, f"|{text[first : first + MOST_CHARACTERS // 2]}|")
        sheet.hide()


def _plain(block: Block, items_at_once: int) -> Iterator[tuple[ItemLists, Vector]]:
    """A block's itemsets with their counts. Those of a block without optional items keep their order."""
    if (block.items & 1).any():
        return ((ItemLists.of_table(table), counts) for table, counts in expanded([block], items_at_once))
    return ((ItemLists(some.offsets, some.items >> 1), some.counts) for some in block.pieces(items_at_once))
