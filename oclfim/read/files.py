"""Reading files: tell what each one is, and pass it to its reader."""

import dataclasses
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oclfim.core.errors import InputError, LimitError, UsageError
from oclfim.core.labels import pack
from oclfim.read.batch import Batch
from oclfim.read.case import watch_case
from oclfim.read.facts import ID, Facts, refuse_column_facts
from oclfim.read.layouts.titles import refuse_fimi_title
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.settings import ReadSettings
from oclfim.read.streams.inputs import HEAD_BYTES, Input, as_utf8, name_of, open_input
from oclfim.read.streams.paths import PACKED, find_files
from oclfim.read.text.fimi import FimiReader
from oclfim.read.text.spmf import Spmf
from oclfim.read.text.vocabulary import DIRECT, Vocabulary
from oclfim.runtime.job import Job
from oclfim.runtime.ranks import ALONE, Ranks

if TYPE_CHECKING:
    from oclfim.read.formats.table import Table
    from oclfim.read.layouts.plan import Plan

ARROW_BYTES = 48 << 20  # resident memory that pyarrow takes
FIMI_SUFFIXES = (".dat", ".fimi", ".spmf")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
JSON_START = rb'\{\s*["}]|\[\s*(?:[\[{"\]]|-?\d[\d.eE+-]*\s*(?:,|\]\s*[\r\n]))'  # and not words such as [tea] [jam]
LONG_HEADER = rb"(?i)(?:order|trans|tid|invoice|basket)[a-z_]* +(?:item|product)[a-z_]* *[\r\n]"  # with spaces in it
TABLE_SUFFIXES = (".csv", ".tsv")


def read_files(
    named: Sequence[Any],
    options: ReadOptions,
    job: Job,
    ranks: Ranks = ALONE,
    facts: Facts | None = None,
    like: ReadSettings | None = None,
) -> Reading:
    """With `ranks`, read only this rank's lines. The files must then be FIMI text without SPMF's comments."""
    files, facts = find_files(named), facts or {}
    every_line = options.keep_empty or ID in facts  # a blank line has a position too
    vocabulary, spmf = Vocabulary(job), Spmf(every_line)
    name = ", ".join(map(name_of, named[:3])) + (", ..." if len(named) > 3 else "")
    reading = Reading(name, "", lambda codes: spmf.named(vocabulary.labels(codes)), facts=facts, like=like)
    reading.recorded = ReadSettings.of(options, trimmed=True)

    def fimi(inputs: Iterable[Any]) -> Iterator[Batch]:
        refuse_column_facts(facts, "FIMI text")
        reader = FimiReader(job, vocabulary, reading, every_line)
        # A word's count says whether it is frequent only if nothing later adds to it or weighs it.
        reader.may_drop = options.weights is None and not (options.ignore_case or options.max_transaction_size or facts)
        missing = vocabulary.encode(*pack(map(str, options.missing))) if options.missing else None

        def every_batch() -> Iterator[Batch]:
            for number, opened in enumerate(inputs):
                text = spmf.transactions(opened, job)
                if opened.size is not None and ranks.size > 1:
                    opened.keep_part(ranks.own, ranks.size)
                elif number % ranks.size != ranks.own:
                    continue
                job.monitor.begin("reading", opened.size, "B")
                yield from reader.batches(*text, size=opened.size)
            yield from reader.rest()

        for batch in every_batch():
            if ID in facts:
                batch = dataclasses.replace(batch, facts={ID: reading.next_positions(len(batch))})
                is_kept = (batch.sizes > 0) | options.keep_empty
                reading.skipped += len(batch) - int(is_kept.sum())
                batch = batch if is_kept.all() else batch.where(is_kept)
            yield batch if missing is None else batch.only(~np.isin(batch.codes, missing))

    def tables(layout: str, plans: Iterable[Any]) -> Iterator[Batch]:
        from oclfim.read.layouts.coders import TextCoder
        from oclfim.read.layouts.tables import read_tables

        return read_tables(layout, plans, TextCoder(vocabulary, options), reading, job)

    def batches() -> Iterator[Batch]:
        inputs = filter(None, (recognise(open_input(file.source, job), options, job, reading) for file in files))
        for layout, run in itertools.groupby(inputs, lambda found: getattr(found, "layout", "fimi")):
            if reading.layout and {reading.layout, layout} != {"fimi", "baskets"} and reading.layout != layout:
                raise InputError(
                    f"{name}: one file reads as {reading.layout}, and another as {layout}. "
                    "Pass --layout, or mine them apart."
                )
            if reading.dropped:
                raise LimitError(
                    f"{name}: there are too many distinct labels. Name the tables first, or raise --memory."
                )
            reading.layout = "baskets" if reading.layout and reading.layout != layout else layout
            yield from fimi(run) if layout == "fimi" else tables(layout, run)  # noqa: B031
        reading.layout = reading.layout or "fimi"

    reading.batches = batches()
    watch_case(reading, DIRECT, lambda: not vocabulary.integers, options.ignore_case, job)
    return reading


