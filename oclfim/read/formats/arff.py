"""Weka's ARFF, as its manual defines it: a list of attributes, and then rows that are dense or sparse.

    t, 'oat milk', ?       every value, between commas or white space; ? is none
    {0 t, 2 low}, {5}      some values, by the number of their attribute; then a weight, which any row may have

A value that a sparse row leaves out is 0, which for a nominal attribute is the first of its values.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.errors import InputError
from oclfim.core.labels import PADDING, as_objects
from oclfim.read.cells.columns import distinct, strings, strings_of, take, to_arrow
from oclfim.read.formats.table import Rows, Table, sample_rows
from oclfim.read.streams.inputs import Input, checked
from oclfim.read.streams.lines import line_blocks
from oclfim.read.weights import whole_weights
from oclfim.runtime.job import Job
from oclfim.runtime.threads import merged

QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
# A quote that nothing closes takes the rest of its line, so that the line is searched only once.
TOKEN = re.compile(rf"""{QUOTED}|['"].*|%.*|[{{}}\n]|[^\s,{{}}%]+""")
DATA = re.compile(rb"(?i)[\r\n][ \t]*@data[^\r\n]*(?:\r\n?|\n|\Z)")
ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}
MOST_HEADER_BYTES = 1 << 26
LINE_END = "\x1e"  # stands for a line's end where text is split at white space
CELL_BYTES = 32  # that a cell of an opened row takes on its way
VALUE, OPEN, CLOSE, END, COMMENT, UNCLOSED = range(6)  # what a token is


def _unquoted(token: str) -> str:
    if token[:1] not in "'\"":
        return "" if token == "?" else token
    return re.sub(r"\\(.)", lambda found: ESCAPES.get(found[1], found[1]), token[1:-1])


def _kind(token: str) -> int:
    if token[:1] in "'\"":
        return VALUE if re.fullmatch(QUOTED, token) else UNCLOSED
    return COMMENT if token[0] == "%" else {"{": OPEN, "}": CLOSE, "\n": END, LINE_END: END}.get(token, VALUE)


def _with_newlines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _tokens(text: bytes) -> tuple[Vector, list[str]]:
    """The index of each token, and the distinct ones. Without quotes and comments, Arrow does the splitting."""
    text = _with_newlines(text)
    if any(mark in text for mark in b"'\"%" + LINE_END.encode()):
        indices, tokens = distinct(as_objects(TOKEN.findall(text.decode())))
        return indices, tokens.tolist()
    for mark, spaced in ((b",", b" "), (b"{", b" { "), (b"}", b" } "), (b"\n", b" %s " % LINE_END.encode())):
        text = text.replace(mark, spaced)
    text = text.strip(b" \t\v\f")
    indices, tokens = distinct(pc.ascii_split_whitespace(strings(text, np.array([0, len(text)]))).flatten())
    return indices, tokens.to_pylist()


def _plain_grid(text: bytes, width: int) -> tuple[Vector, list[str]] | None:
    """The index of each cell's token, and the distinct ones, if every line is just `width` values between commas.

    Most files are so, and then need none of the work for each token.
    """
    if b"{" in text or b"%" in text:
        return None
    data = np.frombuffer(_with_newlines(text), np.uint8)
    ends = np.flatnonzero((data == ord(",")) | (data == ord("\n")))
    if len(ends) != width * np.count_nonzero(data == ord("\n")) or (data[ends[width - 1 :: width]] != ord("\n")).any():
        return None
    indices, cells = distinct(strings(data, np.append(0, ends + 1)))
    tokens = [cell[:-1].strip(" \t") for cell in cells.to_pylist()]
    are_values = all(TOKEN.findall(token) == [token] and _kind(token) == VALUE for token in tokens)
    return (indices.reshape(-1, width), tokens) if are_values else None


