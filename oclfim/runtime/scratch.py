"""Temporary files, and a queue of arrays that spills into one."""

import collections
import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import DiskError, UsageError
from oclfim.runtime.budget import Budget


class Scratch:
    """A job's temporary files. They have no name, so they are private and vanish however the process ends."""

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        if folder is not None and not os.path.isdir(folder):
            raise UsageError(f"--temp-dir {os.fspath(folder)} is not a folder. Create it, or name another.")
        if folder is not None and not os.access(folder, os.W_OK | os.X_OK):
            raise UsageError(f"--temp-dir {os.fspath(folder)} cannot be written to. Name another folder.")
        self._chosen = folder
        self._files: list[IO[bytes]] = []

    @property
    def folder(self) -> str:
        if self._chosen is not None:
            return os.fspath(self._chosen)
        # /tmp is often held in memory, and /var/tmp is not.
        on_disk = not os.environ.get("TMPDIR") and os.access("/var/tmp", os.W_OK)
        return "/var/tmp" if on_disk else tempfile.gettempdir()

    def file(self) -> IO[bytes]:
        with self.errors():
            file = tempfile.TemporaryFile(prefix="oclfim-", dir=self.folder)  # noqa: SIM115
        self._files.append(file)
        return file

    @contextlib.contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DiskError(
                f"{self.folder}: cannot keep temporary data: {error.strerror or error}. "
                "Free some space, or pass --temp-dir with another folder."
            ) from error

    def close(self) -> None:
        for file in self._files:
            _discard(file)


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # flushing to a full disk, when nobody wants the data
        file.close()


class Spool:
    """Records of arrays, kept in order: in memory while a budget can spare them, and from then on all on disk."""

    def __init__(self, scratch: Scratch, budget: Budget | None) -> None:
        """Without a budget, every record goes to disk."""
        self._scratch, self._lease = scratch, (budget or Budget(0)).lease()
        self._held: collections.deque[Sequence[Vector]] = collections.deque()
        self._shapes: list[list[tuple[tuple[int, ...], np.dtype]]] = []
        self._file: IO[bytes] | None = None
        self.nbytes = 0

    @property
    def spilled(self) -> bool:
        return self._file is not None

    def append(self, *record: Vector) -> None:
        self._held.append(record)
        self.nbytes += sum(array.nbytes for array in record)
        if self.spilled or not self._lease.try_hold(self.nbytes):
            self.spill()

    def spill(self) -> None:
        self._file = self._file or self._scratch.file()
        with self._scratch.errors():
            self._file.seek(0, os.SEEK_END)  # a reading may have stopped part of the way
            while self._held:
                record = self._held.popleft()
                self._shapes.append([(array.shape, array.dtype) for array in record])
                self._file.writelines(np.ascontiguousarray(array).data for array in record if array.size)
            self._file.flush()
        self._lease.release()

    def records(self, last_time: bool = False) -> Iterator[Sequence[Vector]]:
        """Yield every record. On the last reading, each is let go as soon as it has been used."""
        if self._file is not None:
            yield from self._read(self._file)
            if last_time:
                self.close()
        elif last_time:
            while self._held:
                self._lease.try_hold(self._lease.nbytes - sum(array.nbytes for array in self._held[0]))
                yield self._held.popleft()
        else:
            yield from self._held

    def close(self) -> None:
        self._held.clear()
        self._lease.release()
        if self._file is not None:
            _discard(self._file)

    def _read(self, file: IO[bytes]) -> Iterator[Sequence[Vector]]:
        position = 0
        for shapes in self._shapes:
            record = [np.empty(shape, dtype) for shape, dtype in shapes]
            with self._scratch.errors():
                file.seek(position)
                position += sum(file.readinto(array.data) for array in record if array.size)  # type: ignore[attr-defined]
            yield record
