"""The files in a store's folders, and which of several tables of contents is the store's.

A change writes its shards, and then renames a new table of contents into place: that one rename commits it. The
table names the builds that it replaces, so whatever a crash leaves behind, exactly one table is the latest. Then the
change leaves a receipt in each folder. Without one, the loss of the newest table would look like a crash before the
commit, and a stale copy of its folder would silently take the store back in time.
"""

import contextlib
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from oclfim.core.errors import StoreError, UsageError
from oclfim.runtime.files import STORE_FILE
from oclfim.store.disk.shard import StoreFile

CONTENTS, RECEIPT = "-contents.h5", ".done"
SPARE_FILES = 256  # that the rest of the process may have open


class NoStore(StoreError):
    """No folder holds any part of a store that was ever committed."""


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


def contents_name(build: str) -> str:
    return f"oclfim-{build}{CONTENTS}"


def receipt_name(build: str) -> str:
    return f"oclfim-{build}{RECEIPT}"


def build_named(path: Path) -> str:
    return path.name.split("-")[1].removesuffix(RECEIPT)


def is_shard(path: Path) -> bool:
    return not path.name.endswith((CONTENTS, RECEIPT))


def store_files(folders: Sequence[Path]) -> list[Path]:
    """The shards, tables of contents and receipts in these folders."""
    paths: list[Path] = []
    for folder in folders:
        try:
            paths += [folder / name for name in sorted(os.listdir(folder)) if STORE_FILE.fullmatch(name)]
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise StoreError(f"{folder}: cannot be read: {error.strerror}. Check its permissions.") from None
    return paths


def allow_open_files(count: int) -> None:
    """Every shard stays open, and three years of large daily appends pass the usual soft limit."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = count + SPARE_FILES if hard == resource.RLIM_INFINITY else min(hard, count + SPARE_FILES)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def latest(heads: Sequence[StoreFile]) -> StoreFile:
    """Of files that each commit a change, the one that no other has made obsolete."""
    outdated = {build for head in heads for build in head.earlier}
    first, *others = [head for head in heads if head.build not in outdated] or heads[:1]
    if others:
        relation = "are the same file" if others[0].build == first.build else "belong to different stores"
        raise StoreError(f"{first.path} and {others[0].path} {relation}. Leave one of them out.")
    return first


def no_store(folder: Path, kind: type[StoreError] = StoreError) -> StoreError:
    return kind(
        f"{folder}: there is no store here, or its shard is missing. "
        f"Check the path, or run `oclfim build INPUT --store {folder}`."
    )


def missing_shard(folder: Path, shards: int, name: str) -> StoreError:
    return StoreError(
        f"{folder}: the store has {shards} shard{'s' * (shards > 1)}, and {name} is missing. "
        "Pass every folder of the store, each with --store."
    )