class Arff(Table):
    usual_layout = "categorical"

    def __init__(self, opened: Input, job: Job) -> None:
        super().__init__(opened.name, job)
        self.names, self._zeros = self._attributes(self._header(opened))
        job.monitor.begin("reading", opened.size, "B")
        blocks = (rows for block in line_blocks(opened, job, size=job.block_bytes // 8) for rows in self._rows(*block))
        width, first, self.sample = len(self.names), [], []
        while (wanted := sample_rows(width) - len(self.sample)) and (rows := next(blocks, None)):
            first.append(rows)
            cells = [text.strip(PADDING) for text in rows.together(range(width))[: wanted * width].to_pylist()]
            self.sample += [cells[start : start + width] for start in range(0, len(cells), width)]
        self._blocks = itertools.chain(first, blocks)

    def blocks(self, columns: Sequence[int], all_others: bool) -> Iterator[Rows]:
        """They are split into cells on another thread, while those before are coded."""
        with contextlib.closing(merged([self._blocks], wait=False)) as ready:
            yield from ready

    def _header(self, opened: Input) -> str:
        size = 1 << 16
        while not ((data := DATA.search(head := opened.peek(size))) and data.end() < size):
            if len(head) < size or size > MOST_HEADER_BYTES:
                raise InputError(f"{self.name}: this ARFF file has no @data line. Export it again.")
            size *= 4
        header = checked(head[: data.end()], self.name, opened.line)
        opened.skip(len(header))
        return _with_newlines(header).decode()

    def _attributes(self, header: str) -> tuple[list[str], list[str]]:
        """The name of each, and the value that 0 stands for. Weka cannot say which string or date that is."""
        names, zeros = [], []
        for line in header.split("\n"):
            keyword, name, kind, first, *_ = [*TOKEN.findall(line), "", "", "", ""]
            if keyword.lower() != "@attribute":
                continue
            if kind.lower() == "relational":
                raise InputError(f"{self.name}: the attribute {name} is relational. Flatten it in Weka first.")
            names.append(_unquoted(name))
            is_numeric = kind.lower() in ("numeric", "integer", "real")
            zeros.append("0" if is_numeric else _unquoted(first) if kind == "{" and first != "}" else "")
        if not names:
            raise InputError(f"{self.name}: this ARFF file has no @attribute line. Export it again.")
        return names, zeros

    def _rows(self, text: bytes, first_line: int) -> Iterator[Rows]:
        self._job.monitor.advance(len(text))
        if plain := _plain_grid(text, len(self._zeros)):
            values = strings_of(map(_unquoted, plain[1]))
            yield _opened(plain[0], values, lambda row: f"{self.name}, line {first_line + row}", None)
            return
        indices, tokens = _tokens(text)
        kinds = np.fromiter(map(_kind, tokens), np.int8, len(tokens))[indices]
        lines = first_line + offsets_of(kinds == END)[:-1]
        is_data = (kinds != END) & (kinds != COMMENT)
        indices, kinds, lines = indices[is_data], kinds[is_data], lines[is_data]
        if not len(indices):
            return
        starts = np.flatnonzero(np.diff(lines, prepend=0))
        ends = np.append(starts[1:], len(indices))

        def place(row: int) -> str:
            return f"{self.name}, line {lines[starts[row]]}"

        is_weighted = (ends - starts > 3) & (kinds[ends - 1] == CLOSE) & (kinds[np.maximum(ends - 3, 0)] == OPEN)
        weights, weighted = None, np.flatnonzero(is_weighted)
        if len(weighted):
            weights = np.ones(len(starts), np.int64)
            stated = as_objects(tokens)[indices[ends[weighted] - 2]]
            weights[weighted] = whole_weights(stated, lambda at: place(weighted[at]))
        row, column, value = self._cells(indices, kinds, tokens, starts, ends - 3 * is_weighted, place)
        values = strings_of([*map(_unquoted, tokens), *self._zeros])
        zeros = np.arange(len(tokens), len(values), dtype=np.int32)
        step = max(1, 4 * self._job.block_bytes // (CELL_BYTES * len(zeros)))
        for first in range(0, len(starts), step):  # sparse rows are opened out a few at a time
            grid = np.tile(zeros, (min(step, len(starts) - first), 1))
            inside = slice(*np.searchsorted(row, (first, first + step)))
            grid[row[inside] - first, column[inside]] = value[inside]
            own_weights = None if weights is None else weights[first : first + step]
            yield _opened(grid, values, functools.partial(lambda first, row: place(first + row), first), own_weights)

    def _cells(
        self,
        indices: Vector,
        kinds: Vector,
        tokens: list[str],
        starts: Vector,
        ends: Vector,
        place: Callable[[int], str],
    ) -> tuple[Vector, Vector, Vector]:
        """The row, the column and the token of every value that is stated. Row r is tokens `starts[r]` to `ends[r]`."""
        width, is_sparse = len(self._zeros), (kinds[starts] == OPEN) & (kinds[ends - 1] == CLOSE)
        sizes = np.maximum(ends - starts - 2 * is_sparse, 0)
        row = np.repeat(np.arange(len(starts)), sizes)
        within = np.arange(len(row)) - offsets_of(sizes)[row]
        at = (starts + is_sparse)[row] + within
        for bad in np.flatnonzero(kinds[at] != VALUE)[:1]:
            raise InputError(f"{place(row[bad])}: a quote or a brace is not closed, or is out of place. Correct it.")
        for bad in np.flatnonzero(~is_sparse & (sizes != width))[:1]:
            raise InputError(
                f"{place(bad)}: the row has {sizes[bad]} values for the {width} attributes. Write ? for a missing "
                "value, put quotes around one with a space in it, or export the file again if it is cut short."
            )
        numbers = np.array([int(token) if re.fullmatch("[0-9]{1,9}", token) else width for token in tokens])
        is_number = is_sparse[row] & (within % 2 == 0)
        for bad in np.flatnonzero(is_number & ((numbers[indices[at]] >= width) | (within == sizes[row] - 1)))[:1]:
            raise InputError(
                f"{place(row[bad])}: {tokens[indices[at[bad]]]!r:.80} is not an attribute's number before a value, "
                "as a sparse row has them. Export the file again."
            )
        column = np.where(is_sparse[row], numbers[indices[at - 1]], within)
        return row[~is_number], column[~is_number], indices[at[~is_number]]


def _opened(grid: Vector, values: pa.Array, place: Callable[[int], str], weights: Vector | None) -> Rows:
    by_column = np.ascontiguousarray(grid.T)

    def together(columns: Sequence[int]) -> pa.Array:
        return take(values, grid[:, columns].ravel())

    def column(index: int) -> pa.Array:
        return pa.DictionaryArray.from_arrays(to_arrow(by_column[index]), values, safe=False)

    return Rows(len(grid), column, place, together, weights, np.ones(len(grid), bool))
