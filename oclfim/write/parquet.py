"""Write results as Parquet, a row group at a time, with a note of what they are.

Itemsets have an encoder of their own, in parquet_itemsets.py. Every other table goes through Arrow's.
"""

import contextlib
import io
from collections.abc import Iterable
from typing import IO, Any

import pyarrow as pa

from oclfim.core.columns import Columns
from oclfim.core.errors import UsageError
from oclfim.core.labels import Labels
from oclfim.results.frames import arrow_labels, arrow_numbers, arrow_texts, plain_type
from oclfim.runtime.job import Job
from oclfim.write import spelling
from oclfim.write.arrow import arrow_rows, arrow_words
from oclfim.write.batches import GroupedBlock
from oclfim.write.note import NOTE_KEY
from oclfim.write.parquet_itemsets import BLOCKS_PER_GROUP, ItemsetPages
from oclfim.write.room import Amount
from oclfim.write.writer import Writer

MIXED = "a Parquet column has one type, and these labels or keys have several. Make them all text."


class ParquetWriter(Writer):
    def __init__(self, file: IO[bytes], job: Job, path: str | None) -> None:
        super().__init__(file, job, path)
        self._pages: ItemsetPages | None = None
        self._label_type: Any = None
        self._lease = job.budget.lease()
        self._sink = _Sink(self)
        self._writer: Any = None
        self._waiting: list[Any] = []
        self._waiting_bytes = 0

    @property
    def rows(self) -> int:
        return super().rows + (self._pages.waiting.rows if self._pages else 0)

    def close(self) -> None:
        if self._pages is not None:
            self._pages.close()
        self._sink.discards = True  # a footer would make part of the rows look like all of them
        if self._writer is not None:
            with contextlib.suppress(OSError, pa.ArrowException):
                self._writer.close()

    def _finish(self) -> None:
        metadata = {NOTE_KEY: self.note.to_json(self.rows, self.path)}
        if self._pages is not None:
            self._pages.finish(metadata)
        else:
            self._flush()
            self._writer.add_key_value_metadata(metadata)
            self._writer.close()

    def _begin_itemsets(self, labels: Labels, grouped: bool) -> None:
        self._pages = self._pages or ItemsetPages(self)
        self._pages.use(self._label_array(labels), grouped)

    def _itemsets(self, batches: Iterable[GroupedBlock]) -> None:
        assert self._pages is not None
        self._pages.add(batches)

    def _table(self, empty: Columns, parts: Iterable[Columns], labels: Labels, group: str | None) -> None:
        values = self._label_array(labels)
        if not self.rows:
            self._waiting = [arrow_rows(empty, group, values, _values)]
        for table in filter(len, (arrow_rows(part, group, values, _values) for part in parts)):
            if not self.rows:  # only rows can tell what type of object a column holds
                self._waiting.clear()
            self._waiting.append(table)
            self.advance(Amount(len(table)))
            self._waiting_bytes += table.nbytes
            if self._waiting_bytes >= BLOCKS_PER_GROUP * self.job.block_bytes:
                self._flush()

    def _label_array(self, labels: Labels) -> Any:
        """Labels that Arrow has no type for are stored as Python's literals."""
        if self.rows and not len(labels):
            return arrow_labels(labels).cast(self._label_type)
        kind = plain_type(labels) if labels.dtype == object else int
        literal = kind is None or (kind is str and not spelling.is_unicode(labels))
        if literal or kind is str:
            values = arrow_words(labels, spelling.as_literals if literal else spelling.as_text, self._lease)
        else:
            values = arrow_labels(labels) if labels.dtype == object else arrow_numbers(labels)
        if self.rows and (values.type, literal) != (self._label_type, self.note.literal_labels):
            raise UsageError(MIXED)
        self._label_type, self.note.literal_labels = values.type, literal
        return values

    def _flush(self) -> None:
        import pyarrow.parquet as pq

        if not self._waiting:
            return
        if self._writer is None:
            self._writer = pq.ParquetWriter(self._sink, self._waiting[0].schema, write_page_checksum=True)
        if any(table.schema != self._writer.schema for table in self._waiting):
            raise UsageError(MIXED)
        with self.job.monitor.phase("write"):
            self._writer.write_table(pa.concat_tables(self._waiting))
        self._waiting, self._waiting_bytes = [], 0


def _values(values: Labels) -> Any:
    return arrow_labels(values) if plain_type(values) in (int, float) else arrow_texts(spelling.as_text(values))


class _Sink(io.RawIOBase):
    """Passes Arrow's bytes on to a writer."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self.discards = writer, False

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if not self.discards:
            self._writer.put(data)
        return len(data)
