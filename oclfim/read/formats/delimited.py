"""CSV and its kin. Regular blocks go to pyarrow, and ragged ones, which it refuses, to the csv module."""

import contextlib
import csv
import io
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from oclfim.core.arrays import Vector, run_offsets
from oclfim.core.errors import InputError
from oclfim.core.labels import PADDING
from oclfim.read.cells.columns import blank_cells, one_array, ragged, strings, to_numpy
from oclfim.read.formats.table import Grid, RaggedRows, Rows, too_wide
from oclfim.read.streams.inputs import Input, after_last_line, checked, count_lines
from oclfim.read.streams.lines import LONGEST_LINE, after_last_break, line_blocks
from oclfim.runtime.job import Job
from oclfim.runtime.pool import Pool
from oclfim.runtime.threads import merged

Block = TypeVar("Block")
SAMPLE_BYTES, WIDE_SAMPLE_BYTES, MOST_SAMPLE_BYTES = 1 << 17, 1 << 19, 1 << 23
LEAST_LINES, MOST_LINES = 24, 1200  # in the sample
ARROW_COLUMNS = 64  # pyarrow keeps buffers for each column, so wider blocks are split here
CODED = pa.dictionary(pa.int32(), pa.string())
PARSERS = 2  # threads
NO_SEPARATOR = "\x1f"  # for lines that are one cell each
NEWLINE, RETURN, QUOTE, SPACE = b'\n\r" '


def sample_lines(opened: Input) -> list[bytes]:
    """The first lines, with their ends, still unread."""
    size = SAMPLE_BYTES
    while len(head := opened.peek(size)) == size < MOST_SAMPLE_BYTES and count_lines(head) < _least_lines(size):
        size *= 4
    whole = head if len(head) < size else head[: after_last_line(head)]
    blank = count_lines(whole[: len(whole) - len(whole.lstrip())])
    return checked(whole, opened.name, opened.line).splitlines(keepends=True)[: blank + MOST_LINES]


def _least_lines(size: int) -> int:
    """Of very wide rows a few must do, as each cell of the sample is a Python object."""
    return LEAST_LINES if size < WIDE_SAMPLE_BYTES else 3


def csv_reader(lines: Any, separator: str, **dialect: Any) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))  # the module has one limit for the whole process
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", **dialect)


