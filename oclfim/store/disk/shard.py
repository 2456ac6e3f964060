"""One file of a store: HDF5, with a manifest and checked tables. docs/store.md describes the format."""

import contextlib
import errno
import io
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
import xxhash

from oclfim.core.arrays import Vector
from oclfim.core.errors import DiskError, StoreError, UsageError
from oclfim.core.json_shapes import COUNT, check_shape
from oclfim.core.records import record
from oclfim.store.chunk import Chunk
from oclfim.store.pages import ALIGNMENT, REBUILD, Directory

FORMAT = "oclfim store"
VERSION = 2
PARTS = ("index", "bitmaps", "tid_values")
HDF5_VERSIONS = ("v110", "v110")  # from 1.10 on, HDF5 keeps a checksum of all its own metadata
SMALL_OBJECT = 2048  # bytes; aligning anything smaller would mostly store padding
OPEN_REMEDIES = {
    errno.ENOENT: "If it is a link, restore its target.",
    errno.EMFILE: "The store has many files: raise `ulimit -n`, or build it again from all of its input.",
}
MANIFEST = {"build": str, "shards": COUNT[1:], "replaces": [str], "hashes": dict}  # what that of every file has
HEAD_BYTES = 1024  # of a shard, which hold its version and the hash of its manifest


def table_hash(table: Vector) -> str:
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(table).reshape(-1).view(np.uint8).data)


def head_hash(file: IO[bytes]) -> int:
    file.seek(0)
    return xxhash.xxh3_64_intdigest(file.read(HEAD_BYTES))


@record
class ShardEntry:
    """All that a run needs to know of a shard, so that it can read chunks without going through HDF5."""

    name: str
    nbytes: int
    head_hash: int
    directory: Vector  # of pages.DIRECTORY
    page_hashes: Vector


class _Unfailing(io.FileIO):
    """A file that remembers a failed write instead of raising it: HDF5 cannot close a file after one."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        with self._noting():
            while len(rest) and not self.error:
                rest = rest[super().write(rest) :]
        return size

    def truncate(self, size: int | None = None) -> int:
        with self._noting():
            super().truncate(size)
        return size or 0

    @contextlib.contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = self.error or error


@contextlib.contextmanager
def write_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EEXIST, errno.ENOTDIR, errno.EACCES, errno.EROFS):
            raise UsageError(
                f"{folder}: cannot write the store: {error.strerror}. Pass --store a folder that you can write to."
            ) from None
        raise DiskError(
            f"{folder}: cannot write the store: {error.strerror or error}. "
            "Check the folder's free space. Any older store is unchanged."
        ) from error


class FileWriter:
    """Use it off the main thread: Ctrl-C inside one of HDF5's calls back to Python would also be a failed write."""

    def __init__(
        self, descriptor: int, folder: Path, manifest: Mapping[str, Any], tables: Mapping[str, Vector]
    ) -> None:
        """It takes over the descriptor of a new file in `folder`."""
        self._folder, self._file = folder, _Unfailing(descriptor, "r+")
        alignment = {"alignment_threshold": SMALL_OBJECT, "alignment_interval": ALIGNMENT}
        self._hdf5 = h5py.File(self._file, "w", libver=HDF5_VERSIONS, **alignment)
        text = json.dumps({**manifest, "hashes": {name: table_hash(table) for name, table in tables.items()}})
        encoded = np.frombuffer(text.encode(), np.uint8)
        self._hdf5.attrs.update(format=np.bytes_(FORMAT), version=VERSION, manifest_hash=np.bytes_(table_hash(encoded)))
        for name, table in {"manifest": encoded, **tables}.items():
            self._hdf5.create_dataset(name, data=table)

    def finish(self) -> None:
        """Wait until the disk has everything."""
        self._hdf5.close()
        self._check()
        with write_errors(self._folder):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._hdf5.close()
        self._file.close()

    def _check(self) -> None:
        with write_errors(self._folder):
            if self._file.error:
                raise self._file.error


