"""From what a user passes, files or objects or a saved store, to a store to search."""

import contextlib
import glob
import itertools
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any

import numpy as np

from oclfim.api.described import DESCRIBING, described_store
from oclfim.api.groups.options import GroupChoice, checked_grouping
from oclfim.api.named_items import KnownItems
from oclfim.core.arrays import Vector
from oclfim.core.columns import in_pieces
from oclfim.core.errors import InputError, StoreError, UsageError
from oclfim.core.labels import Labels, find_labels
from oclfim.core.options import flag, names, pick
from oclfim.core.records import record
from oclfim.core.thresholds import Threshold
from oclfim.read import Category, Reading, ReadOptions, ReadSettings, input_paths, read
from oclfim.read.case import CHECKED, remark_on_case
from oclfim.read.parts import read_part
from oclfim.read.streams.paths import as_files
from oclfim.results import Summary
from oclfim.results.origin import paths_of
from oclfim.runtime.job import Job, Resources, open_job
from oclfim.runtime.ranks import ALONE, Ranks
from oclfim.search import Miner, Query, miner_for
from oclfim.store import Catalog, Store, build_in_memory

if TYPE_CHECKING:
    from oclfim.store.groups.store import GroupedStore

LABELS_AT_ONCE = 1 << 14  # of an input, as objects
FILE_OPTIONS = ("weights", "itemsets", "rules", "item_info", "against")  # keywords that may name further inputs


@record
class Inputs:
    """The keywords that name transactions. It is the last base of a function's keywords, as `source` comes first."""

    source: Any = None
    store: Any = field(default=None, kw_only=True)


class Source:
    """The transactions that a call names, and the keywords of the call. Every job on transactions starts here."""

    def __init__(self, given: Any, options: Mapping[str, Any]) -> None:
        """`given` is files or transactions held in Python, or None if `options` names a store."""
        self.given, self.store, self.options = given, options.get("store"), options

    @property
    def named(self) -> bool:
        return self.given is not None or self.store is not None

    @property
    def paths(self) -> list[str]:
        """Every file that the job reads. No output may replace one, and a resumed run checks that none has changed."""
        shards = (glob.glob(os.path.join(glob.escape(folder), "*.h5")) for folder in paths_of(self.store))
        return list(itertools.chain(*map(input_paths, self._inputs), *map(sorted, shards)))

    @property
    def can_be_read_again(self) -> bool:
        """Whether nothing that the job reads comes from a pipe, an open file or a generator."""
        files = (file for value in self._inputs for file in as_files(value))
        is_used_up = any(isinstance(value, Iterator) for value in self._inputs) or not all(map(paths_of, files))
        return not is_used_up and all(path != "-" and os.path.isfile(path) for path in self.paths)

    @property
    def is_in_files(self) -> bool:
        """Whether, beyond that, none of it is an object of Python's."""
        return all(map(paths_of, self._inputs)) and self.can_be_read_again

    @property
    def _inputs(self) -> list[Any]:
        """What is read, besides a store. With one, `against` names groups."""
        options = (name for name in FILE_OPTIONS if name != "against" or self.store is None)
        return [value for value in (self.given, *map(self.options.get, options)) if value is not None]

    @property
    def read_keywords(self) -> dict[str, Any]:
        """Those that say how the input is read, as they were given."""
        return {name: self.options[name] for name in names(ReadOptions) if name in self.options}

    @contextlib.contextmanager
    def open(self, threshold: Threshold, ranks: Ranks = ALONE) -> Iterator[tuple[Job, Store]]:
        """Start a job. Unless the store is a saved one, items that are below the threshold are dropped.

        The store is for mining, so its transactions may be merged and in any order.
        """
        with self.job(ranks) as job, self.store_in(job, threshold, may_merge=True) as opened:
            yield job, opened

    # The steps of `open`, for a job that does something between them.

    @contextlib.contextmanager
    def store_in(
        self, job: Job, threshold: Threshold, like: ReadSettings | None = None, may_merge: bool = False
    ) -> Iterator[Store]:
        with contextlib.ExitStack() as closer:
            if self.store is None and self.options.get("group_by") is not None:  # the origin of one group's itemsets
                whole = self.read_by_group(job, like)
                opened: Store = whole.of_groups(whole.groups.matching(checked_grouping(self.options).group or "*"), job)
            elif self.store is None:
                reading = self.read(job, like=like)
                reading.may_merge = may_merge
                opened = build_in_memory(reading, threshold, job)
            else:
                opened = described_store(self.saved(threshold, job, closer), self._how_to_read(), like, threshold, job)
            self.agree(job, opened)
            yield opened

    def job(self, ranks: Ranks = ALONE) -> contextlib.AbstractContextManager[Job]:
        self._how_to_read()  # a wrong option is refused before any device is opened
        checked_grouping(self.options)
        return open_job(pick(Resources, self.options), ranks)

    def read(self, job: Job, **asked: Any) -> Reading:
        """`asked` goes to `oclfim.read.read`: its `facts`, and the settings to read `like`."""
        asked = {name: value for name, value in asked.items() if value}
        return (read_part if job.ranks.comm else read)(self.given, self._how_to_read(), job, **asked)

    def read_by_group(self, job: Job, like: ReadSettings | None = None) -> "GroupedStore":
        from oclfim.store.groups.sorting import GROUP, build_by_group  # only --group-by pays for this import

        return build_by_group(self.read(job, like=like, facts={GROUP: Category(self.options["group_by"])}), job)

    def saved(self, threshold: Threshold, job: Job, closer: contextlib.ExitStack) -> Store:
        from oclfim.api.stores import open_saved  # h5py is slow to import, and only saved stores need it

        return open_saved(self.store, pick(GroupChoice, self.options).group, threshold, job, closer)

    def agree(self, job: Job, opened: Store) -> None:
        """Give every rank the same budgets and notes."""
        if job.ranks.size > 1:
            job.agree()
            if self.store is None:  # two spellings may lie in different ranks' parts
                job.notes += remark_on_case(opened.catalog.labels(np.argsort(-opened.catalog.counts)[:CHECKED]))
            job.notes[:] = dict.fromkeys(itertools.chain(*job.ranks.all(job.notes)))

    @contextlib.contextmanager
    def miner(self, ranks: Ranks = ALONE) -> Iterator[Miner]:
        """Start a job, with the search that the keywords ask for."""
        threshold, query = self.question()
        with self.open(threshold, ranks) as (job, opened):
            min_count = threshold.count_for(opened.catalog.transactions)
            yield miner_for(job, opened, KnownItems.of(opened.catalog, min_count).resolved(query, job.notes), min_count)

    def question(self) -> tuple[Threshold, Query]:
        threshold, query = pick(Threshold, self.options), pick(Query, self.options)
        if not threshold.given and (query.top_k is None or query.target == "maximal"):
            raise UsageError("say how frequent an itemset must be: pass --min-support, such as 1%, or --min-count.")
        return threshold, query

    def _how_to_read(self) -> ReadOptions:
        if (self.given is None) == (self.store is None):
            raise UsageError("name either the input or a --store" + (", and not both." if self.named else "."))
        how_to_read, defaults = pick(ReadOptions, self.options), ReadOptions()
        allowed = () if self.options.get("each_group") or self.options.get("mpi") else DESCRIBING
        for name in names(ReadOptions) if self.store is not None else ():
            value = self.options.get(name)
            is_empty = isinstance(value, int | str | list | tuple | dict | None) and not value  # an array has no truth
            if name not in allowed and not is_empty and getattr(how_to_read, name) is not getattr(defaults, name):
                raise UsageError(
                    f"{flag(name)} says how to read an input, and a store is already read. Pass it to build."
                )
        return how_to_read


