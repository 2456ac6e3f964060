"""What pandas and R add to baskets when they save them as a table: padding, floats and counts."""

import re
from collections.abc import Sequence

from oclfim.read.guess.sample import Row, column, filled

PADDING_WORDS = {"NA", "NaN", "nan", "None", "NULL", "null", "<NA>", "N/A", "#N/A"}
LEAST_PADDED = 0.1  # the share of rows, if none ends in two fillers
LEAST_COUNTED = 20  # rows of numbers without names, for a column of them to count the others


def padding(rows: Sequence[Row]) -> list[str]:
    """The word, such as NA, that makes the rows equally long. It is never followed by an item."""
    ends = [row[-1] for row in rows if row[-1] in PADDING_WORDS]
    if len(set(ends)) != 1 or len(set(map(len, rows))) > 1:
        return []
    tails = [row[row.index(ends[0]) :] for row in rows if ends[0] in row]
    is_common = max(map(len, tails)) > 1 or len(tails) >= max(2, LEAST_PADDED * len(rows))
    return ends[:1] if is_common and all(set(tail) == {ends[0]} for tail in tails) else []


def has_float_padding(rows: Sequence[Row], columns: Sequence[int]) -> bool:
    """Whether some columns are all like 7, and the others all like 7.0, as pandas writes those that have blanks."""
    forms = set()
    for index in columns:
        cells = [
            re.fullmatch(r"-?\d+(\.0)?", text) for text in column(rows, index) if text and text not in PADDING_WORDS
        ]
        if not all(cells) or len(own := {found[1] for found in cells if found}) > 1:
            return False
        forms |= own
    return len(forms) == 2


def count_columns(rows: Sequence[Row], columns: Sequence[int], fillers: Sequence[str], is_named: bool) -> list[int]:
    """The first or the last of these columns, if it says how many items each row has."""
    others = set(range(max(map(len, rows), default=0))).difference(columns).intersection(range(max(columns) + 1))
    cells = [[text for index, text in enumerate(row) if index not in others and text not in fillers] for row in rows]
    sizes = [str(filled(row) - 1) for row in cells]
    is_sure = is_named or len(rows) >= LEAST_COUNTED or not any(text.isdigit() for row in cells for text in row[1:])
    found = [index for index in {columns[0], columns[-1]} if column(rows, index) == sizes]
    return found if is_sure and len(set(sizes)) > 1 and len(rows) > 2 else []
