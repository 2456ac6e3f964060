"""Put a change on disk, so that the store changes whole or not at all. See folders.py for the protocol."""

import collections
import contextlib
import errno
import functools
import operator
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock

from oclfim.core.errors import DiskError, StoreError
from oclfim.core.monitor import Monitor
from oclfim.core.sizes import format_size
from oclfim.runtime.files import restrict_like
from oclfim.runtime.threads import Stream, merged
from oclfim.store.chunk import Chunk
from oclfim.store.disk import folders as files
from oclfim.store.disk.contents import Contents, Layer
from oclfim.store.disk.saved import SavedStore
from oclfim.store.disk.shard import FileWriter, ShardWriter, StoreFile, open_file, write_errors

PARTIAL = ".part"
LOCK = ".oclfim.lock"
OWNER = stat.S_IRUSR | stat.S_IWUSR


@contextlib.contextmanager
def locked(folders: Sequence[Path]) -> Iterator[None]:
    """Keep other changes out. This creates the folders."""
    mode = _Privacy(files.store_files(folders)).mode
    with contextlib.ExitStack() as locks:
        for folder in folders:
            with write_errors(folder):
                folder.mkdir(parents=True, exist_ok=True)
                try:
                    how: dict[str, Any] = {} if mode is None else {"mode": mode | OWNER}
                    locks.enter_context(filelock.FileLock(folder / LOCK, timeout=0, **how))
                except filelock.Timeout:
                    raise StoreError(f"{folder}: another build is writing here. Wait for it to end.") from None
                for leftover in folder.glob(f".oclfim-*{PARTIAL}"):  # of a change that was killed
                    leftover.unlink()
        yield


class Commit:
    """The files of one change to `old`, or of a build that replaces whatever is there. The folders must be locked."""

    def __init__(self, folders: Sequence[Path], old: SavedStore | None, monitor: Monitor) -> None:
        present = files.store_files(folders)
        self._monitor, self._privacy = monitor, _Privacy(present)
        self._folders = old.folders if old else folders
        self._before = present if old is None else _related(present, old)
        self._written: list[Path] = []
        self.build = os.urandom(8).hex()
        self.replaces = sorted({*map(files.build_named, self._before), *([old.contents.build] if old else [])})

    def check_space(self, nbytes: int) -> None:
        disks = [folder.stat().st_dev for folder in self._folders]
        for folder, disk in zip(self._folders, disks, strict=True):
            needed, free = nbytes * disks.count(disk) // len(disks), shutil.disk_usage(folder).free
            if needed > free:
                raise DiskError(
                    f"{folder}: the store needs about {format_size(needed)} on this disk, and {format_size(free)} is "
                    "free. Free some space, add a --store folder on another disk, or pass a threshold to drop rare "
                    "items."
                )

    def run(self, steps: Stream[None], contents: Callable[[], Contents]) -> None:
        """Take the steps, which call `write_layer`; commit the contents that result; and remove what they replace."""
        table, kept = self._folders[0] / files.contents_name(self.build), set[str]()

        def write() -> Stream[None]:
            yield from steps
            new = contents()
            kept.update(shard.name for shard in new.shards)
            manifest, tables = new.manifest(), new.tables()
            with (
                self._monitor.disk(),
                contextlib.closing(FileWriter(self._create(table), table.parent, manifest, tables)) as writer,
            ):
                writer.finish()

        try:
            with contextlib.closing(merged([write()])) as written:
                collections.deque(written, maxlen=0)
            _rename([path for path in self._written if path != table])
            _rename([table])
        finally:
            _remove([*map(_partial, self._written), *([] if os.path.exists(table) else self._written)])
        for folder in dict.fromkeys(self._folders):
            with contextlib.suppress(OSError):  # the store is whole without it
                os.close(self._privacy.create(folder / files.receipt_name(self.build)))
        _remove(sorted((path for path in self._before if path.name not in kept), key=files.is_shard))

    def write_layer(self, chunks: Iterable[Chunk], first: int, layers: list[Layer]) -> Stream[None]:
        """Add a layer to `layers`. It yields after each chunk, which is when it can be stopped."""
        count = len(self._folders)
        about = {"build": self.build, "shards": count, "replaces": self.replaces}
        with contextlib.ExitStack() as closer:
            writers = []
            for number, folder in enumerate(self._folders, len(self._written)):
                path = folder / files.shard_name(self.build, number)
                writer = ShardWriter(self._create(path), path, about | {"shard": number})
                writers.append(closer.enter_context(contextlib.closing(writer)))
            for number, chunk in enumerate(chunks):
                with self._monitor.disk():
                    writers[(first + number) % count].add(number, chunk)
                yield
            with self._monitor.disk():
                for writer in writers:
                    writer.finish()
            layers.append(Layer([writer.entry() for writer in writers], first % count))

    def _create(self, path: Path) -> int:
        self._written.append(path)
        with write_errors(path.parent):
            return self._privacy.create(_partial(path))


class _Privacy:
    """Makes files that are no more readable than any shard or table of contents that is there already."""

    def __init__(self, present: Sequence[Path]) -> None:
        modes = {}
        for path in present:
            with contextlib.suppress(OSError):
                if path.suffix != files.RECEIPT:
                    modes[path] = stat.S_IMODE(path.stat().st_mode)
        self.mode = functools.reduce(operator.and_, modes.values()) if modes else None
        self._model = min(modes, key=lambda path: modes[path].bit_count(), default=None)

    def create(self, path: Path) -> int:
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        descriptor = os.open(path, flags, 0o666 if self._model is None else OWNER)
        if self._model is not None:
            restrict_like(descriptor, self._model)
            with contextlib.suppress(OSError):  # some file systems have no modes
                os.chmod(path, os.fstat(descriptor).st_mode & (self.mode or 0))
        return descriptor


def _related(present: Sequence[Path], old: SavedStore) -> list[Path]:
    """The files of this store, and what its killed changes left behind. Another store's shards are left alone."""
    own = {old.contents.build, *old.contents.replaces}

    def follows_it(path: Path) -> bool:
        with contextlib.suppress(StoreError, DiskError), contextlib.ExitStack() as closer:
            return not own.isdisjoint(StoreFile(path, open_file(path, closer)).earlier)
        return False

    return [
        path
        for path in present
        if not files.is_shard(path) or path.name in old.shards or files.build_named(path) in own or follows_it(path)
    ]


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}{PARTIAL}")


def _rename(paths: Sequence[Path]) -> None:
    """Give whole files their names, and make that survive a power cut, where the system can."""
    for path in paths:
        with write_errors(path.parent):
            _partial(path).rename(path)
    for folder in dict.fromkeys(path.parent for path in paths) if os.name == "posix" else ():
        with write_errors(folder):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno != errno.EINVAL:
                    raise
            finally:
                os.close(descriptor)


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            path.unlink()
