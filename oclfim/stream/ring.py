"""The ring: reader threads, one per disk, fill slots with chunks while the devices empty others."""

import collections
import threading
from collections.abc import Callable, Sequence

from oclfim.core.arrays import Slot
from oclfim.core.records import record
from oclfim.store import Chunk, DiskChunk


@record
class Filled:
    number: int  # of the chunk in the store
    chunk: Chunk
    slot: Slot | None  # what to release when the device has done with the chunk


class Ring:
    """One pass over a store. Any thread may take the next chunk, which is how devices share the work."""

    def __init__(
        self,
        chunks: Sequence[Chunk | DiskChunk],
        slots: Sequence[Slot],
        load: Callable[[DiskChunk, Slot], Chunk],
        read_ahead: bool,
    ) -> None:
        self.remaining = len(chunks)  # not yet taken
        self._load = load
        self._changed = threading.Condition()
        self._free = list(slots)
        self._filled = collections.deque(Filled(n, c, None) for n, c in enumerate(chunks) if isinstance(c, Chunk))
        self._error: BaseException | None = None
        self._stopped = False
        by_disk: dict[object, collections.deque[tuple[int, DiskChunk]]] = collections.defaultdict(collections.deque)
        for number, chunk in enumerate(chunks):
            if isinstance(chunk, DiskChunk):
                by_disk[chunk.file.folder if read_ahead else None].append((number, chunk))
        self._on_demand = by_disk.pop(None, collections.deque())
        self._readers = [threading.Thread(target=self._read, args=(own,), daemon=True) for own in by_disk.values()]
        try:
            for reader in self._readers:
                reader.start()
        except BaseException:  # such as Ctrl-C; those that started would wait for a slot for ever
            self.close()
            raise

    def take(self, wait: bool) -> Filled | None:
        """The next chunk. None if the pass is over or, without `wait`, if none is ready."""
        with self._changed:
            while self.remaining and not self._stopped:
                if self._filled:
                    self.remaining -= 1
                    self._changed.notify_all()
                    return self._filled.popleft()
                if not wait:
                    return None
                if self._on_demand and self._free:
                    self._fill(*self._on_demand.popleft(), self._free.pop())
                else:
                    self._changed.wait()
            if self._error:
                raise self._error
            return None

    def release(self, filled: Filled) -> None:
        if filled.slot is not None:
            with self._changed:
                self._free.append(filled.slot)
                self._changed.notify_all()

    def stop(self, error: BaseException | None = None) -> None:
        with self._changed:
            self._stopped, self._error = True, self._error or error
            self._changed.notify_all()

    def close(self) -> None:
        self.stop()
        for reader in self._readers:
            if reader.is_alive():
                reader.join()

    def _read(self, chunks: Sequence[tuple[int, DiskChunk]]) -> None:
        try:
            for number, chunk in chunks:
                with self._changed:
                    self._changed.wait_for(lambda: self._free or self._stopped)
                    if self._stopped:
                        return
                    slot = self._free.pop()
                self._fill(number, chunk, slot)
        except BaseException as error:
            self.stop(error)

    def _fill(self, number: int, chunk: DiskChunk, slot: Slot) -> None:
        filled = Filled(number, self._load(chunk, slot), slot)
        with self._changed:
            self._filled.append(filled)
            self._changed.notify_all()
