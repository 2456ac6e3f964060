"""--item-info: a table of what is known of each item, whose columns can name the items or take their place.

Its items are numbered afresh, so that a code says where to look:

    0 ..            the values of the --level columns, one column after another
    values ..       the rows of the table
    values + rows   the labels that the table lacks, in the order met
"""

import collections
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector, grown
from oclfim.core.errors import InputError, UsageError
from oclfim.core.labels import Labels, as_objects, label_key, label_texts
from oclfim.read.batch import BLANK, Batch
from oclfim.read.cells.columns import as_text, distinct, strings_of
from oclfim.read.formats.names import column_of, columns_of, find_column, listed_names, name_of_column
from oclfim.read.formats.table import MOST_TITLE_ROWS, Grid, Table
from oclfim.read.formats.workbooks import SeveralSheets
from oclfim.read.guess.formats import recognise
from oclfim.read.guess.headers import find_top
from oclfim.read.objects import as_table
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.streams.inputs import open_input
from oclfim.read.streams.paths import as_files, input_paths
from oclfim.runtime.job import Job

ROW_BYTES = 240  # besides its text: its label and its name as Python strings, with their places in a dict
MET_BYTES = 80  # of a label of the input, in the arrays that say what takes its place
SHOWN_LABELS = 3


class ItemInfo:
    def __init__(self, options: ReadOptions, job: Job, source: Any = None) -> None:
        """`source` is the input, which may be another sheet of the same workbook."""
        table = _open(source, options, job)
        self.name, self._lease = table.name, job.budget.lease()
        self._key = functools.partial(label_key, trimmed=True, ignore_case=options.ignore_case)
        levels = columns_of(table, options.level) or [0]
        shown = None if options.show is None else column_of(table, options.show)
        self.level = tuple(name_of_column(table, index) for index in levels) if options.level else ()
        self.show = "" if shown is None else name_of_column(table, shown)
        columns = self._load(table, sorted({0, *levels, shown or 0}), job)
        keys = columns[0].to_pylist()
        self._values: list[str] = []
        of_levels = [self._level_codes(name_of_column(table, index), columns[index]) for index in levels if index]
        self.first_row = len(self._values)
        self.first_lacking = self.first_row + len(keys)
        own_codes = np.arange(self.first_row, self.first_lacking, dtype=np.int32)
        self._of_rows = np.array([own_codes] * (0 in levels) + of_levels, np.int32).T  # [rows, levels]
        self._rows = dict(zip(map(self._key, reversed(keys)), range(len(keys) - 1, -1, -1), strict=True))
        first = np.fromiter(map(self._rows.__getitem__, map(self._key, keys)), np.int64, len(keys))
        self._refuse_conflicts(keys, first, [columns[index] for index in columns if index])
        self._names = _distinct_names(keys, columns[shown].to_pylist(), first) if shown else None
        if self._names is not None:  # baskets may give an item by its name too
            self._rows = dict(zip(map(self._key, self._names), first.tolist(), strict=True)) | self._rows
        self._rows.pop("", None)
        self._of_rows, self._is_listed = self._of_rows[first], np.fromiter(map(bool, keys), bool, len(keys))
        self._value_codes = {self._key(label): code for code, label in enumerate(self._values)}

    def codes_of(self, labels: Labels) -> Vector:
        """The code of each label itself, as a value or a row, or -1 if the table lacks it."""
        keys = list(map(self._key, labels.tolist()))
        rows, values = (
            np.fromiter(map(known.get, keys, itertools.repeat(-1)), np.int64, len(keys))
            for known in (self._rows, self._value_codes)
        )
        return np.where(rows >= 0, rows + self.first_row, values)

    def replacements(self, codes: Vector) -> Vector:
        """For each code a row of those that take its place, padded with BLANK. Only the table's rows have several."""
        found = np.full((len(codes), self._of_rows.shape[1]), BLANK, np.int32)
        found[:, 0] = codes
        is_row = (codes >= self.first_row) & (codes < self.first_lacking)
        found[is_row] = self._of_rows[codes[is_row] - self.first_row]
        return found

    def label(self, code: int) -> str | None:
        """None for an item that keeps the label which the input gave it."""
        if code < self.first_row:
            return self._values[code]
        return self._names[code - self.first_row] if self._names and code < self.first_lacking else None

    def kin_if_several(self) -> Callable[[Labels], Vector] | None:
        """With one level, no item has an ancestor."""
        return self._kin if len(self.level) > 1 else None

    def _kin(self, labels: Labels) -> Vector:
        """The places [pairs, 2] of each item and an ancestor, which is what every row with that item has too."""
        codes = self.codes_of(labels)
        known = np.flatnonzero(codes >= 0)
        places = np.full(self.first_lacking + 1, -1)  # the last is for BLANK
        places[codes[known]] = known
        above = places[self._ancestors[codes[known]]]
        own, level = np.nonzero((above >= 0) & (above != known[:, None]))
        return np.stack((known[own], above[own, level]), axis=1)

    @functools.cached_property
    def _ancestors(self) -> Vector:
        """[codes, levels]: the one value at each level that all the rows with a code have, or BLANK."""
        rows = self._of_rows[self._is_listed]
        ancestors = np.full((self.first_lacking + 1, rows.shape[1]), BLANK, np.int32)
        for below, level in itertools.product(rows.T, range(rows.shape[1])):
            ancestors[below, level] = rows[:, level]
            ancestors[below[ancestors[below, level] != rows[:, level]], level] = BLANK
        return ancestors

    def _load(self, table: Table, wanted: list[int], job: Job) -> dict[int, pa.Array]:
        parts: dict[int, list[pa.Array]] = {index: [strings_of([])] for index in wanted}
        for rows in table.read(wanted, all_others=False):
            texts = [as_text(rows.column(index)) for index in wanted]
            nbytes = ROW_BYTES * rows.size + 3 * sum(own.nbytes for own in texts)
            self._lease.add(nbytes, f"the --item-info table {self.name}")
            for index, own in zip(wanted, texts, strict=True):
                parts[index].append(own)
        return {index: pa.concat_arrays(own) for index, own in parts.items()}

    def _level_codes(self, name: str, cells: pa.Array) -> Vector:
        indices, values = distinct(cells)
        codes: dict[str, int] = {"": BLANK}  # by key, as --ignore-case may merge values
        for text in values.to_pylist():
            if codes.setdefault(self._key(text), len(self._values)) == len(self._values):
                self._values.append(f"{name}={text}")
        return np.array([codes[self._key(text)] for text in values.to_pylist()], np.int32)[indices]

    def _refuse_conflicts(self, keys: list[str], first: Vector, columns: list[pa.Array]) -> None:
        for cells in columns:
            indices = distinct(cells)[0]
            for row in np.flatnonzero(indices != indices[first]).tolist():
                if keys[row]:
                    raise InputError(
                        f"{self.name}: {keys[row]!r} has two rows, with {cells[int(first[row])].as_py()!r} and "
                        f"{cells[row].as_py()!r}. The first column must hold the labels, each once."
                    )


