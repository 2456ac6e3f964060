"""Read back the itemsets that oclfim has written, in any format."""

import codecs
import contextlib
import dataclasses
import itertools
import json
import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.errors import InputError
from oclfim.core.json_shapes import COUNT, check_shape
from oclfim.core.labels import Labels, as_objects
from oclfim.core.ragged import ItemLists
from oclfim.results.itemsets import number_labels
from oclfim.results.origin import Origin
from oclfim.write import spelling

NOTE_KEY = "oclfim"  # of a Parquet file's metadata
SNIFFED_BYTES = 1 << 20
SUMMARY = {"layout": str, "transactions": COUNT[1:]} | dict.fromkeys(
    ("items", "skipped", "min_count", "itemsets"), COUNT
)

# How the first line of each text format looks.
_FIRST_LINES = {
    "csv": rb'"?items"?,"?count"?,"?support"?\r?\n',
    "jsonl": rb'\{ *"items" *:',
    "spmf": rb"(?!.* ==> ).+ #SUP: \d+\r?\n",
    "fimi": rb".+ \(\d+\)\r?\n",
}
_LINES = {"fimi": r"^(.+) \((\d+)\)$", "spmf": r"^(.+) #SUP: (\d+)$"}


@dataclass(frozen=True)
class SavedItemsets:
    """What a file holds. Only Parquet has a note; text has at most the supports to tell the transactions by."""

    lists: ItemLists
    labels: Labels
    counts: Vector | None
    supports: Vector | None = None
    note: dict[str, Any] = field(default_factory=dict)


def saved_format(path: str) -> str | None:
    """The format of a file of itemsets, whatever its name. None for anything else, such as transactions."""
    if not os.path.isfile(path):  # looking at a pipe would use it up
        return None
    with _reading(path), open(path, "rb") as file:
        start = file.readline(SNIFFED_BYTES).removeprefix(codecs.BOM_UTF8)
        if start.startswith(b"PAR1"):
            import pyarrow.parquet as pq

            return "parquet" if {"items", "count", "support"} <= set(pq.read_schema(path).names) else None
    return next((name for name, pattern in _FIRST_LINES.items() if re.match(pattern, start)), None)


def read_saved(path: str, format: str) -> SavedItemsets:
    with _reading(path):
        if format in _LINES:
            return _read_lines(path, _LINES[format])
        readers: dict[str, Callable[[str], SavedItemsets]] = {
            "csv": _read_csv,
            "jsonl": _read_jsonl,
            "parquet": _read_parquet,
        }
        return readers[format](path)


@contextlib.contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, OverflowError, NotImplementedError) as error:  # Arrow's and JSON's too
        raise InputError(f"{path}: cannot be read as itemsets: {error}. Name a file that oclfim wrote.") from None


def _read_lines(path: str, pattern: str) -> SavedItemsets:
    with open(path, encoding="utf-8-sig") as file:
        text = file.read()
    _refuse_lines(path, text, pattern)
    cells, counts = zip(*re.findall(pattern, text, re.MULTILINE), strict=True)
    return SavedItemsets(*_split(cells, " "), np.fromiter(map(int, counts), np.int64))


def _refuse_lines(path: str, text: str, pattern: str) -> None:
    if bad := re.search(f"^(?!{pattern}).+", text, re.MULTILINE):
        line = text.count("\n", 0, bad.start()) + 1
        raise InputError(f"{path}, line {line:,}: this is not an itemset with its count. Mend the line, or remove it.")


def _read_csv(path: str) -> SavedItemsets:
    import pyarrow.csv

    types = pyarrow.csv.ConvertOptions(column_types={"items": "string", "count": "int64", "support": "float64"})
    with open(path, "rb") as file:
        table = pyarrow.csv.read_csv(file, convert_options=types)
    cells = table["items"].to_pylist()
    if bad := next(itertools.filterfalse(re.compile(r"\{.+\}").fullmatch, cells), None):
        raise InputError(f"{path}: {bad!r} is not an itemset. Put its labels in braces, as in {{jam,tea}}.")
    return SavedItemsets(*_split(map(operator.itemgetter(slice(1, -1)), cells), ","), *_numbers(table))


