"""A store, as the searches see it: chunks, in memory or on disk, and the totals of their items."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from oclfim.core.arrays import Vector
from oclfim.core.labels import Labels
from oclfim.read import ReadSettings
from oclfim.runtime.job import Job
from oclfim.store.chunk import Chunk
from oclfim.store.pages import ChunkFile, Directory, DiskChunk


@dataclass(frozen=True, eq=False)
class Catalog:
    """What is known of the transactions without reading a chunk. Arrays are indexed by item."""

    name: str  # for messages
    layout: str
    transactions: int  # with their weights
    skipped: int
    distinct: int  # items in the input, dropped ones included
    floor: int  # items with a lower count may have been dropped; 1 if none was
    top_count: int  # of the most frequent item; if every item was dropped, at least that
    longest: Sequence[tuple[int, int]]  # the size and the number, from 1 (0 if unknown), of a few longest transactions
    counts: Vector  # int64, with weights
    entries: Vector  # int64: the bits or TIDs of each item in all chunks
    labels: Callable[[Vector], Labels]  # of these items
    settings: ReadSettings | None = None  # how the input was read, where that is known
    rare: Callable[[], tuple[Labels, Vector]] | None = None  # the dropped labels and bounds on their counts, if known


@dataclass(frozen=True, eq=False)
class Store:
    catalog: Catalog
    chunks: Sequence[Chunk | DiskChunk]

    def own_items(self, items: Vector) -> Vector:
        """What the chunks call these items of the catalog. The two differ only when ranks share a store."""
        return items

    @property
    def own_entries(self) -> Vector:
        """The entries in these chunks, per item as they number them."""
        return self.catalog.entries


def hold(chunks: Iterable[Chunk], job: Job) -> list[Chunk | DiskChunk]:
    """Keep chunks for one job: in memory while they fit in a quarter of it, and else in a temporary file."""
    held: list[Chunk] = []
    nbytes, file, directory = 0, None, Directory()
    for chunk in chunks:
        held.append(chunk)
        nbytes += chunk.nbytes
        if nbytes > job.memory // 4 or not job.tuning.resident:
            file = file or job.scratch.file()
            with job.scratch.errors():
                while held:
                    parts, start = held[0].parts, file.tell()
                    directory.add(held.pop(0), [start + sum(part.nbytes for part in parts[:i]) for i in range(3)])
                    file.writelines(part.data for part in parts if part.size)
                file.flush()
    if file is None:
        return list(held)
    return list(ChunkFile(file, f"a temporary file in {job.scratch.folder}", *directory.tables()).chunks)
