"""A SQL condition on the rows of a table.

Cells of text have no type, so each mention of a column is given one, by what the column is compared with:
`Quantity > 0` reads numbers, `Day >= '2027-01-01'` dates, and `Code = '007'` text. Where that says nothing, the
first rows do. A blank cell is NULL.
"""

import itertools
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.errors import InputError, UsageError
from oclfim.read.cells import dates, sql
from oclfim.read.cells.columns import (
    TRUTHS,
    as_numbers,
    as_text,
    distinct,
    is_among,
    is_empty,
    is_list,
    spread,
    strings_of,
    take,
    to_arrow,
    value_placer,
    with_nulls,
)
from oclfim.read.cells.numbers import NO_NUMBER, is_number
from oclfim.read.facts import UNKNOWN
from oclfim.read.formats.names import columns_text, find_column
from oclfim.read.formats.table import Rows, Table
from oclfim.read.layouts.measures import ColumnNumbers, ColumnTimes, cell_placer
from oclfim.read.options import ReadOptions

NUMBER, DATE, TRUTH, TEXT, LIST = "number", "date", "truth value", "text", "list"
WHOLE = "whole number"  # with more digits than a float holds
TEXT_OR_EMPTY = "text or empty"  # in `Note = ''`, where a blank cell must be that and not NULL
TEXTS = TEXT, TEXT_OR_EMPTY
FILLED = "filled"  # in `Price IS NULL`, where R's NA must be NULL too
EQUALITIES = {
    "COMPARE_EQUAL",
    "COMPARE_NOTEQUAL",
    "COMPARE_IN",
    "COMPARE_NOT_IN",
    "COMPARE_DISTINCT_FROM",
    "COMPARE_NOT_DISTINCT_FROM",
}
SAMPLED_CELLS = 100
MOST_TRIES = 64  # of ways to give the columns types
FLOAT_DIGITS = 15


