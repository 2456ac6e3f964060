"""Note where itemsets came from, and go back there for the counts that they lack."""

import os
import zlib

import numpy as np

from oclfim.api.sources import FILE_OPTIONS, Source
from oclfim.core.errors import InputError
from oclfim.core.labels import label_order
from oclfim.read import input_paths
from oclfim.results import Summary
from oclfim.results.origin import Origin, paths_of, stamp
from oclfim.store import Catalog

AGAIN = "Mine again, or name the transactions: rules(source=...) in Python, or an INPUT beside --itemsets."


def note_origin(source: Source, catalog: Catalog, min_count: int) -> Origin | None:
    """None for a source that cannot be read twice, such as a pipe or a generator."""
    if not source.can_be_read_again:
        return None
    keywords = source.read_keywords
    for name in FILE_OPTIONS:
        if isinstance(keywords.get(name), str | os.PathLike):
            keywords[name] = os.path.abspath(keywords[name])
    keywords |= {name: source.options[name] for name in ("group", "group_by") if source.options.get(name) is not None}
    paths, folders = (list(map(os.path.abspath, paths_of(named))) for named in (source.given, source.store))
    stamps = list(map(_stamp, paths))
    return Origin(paths or source.given, folders or None, keywords, stamps, _digest(catalog, min_count))


def source_behind(origin: Origin | None, named: Source) -> Source:
    """The transactions behind some itemsets: those that the call names, and else their origin."""
    source, store = named.given, named.store
    if not named.named:
        if origin is None:
            raise InputError(
                "rules need the counts of subsets that are not among these itemsets, and their transactions are not "
                f"at hand: a pipe, a generator or a text file of itemsets leaves no way back to them. {AGAIN}"
            )
        _check_files(origin)
        source, store = origin.source, origin.store
    keywords = origin.how_to_read if origin and (store is None) == (origin.store is None) else {}
    return Source(source, {**keywords, **named.options, "store": store})


def check_catalog(catalog: Catalog, summary: Summary, origin: Origin | None) -> None:
    """Refuse transactions whose totals are not those that the itemsets were mined from."""
    digest = origin and _digest(catalog, max(1, summary.min_count))
    if catalog.transactions != summary.transactions or (origin and origin.digest != digest):
        raise not_theirs(catalog.name)


def not_theirs(name: str) -> InputError:
    return InputError(
        f"{name}: changed since the itemsets were mined, or is not what they were mined from, so its counts do not "
        f"fit them. {AGAIN} To measure rules on other transactions, use evaluate."
    )


def _check_files(origin: Origin) -> None:
    files = origin.source if origin.stamps else []
    for path, before in zip(files, origin.stamps, strict=True):
        if not all(map(os.path.exists, input_paths(path) or [path])):
            raise _gone(path)
        if _stamp(path) != before:
            raise not_theirs(path)
    for folder in origin.store or []:
        if not os.path.exists(folder):
            raise _gone(folder)


def _gone(path: str) -> InputError:
    return InputError(f"{path}: the itemsets were mined from this, and it is gone. {AGAIN}")


def _stamp(path: str) -> list[int]:
    """Of a file, or of all those in a folder or a pattern."""
    return [number for file in input_paths(path) for number in stamp(file)]


def _digest(catalog: Catalog, min_count: int) -> int:
    frequent = np.flatnonzero(catalog.counts >= min_count)
    counts = np.append(catalog.counts[frequent[label_order(catalog.labels(frequent))]], catalog.transactions)
    return zlib.crc32(counts.astype("<i8").tobytes())
