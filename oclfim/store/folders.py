"""Find the shards of a store in its folders.

A build writes one shard to each folder, and renames shard 0 into place last: that one rename commits it.
Its manifest names the builds that it extends or replaces, so whatever a crash leaves behind, exactly one
committed build is the latest.
"""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oclfim.errors import StoreError, UsageError
from oclfim.store.shard import Shard

SHARD_PATTERN = "oclfim-*.h5"
ATTEMPTS = 5  # at opening a store whose files are changing

Layer = list[Shard]  # the shards of one build or append, by number


def as_folders(store: Any) -> list[Path]:
    folders = [Path(folder) for folder in ([store] if isinstance(store, str | os.PathLike) else store or [])]
    if not folders:
        raise UsageError("name the store's folder with --store DIR, once for each disk.")
    if len({os.path.realpath(folder) for folder in folders}) < len(folders):
        raise UsageError("the same folder is given to --store twice. Name each folder once.")
    return folders


def shard_name(build: str, number: int) -> str:
    return f"oclfim-{build}-{number}.h5"


def shard_paths(folders: Sequence[Path]) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.glob(SHARD_PATTERN))]


def open_layers(folders: Sequence[Path], closer: contextlib.ExitStack) -> list[Layer]:
    """The store's build and then its appends. Folders may come in any order."""
    for _ in range(ATTEMPTS):
        paths = shard_paths(folders)
        try:
            return _layers(folders, [Shard(path, closer) for path in paths])
        except (StoreError, FileNotFoundError) as error:
            if shard_paths(folders) == paths:
                if isinstance(error, StoreError):
                    raise
                raise StoreError(f"{error.filename}: this shard is a link to nothing. Restore its target.") from None
    raise StoreError(f"{folders[0]}: the store keeps changing. Try again when its builds have ended.")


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
    outdated = {build for head in heads for build in head.manifest["extends"] + head.manifest["replaces"]}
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
