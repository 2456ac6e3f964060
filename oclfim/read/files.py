"""Reading files: pass each to the reader of its kind, and give all their labels one vocabulary."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oclfim.core.errors import InputError, LimitError
from oclfim.core.labels import pack
from oclfim.read.batch import Batch
from oclfim.read.case import watch_spellings
from oclfim.read.check import check_fimi, check_later_words
from oclfim.read.facts import ID, without_column_facts
from oclfim.read.guess.formats import recognise
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.streams.inputs import HEAD_BYTES, Input, name_of, open_input
from oclfim.read.streams.paths import File, find_files
from oclfim.read.text.fimi import FimiReader
from oclfim.read.text.spmf import Spmf
from oclfim.read.text.vocabulary import DIRECT, Vocabulary
from oclfim.runtime.job import Job
from oclfim.runtime.ranks import ALONE, Ranks

if TYPE_CHECKING:
    from oclfim.read.layouts.context import Context
    from oclfim.read.layouts.plan import Plan

CHECKED_WORDS = 1000  # the first and the last that FIMI text brings, among which a late separator is looked for


def read_files(named: Sequence[Any], options: ReadOptions, job: Job, reading: Reading, ranks: Ranks = ALONE) -> None:
    """Complete `reading`. With `ranks`, read only this rank's lines, of FIMI text without SPMF's comments."""
    reading.name = ", ".join(map(name_of, named[:3])) + (", ..." if len(named) > 3 else "")
    reading.record(trimmed=True)
    files = _Files(options, job, reading, ranks)
    vocabulary = files.vocabulary
    reading.batches = files.batches(find_files(named))
    reading.labels = lambda codes: files.spmf.named(vocabulary.labels(codes))
    watch_spellings(
        reading,
        DIRECT,
        lambda: not vocabulary.integers,
        lambda: vocabulary.composed,
        options.ignore_case,
        job,
    )


class _Files:
    def __init__(self, options: ReadOptions, job: Job, reading: Reading, ranks: Ranks) -> None:
        self._options, self._job, self._reading, self._ranks = options, job, reading, ranks
        self._every_line = options.keep_empty or ID in reading.facts  # a blank line has a position too
        self.vocabulary, self.spmf = Vocabulary(job), Spmf(self._every_line)

    def batches(self, files: list[File]) -> Iterator[Batch]:
        reading = self._reading
        inputs = filter(None, map(self._open, files))
        for layout, run in itertools.groupby(inputs, lambda found: getattr(found, "layout", "fimi")):
            if reading.layout and {reading.layout, layout} != {"fimi", "baskets"} and reading.layout != layout:
                raise InputError(
                    f"{reading.name}: one file reads as {reading.layout}, and another as {layout}. "
                    "Pass --layout, or mine them apart."
                )
            if reading.dropped:
                raise LimitError(
                    f"{reading.name}: there are too many distinct labels. Name the tables first, or raise --memory."
                )
            reading.layout = "baskets" if reading.layout and reading.layout != layout else layout
            yield from self._fimi(run) if layout == "fimi" else self._tables(layout, run)  # noqa: B031
        reading.layout = reading.layout or (reading.like.layout if reading.like else self._options.layout) or "fimi"

    def _open(self, file: File) -> "Input | Plan | None":
        """FIMI text as it is, a table with the plan for reading it, or None for an empty file."""
        found = recognise(open_input(file.source, self._job), self._options, self._job, self._reading)
        if found is None or isinstance(found, Input):
            return found
        from oclfim.read.planning import make_plan

        return make_plan(found, self._options, self._context, file)

    @functools.cached_property
    def _context(self) -> "Context":
        from oclfim.read.layouts.coders import TextCoder
        from oclfim.read.layouts.context import Context

        return Context(self._reading, self._job, TextCoder(self.vocabulary, self._options))

    def _tables(self, layout: str, plans: Iterable[Any]) -> Iterator[Batch]:
        from oclfim.read.planning import read_plans

        return read_plans(layout, plans, self._options, self._context)

    def _fimi(self, inputs: Iterable[Any]) -> Iterator[Batch]:
        options, reading, limit = self._options, self._reading, 0
        reading.facts = without_column_facts(reading.facts, "FIMI text")
        missing = self.vocabulary.encode(*pack(options.missing_texts)) if options.missing else None
        for batch in self._fimi_lines(inputs):
            limit = max(limit, batch.limit)
            if ID in reading.facts:
                batch = dataclasses.replace(batch, facts={ID: reading.next_positions(len(batch))})
                is_kept = (batch.sizes > 0) | options.keep_empty
                reading.skipped += len(batch) - int(is_kept.sum())
                batch = batch if is_kept.all() else batch.where(is_kept)
            yield batch if missing is None else batch.only(~np.isin(batch.codes, missing))
        if limit > DIRECT and not self.vocabulary.integers and options.layout is None and not options.keep_labels:
            ends = np.r_[
                DIRECT : min(limit, DIRECT + CHECKED_WORDS), max(DIRECT + CHECKED_WORDS, limit - CHECKED_WORDS) : limit
            ]
            check_later_words(reading.name, self.vocabulary.labels(ends).tolist())

    def _fimi_lines(self, inputs: Iterable[Input]) -> Iterator[Batch]:
        options, job, ranks = self._options, self._job, self._ranks
        # A word's count says whether it is frequent only if nothing later adds to it, weighs it or counts its company.
        is_final = not (
            options.ignore_case or options.describes_items or options.max_transaction_size or self._reading.facts
        )
        reader = FimiReader(job, self.vocabulary, self._reading, self._every_line, options.weights is None and is_final)
        for number, opened in enumerate(inputs):
            head = opened.peek(HEAD_BYTES)
            check_fimi(opened.name, head, len(head) < HEAD_BYTES, options)
            text = self.spmf.transactions(opened, job)
            if opened.size is not None and ranks.size > 1:
                opened.keep_part(ranks.own, ranks.size)
            elif number % ranks.size != ranks.own:
                continue
            job.monitor.begin("reading", opened.size, "B")
            yield from reader.batches(*text, size=opened.size)
        yield from reader.rest()
