"""A store, as the searches see it: chunks, in memory or on disk, and the totals of their items."""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.labels import Labels
from oclfim.core.records import record
from oclfim.device import Array
from oclfim.read import ReadSettings
from oclfim.runtime.job import Job
from oclfim.store.chunk import Chunk
from oclfim.store.pages import ChunkFile, Directory, DiskChunk


@record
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
    kin: Callable[[Vector], Vector] | None = None  # among these items, the places [pairs, 2] of each and an ancestor


@record
class Store:
    catalog: Catalog
    chunks: Sequence[Chunk | DiskChunk]

    def own_items(self, items: Vector) -> Vector:
        """What the chunks call these items of the catalog. The two differ only in a `RenumberedStore`."""
        return items

    @property
    def own_entries(self) -> Vector:
        """The entries in these chunks, per item as they number them."""
        return self.catalog.entries


def hold(chunks: Iterable[Chunk], job: Job) -> list[Chunk | DiskChunk]:
    """Keep chunks for one job: on their device while it has room, then in memory, and else all in a temporary file."""
    return _Held(chunks, job)


class _Held(list[Chunk | DiskChunk]):
    """A list whose leases last as long as it does."""

    def __init__(self, chunks: Iterable[Chunk], job: Job) -> None:
        self._in_memory, self._on_device = job.budget.lease(), job.device_budget.lease()
        file, directory = None, Directory()
        for chunk in chunks:
            if self._keep(chunk, job) and file is None and job.tuning.resident:
                continue
            file = file or job.scratch.file()
            with job.scratch.errors():
                while self:
                    oldest = cast(Chunk, self.pop(0)).on_host()
                    sizes = [part.nbytes for part in oldest.parts]
                    directory.add(oldest, (file.tell() + offsets_of(sizes)[:-1]).tolist())
                    file.writelines(part.data for part in oldest.parts if part.size)
                file.flush()
            self._in_memory.release()
            self._on_device.release()
        if file is not None:
            self.extend(ChunkFile(file, f"a temporary file in {job.scratch.folder}", *directory.tables()).chunks)

    def _keep(self, chunk: Chunk, job: Job) -> bool:
        """Add the chunk, and say whether there is room for it."""
        alone = len(job.devices) == 1  # or the others would have to fetch it
        stays = isinstance(chunk.bitmaps, Array) and alone and self._on_device.try_add(chunk.nbytes)
        self.append(chunk if stays else chunk.on_host())
        return self._in_memory.try_add(2 * chunk.index.nbytes if stays else chunk.index.nbytes + chunk.nbytes)