def recognise(opened: Input, options: ReadOptions, job: Job, reading: Reading) -> "Input | Plan | None":
    """FIMI text as it is, a table with the plan for reading it, or None for an empty file."""
    if options.sheet is not None and not opened.workbook:
        raise UsageError(f"--sheet is for a workbook, and {opened.name} is not one. Leave it out.")
    had_arrow = "pyarrow.compute" in sys.modules
    table = _binary_table(opened, options, job)
    if table is None:
        opened = as_utf8(opened, options.encoding)
        opened.skip_lines(options.skip_rows or 0)
        head = opened.peek(HEAD_BYTES)
        if not head:
            return None
        if options.layout == "fimi":
            options.refuse_table_options("FIMI text")
            return opened
        table = _text_table(opened, head, options, job)
        if table is None:
            if options.skip_rows is None and options.header is not False:
                refuse_fimi_title(opened.name, head)
            return opened
    from oclfim.read.layouts.detect import make_plan

    if not had_arrow:  # it has loaded since the budget was drawn up
        job.budget.total -= min(ARROW_BYTES, job.budget.total // 3)
    return make_plan(table, options, reading, job)


def _binary_table(opened: Input, options: ReadOptions, job: Job) -> "Table | None":
    if opened.workbook:
        from oclfim.read.formats.sheets import Sheet

        return Sheet(opened, options, job)
    if opened.peek(5) == b"PAR1\x15":
        from oclfim.read.formats.frames import ParquetTable

        return ParquetTable(opened, job)
    return None


def _text_table(opened: Input, head: bytes, options: ReadOptions, job: Job) -> "Table | None":
    suffix = os.path.splitext(opened.name.lower())
    suffix = os.path.splitext(suffix[0]) if suffix[1] in PACKED else suffix
    start = head.lstrip()
    is_table = options.has_table_options or options.layout or options.header or suffix[1] in TABLE_SUFFIXES
    if start[:1] in (b"%", b"@") and (suffix[1] == ".arff" or b"\n@relation" in b"\n" + start.lower()):
        from oclfim.read.formats.arff import Arff

        return Arff(opened, job)
    if start.startswith(b"```"):
        raise InputError(f"{opened.name}: the text is inside a Markdown code fence. Remove the lines of backticks.")
    if suffix[1] in JSON_SUFFIXES or (start[:1] in b"[{" and re.match(JSON_START, start)):
        from oclfim.read.formats.records import Records

        return Records(opened, job)
    if not is_table and start[:1].isalpha() and re.match(LONG_HEADER, start):
        options = dataclasses.replace(options, separator=" ")
    elif not is_table:
        marks = b",;|" if suffix[1] in FIMI_SUFFIXES else b',;|\t"'
        if not any(mark in head for mark in marks) or (b"\t" not in head and Spmf.recognises(head)):
            return None
    from oclfim.read.formats.separators import choose_separator

    separator = choose_separator(opened, options, job.notes, bool(is_table), suffix[1] in FIMI_SUFFIXES)
    if separator is None:
        return None
    from oclfim.read.formats.delimited import Delimited

    return Delimited(opened, separator, job)
