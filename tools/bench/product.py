"""Steps that the experiments on oclfim alone share."""

import json
import os
import shutil
import statistics
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tools.bench.miners import OCLFIM, Job, store_options
from tools.bench.process import run
from tools.bench.settings import Settings

Phases = dict[str, dict[str, float]]  # the fields of each oclfim.core.monitor.Phase, by the phase's name


def profile(settings: Settings, **keywords: Any) -> Phases:
    """Count in a new process, with these keywords of `oclfim.mine`."""
    command = [sys.executable, "-m", "tools.bench.phases", json.dumps(keywords, default=str)]
    return json.loads(run(command, time_limit=settings.time_limit).checked("oclfim").stdout)


def median_of(profiles: Sequence[Phases], phase: str, field: str = "seconds") -> float:
    return statistics.median(phases[phase][field] for phases in profiles)


@contextmanager
def built_store(job: Job, settings: Settings, shards: int = 1, options: Sequence[str] = ()) -> Iterator[list[Path]]:
    """Build a store for the job, and give its folders. They take turns on the disks that the user named."""
    disks = settings.disks or (settings.scratch,)
    folders = [disks[shard % len(disks)] / f"oclfim-shard-{os.getpid()}-{shard}" for shard in range(shards)]
    try:
        command = [*OCLFIM, "build", str(job.path), "--min-count", str(job.min_count), *store_options(folders)]
        run([*command, *options], time_limit=settings.time_limit).checked("oclfim build")
        yield folders
    finally:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)


def files_in(folders: Sequence[Path]) -> list[Path]:
    return [path for folder in folders for path in folder.rglob("*") if path.is_file()]


def evict(folders: Sequence[Path]) -> None:
    """Drop a store from the page cache. This needs no root, and leaves every other file cached."""
    for path in files_in(folders):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
