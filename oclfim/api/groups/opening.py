"""Start a job on the groups of an input or of a saved store, and go through them."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from oclfim.api.groups.grouped import GroupsSummary
from oclfim.api.groups.options import checked_grouping
from oclfim.api.named_items import KnownItems
from oclfim.api.sources import Source, summarise
from oclfim.core.errors import InputError, LimitError, UsageError
from oclfim.read import ReadSettings
from oclfim.runtime.job import Job
from oclfim.search import Miner
from oclfim.search.groups import group_miners
from oclfim.store.groups.names import listed
from oclfim.store.groups.store import GroupedStore

ONE_ANSWER_ONLY = {
    "mpi": "--mpi shares one search among the ranks",
    "checkpoint": "--checkpoint resumes one search",
}


class OpenGroups:
    """The chosen groups. Those without transactions get a note, and no answer."""

    def __init__(self, source: Source, job: Job, store: GroupedStore) -> None:
        if (patterns := checked_grouping(source.options).group) is not None:
            store.groups.check_named(patterns)
            store = store.of_groups(store.groups.matching(patterns), job)
        if not store.catalog.transactions:
            raise InputError(f"{store.catalog.name}: there are no transactions to mine.")
        if empty := list(itertools.compress(store.groups.names, store.group_transactions == 0)):
            job.notes.append(f"these groups have no transactions, and get no answer: {listed(empty)}.")
        self.source, self.job, self.store = source, job, store
        self._barren: list[str] = []  # the groups in which nothing is frequent
        self._min_count = 0  # of the group that is being mined

    def __len__(self) -> int:
        return int(np.count_nonzero(self.store.group_transactions))

    def miners(self, *others: Any, longest: int | None = None) -> Iterator[tuple[str, Miner]]:
        """Each group's name, and the search that the keywords ask for. Itemsets beyond `longest` may be left out.

        The items that the query or the `others`, such as `RuleOptions`, name get their notes once, for all groups
        together. What one group adds to the job's notes is dropped after it, as most groups lack most items.
        """
        threshold, query = self.source.question()
        job, store = self.job, self.store
        known = KnownItems.of(store.catalog, threshold.count_for(store.smallest_group))
        query = known.resolved(query, job.notes)
        if longest is not None and query.top_k is None and longest < (query.max_length or longest + 1):
            query = dataclasses.replace(query, max_length=max(longest, query.min_length))
        for options in others:
            known.resolved(options, job.notes)
        notes = list(job.notes)
        for name, miner in group_miners(job, store, query, threshold):
            if miner.store.catalog.top_count < miner.min_count:
                self._barren.append(name)
            self._min_count = miner.min_count
            yield name, miner
            job.notes[:] = notes

    @contextlib.contextmanager
    def naming(self, group: str) -> Iterator[None]:
        """Say which group a refusal is about. A share of a tiny group is a low count, and it alone may be to blame."""
        try:
            yield
        except LimitError as error:
            threshold = f", whose min count is {self._min_count:,}" if self._min_count else ""
            cause, stop, advice = str(error).partition(". ")
            remedy = self._remedy() if "--max-length" in advice else ""
            raise LimitError(f"in the group {group!r}{threshold}: {cause}{stop}{remedy}{advice}") from error

    def _remedy(self) -> str:
        """For too many results. A higher share is little help, as that of the smallest group is still a low count."""
        threshold, query = self.source.question()
        longest, ways = query.max_length or math.inf, []
        if query.min_length <= 2 < longest:
            ways.append("pass --max-length 3, or 2 for a workbook" if longest > 3 else "pass --max-length 2")
        if threshold.min_support is not None:
            ways.append("replace --min-support with --min-count, which is as high in a small group as in a large one")
        return f"With groups, first {'; or '.join(ways)}. " if ways else ""

    def summary(self) -> GroupsSummary:
        """Of the input. `GroupsSummary.of` adds what was found."""
        about = summarise(self.job, self.store, 0, 0)
        notes = list(about.notes)
        if self._barren:
            notes.append(
                f"nothing is frequent in {len(self._barren):,} of the groups: {listed(self._barren)}. "
                "Lower --min-support or --min-count."
            )
        return GroupsSummary(**vars(dataclasses.replace(about, notes=tuple(notes))), groups=len(self))


@contextlib.contextmanager
def open_groups(source: Source) -> Iterator[OpenGroups]:
    """Start a job whose keywords have `group_by` or `each_group`, and a threshold."""
    source.question()
    with job_for_groups(source) as job, groups_in(source, job) as groups:
        yield groups


def job_for_groups(source: Source) -> contextlib.AbstractContextManager[Job]:
    for name, reason in ONE_ANSWER_ONLY.items():
        if source.options.get(name):
            raise UsageError(f"{reason}, and each group has its own. Leave it out, or take one --group of a store.")
    return source.job()


@contextlib.contextmanager
def groups_in(source: Source, job: Job, like: ReadSettings | None = None) -> Iterator[OpenGroups]:
    if source.store is None:
        yield OpenGroups(source, job, source.read_by_group(job, like))
        return
    from oclfim.store.disk.folders import as_folders  # h5py is slow to import, and only saved stores need it
    from oclfim.store.disk.saved import open_store

    with open_store(as_folders(source.store)) as saved:
        yield OpenGroups(source, job, saved)