class Delimited(Grid):
    def __init__(self, opened: Input, separator: str, job: Job) -> None:
        super().__init__(opened.name, job)
        self._input, self.separator = opened, separator
        rows, self._starts = self._records(b"".join(sample_lines(opened)), opened.line)
        self.sample = [[cell.strip(PADDING) for cell in row] for row in rows]

    def place(self, row: int) -> str:
        return f"{self.name}, line {self._starts[row]}"

    def start_at(self, row: int) -> None:
        self._input.skip_lines(self._starts[row] - self._input.line)

    def ragged_blocks(self, unread: Collection[int] = ()) -> Iterator[RaggedRows]:
        return self._parsed(self._ragged)

    def blocks(self, columns: Sequence[int], all_others: bool) -> Iterator[Rows]:
        def parse(text: bytes, line: int) -> Rows:
            return self._regular(text, line, columns) or self._ragged(text, line).rows(self.width)

        return self._parsed(parse)

    def _parsed(self, parse: Callable[[bytes, int], Block]) -> Iterator[Block]:
        """Blocks are cut on one thread and parsed on others, while those before are coded."""

        def blocks() -> Iterator[Future[Block]]:
            for text, line in line_blocks(self._input, self._job, self._cut):
                self._job.monitor.advance(len(text))
                is_last = not self._input.peek(1)
                # Only the last block can end inside quotes.
                if is_last and (end := self._after_last_row(text + b"\n")) < len(text):
                    raise InputError(
                        f"{self.name}, line {line + count_lines(text[:end])}: a quote opens a cell and nothing closes "
                        'it. Close it, or write the cell as "one ""quoted"" word".'
                    )
                if text := self._without_footer(text, line) if is_last else text:
                    yield parsers.submit(parse, text, line)

        self._job.monitor.begin("reading", self._input.size, "B")
        with Pool(PARSERS) as parsers, contextlib.closing(merged([blocks()], wait=False)) as parsed:
            yield from (block.result() for block in parsed)

    def _cut(self, text: Vector) -> int:
        return self._after_last_row(text.tobytes()) if QUOTE in text else after_last_break(text)

    def _without_footer(self, text: bytes, line: int) -> bytes:
        if self.is_footer is None:
            return text
        start = self._after_last_row(text.rstrip(b" \t\r\n" + self.separator.encode()))
        line += count_lines(text[:start])
        for row in self._records(text[start:], line)[0][:1]:
            if self.is_footer([cell.strip(PADDING) for cell in row], f"{self.name}, line {line}"):
                return text[:start]
        return text

    def _after_last_row(self, text: bytes) -> int:
        """The length of the whole rows, as a line end between quotes ends no row."""
        end = after_last_line(text)
        if QUOTE not in text:
            return end
        data = np.frombuffer(text, np.uint8, end)
        quotes = np.flatnonzero(data == QUOTE)
        runs = run_offsets(quotes - np.arange(len(quotes)))
        odd = quotes[runs[:-1][np.diff(runs) % 2 == 1]]  # a pair of quotes changes nothing
        # At the start of a cell a quote opens, or closes if one is open. Anywhere else it leaves none open.
        before = odd - 1  # before the first byte comes the last, which ends a line
        spaced = np.flatnonzero(data[before] == SPACE) if self.separator not in " \t" else before[:0]
        while len(spaced):  # the csv module skips the spaces before a quote
            before[spaced] -= 1
            spaced = spaced[data[before[spaced]] == SPACE]
        at_start = np.isin(data[before], (NEWLINE, RETURN, ord(self.separator)))
        numbers = np.arange(len(odd))
        is_open = (numbers - np.maximum.accumulate(np.where(at_start, -1, numbers))) % 2 == 1
        while (last := int(np.searchsorted(odd, end)) - 1) >= 0 and is_open[last]:
            end = max(text.rfind(b"\n", 0, odd[last]), text.rfind(b"\r", 0, odd[last])) + 1
        return end

    def _reader(self, text: bytes) -> Any:
        return csv_reader(io.StringIO(text.decode(), newline=""), self.separator)

    def _records(self, text: bytes, line: int) -> tuple[list[list[str]], list[int]]:
        """The rows, and the line at which each starts and the last ends. This is slow, for samples and errors."""
        reader, rows, starts = self._reader(text), [], [line]
        try:
            for row in reader:
                rows.append(row)
                starts.append(line + reader.line_num)
        except csv.Error as error:
            raise InputError(
                f"{self.name}, line {starts[-1]}: {error}. Check that its quotes are closed, and the --separator."
            ) from None
        return rows, starts

    def _placer(self, text: bytes, line: int) -> Callable[[int], str]:
        return lambda row: f"{self.name}, line {self._records(text, line)[1][row]}"

    def _ragged(self, text: bytes, line: int) -> RaggedRows:
        place = self._placer(text, line)
        if self.separator != " " and (split := _split(text, ord(self.separator))):
            return RaggedRows(*split, place)
        try:
            return RaggedRows(*ragged(list(self._reader(text))), place)
        except csv.Error:
            return RaggedRows(*ragged(self._records(text, line)[0]), place)  # which names the line

    def _regular(self, text: bytes, line: int, columns: Sequence[int]) -> Rows | None:
        """The block's columns, or None if its rows differ in length or have spaces before quotes."""
        quoted = QUOTE in text
        if self.separator == " " or self.width > ARROW_COLUMNS:
            return None
        width = max(self.width, len(self.sample[-1]) if self.sample else 0)
        extra = range(self.width, width)
        names = [str(index) for index in dict.fromkeys(itertools.chain(columns, extra))]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(width))), use_threads=False, block_size=len(text) + 1
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types={name: CODED if int(name) in self.repeating else pa.string() for name in names},
                    include_columns=names,
                ),
            )
        except pa.ArrowInvalid:
            return None
        arrays = dict(zip(map(int, names), map(one_array, table.columns), strict=True))
        if (
            quoted
            and b' "' in text
            and any(
                to_numpy(pc.match_substring_regex(getattr(own, "dictionary", own), '^ +"')).any()
                for own in arrays.values()
            )
        ):
            return None
        place = self._placer(text, line)
        for index in extra:
            for row in np.flatnonzero(~blank_cells(arrays[index]))[:1].tolist():
                raise too_wide(place(row), self.width)
        return Rows(table.num_rows, arrays.__getitem__, place)


def _split(text: bytes, separator: int) -> tuple[Vector, pa.Array] | None:
    """The offsets of the rows and their cells, if quotes only ever enclose whole cells.

    Such text is its cells already, ten times as fast as through the csv module: separators and quotes become
    padding, which is trimmed from the distinct labels, so nothing is moved.
    """
    data = np.frombuffer(text, np.uint8)
    is_end = data == NEWLINE
    if RETURN in text:
        is_end |= (data == RETURN) & ~np.append(is_end[1:], False)
    ends = np.flatnonzero(is_end | (data == separator))
    cells = data.copy()
    if QUOTE in text:
        quotes, marks = np.flatnonzero(data == QUOTE), (NEWLINE, RETURN, separator)
        # Before the first byte comes the last, which ends a line.
        if not (np.isin(data[quotes[::2] - 1], marks).all() and np.isin(data[quotes[1::2] + 1], marks).all()):
            return None
        ends = ends[np.searchsorted(quotes, ends) % 2 == 0]
        cells[quotes] = NEWLINE
    cells[ends] = NEWLINE
    return np.append(0, np.flatnonzero(is_end[ends]) + 1), strings(cells, np.append(0, ends + 1))
