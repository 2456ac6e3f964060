"""JSON Lines, of lists or of objects, and a JSON file that is one list of those.

The json module reads them, and not pyarrow, which takes no lists and would turn labels into numbers and dates.
"""

import contextlib
import itertools
import json
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oclfim.core.errors import InputError
from oclfim.core.labels import as_objects
from oclfim.read.formats.columns import text_of
from oclfim.read.formats.table import Rows, Table, sample_rows
from oclfim.read.streams.inputs import Input
from oclfim.read.streams.lines import line_blocks
from oclfim.runtime.job import Job

decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode
SAMPLE_BYTES = 1 << 18
OBJECT_BYTES = 16  # of Python objects, for a byte of JSON
Block = tuple[list[Any], Callable[[int], str]]


class Records(Table):
    def __init__(self, opened: Input, job: Job) -> None:
        self.name, self._input, self._job = opened.name, opened, job
        job.monitor.begin("reading", opened.size, "B")
        is_document = re.match(rb"\s*\[\s*[\[{]", opened.peek(SAMPLE_BYTES))
        self._blocks = self._document() if is_document else self._lines()
        self._first: list[Block] = []
        records: list[Any] = []
        while len(records) < sample_rows(1) and (block := next(self._blocks, None)):
            self._first.append(block)
            records += filter(None, block[0][: sample_rows(1)])
        del records[sample_rows(1) :]
        self._of_lists = not records or isinstance(records[0], list)
        if self._of_lists:
            self.names, self.lists, self.sample = ["items"], [0], []
            return
        records = [record for record in records if isinstance(record, dict)]
        self.names = list(dict.fromkeys(itertools.chain.from_iterable(records)))
        rows = [list(map(record.get, self.names)) for record in records[: sample_rows(len(self.names))]]
        self.lists = {index for row in rows for index, value in enumerate(row) if isinstance(value, list)}
        self.sample = [list(map(text_of, row)) for row in rows]

    def blocks(self, columns: Sequence[int], closed: bool) -> Iterator[Rows]:
        while block := (self._first.pop(0) if self._first else next(self._blocks, None)):
            yield self._rows(*block, closed)

    def _rows(self, records: list[Any], place: Callable[[int], str], closed: bool) -> Rows:
        kind, word = (list, "a list") if self._of_lists else (dict, "an object")
        if set(map(type, records)) != {kind}:
            for row, record in enumerate(records):
                if record is not None and not isinstance(record, kind):
                    raise InputError(
                        f"{place(row)}: this is not {word}. Make every line a list, or every one an object."
                    )
            records = records if self._of_lists else [record or {} for record in records]
        if self._of_lists:
            return Rows(len(records), lambda _: as_objects(records), place)
        if closed and (new := set().union(*records).difference(self.names)):
            row = next(row for row, record in enumerate(records) if not new.isdisjoint(record))
            raise InputError(
                f"{place(row)}: none of the first objects has the key {min(new.intersection(records[row]))!r}. "
                "Give the first object every key, or name those to mine with --item-column."
            )
        return Rows(
            len(records), lambda at: as_objects(map(operator.methodcaller("get", self.names[at]), records)), place
        )

    def _lines(self) -> Iterator[Block]:
        for text, first in line_blocks(self._input, self._job, size=self._job.block_bytes // 8):
            lines = list(map(bytes.strip, text.splitlines()))
            if not all(lines):
                lines = [line or b"null" for line in lines]
            records = []
            with contextlib.suppress(ValueError, RecursionError):
                records = decode((b"[%s]" % b",".join(lines)).decode())
            if len(records) != len(lines):
                records = [self._decode(line, number) for number, line in enumerate(lines, first)]
            self._job.monitor.advance(len(text))
            yield records, lambda row, first=first: f"{self.name}, line {first + row}"  # type: ignore[misc]

    def _document(self) -> Iterator[Block]:
        blocks, size = [], 0
        for text, _ in line_blocks(self._input, self._job):
            blocks.append(text)
            if (size := size + len(text)) > self._job.memory // (2 * OBJECT_BYTES):
                raise InputError(f"{self.name}: this is too large for one JSON list. Write it as JSON Lines.")
        yield self._decode(b"".join(blocks), self._input.line), lambda row: f"{self.name}, record {row + 1}"

    def _decode(self, text: bytes, line: int) -> Any:
        try:
            return decode(text.decode())
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(
                f"{self.name}, line {line + getattr(error, 'lineno', 1) - 1}: this is not valid JSON: "
                f"{getattr(error, 'msg', 'it is nested too deeply')}. Put one whole list or object on each line."
            ) from None
