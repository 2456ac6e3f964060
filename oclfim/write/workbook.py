"""Write results as an Excel workbook, for people to read: plain lists, rounded measures, and labels as text cells.

The rows first wait in a temporary file, so that too many for a sheet are refused at once. XlsxWriter then makes the
workbook with only its header, and the rows are put into its sheet by sheet_rows.py, a column at a time.
"""

import io
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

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
from oclfim.write.arrow import arrow_rows, arrow_words
from oclfim.write.batches import GroupedBlock
from oclfim.write.note import NOTE_KEY
from oclfim.write.room import Amount
from oclfim.write.sheet_rows import sheet_rows
from oclfim.write.writer import Writer

MOST_ROWS = (1 << 20) - 1  # of a sheet, below its header
MOST_CHARACTERS = 32_767  # of a cell
ROWS_AT_ONCE = 1 << 12
CELL_BYTES = 80  # of XML around a value, at most
SHEET = "xl/worksheets/sheet1.xml"
BYTES_PER_ITEM = 64  # while lists are joined into text
WIDEST = 60  # characters of a column
SEPARATOR = ", "


class WorkbookWriter(Writer):
    is_for_people = True

    def __init__(self, file: IO[bytes], job: Job, path: str | None) -> None:
        super().__init__(file, job, path)
        self._spool = job.scratch.file()
        self._lease = job.budget.lease()
        self._stream: Any = None
        self._words: Any = None  # the labels, as they stand in a list
        self._widths: dict[str, int] = {}  # the longest text of each column
        self._nbytes = 0  # of the rows

    def check_rows(self, more: int = 0) -> None:
        if self.rows + more > MOST_ROWS:
            raise LimitError(
                f"{self.path or 'the output'}: a sheet holds {MOST_ROWS:,} rows, and there are more. Write .csv or "
                ".parquet; or keep fewer, with a higher threshold, --max-length, --top-k or --best."
            )

    def _finish(self) -> None:
        scratch = self.job.scratch
        with scratch.errors(), self.job.monitor.phase("write"):
            self._stream.close()
            self._spool.seek(0)
            skeleton, text_style = self._skeleton()
            whole = scratch.file()  # an archive needs a file in which it can seek
            with zipfile.ZipFile(skeleton) as parts, zipfile.ZipFile(whole, "w", zipfile.ZIP_DEFLATED, True, 1) as book:
                for name in parts.namelist():
                    with book.open(name, "w", force_zip64=name == SHEET and self._is_huge()) as part:
                        part.writelines(
                            self._sheet(parts.read(name), text_style) if name == SHEET else [parts.read(name)]
                        )
            whole.seek(0)
        while piece := whole.read(self.job.block_bytes):
            self.put(piece)

    def close(self) -> None:
        """The job closes the temporary file."""

    def _begin_itemsets(self, labels: Labels, grouped: bool) -> None:
        none = itemset_columns(ItemLists.joined([]), np.empty(0, np.int64), 1)
        self._table(none, [], labels, "" if grouped else None)

    def _itemsets(self, batches: Iterable[GroupedBlock]) -> None:
        for part, block in itertools.chain.from_iterable(map(GroupedBlock.blocks, batches)):
            pieces = _plain(block, self.job.block_bytes // BYTES_PER_ITEM)
            self._add((itemset_columns(lists, counts, part.transactions) for lists, counts in pieces), part.group)

    def _table(self, empty: Columns, parts: Iterable[Columns], labels: Labels, group: str | None) -> None:
        spelling.refuse_same_text(labels)
        self._words = arrow_words(labels, spelling.in_sheet_list, self._lease)
        if self._stream is None:
            schema = self._cells(empty, group).schema
            self._stream, self._widths = pa.ipc.new_stream(self._spool, schema), dict.fromkeys(schema.names, 0)
        self._add(parts, group)

    def _add(self, parts: Iterable[Columns], group: str | None) -> None:
        for part in parts:
            table = self._cells(part, group)
            self.written += Amount(len(table))
            self._nbytes += table.nbytes
            self.check_rows()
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

    def _is_huge(self) -> bool:
        """Whether the sheet's XML could pass 2 GB. Older programs refuse the form of archive that it then needs."""
        characters = len("&amp;") * self._nbytes + CELL_BYTES * self.rows * len(self._widths)
        return characters > zipfile.ZIP64_LIMIT

    def _skeleton(self) -> tuple[io.BytesIO, int]:
        """The workbook without its rows, and the number of its style for text."""
        file = io.BytesIO()
        with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
            sheet, hidden = book.add_worksheet("results"), book.add_worksheet(NOTE_KEY)
            as_text, bold = book.add_format({"num_format": "@"}), book.add_format({"bold": True})
            for place, (name, width) in enumerate(self._widths.items()):
                sheet.set_column(place, place, min(WIDEST, max(len(name) + 4, width + 1, 10)))
                sheet.write_string(0, place, name, bold)
                hidden.write_string(0, place, name, as_text)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, self.rows, len(self._widths) - 1)
            # The hidden sheet has the columns' names, and then the note. Bars keep its pieces from looking like markup.
            note, step = self.note.to_json(self.rows, self.path), MOST_CHARACTERS // 2
            hidden.write_column(1, 0, [f"|{note[first : first + step]}|" for first in range(0, len(note), step)])
            hidden.hide()
        return file, as_text.xf_index

    def _sheet(self, header_only: bytes, text_style: int) -> Iterator[Any]:
        extent = f'<dimension ref="A1:{xl_rowcol_to_cell(self.rows, len(self._widths) - 1)}"/>'
        before, end, after = re.sub(b"<dimension [^>]*>", extent.encode(), header_only).partition(b"</sheetData>")
        yield before
        self.job.monitor.begin("writing the workbook", self.rows, " rows")
        first_row = 2
        for batch in filter(len, pa.ipc.open_stream(self._spool)):
            yield sheet_rows(batch, first_row, text_style)
            first_row += len(batch)
            self.job.monitor.advance(len(batch))
        yield end + after


def _plain(block: Block, items_at_once: int) -> Iterator[tuple[ItemLists, Vector]]:
    """A block's itemsets with their counts. Those of a block without optional items keep their order."""
    if (block.items & 1).any():
        return ((ItemLists.of_table(table), counts) for table, counts in expanded([block], items_at_once))
    return ((ItemLists(some.offsets, some.items >> 1), some.counts) for some in block.pieces(items_at_once))
