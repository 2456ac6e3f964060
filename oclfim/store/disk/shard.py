"""One shard: an HDF5 file of chunks, with a manifest. docs/store.md describes the format."""

import contextlib
import errno
import io
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xxhash

from oclfim.core.arrays import Vector
from oclfim.core.errors import DiskError, StoreError, UsageError
from oclfim.core.json_shapes import COUNT, check_shape
from oclfim.store.chunk import Chunk
from oclfim.store.pages import ALIGNMENT, REBUILD, ChunkFile, Directory

FORMAT = "oclfim store"
VERSION = 1
PARTS = ("index", "bitmaps", "tid_values")
HDF5_VERSIONS = ("v110", "v110")  # from 1.10 on, HDF5 keeps a checksum of all its own metadata
SMALL_OBJECT = 2048  # bytes; aligning anything smaller would mostly store padding
OPEN_REMEDIES = {
    errno.ENOENT: "If it is a link, restore its target.",
    errno.EMFILE: "Each append adds files: raise `ulimit -n`, or build the store again from all of its input.",
}
MANIFEST = {"build": str, "shard": COUNT, "shards": COUNT[1:], "extends": [str], "replaces": [str], "hashes": dict}
FIRST_MANIFEST = {  # what shard 0 adds
    **dict.fromkeys(("transactions", "skipped", "items", "distinct", "floor", "top_count"), COUNT),
    "layout": str,
    "labels": ("integer", "text"),
    "ignore_case": bool,
    "longest": [[COUNT]],
}


def table_hash(table: Vector) -> str:
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(table).reshape(-1).view(np.uint8).data)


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


class ShardWriter:
    """Use it off the main thread: Ctrl-C inside one of HDF5's calls back to Python would also be a failed write."""

    def __init__(self, path: Path) -> None:
        self._folder, self._directory = path.parent, Directory()
        with write_errors(self._folder):
            self._file = _Unfailing(path, "x+")
        alignment = {"alignment_threshold": SMALL_OBJECT, "alignment_interval": ALIGNMENT}
        self._hdf5 = h5py.File(self._file, "w", libver=HDF5_VERSIONS, **alignment)

    def add(self, number: int, chunk: Chunk) -> None:
        group = self._hdf5.create_group(f"chunks/{number:08}")
        parts = chunk.index, chunk.bitmaps.reshape(-1, chunk.width), chunk.tid_values
        datasets = [group.create_dataset(name, data=part) for name, part in zip(PARTS, parts, strict=True)]
        self._directory.add(chunk, [dataset.id.get_offset() or 0 for dataset in datasets])
        self._check()

    def finish(self, manifest: Mapping[str, Any], tables: Mapping[str, Vector]) -> None:
        """Write the metadata, and wait until the disk has everything."""
        directory, hashes = self._directory.tables()
        tables = {"directory": directory, "page_hashes": hashes, **tables}
        text = json.dumps({**manifest, "hashes": {name: table_hash(table) for name, table in tables.items()}})
        encoded = np.frombuffer(text.encode(), np.uint8)
        for name, table in {"manifest": encoded, **tables}.items():
            self._hdf5.create_dataset(name, data=table)
        self._hdf5.attrs.update(format=np.bytes_(FORMAT), version=VERSION, manifest_hash=np.bytes_(table_hash(encoded)))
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


class Shard:
    """An open shard. It stays readable even if a later build removes its name."""

    def __init__(self, path: Path, closer: contextlib.ExitStack) -> None:
        self.path = path
        try:
            self._file = closer.enter_context(open(path, "rb", buffering=0))  # noqa: SIM115
        except OSError as error:
            remedy = OPEN_REMEDIES.get(error.errno or 0, "Check the file and its permissions.")
            kind = DiskError if error.errno == errno.EIO else StoreError
            raise kind(f"{path}: cannot be opened: {error.strerror}. {remedy}") from None
        self.nbytes = os.fstat(self._file.fileno()).st_size
        with self._opened() as hdf5:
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
            check_shape(self.manifest, MANIFEST, "manifest")
            if self.manifest["shard"] == 0:
                check_shape(self.manifest, FIRST_MANIFEST, "manifest")
                is_text = self.manifest["labels"] == "text"
                self.new_items = len(hdf5["labels/offsets" if is_text else "labels/integers"]) - is_text
        self.build: str = self.manifest["build"]
        self.number: int = self.manifest["shard"]
        self.earlier: list[str] = self.manifest["extends"] + self.manifest["replaces"]  # builds

    def tables(self, *names: str) -> list[Vector]:
        with self._opened() as hdf5:
            return [self._checked(hdf5, name, self.manifest["hashes"][name]) for name in names]

    def chunk_file(self) -> ChunkFile:
        return ChunkFile(self._file, str(self.path), *self.tables("directory", "page_hashes"))

    def verify_metadata(self) -> None:
        """Check every table, and that HDF5 finds each chunk where the directory says it is."""
        directory = self.tables("directory", *self.manifest["hashes"])[0]
        with self._opened() as hdf5:
            offsets = [
                [group[part].id.get_offset() or 0 for part in PARTS] for group in hdf5.get("chunks", {}).values()
            ]
        if offsets != directory["offsets"].tolist():
            raise StoreError(f"{self.path}: its chunks are not where its directory says. {REBUILD}")

    @contextlib.contextmanager
    def _opened(self) -> Iterator[h5py.File]:
        try:
            with h5py.File(self._file, "r") as hdf5:
                yield hdf5
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError, OverflowError) as error:
            raise StoreError(f"{self.path}: the file is damaged or cut short ({error}). {REBUILD}") from error

    def _checked(self, hdf5: h5py.File, name: str, expected: str) -> Vector:
        table: Vector = hdf5[name][()]
        if table_hash(table) != expected:
            raise StoreError(f"{self.path}: `{name}` is damaged: it does not match its hash. {REBUILD}")
        return table
