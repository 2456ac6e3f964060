"""Rows dealt out by a hash of their key, so that each partition holds whole groups and is small."""

import itertools
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import offsets_of, portions
from oclfim.read.cells.columns import one_array, to_arrow
from oclfim.read.cells.hashes import hashes_of
from oclfim.runtime.job import Job

WAYS = 256  # a byte of the hash chooses among them
GROUPING_FACTOR = 8  # times their size, that rows take while they are grouped
JOINED_BYTES = 1 << 20  # up to which small partitions are grouped together, as each batch costs some launches
DEEPEST = 5  # what is still too large after this many deals is one key


class Partitions:
    """Holds what the budget can spare, and puts the rest in a temporary file."""

    def __init__(self, job: Job, depth: int = 0, ways: int = WAYS) -> None:
        self._job, self._depth = job, depth
        self._run_bytes = job.block_bytes  # dealt at a time
        self._most_bytes = job.tuning.block_bytes or job.work_bytes // GROUPING_FACTOR  # grouped at a time
        self._lease = job.budget.lease()
        self._spills = depth > 0 or bool(job.tuning.block_bytes)
        self._pending: list[pa.Table] = []
        self._pending_bytes = 0
        self._pieces: list[list[pa.Table | tuple[int, int]]] = [[] for _ in range(ways)]
        self._sizes = np.zeros(ways, np.int64)  # in bytes
        self._file: IO[bytes] | None = None
        self._schema: pa.Schema = None
        self.rows = 0

    def add(self, table: pa.Table) -> None:
        """The key is the first column: strings, or numbers of 64 bits."""
        if len(table):
            self._pending.append(table)
            self._pending_bytes += table.nbytes
            self.rows += len(table)
        if self._pending_bytes > self._run_bytes:
            self._deal()

    def tables(self) -> Iterator[pa.Table]:
        """Every row once, and all those of a key together."""
        if self._schema is None:
            yield from [pa.concat_tables(self._pending)] if self._pending else []
            return
        self._deal()
        for first, end in portions(offsets_of(self._sizes), min(JOINED_BYTES, self._most_bytes)):
            nbytes = int(self._sizes[first:end].sum())
            if not nbytes:
                continue
            pieces = map(self._load, itertools.chain.from_iterable(self._pieces[first:end]))
            self._pieces[first:end] = [[] for _ in range(first, end)]
            if nbytes > self._most_bytes and self._depth < DEEPEST:
                finer = Partitions(self._job, self._depth + 1, min(WAYS, 2 + 2 * nbytes // self._most_bytes))
                for piece in pieces:
                    finer.add(piece)
                yield from finer.tables()
            else:
                beyond = max(0, GROUPING_FACTOR * nbytes - self._job.work_bytes)
                with self._job.budget.lease().hold(beyond, "the rows of one transaction", "check --id-column"):
                    yield pa.concat_tables(pieces)
        self._lease.release()
        if self._file is not None:
            self._file.close()

    def _deal(self) -> None:
        if not self._pending:
            return
        table = pa.concat_tables(self._pending).combine_chunks()
        self._pending, self._pending_bytes, self._schema = [], 0, table.schema
        ways = (hashes_of(one_array(table[0])) >> np.uint64(56 - 8 * self._depth)).astype(np.uint8)
        if len(self._pieces) < WAYS:
            ways %= len(self._pieces)
        table = table.take(to_arrow(np.argsort(ways, kind="stable")))
        self._spills = self._spills or not self._lease.try_add(table.nbytes)
        for way, (first, end) in enumerate(itertools.pairwise(offsets_of(np.bincount(ways)).tolist())):
            if end > first:
                piece = table.slice(first, end - first)
                self._sizes[way] += piece.nbytes
                self._pieces[way].append(self._save(piece) if self._spills else piece)

    def _save(self, piece: pa.Table) -> tuple[int, int]:
        self._file = self._file or self._job.scratch.file()
        with self._job.scratch.errors():
            return self._file.tell(), self._file.write(piece.to_batches()[0].serialize())

    def _load(self, piece: pa.Table | tuple[int, int]) -> pa.Table:
        if isinstance(piece, pa.Table) or self._file is None:
            return piece
        with self._job.scratch.errors():
            self._file.seek(piece[0])
            message = pa.py_buffer(self._file.read(piece[1]))
        return pa.Table.from_batches([pa.ipc.read_record_batch(message, self._schema)])
