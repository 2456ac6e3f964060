"""The rows of a saved file, a piece at a time, whatever its format."""

import codecs
import copy
import functools
import io
import itertools
import json
import math
import operator
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import run_offsets
from oclfim.core.errors import InputError, UsageError
from oclfim.core.labels import Labels, as_objects
from oclfim.core.sizes import MIB
from oclfim.runtime.budget import Budget
from oclfim.runtime.memory import work_memory
from oclfim.store.groups.names import listed
from oclfim.write import spelling
from oclfim.write.loading.lists import Numbering, values_of
from oclfim.write.loading.sniffing import LISTS, PARQUET, form_of, open_text, reading
from oclfim.write.note import NOTE_KEY, Note

Piece = dict[str, Any]  # ItemLists or a NumPy array for each column

PIECES_PER_BUDGET = 256  # a piece of text takes some twenty times its size while its words are Python's strings
LARGEST_PIECE = 2 * MIB
ITEMS_PER_ROW = 8  # taken for a workbook's rows
INTEGERS = ("count", "antecedent_count", "consequent_count")
FLOATS = ("support", "confidence", "lift", "p_value", "adjusted_p_value")  # those from which something is worked out
MOST_FROM_FLOATS = 1 << 50  # a float cannot tell greater numbers from their neighbours

_SIDE = rf'((?:{spelling.QUOTED}|[^"\s]\S*)(?: +(?:{spelling.QUOTED}|[^"\s]\S*))*?)'
_EDGE = r"(-?(?:inf|\d+(?:\.\d+)?(?:e[-+]?\d+)?))"
_BIN = rf"(.+)=\[{_EDGE},{_EDGE}\)"
_GROUP = r"^(?:([^\t\n]+)\t)?"
_LINES = {
    ("itemsets", "fimi"): (r"(.+) \((\d+)\)$", ("items", "count")),
    ("itemsets", "spmf"): (r"(.+) #SUP: (\d+)$", ("items", "count")),
    ("rules", "fimi"): (_SIDE + r" -> (.+) \((\d+), (\d\.\d+)\)$", (*LISTS["rules"], "count", "confidence")),
    ("rules", "spmf"): (
        _SIDE + r" ==> (.+) #SUP: (\d+) #CONF: (\S+) #LIFT: (\S+)$",
        (*LISTS["rules"], "count", "confidence", "lift"),
    ),
}


