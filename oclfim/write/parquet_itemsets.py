"""Itemsets as Parquet, straight from their families. Arrow's writer takes over ten times as long for them.

The labels are the dictionary of the column `items`, and the kernel that spells text spells each item's place in it.
All the itemsets of a family have one group, count and support, so in those columns a family is one run.
"""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector, portions
from oclfim.core.records import record
from oclfim.results.frames import arrow_numbers, arrow_texts
from oclfim.results.itemsets import number_labels
from oclfim.runtime.pool import Pool, cores
from oclfim.runtime.threads import merged
from oclfim.write import parquet_pages as pages
from oclfim.write import spelling
from oclfim.write.batches import GroupedBlock, Part, ranked
from oclfim.write.families import Families, Frames
from oclfim.write.press import Press
from oclfim.write.room import Amount
from oclfim.write.writer import Writer

PAGES_PER_BLOCK = 4  # of `job.block_bytes`
BLOCKS_PER_GROUP = 4  # in a row group
BYTES_PER_FAMILY = 32  # while a row group's counts are encoded


@record
class _Slice:
    """Some families: the page of their items, and what the other columns need."""

    page: Future[pages.Page]
    nbytes: int
    amount: Amount
    lines: Vector
    counts: Vector
    parts: list[Part]


class ItemsetPages:
    """Writes batches, and counts their rows and bytes in `writer`."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._job = writer, writer.job
        self._press, self._pool = Press(writer.job), Pool(cores())
        self._file: pages.PagedFile | None = None
        self._slices: list[_Slice] = []  # of the next row group
        self.waiting = Amount()  # in them
        self._labels: Any = None
        self._grouped = False

    def use(self, labels: Any, grouped: bool) -> None:
        """`labels` is an Arrow array, of the same type in each call after the first row."""
        self._flush()
        self._labels, self._grouped, self._width = labels, grouped, pages.index_width(len(labels))
        self._dictionary = pages.dictionary_page(labels)
        indices = pages.as_indices(np.arange(len(labels), dtype=np.uint32), self._width).ravel()
        starts = self._press.queue.put(np.arange(0, len(indices) + 1, self._width, dtype=np.uint32))
        self._heap = self._press.heap(indices), starts

    def add(self, batches: Iterable[GroupedBlock]) -> None:
        with contextlib.closing(merged([self._spelled(batches)], PAGES_PER_BLOCK)) as slices:
            for some in slices:
                self._slices.append(some)
                self.waiting += some.amount
                if sum(own.nbytes for own in self._slices) >= BLOCKS_PER_GROUP * self._job.block_bytes:
                    self._flush()

    def finish(self, metadata: Mapping[str, str]) -> None:
        self._flush()
        self._opened().finish(metadata)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _opened(self) -> pages.PagedFile:
        if self._file is None:
            columns = {"items": pa.large_list(self._labels.type), "count": pa.int64(), "support": pa.float64()}
            schema = pa.schema(({"group": pa.large_string()} if self._grouped else {}) | columns)
            self._file = pages.PagedFile(self._writer.put, schema)
        return self._file

    def _spelled(self, batches: Iterable[GroupedBlock]) -> Iterator[_Slice]:
        for batch in batches:
            with self._job.monitor.phase("format"):
                families = Families(self._press, batch.block, self._heap, 0, Frames.none(len(batch.block)))
            for first, end in portions(families.starts, self._job.block_bytes // PAGES_PER_BLOCK):
                indices, levels = families.text_and_levels(first, end, self._width)
                body = pages.list_body(indices, self._width, levels)
                page = self._pool.submit(pages.data_page, body, len(indices) // self._width)
                own = families.lines[first:end].copy(), batch.block.counts[first:end].copy()
                yield _Slice(
                    page,
                    len(body) + BYTES_PER_FAMILY * (end - first),
                    families.amount(first, end),
                    *own,
                    batch.parts_between(first, end),
                )

    def _flush(self) -> None:
        """Write the rows that wait, as a row group."""
        if not self._slices:
            return
        with self._job.monitor.phase("write"):
            slices, amount, self._slices, self.waiting = self._slices, self.waiting, [], Amount()
            lines = np.concatenate([some.lines for some in slices])
            parts = [part for some in slices for part in some.parts]
            counts = np.concatenate([some.counts for some in slices])
            columns = _group_column(lines, parts) if self._grouped else []
            numbers = _number_columns(lines, counts, parts)
            columns += [[self._dictionary, *(some.page.result() for some in slices)], *numbers]
            self._opened().add_row_group(amount.rows, columns)
        self._writer.advance(amount)


def _group_column(lines: Vector, parts: list[Part]) -> list[list[pages.Page]]:
    places, names = number_labels(part.group for part in parts)
    runs = pages.runs_page(np.repeat(places, [part.families for part in parts]), len(names), lines)
    return [[pages.dictionary_page(arrow_texts(spelling.as_text(names))), runs]]


def _number_columns(lines: Vector, counts: Vector, parts: list[Part]) -> list[list[pages.Page]]:
    """The counts and the supports. A dictionary may not hold a value twice, as some readers take it for a set."""
    distinct, which = ranked(counts)
    count_runs = support_runs = pages.runs_page(which, len(distinct), lines)
    totals = np.array([part.transactions for part in parts])
    supports = distinct / totals[0]
    if (totals != totals[0]).any() or (supports[1:] == supports[:-1]).any():
        supports, which = np.unique(counts / np.repeat(totals, [part.families for part in parts]), return_inverse=True)
        support_runs = pages.runs_page(which, len(supports), lines)
    count_values, support_values = arrow_numbers(distinct.astype(np.int64)), arrow_numbers(supports)
    return [[pages.dictionary_page(count_values), count_runs], [pages.dictionary_page(support_values), support_runs]]