def summarise(job: Job, store: Store, min_count: int, itemsets: int) -> Summary:
    catalog, notes = store.catalog, list(job.notes)
    if catalog.top_count < min_count:
        notes.append(
            f"nothing is frequent: the threshold is a count of {min_count:,}, and the top count is "
            f"{catalog.top_count:,}. Lower --min-support or --min-count."
        )
    about = catalog.layout, catalog.transactions, catalog.distinct, catalog.skipped
    seconds, settings = time.perf_counter() - job.monitor.started, catalog.settings and catalog.settings.to_json()
    return Summary(
        *about, min_count, itemsets, seconds, tuple(notes), job.monitor.profile, settings or {}, _commonest(catalog)
    )


def _commonest(catalog: Catalog, number: int = 3) -> tuple[Any, ...]:
    counts = catalog.counts
    top = np.argpartition(counts, -number)[-number:] if len(counts) > number else np.arange(len(counts))
    top = top[np.argsort(-counts[top], kind="stable")]
    return tuple(catalog.labels(top[counts[top] > 0]).tolist())


def settings_of(summary: Summary) -> ReadSettings:
    """How the input behind a result was read. One that does not say is taken to come from a text file."""
    try:
        return ReadSettings.from_json({"trimmed": True, **summary.settings})
    except ValueError as error:
        raise InputError(f"the saved results are damaged: {error}. Make them again.") from None


def find_alike(labels: Labels, wanted: Labels, *settings: ReadSettings | None) -> Vector:
    """The place of each wanted label or -1, where the labels of two inputs meet.

    Two labels are one item if they are by either input's rule. Unknown settings are those of a text file.
    """
    trimmed, ignore_case = (
        any(not own or own.trimmed for own in settings),
        any(own and own.ignore_case for own in settings),
    )
    return find_labels(labels, wanted.tolist(), trimmed, ignore_case)


def find_items(catalog: Catalog, labels: Labels, like: ReadSettings | None) -> Vector:
    """The store's item for each label of a result, or -1 if it has none."""
    refuse_unlike(catalog, like)
    items = np.full(len(labels), -1)
    for some in in_pieces([np.arange(len(catalog.counts))], max(LABELS_AT_ONCE, len(labels))):
        own = catalog.labels(some)
        places = find_alike(own, labels, like, catalog.settings)
        found = np.flatnonzero(places >= 0)
        found = found[(items[found] < 0) | (own[places[found]] == labels[found])]  # the very label comes first
        items[found] = some[places[found]]
    return items


def refuse_unlike(catalog: Catalog, like: ReadSettings | None) -> None:
    """A saved store cannot be read again, and would give wrong counts if its ranges or its letter case differ."""
    if like is None or (own := catalog.settings) is None:
        return
    needed = ["--ignore-case"] if like.ignore_case and not own.ignore_case else []
    for column, edges in like.edges.items():
        if own.edges.get(column, edges) != edges or (column in own.columns and column not in own.edges):
            needed.append(f"--bins {column}={','.join(map(str, edges))}{',' * (len(edges) == 1)}")
    if needed:
        raise UsageError(
            f"{catalog.name}: this was not read as the input behind the itemsets or rules was, so its items differ. "
            f"Name the input itself, or build the store with {' '.join(needed)}."
        )


def dropped_error(floor: int, label: Any) -> StoreError:
    return StoreError(
        f"the store dropped the items with a count below {floor:,}, and {label!r} may be one of them. Name the input "
        "itself, or a store that was built with no threshold."
    )