class SavedTable:
    """A file of one `kind` of results. `note`, `rows`, `names` and `labels` are whole after `pieces`."""

    def __init__(self, path: Any, kind: str, group: str | None, budget: Budget | None) -> None:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"--{kind} must be the path of a file or {kind.title()}, and not a {type(path).__name__}.")
        self.path, self.kind, self.group = os.fspath(path), kind, group
        self.format = self._format()
        self.budget = budget or Budget(work_memory(None))
        self.note, self.rows = Note(), 0
        self.names: Sequence[str] = ()  # of the file's columns
        self._own: list[tuple[str | None, Piece]] | None = None  # the rows, if `by_group` has read them
        self._numbering = Numbering(self.budget)
        self._piece_bytes = min(LARGEST_PIECE, self.budget.total // PIECES_PER_BUDGET)

    @functools.cached_property
    def labels(self) -> Labels:
        with reading(self.path):
            labels = self._numbering.labels
            return spelling.from_literals(labels) if self.note.literal_labels else labels

    def pieces(self) -> Iterator[Piece]:
        """The rows of the chosen group, or of the only one."""
        groups: dict[str, None] = {}
        for name, piece in (runs := self._runs() if self._own is None else iter(self._own)):
            if name is not None:
                groups[name] = None
                if self.group is None and len(groups) > 1:
                    raise self._several_groups([*(self.note.groups or [*groups, *(str(own) for own, _ in runs)])])
            if self.group is None or name == str(self.group):
                self.rows += len(piece["count"])
                yield piece
        if self.group is None:
            self.group = next(iter(groups or self.note.groups), None)
        elif self._own is None and str(self.group) not in (groups := groups | dict.fromkeys(self.note.groups)):
            remedy = f"Its groups are {listed(list(groups))}" if groups else "It has no groups, so leave --group out"
            raise InputError(f"{self.path}: this holds no group {self.group!r}. {remedy}.")

    def by_group(self) -> dict[str | None, "SavedTable"]:
        """Read the whole file, and give a table for each group. A file without groups has one, under None."""
        runs: dict[str | None, list[tuple[str | None, Piece]]] = {}
        for name, piece in self._runs():
            runs.setdefault(name, []).append((name, piece))
        tables, _ = {}, self.labels  # made once, for all the copies
        for name in dict.fromkeys([*self.note.groups, *runs]) or [None]:  # the note also knows those without rows
            tables[name] = own = copy.copy(self)
            own.group, own._own = name, runs.get(name, [])
        return tables

    def _runs(self) -> Iterator[tuple[str | None, Piece]]:
        """Each run of rows that are of one group, with its name."""
        readers = {"fimi": self._words, "spmf": self._words, "csv": self._delimited, "tsv": self._delimited}
        readers |= {"json": self._json, "jsonl": self._json, "parquet": self._parquet, "xlsx": self._workbook}
        with reading(self.path):
            for piece in readers[self.format]():
                if (names := piece.pop("group", None)) is None:
                    yield None, piece
                    continue
                for first, end in itertools.pairwise(run_offsets(names).tolist()):
                    yield names[first], {name: column[first:end] for name, column in piece.items()}

    def settings(self, labels: Labels) -> Mapping[str, Any]:
        """How the input was read. Text keeps no note of that, but the labels of bins, as in age=[20,30), show edges."""
        if self.note.settings or labels.dtype != object:
            return self.note.settings
        edges: dict[str, set[float]] = {}
        for found in filter(None, map(re.compile(_BIN).fullmatch, map(str, labels))):
            edges.setdefault(found[1], set()).update(filter(math.isfinite, map(float, found.group(2, 3))))
        return {"layout": "categorical", "edges": {name: sorted(own) for name, own in edges.items()}} if edges else {}

    def _several_groups(self, names: list[str]) -> InputError:
        return InputError(
            f"{self.path}: this holds the results of several groups: {listed(list(dict.fromkeys(names)))}. With an "
            "input that is no store, recommend, evaluate and match choose one by --group NAME. Otherwise make the file "
            "again, with --group NAME for only that one."
        )

    def _format(self) -> str:
        remedy = f"Name a file that `oclfim {'mine' if self.kind == 'itemsets' else 'rules'}` wrote."
        if not os.path.isfile(self.path):
            raise InputError(f"{self.path}: there is no such file. {remedy}")
        if (form := form_of(self.path)) is None:
            with open(self.path, "rb") as file:
                start = file.read(4)
                file.seek(-len(start), os.SEEK_END)
                if start == PARQUET != file.read():
                    raise InputError(f"{self.path}: cannot be read, as Parquet that was cut short. Write it again.")
            raise InputError(f"{self.path}: this holds no {self.kind} with counts. {remedy}")
        if form.kind not in (None, self.kind):
            raise InputError(f"{self.path}: this holds {form.kind}, and no {self.kind}. {remedy}")
        return form.format

    def _texts(self) -> Iterator[bytes]:
        """Whole lines."""
        with open_text(self.path) as file:
            text = file.read(self._piece_bytes).removeprefix(codecs.BOM_UTF8)
            while text := text + file.readline():
                yield text
                text = file.read(self._piece_bytes)

    def _words(self) -> Iterator[Piece]:
        pattern, self.names = _LINES[self.kind, self.format]
        first_line = 1
        for data in self._texts():
            text = data.decode().replace("\r\n", "\n")
            rows = re.findall(_GROUP + pattern, text, re.MULTILINE)
            if len(rows) != text.count("\n") + (not text.endswith("\n")):
                self._refuse_lines(text, pattern, first_line)
            first_line += text.count("\n")
            if rows:
                groups, *columns = zip(*rows, strict=True)
                piece = self._of_cells(dict(zip(self.names, columns, strict=True)), " ")
                yield piece | ({"group": as_objects(spelling.unquoted(groups))} if groups[0] else {})

    def _refuse_lines(self, text: str, pattern: str, first_line: int) -> None:
        """Blank lines may pass."""
        if bad := re.search(f"^(?!{_GROUP}{pattern}).+", text, re.MULTILINE):
            line = first_line + text.count("\n", 0, bad.start())
            what = "an itemset" if self.kind == "itemsets" else "a rule"
            raise InputError(f"{self.path}, line {line:,}: this is not {what} with its count. Mend it, or remove it.")

    def _of_cells(self, columns: dict[str, Sequence[Any]], separator: str) -> Piece:
        """From columns of Python's values."""
        piece: Piece = {name: self._numbering.of_cells(columns[name], separator) for name in LISTS[self.kind]}
        piece |= {name: np.fromiter(map(int, columns[name]), np.int64) for name in INTEGERS if name in columns}
        return piece | {name: np.fromiter(map(float, columns[name]), float) for name in FLOATS if name in columns}

    def _delimited(self) -> Iterator[Piece]:
        import pyarrow.csv

        delimiter, header = "\t" if self.format == "tsv" else ",", b""
        types = dict.fromkeys(("group", *LISTS[self.kind]), "string")
        types |= dict.fromkeys(INTEGERS, "int64") | dict.fromkeys(FLOATS, "float64")
        for text in self._texts():
            text, header = header + text, header or text[: text.find(b"\n") + 1] or text
            self.names = header.decode().rstrip().replace('"', "").split(delimiter)
            table = pyarrow.csv.read_csv(
                io.BytesIO(text + b"\n"),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1),
                pyarrow.csv.ParseOptions(delimiter=delimiter),
                pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=[name for name in self.names if name in types]
                ),
            )
            for batch in filter(len, table.to_batches()):
                lists = {name: self._in_braces(batch[name].to_pylist()) for name in LISTS[self.kind]}
                yield lists | _other_columns(batch, quoted=True)

    def _in_braces(self, cells: list[str]) -> Any:
        if (bad := next(itertools.filterfalse(re.compile(r"\{.+\}").fullmatch, cells), None)) is not None:
            raise InputError(
                f"{self.path}: {bad!r:.80} is not an itemset. Put its labels in braces, as in {{jam,tea}}."
            )
        return self._numbering.of_cells(map(operator.itemgetter(slice(1, -1)), cells), ",")

    def _json(self) -> Iterator[Piece]:
        """An object on each line. Arrow's reader is faster, but refuses a line of over 1 MB."""
        for text in self._texts():
            if self.format == "json":
                text = text.strip().removeprefix(b"[").removesuffix(b"]")
            lines = filter(None, map(operator.methodcaller("rstrip", b", \r"), text.split(b"\n")))
            if not (rows := json.loads(b"[%b]" % b",".join(lines))):
                continue
            try:
                self.names = self.names or list(rows[0])
                wanted = {*LISTS[self.kind], "count"} | {"group", *INTEGERS, *FLOATS}.intersection(self.names)
                columns = {name: list(map(operator.itemgetter(name), rows)) for name in wanted}
                piece: Piece = {name: self._numbering.of_lists(columns[name]) for name in LISTS[self.kind]}
                piece |= {name: np.array(columns[name], float) for name in wanted.intersection(FLOATS)}
                piece |= {
                    name: np.fromiter(map(operator.index, columns[name]), np.int64)
                    for name in wanted.intersection(INTEGERS)
                }
            except KeyError as error:
                raise ValueError(f"the key {error} is missing") from None
            except TypeError as error:
                raise ValueError(error) from None
            yield piece | ({"group": as_objects(map(str, columns["group"]))} if "group" in columns else {})

    def _parquet(self) -> Iterator[Piece]:
        import pyarrow.parquet as pq

        with pq.ParquetFile(self.path, page_checksum_verification=True, buffer_size=MIB, pre_buffer=False) as file:
            about, self.names = file.metadata, file.schema_arrow.names
            if text := (about.metadata or {}).get(NOTE_KEY.encode()):
                self.note = Note.from_json(text, self.path)
            wanted = [name for name in self.names if name in ("group", *LISTS[self.kind], *INTEGERS, *FLOATS)]
            for place in range(about.num_row_groups):
                group = about.row_group(place)
                values = sum(group.column(column).num_values for column in range(group.num_columns))
                rows = 1 + self._piece_bytes // 2 * group.num_rows // max(1, values)
                yield from map(self._of_arrow, file.iter_batches(rows, [place], wanted, use_threads=False))

    def _of_arrow(self, batch: Any) -> Piece:
        lists = {name: self._numbering.of_arrow(batch[name]) for name in LISTS[self.kind]}
        return lists | _other_columns(batch, quoted=False)

    def _workbook(self) -> Iterator[Piece]:
        import zipfile

        import python_calamine

        with zipfile.ZipFile(self.path) as archive:  # a sheet is held whole, in about the size of its XML
            size = sum(member.file_size for member in archive.infolist())
        with (
            self.budget.lease().hold(2 * size, f"{self.path}: this workbook", "save the results as Parquet"),
            open(self.path, "rb") as file,
        ):
            try:
                book = python_calamine.load_workbook(file)
                notes, rows = (
                    book.get_sheet_by_name(NOTE_KEY, load_merged_cells=False).to_python(),
                    book.get_sheet_by_index(0, load_merged_cells=False).iter_rows(),
                )
            except python_calamine.CalamineError as error:
                raise ValueError(error) from None
            self.note = Note.from_json("".join(str(row[0])[1:-1] for row in notes[1:]), self.path)
            self.names = list(map(str, next(rows, [])))
            if missing := {*LISTS[self.kind], "count"} - set(self.names):
                raise ValueError(f"its first sheet lacks the column {min(missing)}")
            while some := list(itertools.islice(rows, 1 + self._piece_bytes // (8 * ITEMS_PER_ROW))):
                columns: dict[str, Any] = dict(zip(self.names, zip(*some, strict=True), strict=True))
                # The measures are rounded, so nothing can be worked out from them.
                piece = self._of_cells({name: own for name, own in columns.items() if name not in FLOATS}, ",")
                yield piece | ({"group": as_objects(spelling.unquoted(columns["group"]))} if "group" in columns else {})


def _other_columns(batch: Any, quoted: bool) -> Piece:
    """The numbers and the group of some rows in Arrow."""
    if "count" not in batch.schema.names:
        raise ValueError("the column count is missing")
    piece: Piece = {name: values_of(batch[name]) for name in batch.schema.names if name in (*INTEGERS, *FLOATS)}
    if "group" in batch.schema.names:
        coded = batch["group"].dictionary_encode()
        names = list(map(str, coded.dictionary.to_pylist()))
        piece["group"] = as_objects(spelling.unquoted(names) if quoted else names)[values_of(coded.indices)]
    return piece


class Total:
    """The number of transactions, worked out from rows whose `share` is their `amount` divided by it."""

    def __init__(self) -> None:
        self._number: int | None = None
        self._agreed = True

    @property
    def number(self) -> int | None:
        """None unless every row agrees."""
        return self._number if self._agreed else None

    def add(self, amounts: Any, shares: Any) -> None:
        if self._number is None and shares.any():
            top = amounts.argmax()
            number = np.rint(amounts[top] / shares[top]) if shares[top] > 0 else 0
            self._number = int(number) if 0 < number < MOST_FROM_FLOATS else 1
        self._agreed &= bool(np.allclose(amounts / (self._number or 1), shares, 1e-14, 0))
