"""Open a store that lies in shards, and check it."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from oclfim.core.errors import DiskError, StoreError
from oclfim.core.monitor import Monitor
from oclfim.core.records import record
from oclfim.runtime.threads import merged
from oclfim.store.disk import folders as files
from oclfim.store.disk import version1
from oclfim.store.disk.contents import Contents, read_contents
from oclfim.store.disk.shard import ShardEntry, StoreFile, head_hash, open_file
from oclfim.store.groups.store import GroupedStore
from oclfim.store.pages import REBUILD, ChunkFile, DiskChunk
from oclfim.store.store import Catalog

ATTEMPTS = 5  # at opening a store whose files are changing


@record
class SavedStore(GroupedStore):
    """Its shards are open, so it stays as it is while the store on disk changes."""

    chunks: Sequence[DiskChunk]
    contents: Contents
    shards: Mapping[str, ChunkFile]  # by file name
    sizes: Mapping[Path, int]  # of the shards and the table of contents

    @property
    def folders(self) -> list[Path]:
        """The folder of each shard of a layer. Folders that were merged are named several times."""
        return [Path(self.shards[shard.name].folder) for shard in self.contents.layers[-1].shards]

    def verify(self, monitor: Monitor) -> None:
        """Read everything, a thread per folder, and raise an error at the first mismatch."""
        self.contents.history()
        for entry in self.contents.shards:
            shard = self.shards[entry.name]
            StoreFile(Path(shard.name), shard.file).verify(entry.directory)

        def check(folder: str) -> Iterator[None]:
            own = [chunk for chunk in self.chunks if chunk.file.folder == folder]
            slot = np.empty(max((chunk.nbytes for chunk in own), default=0), np.uint8)
            for chunk in own:
                chunk.load(None, slot)
                yield

        monitor.begin("verifying", len(self.chunks), " chunks")
        folders = {chunk.file.folder for chunk in self.chunks}
        with contextlib.closing(merged([check(folder) for folder in folders])) as checks:
            for _ in checks:
                monitor.advance()


@contextlib.contextmanager
def open_store(folders: Sequence[Path]) -> Iterator[SavedStore]:
    """Folders may come in any order."""
    for _ in range(ATTEMPTS):
        paths = files.store_files(folders)
        files.allow_open_files(len(paths))
        with contextlib.ExitStack() as closer:
            try:
                store = _open(folders, paths, closer)
            except (StoreError, DiskError):
                if files.store_files(folders) == paths:
                    raise
            else:
                yield store
                return
    raise StoreError(f"{folders[0]}: the store keeps changing. Try again when its builds have ended.")


def _open(folders: Sequence[Path], paths: Sequence[Path], closer: contextlib.ExitStack) -> SavedStore:
    contents, sizes = _find_contents(folders, paths)
    found = _find_shards(folders, paths, contents)
    shards = {}
    for entry in contents.shards:
        path = found[entry.name]
        file = open_file(path, closer)
        _check_identity(path, file, entry)
        shards[entry.name], sizes[path] = ChunkFile(file, str(path), entry.directory, entry.page_hashes), entry.nbytes
    chunks = [
        chunk
        for layer in contents.layers
        for chunk in layer.in_order([shards[own.name].chunks for own in layer.shards])
    ]
    items = contents.items
    catalog = Catalog(
        name=", ".join(map(str, folders)),
        layout=contents.settings.layout,
        transactions=contents.transactions,
        skipped=contents.skipped,
        distinct=len(items.numbers) + contents.dropped,
        floor=contents.floor,
        top_count=contents.top_count,
        longest=contents.longest,
        counts=items.counts,
        entries=items.entries,
        labels=items.labels.__getitem__,
        settings=contents.settings,
        kin=items.kin_among if len(items.kin) else None,
    )
    entries = items.spread(items.entries)
    return SavedStore(catalog, chunks, items.numbers, entries, contents.groups, contents, shards, sizes)


def _find_contents(folders: Sequence[Path], paths: Sequence[Path]) -> tuple[Contents, dict[Path, int]]:
    """The latest table of contents, and the size of its file if it has one."""
    tables = [path for path in paths if path.name.endswith(files.CONTENTS)]
    with contextlib.ExitStack() as closer:
        opened = [StoreFile(path, open_file(path, closer)) for path in tables or filter(files.is_shard, paths)]
        if tables:
            head = files.latest(opened)
            contents, sizes = read_contents(head), {head.path: os.fstat(head.file.fileno()).st_size}
        elif old_shards := [shard for shard in opened if shard.version == 1]:
            contents, sizes = version1.contents_of(old_shards), {}
        else:  # any shards are of a first build that was killed, unless folders were left out
            _check_receipts(paths, [])
            for shard in opened:
                if shard.manifest["shards"] > len(folders):
                    raise files.missing_shard(folders[0], shard.manifest["shards"], files.contents_name(shard.build))
            raise files.no_store(folders[0], files.NoStore)
    _check_receipts(paths, [contents.build, *contents.replaces])
    return contents, sizes


def _check_receipts(paths: Sequence[Path], known_builds: Sequence[str]) -> None:
    for receipt in paths:
        if receipt.suffix == files.RECEIPT and (build := files.build_named(receipt)) not in known_builds:
            raise StoreError(
                f"{receipt.parent}: {receipt.name} shows that the build {build} was committed, and "
                f"{files.contents_name(build)} is missing (in format version 1, {files.shard_name(build, 0)}). Pass "
                "every folder of the store, each with --store, and none of another store; or restore that file; or "
                "go back to the store as it was before, if its files are here, by deleting that .done file from each "
                "folder."
            )


def _find_shards(folders: Sequence[Path], paths: Sequence[Path], contents: Contents) -> dict[str, Path]:
    """Where each shard lies. Every folder must have some."""
    names, found = {entry.name for entry in contents.shards}, dict[str, Path]()
    for path in paths:
        if path.name in names and (twin := found.setdefault(path.name, path)) != path:
            raise StoreError(f"{path} and {twin} are the same shard. Leave one of them out.")
    in_use = {path.parent for path in found.values()}
    idle = [folder for folder in folders if folder not in in_use]
    for path in paths:
        if path.parent in idle and files.is_shard(path) and files.build_named(path) not in contents.replaces:
            raise StoreError(f"{path} belongs to another store than the other folders. Pass one store's folders.")
    for entry in contents.shards:
        if entry.name not in found:
            raise files.missing_shard([*idle, *folders][0], len(contents.layers[0].shards), entry.name)
    if idle:
        raise files.no_store(idle[0])
    return found


def _check_identity(path: Path, file: IO[bytes], entry: ShardEntry) -> None:
    """A quick look that the file is the shard which was written. Its chunks are checked as they are read."""
    try:
        if (os.fstat(file.fileno()).st_size, head_hash(file)) == (entry.nbytes, entry.head_hash):
            return
    except OSError as error:
        raise DiskError(f"{path}: cannot be read: {error.strerror}. Check the disk.") from error
    if StoreFile(path, file).build != files.build_named(path):
        raise StoreError(f"{path}: this file belongs to another store or build. Restore the right one.")
    raise StoreError(f"{path}: the file is damaged, or is a copy of another shard. {REBUILD}")
