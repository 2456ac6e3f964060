"""Note where itemsets came from, and go back there for the counts that they lack."""

import contextlib
import os
import zlib
from collections.abc import Iterator

import numpy as np

from oclfim.api.sources import Source
from oclfim.core.errors import InputError
from oclfim.core.labels import label_order
from oclfim.core.options import names
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions
from oclfim.results import ItemsetTables
from oclfim.results.origin import Origin, paths_of, stamp
from oclfim.runtime.job import Job
from oclfim.store import Catalog, Store

AGAIN = "Mine again, or name the transactions: rules(source=...) in Python, or an INPUT beside --itemsets."


def note_origin(named: Source, catalog: Catalog, min_count: int) -> Origin | None:
    """None for a source that cannot be read twice, such as a pipe or a generator."""
    source, store, options = named.given, named.store, named.options
    paths, how_to_read = paths_of(source), {name: options[name] for name in names(ReadOptions) if name in options}
    if isinstance(source, Iterator) or "-" in paths or not all(map(os.path.isfile, paths)):
        return None
    if isinstance(how_to_read.get("weights"), str | os.PathLike):
        how_to_read["weights"] = os.path.abspath(how_to_read["weights"])
    folders = list(map(os.path.abspath, paths_of(store))) or None
    source = list(map(os.path.abspath, paths)) or source
    return Origin(source, folders, how_to_read, list(map(stamp, paths)), _digest(catalog, min_count))


@contextlib.contextmanager
def reopen(itemsets: ItemsetTables, named: Source) -> Iterator[tuple[Job, Store]]:
    """Open the transactions behind the itemsets: `source` or `store` if one is given, and else their origin."""
    origin, min_count = itemsets.origin, max(1, itemsets.summary.min_count)
    source, store = named.given, named.store
    if not named.named:
        if origin is None:
            raise InputError(
                "rules need the counts of subsets that are not among these itemsets, and their transactions are not "
                f"at hand: a pipe, a generator or a text file of itemsets leaves no way back to them. {AGAIN}"
            )
        _check_files(origin)
        source, store = origin.source, origin.store
    how_to_read = origin.how_to_read if origin and store is None else {}
    again = Source(source, {**how_to_read, **named.options, "store": store})
    with again.open(Threshold(min_count=min_count)) as (
        job,
        opened,
    ):
        catalog = opened.catalog
        if catalog.transactions != itemsets.transactions or (origin and origin.digest != _digest(catalog, min_count)):
            raise changed(catalog.name)
        yield job, opened


def changed(name: str) -> InputError:
    return InputError(f"{name}: changed since the itemsets were mined, so its counts no longer fit them. {AGAIN}")


def _check_files(origin: Origin) -> None:
    files = origin.source if origin.stamps else []
    for path in [*files, *(origin.store or [])]:
        if not os.path.exists(path):
            raise InputError(f"{path}: the itemsets were mined from this, and it is gone. {AGAIN}")
    for path, before in zip(files, origin.stamps, strict=True):
        if stamp(path) != before:
            raise changed(path)


def _digest(catalog: Catalog, min_count: int) -> int:
    frequent = np.flatnonzero(catalog.counts >= min_count)
    counts = np.append(catalog.counts[frequent[label_order(catalog.labels(frequent))]], catalog.transactions)
    return zlib.crc32(counts.astype("<i8").tobytes())