class ShardWriter(FileWriter):
    def __init__(self, descriptor: int, path: Path, manifest: Mapping[str, Any]) -> None:
        """`path` is what the shard will be called."""
        super().__init__(descriptor, path.parent, manifest, {})
        self._name, self._directory = path.name, Directory()

    def add(self, number: int, chunk: Chunk) -> None:
        group = self._hdf5.create_group(f"chunks/{number:08}")
        index, bitmaps, tid_values = chunk.parts
        parts = index, bitmaps.reshape(-1, chunk.width), tid_values
        datasets = [group.create_dataset(name, data=part) for name, part in zip(PARTS, parts, strict=True)]
        self._directory.add(chunk, [dataset.id.get_offset() or 0 for dataset in datasets])
        self._check()

    def entry(self) -> ShardEntry:
        """Of the finished shard."""
        size = os.fstat(self._file.fileno()).st_size
        return ShardEntry(self._name, size, head_hash(self._file), *self._directory.tables())


def open_file(path: Path, closer: contextlib.ExitStack) -> IO[bytes]:
    """It stays readable even if a later change removes its name."""
    try:
        return closer.enter_context(open(path, "rb", buffering=0))
    except OSError as error:
        remedy = OPEN_REMEDIES.get(error.errno or 0, "Check the file and its permissions.")
        kind = DiskError if error.errno == errno.EIO else StoreError
        raise kind(f"{path}: cannot be opened: {error.strerror}. {remedy}") from None


class StoreFile:
    """A shard or a table of contents, of any version, read through HDF5."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path, self.file = path, file
        with self.opened() as hdf5:
            if hdf5.attrs.get("format") != FORMAT.encode():
                raise StoreError(f"{path}: this is not a shard of an oclfim store. Move it out of the folder.")
            self.version = int(hdf5.attrs["version"])
            if self.version > VERSION:
                raise StoreError(
                    f"{path}: the store has format version {self.version}, and this oclfim reads up to "
                    f"{VERSION}. Upgrade oclfim."
                )
            text = self._checked(hdf5, "manifest", hdf5.attrs["manifest_hash"].decode())
            self.manifest: dict[str, Any] = json.loads(text.tobytes())
            check_shape(self.manifest, MANIFEST | ({"extends": [str]} if self.version == 1 else {}), "manifest")
        self.build: str = self.manifest["build"]
        self.earlier: list[str] = self.manifest["replaces"] + (self.manifest["extends"] if self.version == 1 else [])

    def tables(self, *names: str) -> list[Vector]:
        with self.opened() as hdf5:
            return [self._checked(hdf5, name, self.manifest["hashes"][name]) for name in names]

    def verify(self, directory: Vector) -> None:
        """Check every table, and that HDF5 finds each chunk where the directory says it is."""
        self.tables(*self.manifest["hashes"])
        with self.opened() as hdf5:
            offsets = [
                [group[part].id.get_offset() or 0 for part in PARTS] for group in hdf5.get("chunks", {}).values()
            ]
        if offsets != directory["offsets"].tolist():
            raise StoreError(f"{self.path}: its chunks are not where its directory says. {REBUILD}")

    def at_odds(self) -> StoreError:
        return StoreError(f"{self.path}: its manifest does not fit the store's data. {REBUILD}")

    @contextlib.contextmanager
    def opened(self) -> Iterator[h5py.File]:
        with self.reading(), h5py.File(self.file, "r") as hdf5:
            yield hdf5

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Whatever goes wrong while this file's bytes are interpreted means that it is damaged."""
        try:
            yield
        except (OSError, LookupError, ValueError, TypeError, RuntimeError, AttributeError, OverflowError) as error:
            raise StoreError(f"{self.path}: the file is damaged or cut short ({error}). {REBUILD}") from error

    def _checked(self, hdf5: h5py.File, name: str, expected: str) -> Vector:
        table: Vector = hdf5[name][()]
        if table_hash(table) != expected:
            raise StoreError(f"{self.path}: `{name}` is damaged: it does not match its hash. {REBUILD}")
        return table
