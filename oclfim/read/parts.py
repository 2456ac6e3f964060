"""Divide an input among the ranks of a job."""

import dataclasses
import itertools
import os
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, grown
from oclfim.core.errors import Error, InputError, LimitError, UsageError
from oclfim.core.labels import Labels
from oclfim.read.batch import Batch
from oclfim.read.facts import ID, Facts
from oclfim.read.guess.formats import recognise
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.start import read
from oclfim.read.streams.inputs import HEAD_BYTES, Input, open_input
from oclfim.read.streams.paths import as_files, input_paths
from oclfim.read.text.spmf import Spmf
from oclfim.runtime.job import Job
from oclfim.runtime.ranks import Ranks

RANK = "{rank}"


def read_part(source: Any, options: ReadOptions, job: Job, **asked: Any) -> Reading:
    """This rank's transactions. Its codes are its own. `asked` is what `read` takes: `facts`, `like` and `cases`."""
    files = as_files(source)
    if not files or not all(isinstance(file, str | os.PathLike) for file in files):
        raise UsageError("--mpi mines files or stores. Save the transactions in a file, and pass its path.")
    if own := own_paths(files, job.ranks):
        return read(own, _own_options(options, job), job, **asked)
    if job.ranks.size == 1:
        return read(files, options, job, **asked)
    needs_one_reader = ID in (asked.get("facts") or {}) or (asked.get("like") and asked["like"].ignore_case)
    looks = job.ranks.all(None if needs_one_reader else _look(files, options, job))
    job.notes.clear()  # reading makes them again
    if looks[0] is None or looks.count(looks[0]) < len(looks):
        whole = read(files, options, job, **asked) if job.ranks.leads else None
        reading = _dealt(whole, job.ranks)
        if options.level:  # every rank prunes its own part of the search
            from oclfim.read.item_info import ItemInfo

            reading.kin = whole.kin if whole else ItemInfo(options, job, source).kin_if_several()
        return reading
    reading = read(files, options, job, **asked, ranks=job.ranks)
    reading.batches = _with_true_line_numbers(reading.batches, files, options, job)
    return reading


def own_paths(paths: Iterable[Any], ranks: Ranks) -> list[str]:
    """The paths with this rank's number in place of {rank}, or none if they have no such place."""
    names = list(map(os.fspath, paths))
    marked = [name for name in names if RANK in name]
    if marked and len(marked) < len(names):
        raise UsageError(f"{marked[0]} has {RANK}, and another path does not. Put it in all of them, or in none.")
    for name in marked:
        if os.path.exists(further := name.replace(RANK, str(ranks.size))):
            raise UsageError(
                f"{further}: no rank would read this part, as the ranks are 0 to {ranks.size - 1}. "
                "Start a rank for each part, and number the parts from 0."
            )
    return [name.replace(RANK, str(ranks.own)) for name in marked]


def every_part(paths: list[str], ranks: Ranks) -> list[str]:
    return [path.replace(RANK, str(rank)) for path in paths for rank in range(ranks.size)] if ranks.comm else paths


def _own_options(options: ReadOptions, job: Job) -> ReadOptions:
    if options.ignore_case or options.chooses_edges:
        raise UsageError(
            f"with {RANK}, each rank would choose its own spellings for --ignore-case, and its own edges for --bins. "
            f"Give --bins its edges and leave --ignore-case out, or name the files without {RANK}."
        )
    if options.weights is not None:
        weights = own_paths([options.weights] if isinstance(options.weights, str | os.PathLike) else [], job.ranks)
        if not weights:
            raise UsageError(f"each part needs its own weights. Pass --weights a path with {RANK} in it.")
        options = dataclasses.replace(options, weights=weights[0])
    return options


def _look(files: Iterable[Any], options: ReadOptions, job: Job) -> list[tuple[int, int]] | None:
    """The size and a hash of the start of each file, if they are FIMI text whose lines can be read in any order."""
    if options.weights is not None or options.ignore_case or options.max_transaction_size:
        return None
    looks, can_seek = [], True
    for file in input_paths(files):
        if file == "-" or not os.path.isfile(file):
            return None
        try:
            opened = recognise(open_input(file, job), options, job, Reading("", "", np.asarray))
            head = opened.peek(HEAD_BYTES) if isinstance(opened, Input) else b""
        except Error:  # the first rank meets it again, and reports it
            return None
        if opened is not None and (not isinstance(opened, Input) or Spmf.recognises(head)):
            return None
        can_seek &= opened is None or opened.size is not None
        looks.append((os.path.getsize(file), zlib.crc32(head)))
    return looks if can_seek or len(looks) >= job.ranks.size else None


def _with_true_line_numbers(batches: Iterable[Batch], files: Any, options: ReadOptions, job: Job) -> Iterator[Batch]:
    """A part does not know its first line's number, so a fault is found again by reading from the start."""
    try:
        yield from batches
    except (InputError, LimitError):
        for _ in read(files, options, job).batches:
            pass
        raise


def _dealt(whole: Reading | None, ranks: Ranks) -> Reading:
    """The first rank reads everything, and sends each rank a share of every batch."""
    codes: Vector = np.zeros(0, np.int64)
    labels: Labels = codes
    reading = Reading(ranks.of(0, whole.name if whole else ""), "", lambda some: labels[np.searchsorted(codes, some)])

    def batches() -> Iterator[Batch]:
        nonlocal codes, labels
        seen = np.zeros(0, bool)
        if whole is None:
            shares: Iterable[Any] = iter(lambda: ranks.deal(None), None)
            yield from (_told(reading, *share) for share in shares)
        else:
            for batch in whole.batches:
                seen = grown(seen, batch.limit)
                seen[batch.codes] = True
                cuts = [len(batch) * rank // ranks.size for rank in range(ranks.size + 1)]
                new = {name: texts[len(reading.categories.get(name, ())) :] for name, texts in whole.categories.items()}
                shares = [(batch.between(*ends), whole.facts, new) for ends in itertools.pairwise(cuts)]
                yield _told(reading, *ranks.deal(shares))
            ranks.deal([None] * ranks.size)
            codes = np.flatnonzero(seen)
            labels, reading.layout, reading.skipped = whole.labels(codes), whole.layout, whole.skipped
            reading.recorded, reading.kept = whole.recorded, [own[np.isin(own, codes)] for own in whole.kept]
        found = codes, labels, reading.layout, reading.recorded, reading.kept
        codes, labels, reading.layout, reading.recorded, reading.kept = ranks.of(0, found)

    reading.batches = batches()
    return reading


def _told(reading: Reading, share: Batch, facts: Facts, categories: dict[str, list[str]]) -> Batch:
    """Take in what the first rank says with a share: the facts that it carries, and the categories that are new."""
    reading.facts = facts
    for name, texts in categories.items():
        reading.categories.setdefault(name, []).extend(texts)
    return share