class TableCondition:
    def __init__(self, condition: str, option: str, table: Table, options: ReadOptions, engine: sql.Engine) -> None:
        self._said, self._table, self._options, self._engine = f"{option} {condition!r:.200}", table, options, engine
        self._numbers: dict[int, ColumnNumbers] = {}
        self._orders: dict[int, dates.DayOrder] = {}
        try:
            self._bind(engine.parse(condition))
        except (sql.SqlError, RecursionError) as error:
            raise self._refusal(error) from None
        self.columns = sorted({index for index, _ in self._uses.values()})

    def truth(self, rows: Rows) -> Vector:
        """An int8 for each row: 1, 0 or `UNKNOWN`. A cell that lacks its type is an error if the truth hangs on it."""
        if (
            len(self.columns) != 1
            or self._is_random
            or not isinstance(rows.column(self.columns[0]), pa.DictionaryArray)
        ):
            return self._truth(rows)
        indices, values = distinct(rows.column(self.columns[0]))  # each value need be asked about only once
        return self._truth(Rows(len(values), lambda _: values, value_placer(indices, rows.place))).take(indices)

    def _truth(self, rows: Rows) -> Vector:
        typed = {name: self._typed(rows, *use) for name, use in self._uses.items()}
        arrays = {name: array for name, (array, _) in typed.items()} or {"none": pa.nulls(rows.size, pa.int8())}
        try:
            truth = self._engine.truth(self._sql, pa.Table.from_arrays(list(arrays.values()), list(arrays)))
        except sql.SqlError as error:
            raise self._refusal(error) from None
        for (index, kind), (_, unfit) in zip(self._uses.values(), typed.values(), strict=True):
            for row in unfit[truth[unfit] == UNKNOWN][:1].tolist():
                text = as_text(rows.column(index)[row : row + 1])[0].as_py()
                raise InputError(
                    f"{cell_placer(rows, self._table, index)(row)}: {text!r:.80} is not a {kind}, which {self._said} "
                    "takes it for. Correct it, or pass it to --missing if it means no value."
                )
        return truth

    def _refusal(self, error: Exception) -> UsageError:
        return UsageError(
            f"{self._table.name}: {self._said} cannot be used: {error}. {columns_text(self._table.names)} "
            """Write SQL, with text in single quotes and names in double ones: "Unit price" > 0 AND Land = 'Peru'."""
        )

    def _bind(self, expression: sql.Node) -> None:
        """Rename each mention after its column and type, and take the first choice of types that DuckDB accepts."""
        nodes = list(sql.walk(expression))
        self._is_random = any(re.search("random|uuid", node.get("function_name", "")) for _, node in nodes)
        parameters = {
            name
            for _, node in nodes
            if node["class"] == "LAMBDA"
            for _, part in sql.walk(node["lhs"])
            for name in part.get("column_names", ())
        }
        mentions = [
            (parent, node)
            for parent, node in nodes
            if node["class"] == "COLUMN_REF" and node["column_names"][0] not in parameters
        ]
        indices = [self._column(".".join(node["column_names"])) for _, node in mentions]
        choices = [self._kinds(index, parent) for index, (parent, _) in zip(indices, mentions, strict=True)]
        zoned = [(node, node["literal"]["text"], utc) for _, node in nodes if (utc := _in_utc(node))]
        errors = []
        for kinds in itertools.islice(itertools.product(*choices), MOST_TRIES):
            self._uses = {}
            for (_, node), index, kind in zip(mentions, indices, kinds, strict=True):
                node["column_names"] = [f"{self._table.names[index]} ({kind} in column {index + 1})"]
                self._uses[node["column_names"][0]] = index, kind
            of_texts = [parent for (parent, _), kind in zip(mentions, kinds, strict=True) if kind in TEXTS]
            as_written = {id(node) for parent in of_texts for _, node in sql.walk(parent)}
            for node, text, utc in zoned:
                node["literal"]["text"] = text if id(node) in as_written else utc
            self._in_utc = any(id(node) not in as_written for node, _, _ in zoned)  # and so the columns' times are
            self._sql = self._engine.text_of(expression)
            fields = [(name, _TYPES.get(kind, pa.string())) for name, (_, kind) in self._uses.items()]
            try:
                return self._engine.check(
                    self._sql, pa.Table.from_batches([], pa.schema(fields or [("none", pa.int8())]))
                )
            except sql.SqlError as error:
                errors.append(error)
        raise errors[0]

    def _column(self, name: str) -> int:
        index = find_column(self._table.names, name, by_number=not self._table.named)
        if index is None and (index := self._table.expect(name)) is None:
            raise sql.SqlError(f"there is no column {name}")
        return index

    def _kinds(self, index: int, parent: sql.Node) -> list[str]:
        """The types that one mention of a column may have, the likeliest first."""
        if index in self._table.lists:
            return [LIST]
        own, constants = self._sampled_kind(index), sql.constants(parent)
        texts = [text for kind, text in constants if kind == "STRING"]
        numbers = [text for kind, text in constants if kind in ("INTEGER", "NUMERIC")]
        if parent["type"] in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"):
            return [FILLED if own in (NUMBER, DATE, TRUTH) else TEXT]
        is_equality = parent["type"] in EQUALITIES or parent.get("function_name") == "contains"
        if not (is_equality or parent["type"].startswith("COMPARE_")):
            is_cast_to_text = parent.get("type_expr", {}).get("type_name", "").lower() in ("varchar", "text", "string")
            first = TEXT if is_cast_to_text or (texts and own != DATE) else own or NUMBER
            return list(dict.fromkeys((first, TEXT, NUMBER, DATE)))
        if numbers:
            return [WHOLE if any(text.isdecimal() and len(text) > FLOAT_DIGITS for text in numbers) else NUMBER]
        if any(kind == "BOOLEAN" for kind, _ in constants) or (
            own == TRUTH and all(map(TRUTHS.__contains__, map(str.lower, texts)))
        ):
            return [TRUTH]
        if not texts:
            return list(dict.fromkeys((own or NUMBER, NUMBER, DATE, TEXT)))
        if (own != TEXT or not is_equality) and all(re.match(r"\d{4}-\d\d?-\d", text) for text in texts):
            return [DATE]
        if own == DATE and not is_equality:
            if not all(re.fullmatch(r"\d{4}-.*|\d{4}", text) for text in [*texts, *self._cells(index)]):
                raise sql.SqlError("write a date as '2027-01-31', whatever its form in the table")
        elif own == NUMBER and not is_equality and all(map(is_number, texts)):
            return [NUMBER]
        return [TEXT_OR_EMPTY if "" in texts else TEXT]

    def _cells(self, index: int) -> list[str]:
        absent = {*NO_NUMBER, *self._options.missing_texts}
        return [text for text in self._table.column_sample(index) if text not in absent][:SAMPLED_CELLS]

    def _sampled_kind(self, index: int) -> str | None:
        """What most of the first cells are, or None if they are all blank."""
        cells = self._cells(index)
        tests: dict[str, Callable[[str], object]] = {
            TRUTH: lambda text: text.lower() in TRUTHS,
            DATE: lambda text: not text.isdigit() and dates.readings(text),
            NUMBER: lambda text: is_number(text) and not re.match(r"0\d", text),
        }
        kinds = (kind for kind, test in tests.items() if 2 * sum(map(bool, map(test, cells))) > len(cells))
        return next(kinds, TEXT) if cells else None

    def _typed(self, rows: Rows, index: int, kind: str) -> tuple[pa.Array, Vector]:
        """The column with this type, and the rows whose cells are not of it, which are NULL."""
        column, none = rows.column(index), np.zeros(0, np.int64)
        if kind == LIST:
            if isinstance(column, pa.Array) and is_list(column.type):
                return column, none
            sizes, items, _ = spread(column, None)
            return pa.LargeListArray.from_arrays(to_arrow(offsets_of(sizes)), as_text(items)), none
        if kind in (NUMBER, TRUTH):
            if (
                kind == NUMBER
                and not self._options.missing
                and (own := as_numbers(column)) is not None
                and own.dtype == np.float32
            ):
                return with_nulls(own, np.isnan(own)), none  # which as float64 would not equal 2.55
            if index not in self._numbers:
                self._numbers[index] = ColumnNumbers(self._table, index, self._options)
            numbers, words = self._numbers[index].floats(rows)
            return with_nulls(numbers if kind == NUMBER else numbers != 0, np.isnan(numbers)), words
        if kind == DATE:
            order = self._orders.setdefault(index, dates.DayOrder(self._options.date_order))
            times, words = ColumnTimes(self._table, index, self._options, order, self._in_utc).times(rows)
            return with_nulls(times, np.isnat(times)), words
        texts = as_text(column)
        if kind == TEXT_OR_EMPTY:
            return texts, none
        absent = is_empty(texts) | is_among(texts, (*(NO_NUMBER if kind != TEXT else ()), *self._options.missing_texts))
        if kind in (TEXT, FILLED):
            return (texts.take(with_nulls(np.arange(rows.size), absent)) if absent.any() else texts), none
        stated, values = np.flatnonzero(~absent), np.zeros(rows.size, np.int64)
        indices, own = distinct(take(texts, stated))
        found = [
            int(text) if re.fullmatch(r"-?[0-9]{1,19}", text) and abs(int(text)) < 1 << 63 else None
            for text in own.to_pylist()
        ]
        values[stated] = np.array([number or 0 for number in found], np.int64)[indices]
        is_unfit = np.array([number is None for number in found], bool)[indices]
        absent[stated[is_unfit]] = True
        return with_nulls(values, absent), stated[is_unfit]


def _in_utc(node: sql.Node) -> str | None:
    """A constant that is a time with a zone, as the time in UTC."""
    text = node["literal"].get("text", "") if node["class"] == "CONSTANT" else ""
    if not (re.match(r"\d{4}-", text) and dates.has_zone(text)):
        return None
    [time] = dates.timestamps(strings_of([text]), dates.DayOrder(None), str, in_utc=True)
    return None if np.isnat(time) else str(time)


_TYPES = {
    NUMBER: pa.float64(),
    WHOLE: pa.int64(),
    DATE: pa.timestamp("us"),
    TRUTH: pa.bool_(),
    LIST: pa.list_(pa.string()),
}
