"""Weka's ARFF: a list of attributes, and then rows that are CSV but for their quotes and comments."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import offsets_of
from oclfim.core.errors import InputError
from oclfim.read.formats.columns import blank_cells, distinct_texts, strings_of, to_arrow
from oclfim.read.formats.delimited import Delimited
from oclfim.read.formats.table import Ragged, Rows, Table
from oclfim.read.streams.inputs import Input, after_last_line, checked
from oclfim.runtime.job import Job

QUOTED = rb"""'(?:[^'\\\r\n]|\\.)*'|"(?:[^"\\\r\n]|\\.)*\""""
ATTRIBUTE = re.compile(rb"(?im)^[ \t]*@attribute[ \t]+(" + QUOTED + rb"|[^\s{]+)")
DATA = re.compile(rb"(?i)[\r\n][ \t]*@data[^\r\n]*(?:\r\n?|\n|\Z)")
# What CSV spells otherwise: a quoted value, with the number of its attribute in a sparse row, and a comment.
# A quote that nothing closes takes the rest of its line, so that the line is searched only once.
SPECIAL = re.compile(rb"((?<!\d)\d+[ \t]+)?(" + QUOTED + rb")|%[^\r\n]*|(['\"][^\r\n]*)")
PAIR = re.compile(r"([0-9]{1,9})\s+(.+)", re.DOTALL)  # a cell of a sparse row
MOST_HEADER_BYTES = 1 << 26


def _unquoted(text: bytes) -> bytes:
    return re.sub(rb"\\(.)", rb"\1", text[1:-1]) if text[:1] in b"'\"" else text


def _as_csv(match: re.Match[bytes]) -> bytes:
    return b'"%s"' % ((match[1] or b"") + _unquoted(match[2])).replace(b'"', b'""') if match[2] else match[3] or b""


class _Data(Delimited):
    def _padded(self, block: Ragged) -> Rows:
        """ARFF writes every value, so a short row has lost some."""
        rows = super()._padded(block)
        sizes = np.diff(block.offsets)
        for row in np.flatnonzero((sizes < len(self.names)) & ~blank_cells(rows.column(0)))[:1].tolist():
            raise InputError(
                f"{block.place(row)}: the row has values for {sizes[row]} of the {len(self.names)} attributes. "
                "Write ? for a missing value, or export the file again if it is cut short."
            )
        return rows

    def _cleaned(self, text: bytes) -> bytes:
        if any(mark in text for mark in b"'\"%"):
            text = SPECIAL.sub(_as_csv, text)
        # The braces of a sparse row become cells, so that a row with no values is still not blank.
        return re.sub(rb"(?m)^[ \t]*\{(.*)\}", rb"{,\1", text) if b"{" in text else text

    def _after_last_row(self, text: bytes) -> int:
        return after_last_line(text)


class Arff(Table):
    """`?` is a missing value. In sparse rows, so is one that is left out, as Weka's own Apriori can take it."""

    usual_layout = "categorical"
    missing = ("?",)

    def __init__(self, opened: Input, job: Job) -> None:
        self.name, self._job = opened.name, job
        size = 1 << 16
        while not ((data := DATA.search(head := opened.peek(size))) and data.end() < size):
            if len(head) < size or size > MOST_HEADER_BYTES:
                raise InputError(f"{self.name}: this ARFF file has no @data line. Export it again.")
            size *= 4
        header = checked(head[: data.end()], self.name, opened.line)
        self.names = [_unquoted(name).decode() for name in ATTRIBUTE.findall(header.replace(b"\r", b"\n"))]
        if not self.names:
            raise InputError(f"{self.name}: this ARFF file has no @attribute line. Export it again.")
        opened.skip(len(header))
        self._data = _Data(opened, ",", job)
        self._data.names = self.names
        self._sparse = any(row[:1] == ["{"] for row in self._data.sample)
        self.sample = [] if self._sparse else self._data.sample

    def blocks(self, columns: Sequence[int], closed: bool) -> Iterator[Rows]:
        return self._sparse_blocks() if self._sparse else self._data.blocks(columns, closed)

    def _sparse_blocks(self) -> Iterator[Rows]:
        """Rows such as `{3 t, 17 low}`, opened out a few at a time."""
        width = len(self.names)
        step = max(1, self._job.block_bytes // (4 * width))
        for block in self._data.ragged_blocks():
            indices, texts = distinct_texts(block.cells)
            row = np.repeat(np.arange(len(block.offsets) - 1), np.diff(block.offsets))
            pairs = [found.groups() if found else ("-1", "") for found in map(PAIR.fullmatch, texts)]
            column = np.array([int(pair[0]) for pair in pairs], np.int64)[indices]
            is_mark = np.array([text in ("{", "") for text in texts], bool)[indices]
            for at in np.flatnonzero(~is_mark & ((column < 0) | (column >= width)))[:1]:
                raise InputError(
                    f"{block.place(row[at])}: {texts[indices[at]]!r:.80} is not an attribute's number and a value, "
                    "as the cells of a sparse row are. Export the file again."
                )
            values = strings_of(["", "?", *(pair[1] for pair in pairs)])
            is_stated = np.diff(offsets_of(np.array(list(map(bool, texts)))[indices])[block.offsets]) > 0
            for first in range(0, len(is_stated), step):
                grid = np.tile(is_stated[first : first + step].astype(np.int32), (width, 1))
                inside = ~is_mark & (row >= first) & (row < first + step)
                grid[column[inside], row[inside] - first] = indices[inside] + 2
                yield _opened(grid, values, block.place, first)


def _opened(grid: Any, values: Any, place: Any, first: int) -> Rows:
    return Rows(grid.shape[1], lambda index: values.take(to_arrow(grid[index])), lambda row: place(first + row))
