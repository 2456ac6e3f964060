"""`oclfim.build` and `oclfim.info`."""

import contextlib
import dataclasses
import sys
from dataclasses import dataclass, field
from typing import Any

from oclfim.core.errors import UsageError
from oclfim.core.monitor import Monitor, Profile
from oclfim.core.options import pick, refuse_unknown
from oclfim.core.sizes import format_size
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions, read
from oclfim.runtime.job import Resources, open_job
from oclfim.store.disk import saving
from oclfim.store.disk.folders import as_folders
from oclfim.store.disk.saved import open_store

BUILD_OPTIONS = (Threshold, ReadOptions, Resources)


@dataclass(frozen=True)
class StoreInfo:
    """A description of a saved store. As text, it is what `oclfim info` prints."""

    format_version: int
    build: str
    layout: str
    transactions: int
    skipped: int  # blank rows
    items: int  # that the store holds
    dropped_items: int
    min_count: int  # the lowest threshold that it can answer
    chunks: int
    appends: int
    files: dict[str, int]  # each shard's size in bytes
    verified: bool
    notes: tuple[str, ...] = ()
    profile: Profile = field(default_factory=Profile, repr=False, compare=False)

    @property
    def nbytes(self) -> int:
        return sum(self.files.values())

    def __str__(self) -> str:
        numbers = ("transactions", "items", "dropped_items", "min_count", "chunks", "appends")
        lines = [
            ("format version", str(self.format_version)),
            ("build", self.build),
            ("read as", self.layout),
            *((name.replace("_", " "), str(getattr(self, name))) for name in numbers),
            *(("shard", f"{path} ({format_size(size)})") for path, size in self.files.items()),
            *([("verified", "every hash matches")] if self.verified else []),
        ]
        return "\n".join(f"{name:<16}{value}" for name, value in lines)


def build(source: Any, *, store: Any, append: bool = False, **options: Any) -> StoreInfo:
    """Save `source` as a store, with a shard in each folder of `store`, or `append` it to the store there.

    With `min_support` or `min_count`, rarer items are dropped. The other keywords are those of `oclfim build`.
    """
    refuse_unknown(options, *BUILD_OPTIONS)
    threshold, how_to_read, folders = pick(Threshold, options), pick(ReadOptions, options), as_folders(store)
    if append and threshold.given:
        raise UsageError("--append keeps every item, so it takes no threshold. Leave the threshold out.")
    if append and how_to_read.chooses_edges:
        raise UsageError("--append would cut its own ranges. Give --bins the store's edges, as in --bins age=18,65.")
    with open_job(pick(Resources, options)) as job:
        reading = read(source, how_to_read, job)
        if append:
            saving.append(reading, bool(how_to_read.ignore_case), folders, job)
        else:
            saving.save(reading, threshold, bool(how_to_read.ignore_case), folders, job)
        return dataclasses.replace(info(folders), notes=tuple(job.notes), profile=job.monitor.profile)


def info(store: Any, *, verify: bool = False) -> StoreInfo:
    """Describe the store in these folders. With `verify`, read all of it and check every hash."""
    with open_store(as_folders(store)) as saved:
        if verify:
            with contextlib.closing(Monitor(progress=bool(sys.stderr and sys.stderr.isatty()))) as monitor:
                saved.verify(monitor)
        catalog, items = saved.catalog, len(saved.catalog.counts)
        return StoreInfo(
            format_version=saved.layers[-1][0].version,
            build=saved.layers[-1][0].build,
            layout=catalog.layout,
            transactions=catalog.transactions,
            skipped=catalog.skipped,
            items=items,
            dropped_items=catalog.distinct - items,
            min_count=catalog.floor,
            chunks=len(saved.chunks),
            appends=len(saved.layers) - 1,
            files={str(shard.path): shard.nbytes for layer in saved.layers for shard in layer},
            verified=verify,
        )
