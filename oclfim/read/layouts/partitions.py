"""Rows dealt out by a hash of their key, so that each partition holds whole groups and is small."""

import itertools
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.errors import LimitError
from oclfim.read.formats.columns import one_array, string_parts, to_arrow, to_numpy
from oclfim.runtime.job import Job

WAYS = 256  # a byte of the hash chooses among them
DEEPEST = 5  # what is still too large after this many deals is one key
MIXER = 0x9E3779B97F4A7C15
HASHED_WORDS = 12  # of a long key, besides its last
MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


class Partitions:
    """Holds up to a sixth of the job's memory, and puts the rest in a temporary file."""

    def __init__(self, job: Job, depth: int = 0, ways: int = WAYS) -> None:
        self._job, self._depth = job, depth
        self._run_bytes = job.block_bytes  # dealt at a time
        self._most_bytes = job.tuning.block_bytes or job.memory // 32  # grouped at a time, in several times the room
        self._room = (job.tuning.block_bytes or job.memory // 6) if depth == 0 else 0
        self._pending: list[pa.Table] = []
        self._pending_bytes = 0
        self._pieces: list[list[pa.Table | tuple[int, int]]] = [[] for _ in range(ways)]
        self._sizes = np.zeros(ways, np.int64)  # in bytes
        self._file: IO[bytes] | None = None
        self._schema: pa.Schema = None
        self.rows = 0

    def add(self, table: pa.Table) -> None:
        """The key is the first column: strings, or int64."""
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
        for way in np.flatnonzero(self._sizes):
            pieces, self._pieces[way] = map(self._load, self._pieces[way]), []
            if self._sizes[way] > self._most_bytes and self._depth < DEEPEST:
                finer = Partitions(self._job, self._depth + 1, min(WAYS, 2 + 2 * self._sizes[way] // self._most_bytes))
                for piece in pieces:
                    finer.add(piece)
                yield from finer.tables()
            elif self._sizes[way] > self._job.memory // 8:
                raise LimitError(
                    "one transaction has too many rows for --memory. Check --id-column, or raise --memory."
                )
            else:
                yield pa.concat_tables(pieces)
        if self._file is not None:
            self._file.close()

    def _deal(self) -> None:
        if not self._pending:
            return
        table = pa.concat_tables(self._pending).combine_chunks()
        self._pending, self._pending_bytes, self._schema = [], 0, table.schema
        ways = (_hashes(one_array(table[0])) >> np.uint64(56 - 8 * self._depth)).astype(np.uint8)
        if len(self._pieces) < WAYS:
            ways %= len(self._pieces)
        table = table.take(to_arrow(np.argsort(ways, kind="stable")))
        self._room -= table.nbytes
        for way, (first, end) in enumerate(itertools.pairwise(offsets_of(np.bincount(ways)).tolist())):
            if end > first:
                piece = table.slice(first, end - first)
                self._sizes[way] += piece.nbytes
                self._pieces[way].append(piece if self._room >= 0 else self._save(piece))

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


def _hashes(keys: pa.Array) -> Vector:
    """Equal for equal keys, wherever they lie. Only the spread depends on its quality, and never the answer."""
    if keys.type == pa.int64():
        return _mixed(to_numpy(keys).astype(np.uint64))
    text, offsets = string_parts(keys)
    padded = np.concatenate((text, np.zeros(8, np.uint8)))
    # The eight bytes from each place. NumPy gathers them faster as bytes than as numbers that are not aligned.
    words = np.ndarray(len(text) + 1, "V8", padded, strides=(1,))
    starts, ends, sizes = offsets[:-1], offsets[1:], np.diff(offsets)
    hashes = _mixed(words[starts].view(np.uint64) & MASKS.take(sizes, mode="clip"))
    for word in range(1, min(HASHED_WORDS + 1, (int(sizes.max()) + 7) // 8)):
        longer = np.flatnonzero(sizes > 8 * word)
        last = ends[longer] - 8
        places = np.minimum(starts[longer] + 8 * word, last) if word < HASHED_WORDS else last
        hashes[longer] = _mixed(hashes[longer] ^ words[places].view(np.uint64))
    return hashes


def _mixed(values: Vector) -> Vector:
    values *= np.uint64(MIXER)
    values ^= values >> np.uint64(32)
    values *= np.uint64(MIXER)
    return values
