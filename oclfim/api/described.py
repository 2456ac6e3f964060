"""Stores whose items --item-info describes. `oclfim.read.item_info` does the work."""

import dataclasses

from oclfim.core.errors import StoreError, UsageError
from oclfim.core.thresholds import Threshold
from oclfim.read import Reading, ReadOptions, ReadSettings
from oclfim.runtime.job import Job
from oclfim.store import Store, build_in_memory
from oclfim.store.subset import transactions

DESCRIBING = ("item_info", "show", "level")  # the ways of reading that a saved store can still be given


def described_store(
    saved: Store, options: ReadOptions, like: ReadSettings | None, threshold: Threshold, job: Job
) -> Store:
    """A saved store with the names or the levels that the options, or earlier results, ask for. It is built anew."""
    catalog, own = saved.catalog, saved.catalog.settings or ReadSettings(trimmed=True)
    if own.show or own.level:
        if options.describes_items:
            raise UsageError(f"{catalog.name}: this store was built with --item-info, so leave that out here.")
        return saved
    options = dataclasses.replace(like.label_options(options) if like else options, ignore_case=own.ignore_case)
    if not options.describes_items:
        return saved
    if options.level and catalog.floor > 1:
        raise StoreError(
            f"{catalog.name}: this store dropped the items with a count below {catalog.floor:,}, which count towards "
            "their --level. Build it with no threshold, or pass --level to build."
        )
    from oclfim.read.libraries import make_room_for

    make_room_for("pyarrow", job)
    from oclfim.read.item_info import described

    plain = Reading(catalog.name, catalog.layout, catalog.labels, transactions(saved), catalog.skipped, recorded=own)
    rebuilt = build_in_memory(described(plain, options, job), threshold, job)
    if catalog.floor == 1:
        return rebuilt
    floor = max(catalog.floor, rebuilt.catalog.floor)
    return Store(
        dataclasses.replace(rebuilt.catalog, floor=floor, distinct=catalog.distinct, rare=None), rebuilt.chunks
    )
