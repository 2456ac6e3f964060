"""Which format a file has, by its first bytes and its name. Only tables need pyarrow, which is slow to import."""

import dataclasses
import functools
import re
from typing import TYPE_CHECKING

from oclfim.core.errors import UsageError
from oclfim.read.guess.foreign import refuse_foreign_lines, refuse_foreign_start
from oclfim.read.guess.titles import refuse_fimi_title
from oclfim.read.libraries import make_room_for
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.streams.inputs import HEAD_BYTES, Input, as_utf8
from oclfim.read.streams.paths import suffix_of
from oclfim.read.text.spmf import Spmf
from oclfim.runtime.job import Job

if TYPE_CHECKING:
    from oclfim.read.formats.table import Table

FIMI_SUFFIXES = (".dat", ".fimi", ".spmf")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv")
# And not words such as [tea] [jam], nor a set such as {"tea", "jam"}.
JSON_START = (
    rb'\{\s*(?:\}\s*(?:\{\s*["}]|\Z)|"(?:[^"\\]|\\.)*"\s*:)'
    rb'|\[\s*(?:[\[{"]|\]|-?\d[\d.eE+-]*\s*(?:,|\]\s*[\r\n]))'
)
PYTHON_LIST = rb"(?m)^\['|'\]\s*$"
LONG_HEADER = rb"(?i)(?:order|trans|tid|invoice|basket)[a-z_]* +(?:item|product)[a-z_]* *[\r\n]"  # with spaces in it


def recognise(opened: Input, options: ReadOptions, job: Job, reading: Reading) -> "Input | Table | None":
    """FIMI text as it is, a table, or None for an empty file."""
    if options.sheet is not None and not opened.workbook:
        raise UsageError(f"--sheet is for a workbook, and {opened.name} is not one. Leave it out.")
    if (table := _binary_table(opened, options, job)) is not None:
        return table
    opened = as_utf8(opened, options.encoding)
    opened.skip_lines(options.skip_rows or 0)
    head = opened.peek(HEAD_BYTES)
    if not head or (suffix_of(opened.name) == ".json" and head.strip() == b"[]"):
        return None
    refuse_foreign_start(opened.name, head, options.layout == "fimi")
    if not (options.keep_labels or options.item_separator):
        refuse_foreign_lines(opened.name, head, options.layout == "fimi")
    if options.layout != "fimi" and (table := _text_table(opened, head, options, job, reading)) is not None:
        return table
    options.refuse_table_options("FIMI text")
    if options.layout is None and options.skip_rows is None and options.header is not False:
        refuse_fimi_title(opened.name, head)
    return opened


def _binary_table(opened: Input, options: ReadOptions, job: Job) -> "Table | None":
    is_parquet = not opened.workbook and opened.peek(5) == b"PAR1\x15"
    if not (opened.workbook or is_parquet or opened.peek(8).startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff"))):
        return None
    make_room_for("pyarrow", job)
    if opened.workbook:
        from oclfim.read.formats.sheets import Sheet

        return Sheet(opened, options, job)
    from oclfim.read.formats.arrow import FeatherTable, ParquetTable

    return ParquetTable(opened, job) if is_parquet else FeatherTable(opened, job)


def _text_table(opened: Input, head: bytes, options: ReadOptions, job: Job, reading: Reading) -> "Table | None":
    suffix, start = suffix_of(opened.name), head.lstrip()
    is_table = bool(options.has_table_options or options.layout or options.header or suffix in TABLE_SUFFIXES)
    is_arff = start[:1] in (b"%", b"@") and (suffix == ".arff" or re.search(rb"(?im)^\s*@relation\s", start))
    is_json = suffix in JSON_SUFFIXES or (
        start[:1] in b"[{" and re.match(JSON_START, start) and not re.search(PYTHON_LIST, start)
    )
    if not is_table and start[:1].isalpha() and re.match(LONG_HEADER, start):
        options = dataclasses.replace(options, separator=" ")
    elif not (is_table or is_arff or is_json):
        marks = b",;|" if suffix in FIMI_SUFFIXES else b',;|\t"'
        if not (any(mark in head for mark in marks) or start[:1] in b"[{") or (
            b"\t" not in head and Spmf.recognises(head)
        ):
            return None
    make_room_for("pyarrow", job)
    if is_arff:
        from oclfim.read.formats.arff import Arff

        return Arff(opened, job)
    if is_json:
        from oclfim.read.formats.records import Records

        return Records(opened, job)
    from oclfim.read.formats.delimited import Delimited
    from oclfim.read.guess.separators import choose_separator

    separator = choose_separator(
        opened, options, functools.partial(reading.note, job.notes), is_table, suffix in FIMI_SUFFIXES
    )
    return None if separator is None else Delimited(opened, separator, job)
