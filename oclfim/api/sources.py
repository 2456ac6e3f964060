"""From what a user passes, files or objects or a saved store, to a store to search."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from oclfim.core.errors import StoreError, UsageError
from oclfim.core.options import flag, names, pick
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions, read
from oclfim.read.case import CHECKED, remark_on_case
from oclfim.read.parts import own_paths, read_part
from oclfim.results import Summary
from oclfim.runtime.job import Job, Resources, open_job
from oclfim.runtime.ranks import ALONE, Ranks
from oclfim.store import Store, build_in_memory
from oclfim.store.shared import from_one_store, from_own_stores


@contextlib.contextmanager
def open_source(
    source: Any, store: Any, threshold: Threshold, options: Mapping[str, Any], ranks: Ranks = ALONE
) -> Iterator[tuple[Job, Store]]:
    """Start a job on `source` or on the saved `store`. Items of a source that are below the threshold are dropped."""
    if (source is None) == (store is None):
        raise UsageError("name either the input or a --store" + (", and not both." if store is not None else "."))
    how_to_read = pick(ReadOptions, options)
    if store is not None:
        for name in names(ReadOptions):
            if getattr(how_to_read, name) is not getattr(ReadOptions(), name) and options.get(name):
                raise UsageError(
                    f"{flag(name)} says how to read an input, and a store is already read. Pass it to build."
                )
    with open_job(pick(Resources, options), ranks) as job, contextlib.ExitStack() as closer:
        if store is None:
            opened = build_in_memory((read_part if ranks.comm else read)(source, how_to_read, job), threshold, job)
        else:
            opened = _open_saved(store, threshold, ranks, closer)
        if ranks.size > 1:
            job.agree()
            if store is None:  # two spellings may lie in different ranks' parts
                job.notes += remark_on_case(opened.catalog.labels(np.argsort(-opened.catalog.counts)[:CHECKED]))
            job.notes[:] = dict.fromkeys(itertools.chain(*ranks.all(job.notes)))
        yield job, opened


def _open_saved(store: Any, threshold: Threshold, ranks: Ranks, closer: contextlib.ExitStack) -> Store:
    from oclfim.store.disk.folders import as_folders  # h5py is slow to import, and only saved stores need it
    from oclfim.store.disk.saved import open_store

    folders = as_folders(store)
    own = own_paths(folders, ranks) if ranks.comm else []
    saved = closer.enter_context(open_store(as_folders(own) if own else folders))
    if ranks.size == 1:
        return saved
    head = saved.layers[-1][0]
    if own and head.manifest["ignore_case"]:
        raise StoreError(
            f"{saved.catalog.name}: built with --ignore-case, so its labels may be spelled unlike those of the other "
            "ranks' stores. Put the inputs' labels in one letter case, and build the stores without it."
        )
    return from_own_stores(saved, threshold, ranks) if own else from_one_store(saved, head.build, ranks)


def summarise(job: Job, store: Store, min_count: int, itemsets: int) -> Summary:
    catalog, notes = store.catalog, list(job.notes)
    if catalog.top_count < min_count:
        notes.append(
            f"nothing is frequent: the threshold is a count of {min_count:,}, and the top count is "
            f"{catalog.top_count:,}. Lower --min-support or --min-count."
        )
    about = catalog.layout, catalog.transactions, catalog.distinct, catalog.skipped
    return Summary(
        *about, min_count, itemsets, time.perf_counter() - job.monitor.started, tuple(notes), job.monitor.profile
    )
