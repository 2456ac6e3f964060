"""What the first rows of a table show. The rows are trimmed text, and none of them is blank."""

import collections
import itertools
import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any

from oclfim.read.cells.columns import FLAGS, WORDS
from oclfim.read.cells.numbers import is_number

Row = Sequence[str]

KEY_WORDS = "transaction|trans|txn|tid|order|invoice|basket|receipt|bill|ticket|session|cart|visit|customer|member|user"
ITEM_WORDS = "item|product|prod|article|sku|stock|goods|description|name"
OTHER_WORDS = "id|no|nr|num|number|code|key|index|row|date|time|quantity|qty|price|amount|count|weight|class|column|col"
USUAL_NAME = re.compile(rf"(?:(?:{KEY_WORDS}|{ITEM_WORDS}|{OTHER_WORDS})(?:s|\(s\))?[\W_]*)+\d*", re.IGNORECASE)
ID_NAME = re.compile(
    rf"(?i:(?:{KEY_WORDS}|row)[\W_]*(?:id|no|nr|num|number)?\W*|(?:.*[\W_])?id|index|unnamed: 0|__index_level_0__|#|)"
    r"|.*[a-z]I[Dd]"
)
TOTAL = re.compile(r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt):?", re.IGNORECASE)
AMOUNT = re.compile(r"[-+($€£ ]*\d[\d.,' ]*[%)€]?")
MOSTLY = 0.9


def filled(row: Row) -> int:
    return len(row) - row.count("")


def column(rows: Sequence[Row], index: int) -> list[str]:
    return [row[index] if index < len(row) else "" for row in rows]


def is_totals(row: Row) -> bool:
    """A word such as `Total`, and then only amounts."""
    word, *others = [text for text in row if text] or [""]
    return bool(others and TOTAL.fullmatch(word) and all(map(AMOUNT.fullmatch, others)))


def flag_share(rows: Sequence[Row], missing: Collection[str] = ()) -> float:
    """The share of the filled cells that are 0, 1, true or false."""
    cells = collections.Counter(itertools.chain.from_iterable(rows))
    for text in ("", *missing):
        cells.pop(text, None)
    return sum(count for text, count in cells.items() if text.casefold() in FLAGS) / max(1, cells.total())


def shape(text: str) -> str:
    """`T-017` and `T-4` have one shape, and so have `A` and `B`."""
    return re.sub(r"\d+", "0", text) if len(text) > 1 or text.isdigit() else "A"


def crossing(rows: Sequence[Row]) -> float:
    """The share of cells whose value is in another column too. Items wander, and the values of a variable do not."""
    places = {(text, index) for row in rows for index, text in enumerate(row) if text}
    homes = collections.Counter(text for text, _ in places)
    return sum(homes[text] > 1 for row in rows for text in row) / max(1, sum(map(filled, rows)))


def stands_apart(rows: Sequence[Row], index: int) -> bool:
    """Whether no value of this column is in another."""
    others = {text for row in rows for at, text in enumerate(row) if at != index}
    return others.isdisjoint(filter(None, column(rows, index)))


def looks_like_id(rows: Sequence[Row], index: int, name: Any, texts_are_ids: bool) -> bool:
    """Whether a column numbers or names its rows. `name` is None if it has none."""
    is_named_so = isinstance(name, str) and bool(ID_NAME.fullmatch(name))
    if not is_named_so and index > 0:
        return False
    values = column(rows, index)
    if not all(values) or len(set(values)) < len(values):
        return False
    if is_named_so:
        return name == "" or not all(text.casefold() in FLAGS for text in values)
    if all(text.isdecimal() for text in values):
        return len(values) >= 4 and all(low < high for low, high in itertools.pairwise(map(Decimal, values)))
    if any(map(is_number, values)) or any(text.casefold() in WORDS for text in values):
        return False
    is_serial = len(set(map(shape, values))) == 1 and "0" in shape(values[0])
    return len(values) >= 2 and (texts_are_ids or (is_serial and stands_apart(rows, index)))