def _distinct_names(keys: list[str], names: list[str], first: Vector) -> list[str]:
    """Two items with one name stay two, as `name (label)`. One with no name keeps its label."""
    names = [name or key for key, name in zip(keys, names, strict=True)]
    uses = collections.Counter(itertools.compress(names, (first == np.arange(len(first))).tolist()))
    others = set(keys)
    return [
        name if name == key or (uses[name] == 1 and name not in others) else f"{name} ({key})"
        for key, name in zip(keys, names, strict=True)
    ]


def _open_file(source: Any, how: ReadOptions, options: ReadOptions, job: Job) -> Any:
    """Of several sheets, it takes the one that is not the input's, or else the one that has the named columns."""
    opened = open_input(as_files(options.item_info)[0], job)

    def table(sheet: str | None) -> Any:
        return recognise(opened, dataclasses.replace(how, sheet=sheet), job, Reading("", "", np.asarray))

    def has_columns(sheet: str) -> bool:
        wanted = [name for name in (*options.level, options.show) if name is not None]
        rows = table(sheet).sample[:MOST_TITLE_ROWS]
        return any(all(find_column(row, name) is not None for name in listed_names(wanted, row)) for row in rows)

    try:
        return table(None)
    except SeveralSheets as several:
        filled = several.filled
    paths = set(map(os.path.realpath, input_paths(source)))
    is_input = not paths.isdisjoint(map(os.path.realpath, input_paths(options.item_info)))
    taken = str(options.sheet).casefold() if is_input else None
    others = [name for number, name in filled.items() if taken not in (name.casefold(), str(number))]
    if len(fitting := others if len(others) == 1 else list(filter(has_columns, others))) != 1:
        raise InputError(
            f"{opened.name}: it is not clear which sheet --item-info means, of: {', '.join(others)}. --sheet is only "
            "for the input. Check the columns of --show and --level, or save that sheet as a file of its own."
        )
    return table(fitting[0])


