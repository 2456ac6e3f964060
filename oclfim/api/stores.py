"""`oclfim.build`, `oclfim.drop` and `oclfim.info`, and opening a saved store for a job."""

import contextlib
import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

from oclfim.api.groups.options import CHOICE, PERIODS, GroupChoice
from oclfim.api.public import takes
from oclfim.api.sources import Inputs
from oclfim.api.store_info import StoreInfo, describe
from oclfim.core.errors import InputError, UsageError
from oclfim.core.monitor import Monitor
from oclfim.core.options import keywords, option, pick
from oclfim.core.records import record
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions
from oclfim.read.parts import own_paths
from oclfim.runtime.job import Job, Resources, open_job
from oclfim.store import Store
from oclfim.store.disk.folders import as_folders
from oclfim.store.disk.saved import open_store
from oclfim.store.groups.names import listed
from oclfim.store.shared import from_one_store, from_own_stores


@record
class Building:
    """Appends and groups."""

    append: bool = option(False, "add to the store instead of replacing it, or start it if it is missing")
    force: bool = option(
        False, "append an input again, or one that is read in another way; build over a store with appends or groups"
    )
    group: Any = option(None, "the whole input is this group", action="append", metavar="NAME")
    group_by: Any = option(None, f"record each transaction's group from this column; {PERIODS}", metavar="COLUMN")
    replace: bool = option(False, "append, and drop what the input's groups held before")

    def __post_init__(self) -> None:
        if self.group is not None and self.group_by is not None:
            raise UsageError("pass --group or --group-by, and not both.")
        if self.replace and self.group is None and self.group_by is None:
            raise UsageError("--replace takes the place of groups. Say which with --group or --group-by.")

    @property
    def name(self) -> str | None:
        names = GroupChoice(self.group).group or [None]
        if len(names) > 1:
            raise UsageError("an input goes into one --group. For several, name their column with --group-by.")
        return names[0]


@record
class Dropping:
    """What to drop."""

    store: Any = None
    group: Any = option(None, f"the group to remove; {CHOICE}", action="append", metavar="NAME")


@keywords
class BuildKeywords(Threshold, Building, ReadOptions, Resources, Inputs): ...


@keywords
class DropKeywords(Dropping): ...


@takes(BuildKeywords)
def build(source: Any, **options: Any) -> StoreInfo:
    """Save `source` as a store, with a shard in each folder of `store`, or `append` it to the store there.

    With `min_support` or `min_count`, rarer items are dropped. The other keywords are those of `oclfim build`.
    """
    from oclfim.store.disk import saving  # the lock's library is slow to import, and a run takes no lock

    threshold, building, folders = pick(Threshold, options), pick(Building, options), as_folders(options.get("store"))
    new = saving.NewInput(source, pick(ReadOptions, options), building.name, building.group_by)
    appends = building.append or building.replace
    if appends and threshold.given:
        raise UsageError("--append keeps every item, so it takes no threshold. Leave the threshold out.")
    with open_job(pick(Resources, options)) as job:
        if appends:
            saving.append(new, folders, job, building.replace, building.force)
        else:
            saving.save(new, threshold, folders, job, building.force)
        return dataclasses.replace(info(folders), notes=tuple(job.notes), profile=job.monitor.profile)


@takes(DropKeywords)
def drop(store: Any, group: Any = None) -> StoreInfo:
    """Remove groups from the store in these folders, and free their space. Returns what is left.

    `group` is a name, a pattern with `*`, a range `FIRST..LAST`, or a list of those. A name must exist.
    """
    from oclfim.store.disk import saving

    folders, patterns = as_folders(store), GroupChoice(group).group
    if patterns is None:
        raise UsageError("say which groups to drop, with --group NAME. `oclfim info` lists them.")
    with contextlib.closing(Monitor()) as monitor:
        removed = saving.drop(patterns, folders, monitor)
    notes = () if removed else (f"no group matches {listed(patterns)}, so nothing was dropped.",)
    return dataclasses.replace(info(folders), removed=tuple(removed), notes=notes)


def info(store: Any, *, verify: bool = False) -> StoreInfo:
    """Describe the store in these folders. With `verify`, read all of it and check every hash."""
    with open_store(as_folders(store)) as saved:
        if verify:
            with contextlib.closing(Monitor(progress=bool(sys.stderr and sys.stderr.isatty()))) as monitor:
                saved.verify(monitor)
        return describe(saved, verify)


def open_saved(
    store: Any, patterns: Sequence[str] | None, threshold: Threshold, job: Job, closer: contextlib.ExitStack
) -> Store:
    """The store, or the groups that the patterns choose, or this rank's part of either."""
    folders, ranks = as_folders(store), job.ranks
    own = own_paths(folders, ranks) if ranks.comm else []
    saved = closer.enter_context(open_store(as_folders(own) if own else folders))
    chosen: Store = saved
    if patterns is not None:
        saved.groups.check_named(patterns, ranks)
        chosen = saved.of_groups(saved.groups.matching(patterns), job)
    if not sum(ranks.all(chosen.catalog.transactions)):
        raise InputError(
            f"{chosen.catalog.name}: there are no transactions to mine. `oclfim info` shows what it holds."
        )
    if ranks.size == 1:
        return chosen
    if own:
        return from_own_stores(chosen, saved.contents.knows_settings, threshold, ranks)
    return from_one_store(chosen, saved.contents.build, ranks)
