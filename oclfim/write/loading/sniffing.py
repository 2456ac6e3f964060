"""Tell from a file's content, whatever its name, whether it holds itemsets or rules, and in which format."""

import codecs
import contextlib
import io
import os
import re
import zlib
from collections.abc import Collection, Iterator
from typing import IO

from oclfim.core.errors import InputError
from oclfim.core.records import record
from oclfim.write.spelling import QUOTED

LINE_END_BYTES = 1 << 20  # of each end of a first line, which is enough to tell its format
PARQUET, ZIP, GZIP, ZSTD = b"PAR1", b"PK\x03\x04", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
LISTS = {"itemsets": ("items",), "rules": ("antecedent", "consequent")}
_NEEDED = {"itemsets": {"items", "count", "support"}, "rules": {*LISTS["rules"], "count", "antecedent_count"}}

# How a line of the formats without a header ends. Rules come first, as an spmf rule also ends in a number.
_ENDINGS = {
    ("rules", "spmf"): r" #SUP: \d+ #CONF: \S+ #LIFT: \S+$",
    ("rules", "fimi"): r" \(\d+, \d\.\d+\)$",
    ("itemsets", "spmf"): r" #SUP: \d+$",
    ("itemsets", "fimi"): r". \(\d+\)$",
}
_FIRST_KEY = re.compile(rf'\{{ *(?:"group" *: *{QUOTED} *, *)?"(items|antecedent)" *:')


@record
class Form:
    kind: str | None  # "itemsets" or "rules"; None if the file has no row and no header to tell by
    format: str


def saved_kind(path: str | os.PathLike[str]) -> str | None:
    """Whether a file holds "itemsets" or "rules". None for anything else, such as transactions."""
    form = form_of(os.fspath(path))
    return form.kind if form else None


def form_of(path: str) -> Form | None:
    if not os.path.isfile(path):  # looking at a pipe would use it up
        return None
    with reading(path):
        with open(path, "rb") as file:
            start = file.read(4)
            file.seek(max(0, file.seek(0, os.SEEK_END) - 4))
            end = file.read()
        if start == end == PARQUET:  # a line of text may begin so too
            import pyarrow.parquet as pq

            return _with_columns(pq.read_schema(path).names, "parquet")
        if start == ZIP:
            return _of_workbook(path)
        with open_text(path) as text:
            return _of_text(text)


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Report what a library finds wrong with a file. Arrow's errors and JSON's are of these classes too."""
    try:
        yield
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        zlib.error,
        ValueError,
        SyntaxError,
        OverflowError,
        NotImplementedError,
    ) as error:
        raise InputError(f"{path}: cannot be read as results: {error}. Name a file that oclfim wrote.") from None


@contextlib.contextmanager
def open_text(path: str) -> Iterator[IO[bytes]]:
    """The file's bytes, uncompressed."""
    with open(path, "rb") as file:
        start = file.peek(4)
        if start.startswith(GZIP):
            import gzip

            yield gzip.GzipFile(fileobj=file)  # type: ignore[misc]
        elif start.startswith(ZSTD):
            import pyarrow as pa

            yield io.BufferedReader(pa.CompressedInputStream(file, "zstd"))
        else:
            yield file


def _of_text(file: IO[bytes]) -> Form | None:
    line = _line_ends(file).removeprefix(codecs.BOM_UTF8.decode())
    if not line:
        return Form(None, "fimi")
    line = line.rstrip("\r\n")
    for (kind, format), ending in _ENDINGS.items():
        if re.search(ending, line):
            return None if kind == "itemsets" and " ==> " in re.sub(QUOTED, "", line) else Form(kind, format)
    format = "json" if line == "[" else "jsonl"
    if format == "json" and (line := _line_ends(file)).strip() == "]":
        return Form(None, format)
    if key := _FIRST_KEY.match(line):
        return Form("itemsets" if key[1] == "items" else "rules", format)
    delimiter, format = ("\t", "tsv") if "\t" in line else (",", "csv")
    return _with_columns(line.replace('"', "").split(delimiter), format)


def _line_ends(file: IO[bytes]) -> str:
    """The next line, without its middle if it is very long."""
    pieces = [file.readline(LINE_END_BYTES)]
    while not pieces[-1].endswith(b"\n") and (piece := file.readline(LINE_END_BYTES)):
        pieces[1:] = [*pieces[1:][-1:], piece]
    return b"".join(pieces).decode(errors="replace")


def _of_workbook(path: str) -> Form | None:
    """Reading a sheet takes long, so only a workbook with the hidden sheet of a note is opened."""
    import python_calamine

    from oclfim.write.note import NOTE_KEY

    try:
        with open(path, "rb") as file, python_calamine.load_workbook(file) as book:
            if NOTE_KEY not in book.sheet_names:
                return None
            [names, *_] = book.get_sheet_by_name(NOTE_KEY, load_merged_cells=False).to_python(nrows=1) or [[]]
    except python_calamine.CalamineError:
        return None
    return _with_columns(list(map(str, names)), "xlsx")


def _with_columns(names: Collection[str], format: str) -> Form | None:
    return next((Form(kind, format) for kind, needed in _NEEDED.items() if needed <= set(names)), None)
