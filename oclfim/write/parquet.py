"""Write results as Parquet, a row group at a time, with a note of what they are."""

import contextlib
import io
from collections.abc import Iterable
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from oclfim.core.columns import Columns
from oclfim.core.errors import UsageError
from oclfim.core.labels import Labels
from oclfim.results.frames import arrow_labels, arrow_texts, plain_type
from oclfim.runtime.job import Job
from oclfim.write import spelling
from oclfim.write.arrow import arrow_rows
from oclfim.write.note import NOTE_KEY
from oclfim.write.writer import Writer

BLOCKS_PER_GROUP = 4  # of `job.block_bytes`, in a row group


class ParquetWriter(Writer):
    def __init__(self, file: IO[bytes], job: Job, path: str | None) -> None:
        super().__init__(file, job, path)
        self._sink = _Counting(self)
        self._writer: Any = None
        self._waiting: list[Any] = []
        self._waiting_bytes = 0

    def finish(self) -> None:
        self._flush()
        self._writer.add_key_value_metadata({NOTE_KEY: self.note.to_json(self.rows, self.path)})
        self._writer.close()

    def close(self) -> None:
        self._sink.discards = True  # a footer would make part of the rows look like all of them
        if self._writer is not None:
            with contextlib.suppress(OSError, pa.ArrowException):
                self._writer.close()

    def _table(self, empty: Columns, parts: Iterable[Columns], labels: Labels, group: str | None) -> None:
        kind = plain_type(labels)
        if kind is None or (kind is str and not spelling.is_unicode(labels)):
            self.note.literal_labels = True
        values = arrow_texts(spelling.as_literals(labels)) if self.note.literal_labels else arrow_labels(labels)
        if not self._waiting and self._writer is None:
            self._waiting.append(arrow_rows(empty, group, values, _values))
        for part in parts:
            table = arrow_rows(part, group, values, _values)
            if not len(table):
                continue
            if not self.rows:  # only rows can tell what type of object a column holds
                self._waiting.clear()
            self._waiting.append(table)
            self.rows += len(table)
            self._waiting_bytes += table.nbytes
            if self._waiting_bytes >= BLOCKS_PER_GROUP * self.job.block_bytes:
                self._flush()

    def _flush(self) -> None:
        if not self._waiting:
            return
        if self._writer is None:
            self._writer = pq.ParquetWriter(self._sink, self._waiting[0].schema, write_page_checksum=True)
        if any(table.schema != self._writer.schema for table in self._waiting):
            raise UsageError(
                "a Parquet column has one type, and these labels or keys have several. Make them all text."
            )
        with self.job.monitor.phase("write"):
            self._writer.write_table(pa.concat_tables(self._waiting))
        self._waiting, self._waiting_bytes = [], 0


def _values(values: Labels) -> Any:
    return arrow_labels(values) if plain_type(values) in (int, float) else arrow_texts(spelling.as_text(values))


class _Counting(io.RawIOBase):
    """Passes bytes on to a writer's file, and counts them."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self.discards = writer, False

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if not self.discards:
            self._writer.file.write(data)
            self._writer.nbytes += len(data)
        return len(data)