def _read_jsonl(path: str) -> SavedItemsets:
    import pyarrow as pa
    import pyarrow.json

    with open(path, "rb") as file:
        # Left to itself, Arrow would take labels such as 2026-01-01 for times.
        first = json.loads(file.readline())["items"]
        file.seek(0)
        kind = pa.int64() if isinstance(first, list) and first and isinstance(first[0], int) else pa.string()
        options = pyarrow.json.ParseOptions(explicit_schema=pa.schema([("items", pa.list_(kind))]))
        return _from_arrow(pyarrow.json.read_json(file, parse_options=options))


def _read_parquet(path: str) -> SavedItemsets:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        saved, text = _from_arrow(file.read()), (file.metadata.metadata or {}).get(NOTE_KEY.encode())
    if text is None:
        return saved
    note = json.loads(text)
    check_shape(note, {"summary": SUMMARY, "complete": bool, "literal_labels": bool}, "note")
    note |= {"summary": {name: note["summary"][name] for name in SUMMARY}, "origin": _origin(note.get("origin"))}
    labels = spelling.from_literals(saved.labels) if note["literal_labels"] else saved.labels
    return dataclasses.replace(saved, labels=labels, note=note)


def _origin(about: Any) -> Origin | None:
    if about is None:
        return None
    check_shape(about, {"how_to_read": dict, "stamps": [[int]], "digest": int}, "note.origin")
    kind = "source" if about["stamps"] else "store"
    check_shape(about, {kind: [str]}, "note.origin")
    if not about[kind] or (kind == "source" and len(about["source"]) != len(about["stamps"])):
        raise ValueError("note.origin lacks a path")
    paths = {"source": None, "store": None, kind: about[kind]}
    return Origin(paths["source"], paths["store"], about["how_to_read"], about["stamps"], about["digest"])


def _from_arrow(table: Any) -> SavedItemsets:
    import pyarrow as pa

    if not hasattr(table["items"].type, "value_type"):
        raise ValueError("the column items does not hold lists")
    column = table["items"].cast(pa.large_list(table["items"].type.value_type)).combine_chunks()
    coded = column.flatten().dictionary_encode()
    lists = ItemLists(offsets_of(_values(column.value_lengths())), _values(coded.indices).astype(np.uint32))
    is_integer = pa.types.is_signed_integer(coded.dictionary.type)
    labels = _values(coded.dictionary).astype(np.int64) if is_integer else as_objects(coded.dictionary.to_pylist())
    return SavedItemsets(lists, labels, *_numbers(table))


def _numbers(table: Any) -> tuple[Vector | None, Vector | None]:
    counts, supports = (
        _values(table[name].combine_chunks()) if name in table.column_names else None for name in ("count", "support")
    )
    return counts, supports


def _values(array: Any) -> Vector:
    """Arrow's `to_numpy` would first import pandas."""
    if array.null_count:
        raise ValueError("a value is missing")
    return np.array(np.from_dlpack(array))


def _split(cells: Iterable[str], separator: str) -> tuple[ItemLists, Labels]:
    """The labels in each cell. One search runs over them all, and a line's end is a label that marks a cell's."""
    words = re.findall(f"\n|{spelling.QUOTED}|[^{separator}\n]+", "\n".join(["", *cells, ""]))
    numbers, distinct = number_labels(words)
    places, labels = number_labels(spelling.unquoted(map(str.strip, distinct[1:])))
    sizes = np.diff(np.flatnonzero(numbers == 0)) - 1
    return ItemLists(offsets_of(sizes), places[numbers[numbers > 0] - 1]), labels
