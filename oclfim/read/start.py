"""Start to read an input of any kind."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from oclfim.core.ragged import sorted_sets
from oclfim.read.batch import Batch
from oclfim.read.facts import Cases, Facts
from oclfim.read.files import read_files
from oclfim.read.libraries import make_room_for
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.settings import ReadSettings
from oclfim.read.streams.paths import as_files
from oclfim.runtime.job import Job
from oclfim.runtime.ranks import ALONE, Ranks


def read(
    source: Any,
    options: ReadOptions,
    job: Job,
    facts: Facts | None = None,
    like: ReadSettings | None = None,
    cases: Cases | None = None,
    ranks: Ranks = ALONE,
) -> Reading:
    """Start to read a path, a folder, a glob, a binary file, a list of those, or transactions held in Python.

    Every batch carries the `facts`. With `like`, labels are made as they were for that earlier input: with its
    trimming, letter case and bin edges. A table that has its columns is also read in its layout, unless the options
    name another. Its --where and --max-transaction-size chose among its own transactions, and are not taken over.
    `ranks` is for `read_part`.
    """
    options = like.label_options(options) if like else options
    settings = ReadSettings.of(options, trimmed=bool(like and like.trimmed))
    reading = Reading("", "", np.asarray, facts=facts or {}, like=like, cases=cases, recorded=settings)
    if files := as_files(source):
        read_files(files, options, job, reading, ranks)
    else:
        from oclfim.read.objects import read_object

        read_object(source, options, job, reading)
    if options.weights is not None:
        from oclfim.read.weights import aligned, weighted

        options = dataclasses.replace(options, weights=aligned(options.weights, source, "weights"))
        reading.batches = weighted(reading.batches, reading, options, job)
    if options.max_transaction_size is not None:
        reading.batches = _no_longer_than(options.max_transaction_size, reading.batches, job.notes)
    if options.describes_items:
        make_room_for("pyarrow", job)
        from oclfim.read.item_info import described

        described(reading, options, job, source)
    return reading


def _no_longer_than(most: int, batches: Iterable[Batch], notes: list[str]) -> Iterator[Batch]:
    """An item counts once, however often its transaction repeats it."""
    left_out = 0
    for batch in batches:
        is_long = batch.sizes > most
        if is_long.any():
            long = batch.where(is_long)
            is_long[is_long] = sorted_sets(long.sizes, long.codes).sizes > most
            left_out += int(is_long.sum())
            batch = batch.where(~is_long)
        if len(batch):
            yield batch
    if left_out:
        notes.append(f"--max-transaction-size left out {left_out:,} of the transactions, for over {most:,} items.")
