"""Chunks in a file, read a page at a time and checked against a hash per page.

Reads go straight to the file at known offsets: h5py holds one lock for all files, and would make
the shards take turns.
"""

import itertools
import os
import threading
from typing import IO

import numpy as np
import xxhash

from oclfim.core.arrays import Vector, ceil_div, round_up, run_offsets
from oclfim.core.errors import DiskError, StoreError
from oclfim.core.records import record
from oclfim.store.chunk import Chunk, Wanted, is_bitmap, row_width

HASH_PAGE = 1 << 17
ALIGNMENT = 4096
DIRECTORY = np.dtype([("transactions", "<u4"), ("shift", "<u4"), ("offsets", "<u8", 3), ("sizes", "<u8", 3)])
REBUILD = "Build the store again from its input."


def page_hashes(part: Vector) -> list[int]:
    data = part.reshape(-1).view(np.uint8).data
    return [xxhash.xxh3_64_intdigest(data[at : at + HASH_PAGE]) for at in range(0, len(data), HASH_PAGE)]


class Directory:
    """Where each chunk of a file lies, and its hashes, gathered as the file is written."""

    def __init__(self) -> None:
        self._records: list[tuple[int, int, list[int], list[int]]] = []
        self._hashes: list[int] = []

    def add(self, chunk: Chunk, offsets: list[int]) -> None:
        self._records.append((chunk.transactions, chunk.shift, offsets, [part.nbytes for part in chunk.parts]))
        for part in chunk.parts:
            self._hashes += page_hashes(part)

    def tables(self) -> tuple[Vector, Vector]:
        return np.array(self._records, DIRECTORY), np.array(self._hashes, np.uint64)


class ChunkFile:
    def __init__(self, file: IO[bytes], name: str, directory: Vector, hashes: Vector) -> None:
        self.file, self.name = file, name
        self.folder = os.path.dirname(name)  # stands for the disk, which has one reader thread
        self._lock = threading.Lock()
        pages = ceil_div(directory["sizes"].astype(np.int64), HASH_PAGE)
        first_pages = np.cumsum(pages).reshape(-1, 3) - pages
        self._hashes = hashes
        self.chunks = [
            DiskChunk(self, number, int(transactions), int(shift), offsets.tolist(), sizes.tolist(), first.tolist())
            for number, ((transactions, shift, offsets, sizes), first) in enumerate(
                zip(directory, first_pages, strict=True)
            )
        ]

    def read(self, chunk: "DiskChunk", part: int, first_page: int, end_page: int, into: Vector) -> None:
        """Fill these pages of `into`, which stands for the whole part."""
        start = first_page * HASH_PAGE
        target = into[start : min(end_page * HASH_PAGE, chunk.sizes[part])]
        try:
            received, offset = 0, chunk.offsets[part] + start
            while received < len(target) and (more := self._read_at(offset + received, target[received:])):
                received += more
        except OSError as error:
            raise DiskError(f"{self.name}: cannot be read: {error.strerror}. Check the disk.") from error
        expected = self._hashes[chunk.first_pages[part] :][first_page:end_page].tolist()
        if received < len(target) or page_hashes(target) != expected:
            raise StoreError(f"{self.name}: chunk {chunk.number} is damaged: it does not match its hash. {REBUILD}")

    def _read_at(self, offset: int, into: Vector) -> int:
        if hasattr(os, "preadv"):  # leaves the file's position alone, which h5py uses for the tables
            return os.preadv(self.file.fileno(), [into.data], offset)
        with self._lock:
            self.file.seek(offset)
            return self.file.readinto(into.data)  # type: ignore[attr-defined]


@record
class DiskChunk:
    file: ChunkFile
    number: int
    transactions: int
    shift: int
    offsets: list[int]  # of the index, the bitmaps and the TID values
    sizes: list[int]
    first_pages: list[int]

    @property
    def nbytes(self) -> int:
        """The size of a slot that can take this chunk."""
        return sum(round_up(size, ALIGNMENT) for size in self.sizes)

    def load(self, wanted: Wanted | None, slot: Vector) -> Chunk:
        """Read the pages that hold the wanted rows, or all of them. The chunk ends after the last wanted row."""
        cuts = np.cumsum([round_up(size, ALIGNMENT) for size in self.sizes])
        index_bytes, *data = (part[:size] for part, size in zip(np.split(slot, cuts), self.sizes, strict=False))
        index = self._load_index(wanted, index_bytes)
        counts = index[:, 1].astype(np.int64)
        needed = np.ones(len(index), bool) if wanted is None else wanted.places[index[:, 0]] < wanted.size
        dense = is_bitmap(counts, row_width(self.transactions))
        bitmap_sizes = np.full(dense.sum(), 8 * row_width(self.transactions))
        bitmaps = self._load_rows(1, bitmap_sizes, needed[dense], data[0])
        tid_values = self._load_rows(2, 2 * counts[~dense], needed[~dense], data[1])
        return Chunk(self.transactions, self.shift, index, bitmaps.view(np.uint64), tid_values.view(np.uint16))

    def loaded(self, wanted: Wanted | None = None) -> Chunk:
        """`load`, into memory of its own."""
        return self.load(wanted, np.empty(self.nbytes, np.uint8))

    def read_index(self) -> Vector:
        return self._load_index(None, np.empty(self.sizes[0], np.uint8))

    def _load_index(self, wanted: Wanted | None, into: Vector) -> Vector:
        index = into.view(np.uint32).reshape(-1, 2)
        for page in range(ceil_div(len(into), HASH_PAGE)):
            self.file.read(self, 0, page, page + 1, into)
            loaded = index[: (page + 1) * HASH_PAGE // 8]
            if wanted is not None and loaded[-1, 0] > wanted.last:
                return index[: np.searchsorted(loaded[:, 0], wanted.last, "right")]
        return index

    def _load_rows(self, part: int, sizes: Vector, needed: Vector, into: Vector) -> Vector:
        ends = np.cumsum(sizes)
        pages = ceil_div(len(into), HASH_PAGE) + 1
        opened = np.bincount((ends - sizes)[needed] // HASH_PAGE, minlength=pages)
        closed = np.bincount(ceil_div(ends[needed], HASH_PAGE), minlength=pages)
        in_use = np.cumsum(opened - closed) > 0
        runs = run_offsets(in_use).tolist()
        for first, end in itertools.pairwise(runs):
            if in_use[first]:
                self.file.read(self, part, first, end, into)
        return into[: sizes.sum()]
