"""Find the shards of a store in its folders.

A build writes one shard to each folder, and renames shard 0 into place last: that one rename commits it.
Its manifest names the builds that it extends or replaces, so whatever a crash leaves behind, exactly one
committed build is the latest. Then it leaves a receipt in each folder. Without one, the loss of the newest
shard 0 would look like a crash before the commit, and the store would silently go back in time.
"""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from oclfim.core.errors import DiskError, StoreError, UsageError
from oclfim.store.disk.shard import Shard

FILE_NAME = re.compile(r"oclfim-([0-9a-f]{16})(-\d+\.h5|\.done)")  # strict, as a build removes what matches
RECEIPT = ".done"
SPARE_FILES = 256  # that the rest of the process may have open
ATTEMPTS = 5  # at opening a store whose files are changing

Layer = list[Shard]  # the shards of one build or append, by number


def as_folders(store: Any) -> list[Path]:
    names = list(store) if isinstance(store, Iterable) and not isinstance(store, str) else [store]
    if not names or not all(isinstance(name, str | os.PathLike) and name for name in names):
        raise UsageError("name the store's folder with --store DIR, once for each disk.")
    folders = list(map(Path, names))
    for folder in folders:
        if os.path.exists(folder) and not os.path.isdir(folder):
            raise UsageError(f"{folder}: this is a file, and a store lies in folders. Pass a folder to --store.")
    if len({os.path.realpath(folder) for folder in folders}) < len(folders):
        raise UsageError("the same folder is given to --store twice. Name each folder once.")
    return folders


def shard_name(build: str, number: int) -> str:
    return f"oclfim-{build}-{number}.h5"


def receipt_name(build: str) -> str:
    return f"oclfim-{build}{RECEIPT}"


def build_named(path: Path) -> str:
    return path.name.split("-")[1].removesuffix(RECEIPT)


def store_files(folders: Sequence[Path]) -> list[Path]:
    """The shards and receipts in these folders."""
    paths: list[Path] = []
    for folder in folders:
        try:
            paths += [folder / name for name in sorted(os.listdir(folder)) if FILE_NAME.fullmatch(name)]
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise StoreError(f"{folder}: cannot be read: {error.strerror}. Check its permissions.") from None
    return paths


def open_layers(folders: Sequence[Path], closer: contextlib.ExitStack) -> list[Layer]:
    """The store's build and then its appends. Folders may come in any order."""
    for _ in range(ATTEMPTS):
        paths = store_files(folders)
        _allow_open_files(len(paths))
        with contextlib.ExitStack() as attempt:
            try:
                layers = _layers(folders, [Shard(path, attempt) for path in paths if path.suffix != RECEIPT])
                _check_receipts([path for path in paths if path.suffix == RECEIPT], layers[-1][0])
            except (StoreError, DiskError):
                if store_files(folders) == paths:
                    raise
            else:
                closer.push(attempt.pop_all())
                return layers
    raise StoreError(f"{folders[0]}: the store keeps changing. Try again when its builds have ended.")


def _allow_open_files(count: int) -> None:
    """Every shard stays open, and three years of daily appends pass the usual soft limit."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = count + SPARE_FILES if hard == resource.RLIM_INFINITY else min(hard, count + SPARE_FILES)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _check_receipts(receipts: Sequence[Path], head: Shard) -> None:
    for receipt in receipts:
        if build_named(receipt) not in (head.build, *head.earlier):
            raise StoreError(
                f"{receipt.parent}: {shard_name(build_named(receipt), 0)} is missing, and {receipt.name} shows that "
                "it was part of the store. Restore it, or do without it by deleting that .done file from each folder."
            )


def _layers(folders: Sequence[Path], shards: list[Shard]) -> list[Layer]:
    for folder in folders:
        if not any(shard.path.parent == folder for shard in shards):
            raise StoreError(
                f"{folder}: there is no store here, or its shard is missing. "
                f"Check the path, or run `oclfim build INPUT --store {folder}`."
            )
    known: dict[tuple[str, int], Shard] = {}
    for shard in shards:
        if (twin := known.setdefault((shard.build, shard.number), shard)) is not shard:
            raise StoreError(f"{shard.path} and {twin.path} are the same shard. Leave one of them out.")
    heads = [shard for shard in shards if shard.number == 0]
    outdated = {build for head in heads for build in head.earlier}
    latest = [head for head in heads if head.build not in outdated]
    if len(latest) > 1:
        raise StoreError(f"{latest[0].path} and {latest[1].path} belong to different stores. Leave one of them out.")
    head = latest[0] if latest else shards[0]
    builds, count = [*head.manifest["extends"], head.build], head.manifest["shards"]
    for folder in folders:
        own = [shard for shard in shards if shard.path.parent == folder]
        if not any(shard.build in builds for shard in own):
            raise StoreError(f"{own[0].path} belongs to another store than {head.path}. Pass one store's folders.")
    for build in builds:
        for number in range(count):
            if (build, number) not in known:
                raise StoreError(
                    f"{head.path.parent}: the store has {count} shard{'s' * (count > 1)}, and "
                    f"{shard_name(build, number)} is missing. Pass every folder of the store, each with --store."
                )
    return [[known[build, number] for number in range(count)] for build in builds]