def _open(source: Any, options: ReadOptions, job: Job) -> Table:
    """The table must have a header."""
    how = ReadOptions(layout="categorical", header=True, encoding=options.encoding)
    if files := as_files(options.item_info):
        table = _open_file(source, how, options, job) if len(files) == 1 else None
    else:
        table = as_table(options.item_info, how, True, job)
    if not isinstance(table, Table):
        raise UsageError("--item-info must be one table with a header, whose first column holds the labels.")
    if isinstance(table, Grid):
        names = [str(name) for name in (*options.level, options.show) if name is not None and "," not in str(name)]
        top = find_top(table, how, names, [], lambda *_: None)
        table.names, table.first_row = table.sample[top.row], top.row + 1
        table.start_at(table.first_row)
    return table


def described(reading: Reading, options: ReadOptions, job: Job, source: Any = None) -> Reading:
    """Change a reading, which has not yet been walked, as --item-info, --show and --level say."""
    if options.item_info is None or (options.show is None and not options.level):
        raise UsageError("--item-info names a table of the items, and --show or --level a column of it. Pass both.")
    info = ItemInfo(options, job, source)
    items = _Items(info, reading, job)
    reading.batches, reading.labels = items.batches(reading.batches), items.labels
    reading.kin = info.kin_if_several()
    reading.record(show=info.show, level=info.level)
    if isinstance(options.item_info, str | os.PathLike):
        reading.record(item_info=os.path.abspath(options.item_info))
    return reading


class _Items:
    """The input's codes, and what takes their place."""

    def __init__(self, info: ItemInfo, reading: Reading, job: Job) -> None:
        self._info, self._reading, self._labels, self._job = info, reading, reading.labels, job
        self._met = np.zeros(0, np.int64)  # the input's codes, in the order met
        self._own = np.zeros(0, np.int64)  # the code here of each
        self._replacements = info.replacements(self._own)  # and those that take its place
        self._places = np.zeros(0, np.int32)  # for each of the input's codes, 1 + its place among those met
        self._lacking, self._lease = 0, job.budget.lease()

    def batches(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            cells = self._replacing(batch.codes, batch.limit)
            replaced = Batch.of_cells(batch.sizes.astype(np.int64) * cells.shape[1], cells.ravel())
            yield dataclasses.replace(replaced, weights=batch.weights, facts=batch.facts)
        lacking = self._met[self._own >= self._info.first_lacking]
        if len(lacking):
            shown = ", ".join(map(repr, self._labels(lacking[:SHOWN_LABELS]).tolist()))
            self._job.notes.append(
                f"{self._info.name} lacks {len(lacking):,} of the {len(self._met):,} labels, such as {shown:.200}. "
                "They stay as they are."
            )
        kept = [self._replacing(codes, int(codes.max(initial=0)) + 1) for codes in self._reading.kept]
        self._reading.kept = [cells[cells >= 0] for cells in kept]

    def labels(self, codes: Vector) -> Labels:
        labels = as_objects(map(self._info.label, codes.tolist()))
        if len(own := np.flatnonzero(np.equal(labels, np.array(None)))):
            order = np.argsort(self._own, kind="stable")
            given = self._labels(self._met[order[np.searchsorted(self._own[order], codes[own])]])
            labels[own] = as_objects(label_texts(given)) if self._reading.recorded.trimmed else given
        return labels

    def _replacing(self, codes: Vector, limit: int) -> Vector:
        self._places = grown(self._places, limit)
        places = self._places.take(codes)
        if not places.all():
            self._meet(np.unique(codes[places == 0]).astype(np.int64))
            places = self._places.take(codes)
        return self._replacements.take(places - 1, axis=0)

    def _meet(self, new: Vector) -> None:
        self._lease.hold((len(self._met) + len(new)) * MET_BYTES, "the labels that --item-info describes")
        own = self._info.codes_of(self._labels(new))
        lacking = np.flatnonzero(own < 0)
        own[lacking] = self._info.first_lacking + self._lacking + np.arange(len(lacking))
        self._lacking += len(lacking)
        self._places[new] = 1 + len(self._met) + np.arange(len(new))
        self._met, self._own = np.append(self._met, new), np.append(self._own, own)
        self._replacements = np.concatenate((self._replacements, self._info.replacements(own)))
