"""What a caller can ask to know of each transaction, besides its items. The answers arrive in `Batch.facts`.

A column that a fact is read from gives no items, unless --item-column names it. In a long table, all the rows of a
transaction must agree on a `Category` or a `Number`. An `optional` fact whose column the input lacks is left out of
`Reading.facts` and of the batches.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from oclfim.core.arrays import Vector
from oclfim.core.errors import UsageError
from oclfim.core.records import record

ID = "id"  # the name under which a `Key` is asked for
PERIODS = ("day", "week", "month", "year")
UNKNOWN = -1  # a `Condition` that is NULL


class Key:
    """The transaction's own key: its id column, or the index of a frame or Series, or a dict's key.

    Without one, it is the position in the input from 0, which counts the rows that are blank or filtered out too.
    The array holds numbers or objects. The parts of a compound key are joined by `|`.
    """


@record
class Category:
    """A column's value, as an int32 index into `Reading.categories[name]`, a list of texts that grows with the input.

    A blank cell, and one that --missing names, is the text "". `COLUMN:month`, and likewise `day`, `week` and `year`,
    gives the ISO name of each date's period. `option` is the flag that errors name.
    """

    column: Any
    option = "--group-by"
    optional = False


@record
class Number:
    """A column's value as a float64, with NaN for no value. True and false are 1 and 0, and other text is an error."""

    column: Any
    optional: bool = False
    option = "--outcome"


@record
class Equals:
    """Whether a column holds a value, as a `Condition` gives it. 500 equals 500.0, and true equals True.

    A `*` is any text, unless the first rows hold that very value.
    """

    column: Any
    value: Any
    optional: bool = False
    option = "--outcome"


@record
class Condition:
    """The truth of a SQL condition as an int8: 1, 0 or `UNKNOWN`. A long table's transaction meets it if a row does."""

    sql: str
    option = "--outcome-where"
    optional = False


class Span(NamedTuple):
    """The values of a column that is cut."""

    low: float = math.inf
    high: float = -math.inf
    zone: Literal["naive", "UTC"] | None = None  # if they are times, as seconds since 1970

    def joined(self, other: "Span") -> "Span":
        return Span(min(self.low, other.low), max(self.high, other.high), self.zone or other.zone)


class Cases(NamedTuple):
    """Says that a table has a row per transaction, so that it is categorical unless it plainly holds baskets.

    Each numeric column with many values that --bins does not name is cut too, and so is one of times. When all
    has been read, `spans` is filled in. Then `edges` is given a sorted sample of each such column, and gives their
    edges. A column that `spans` already has with a zone is read as times, whatever its first rows.
    """

    edges: Callable[[dict[str, Vector]], Mapping[str, Sequence[float]]]
    uncut: Sequence[Any] = ()  # columns whose numbers are labels, such as postcodes
    spans: dict[str, Span] | None = None


ColumnFact = Category | Number | Equals | Condition
Facts = Mapping[str, Key | ColumnFact]


def column_facts(facts: Facts) -> dict[str, ColumnFact]:
    return {name: fact for name, fact in facts.items() if not isinstance(fact, Key)}


def without_column_facts(facts: Facts, what: str) -> Facts:
    """The facts of an input that has no columns."""
    for fact in column_facts(facts).values():
        if not fact.optional:
            raise UsageError(f"{fact.option} needs a table with columns, and the input is {what}.")
    return {name: fact for name, fact in facts.items() if isinstance(fact, Key)}


def split_period(column: Any) -> tuple[Any, str | None]:
    name, colon, period = str(column).rpartition(":")
    return (name, period.lower()) if colon and period.lower() in PERIODS else (column, None)
