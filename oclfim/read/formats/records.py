"""JSON Lines, of lists or of objects, and a JSON file that is one list of those.

The json module reads them, and not pyarrow or DuckDB, which would turn labels such as 1.50 into numbers.
An object within an object gives columns such as `http.status`. A key is a column from the line where it first shows.
"""

import codecs
import contextlib
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence, Sized
from typing import Any

import numpy as np

from oclfim.core.errors import InputError
from oclfim.core.garbage import making
from oclfim.core.labels import as_objects, text_of
from oclfim.read.formats.names import find_column, no_column
from oclfim.read.formats.table import SAMPLE_ROWS, Rows, Table, sample_rows
from oclfim.read.streams.inputs import Input, bad_byte
from oclfim.read.streams.lines import line_blocks, longest_line
from oclfim.runtime.job import Job

DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
SEPARATOR, AFTER = re.compile(r"\s*([\[,])\s*"), re.compile(r"\s*[,\]]")  # of an element of a list
SAMPLE_BYTES = 1 << 18
OBJECT_BYTES = 24  # of Python objects, for a byte of JSON
DEEPEST = 32  # of objects within objects
CELL_BYTES = 16  # of a cell in a column of a block
Block = tuple[list[Any], Callable[[int], str]]


class Records(Table):
    def __init__(self, opened: Input, job: Job) -> None:
        super().__init__(opened.name, job)
        self._input, self._lease = opened, job.budget.lease()
        job.monitor.begin("reading", opened.size, "B")
        is_document = re.match(rb"\s*\[\s*[\[{]", opened.peek(SAMPLE_BYTES)) and not _is_line(opened.peek(SAMPLE_BYTES))
        self._blocks = self._document() if is_document else self._lines()
        self._first: list[Block] = []
        records: list[Any] = []
        wanted = SAMPLE_ROWS
        while len(records) < wanted and len(self._first) < SAMPLE_ROWS and (block := next(self._blocks, None)):
            self._first.append(block)
            records += [record for record in block[0][:wanted] if record is not None]
            wanted = sample_rows(len(records[0])) if records and isinstance(records[0], Sized) else wanted
        del records[wanted:]
        if len(records) == 1 and isinstance(records[0], dict) and len(records[0]) > 1:
            _refuse_one_object(self.name, records[0])
        self._of_lists = not records or not isinstance(records[0], dict)
        self._places: dict[str, int] = {}  # of every key that has shown
        self.names, self.sample = [], []
        if self._of_lists:
            records = [{"items": record} for record in records]
        columns = self._columns([record for record in records if isinstance(record, dict)], None)
        rows = zip(*(cells[: sample_rows(len(columns))] for cells in columns.values()), strict=True)
        self.sample = [list(map(text_of, row)) for row in rows]
        is_one_value = len(self.names) == 1 and not self.lists
        self.is_nested = any(
            isinstance(value, dict) for record in records if isinstance(record, dict) for value in record.values()
        )
        self.usual_layout = "categorical" if is_one_value else None

    def expect(self, name: Any) -> int | None:
        if self._of_lists or str(name).isdecimal():
            return None
        self.unseen.add(len(self.names))
        self.names.append(name)
        return len(self.names) - 1

    def blocks(self, columns: Sequence[int], all_others: bool) -> Iterator[Rows]:
        while block := (self._first.pop(0) if self._first else next(self._blocks, None)):
            records, place = self._checked(*block), block[1]
            # Objects may have few of many keys, and each key that is read takes a cell in every row.
            width = len(set().union(*records)) if all_others else len(columns)
            step = max(1, self._job.block_bytes // (CELL_BYTES * max(1, width)))
            for first in range(0, len(records), step):
                some = records[first : first + step]
                rows = _rows(self._columns(some, None if all_others else columns), len(some), place, first)
                if not (all_others or self._of_lists):  # an object may have only keys that are not read
                    rows.stated = np.fromiter(map(bool, some), bool, len(some))
                yield rows
        self._lease.release()
        for index in sorted(self.unseen)[:1]:
            raise no_column(self.name, self.names[index], list(self._places))

    def _checked(self, records: list[Any], place: Callable[[int], str]) -> list[dict[str, Any]]:
        kind, word = (list, "a list") if self._of_lists else (dict, "an object")
        if set(map(type, records)) != {kind}:
            for row, record in enumerate(records):
                if record is not None and not isinstance(record, kind):
                    raise InputError(
                        f"{place(row)}: this is not {word}. Make every line a list, or every one an object."
                    )
            records = records if self._of_lists else [record or {} for record in records]
        return list(map(dict, zip(zip(itertools.repeat("items"), records)))) if self._of_lists else records

    def _columns(self, records: list[dict[str, Any]], wanted: Collection[int] | None) -> dict[int, list[Any]]:
        """The cells of the wanted columns, or of all. Keys that are new join the table's names."""
        columns = {}
        known = None if wanted is None or self.unseen else [key for key, at in self._places.items() if at in wanted]
        for key, cells, has_lists in _flattened(records, "", known):
            if key not in self._places:
                self._places[key] = self._place_of(key)
            columns[self._places[key]] = cells
            if has_lists:
                self.lists.add(self._places[key])
        return columns

    def _place_of(self, key: str) -> int:
        for index in self.unseen:
            if find_column([key], self.names[index], by_number=False) is not None:
                self.unseen.remove(index)
                self.names[index] = key
                return index
        self.names.append(key)
        return len(self.names) - 1

    def _lines(self) -> Iterator[Block]:
        for text, first in line_blocks(self._input, self._job, size=self._job.block_bytes // 8):
            lines = list(map(bytes.strip, text.splitlines()))
            if not all(lines):
                lines = [line or b"null" for line in lines]
            self._lease.hold(OBJECT_BYTES * max(0, len(text) - self._job.block_bytes), f"{self.name}, line {first}")
            records = []
            with contextlib.suppress(ValueError, RecursionError), making(len(text) // 8):
                records = DECODER.decode((b"[%s]" % b",".join(lines)).decode())
            if len(records) != len(lines):
                if first == self._input.line and next(filter(b"null".__ne__, lines)) in (b"{", b"["):
                    raise InputError(
                        f"{self.name}: this JSON value spans several lines, and is not a list of transactions. Save "
                        "only the list that holds them, or write JSON Lines, with a list or an object on each line."
                    )
                records = [self._decode(line, number) for number, line in enumerate(lines, first)]
            self._job.monitor.advance(len(text))
            yield records, lambda row, first=first: f"{self.name}, line {first + row}"  # type: ignore[misc]

    def _document(self) -> Iterator[Block]:
        """The elements of one list, as many at a time as a block holds whole."""
        utf8, step = codecs.getincrementaldecoder("utf-8")(), self._job.block_bytes // 8
        text, line, first, before = "", self._input.line, 1, "["
        while piece := self._input.take(max(step, len(text), 1)):
            try:
                text += utf8.decode(piece, final=not self._input.peek(1))
            except UnicodeDecodeError as error:
                raise bad_byte(
                    self.name, line + text.count("\n") + error.object[: error.start].count(b"\n"), error, "UTF-8"
                ) from None
            self._lease.hold(OBJECT_BYTES * max(0, len(text) - self._job.block_bytes), f"{self.name}, record {first}")
            records, end, before = _whole_elements(text, before)
            if records:
                yield records, lambda row, first=first: f"{self.name}, record {first + row}"  # type: ignore[misc]
            text, line, first = text[end:], line + text.count("\n", 0, end), first + len(records)
            self._job.monitor.advance(len(piece))
            if len(text) > longest_line(self._job):
                break
        if before == "[" or text.strip() != "]":
            self._decode(("" if before == "[" else "[null").encode() + text.encode(), line)  # which names the fault
            raise InputError(f"{self.name}, line {line}: the record is too long. Raise --memory.")

    def _decode(self, text: bytes, line: int) -> Any:
        try:
            return DECODER.decode(text.decode())
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(
                f"{self.name}, line {line + getattr(error, 'lineno', 1) - 1}: this is not valid JSON: "
                f"{getattr(error, 'msg', 'it is nested too deeply')}. Put one whole list or object on each line."
            ) from None


def _whole_elements(text: str, before: str) -> tuple[list[Any], int, str]:
    """The elements at the start of the rest of a list, where they end, and the mark that must come before the next."""
    records, end = [], 0
    with contextlib.suppress(ValueError, RecursionError):
        while (start := SEPARATOR.match(text, end)) and start[1] == before:
            record, after = DECODER.raw_decode(text, start.end())
            if not AFTER.match(text, after):  # a number may go on in the next block
                break
            records.append(record)
            end, before = after, ","
    return records, end, before


def _refuse_one_object(name: str, record: dict[str, Any]) -> None:
    """Baskets under their keys, or a table by its columns, as pandas writes it by default."""
    if set(map(type, record.values())) in ({list}, {dict}):
        raise InputError(
            f"{name}: this is one JSON object, whose keys may be transactions or columns. Write JSON Lines, with a "
            "list or an object for each transaction or row, as to_json(orient='records', lines=True) does in pandas."
        )


def _is_line(head: bytes) -> bool:
    """Whether a whole list is followed by another, as in JSON Lines."""
    return bool(re.match(rb"\s*\[[^\r\n]*\][ \t]*[\r\n]\s*\[", head))


def _flattened(
    records: list[dict[str, Any]], prefix: str, wanted: list[str] | None, depth: int = 0
) -> Iterator[tuple[str, list[Any], bool]]:
    """For each key that holds labels: its dotted name, its cells, and whether some of those are lists."""
    if wanted is not None and not prefix and not any("." in name for name in wanted):
        keys = wanted  # which saves a look at every key of every record
    else:
        keys = list(dict.fromkeys(itertools.chain.from_iterable(records)))
    for key in keys:
        name = prefix + key
        if wanted is not None and not any(f"{own}.".startswith(f"{name}.") for own in wanted):
            continue
        cells: list[Any] = list(map(dict.get, records, itertools.repeat(key)))
        kinds = set(map(type, cells))
        if dict in kinds and depth < DEEPEST:
            inner = [cell if type(cell) is dict else {} for cell in cells] if len(kinds) > 1 else cells
            yield from _flattened(inner, f"{name}.", wanted, depth + 1)
            if kinds <= {dict, type(None)}:
                continue
            cells = [None if type(cell) is dict else cell for cell in cells]
        if list in kinds and depth < DEEPEST:
            lists = [cell if type(cell) is list else () for cell in cells] if len(kinds) > 1 else cells
            if set(map(type, itertools.chain.from_iterable(lists))) == {dict}:
                yield from _of_listed_objects(lists, f"{name}.", wanted, depth + 1)
                continue
        yield name, cells, list in kinds


def _of_listed_objects(
    lists: list[Any], prefix: str, wanted: list[str] | None, depth: int
) -> Iterator[tuple[str, list[Any], bool]]:
    """`"lines": [{"sku": "tea"}, {"sku": "jam"}]` gives the list `lines.sku`."""
    ends = list(itertools.accumulate(map(len, lists)))
    parts = list(map(slice, [0, *ends], ends))
    for name, cells, _ in _flattened(list(itertools.chain.from_iterable(lists)), prefix, wanted, depth):
        own: list[Any] = list(map(cells.__getitem__, parts))
        if () in lists:  # a record that lacks the list has a blank cell, so that a blank line stays one
            own = [None if source == () else items for source, items in zip(lists, own, strict=True)]
        yield name, own, True


def _rows(columns: dict[int, list[Any]], size: int, place: Callable[[int], str], first: int) -> Rows:
    def column(index: int) -> Any:
        return as_objects(columns[index]) if index in columns else np.full(size, None)

    return Rows(size, column, lambda row: place(first + row))
