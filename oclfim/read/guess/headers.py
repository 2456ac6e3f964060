"""Where the data of a grid starts: below any title, and below the column names if there are some."""

import collections
import itertools
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from oclfim.core.errors import InputError
from oclfim.read.cells.columns import FLAGS
from oclfim.read.cells.literals import are_lists, is_list_text
from oclfim.read.cells.numbers import NO_NUMBER, is_number
from oclfim.read.formats.names import find_column
from oclfim.read.formats.table import MOST_TITLE_ROWS, Grid
from oclfim.read.guess.sample import ID_NAME, MOSTLY, USUAL_NAME, Row, column, filled, flag_share, shape
from oclfim.read.guess.titles import LEAST_ROWS, ask_title
from oclfim.read.options import ReadOptions

RARELY = 0.02  # a share of rows
COMMENT = re.compile(r"# |sep=.?$", re.IGNORECASE)
TITLE = re.compile(r"\b(?:report|export|exported|generated|transactions|baskets|sales|data)\b|: |\b20\d\d\b", re.I)


@dataclass
class Top:
    """The first row of the table itself."""

    row: int  # in the sample
    is_header: bool | None  # None: it could be either
    lacks_first: bool = False  # R's write.table gives the column of row numbers no cell in the header


def find_top(
    grid: Grid, options: ReadOptions, names: list[str], perhaps: list[str], note: Callable[[str, str], None]
) -> Top:
    """The options mention columns with these `names`, and `perhaps` some with those."""
    numbers = [number for number, row in enumerate(grid.sample) if any(row)]
    if not numbers:
        raise InputError(f"{grid.name}: there are no transactions in its first rows. Check it, or pass --skip-rows.")
    rows = [grid.sample[number] for number in numbers]
    named = _named_row(rows, names) if names and options.header is not False and options.column_names is None else None
    first = named if named is not None else 0 if options.skip_rows is not None else _below_title(grid, numbers, options)
    if first and not COMMENT.match(rows[first - 1][0]):
        place = grid.place(numbers[first])
        note(place, "the table starts here, and what is above is taken for a title. If it is not, pass --skip-rows 0.")
    top, below = rows[first], rows[first + 1 :]
    is_shifted = len(below) > 1 and all(
        len(row) == len(top) + 1 and row[0] == str(at) for at, row in enumerate(below, 1)
    )
    is_shifted &= options.header is not False and not ID_NAME.fullmatch(top[0]) and not is_number(top[0])
    if options.header is not None or named is not None or is_shifted:
        return Top(numbers[first], options.header is not False, is_shifted)
    mentioned = [top[at] for name in perhaps if (at := find_column(top, name, by_number=False)) is not None]
    is_mentioned = (
        mentioned and options.column_names is None and not any(text in row for row in below for text in mentioned)
    )
    return Top(numbers[first], bool(is_mentioned) or _is_header(top, below, options))


def ask_header(grid: Grid, top: Top) -> InputError:
    shown = ", ".join(filter(None, grid.sample[top.row]))
    return InputError(
        f"{grid.place(top.row)}: this row could be column names or data: {shown:.200}. Pass --header or --no-header."
    )


def _named_row(rows: Sequence[Row], names: list[str]) -> int:
    """The row that has the columns which the options name."""
    found = [sum(find_column(row, name, False) is not None for name in names) for row in rows[:MOST_TITLE_ROWS]]
    # If some name is wrong, the best row is still the one whose columns the error should list.
    return found.index(max(found)) if max(found) else _widest(rows)


def _widest(rows: Sequence[Row]) -> int:
    widths = list(map(filled, rows[:MOST_TITLE_ROWS]))
    return next(index for index, width in enumerate(widths) if 2 * width > max(widths))


def _number_share(values: Collection[str]) -> float:
    return sum(map(is_number, values)) / max(1, len(values))


def _heads_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is words that never recur, and has some above columns of numbers, as names and units do."""
    if len(below) < LEAST_ROWS or re.search(r"\d", "".join(row)):
        return False
    columns = [set(column(below, index)).difference(NO_NUMBER) for index in range(len(row))]
    heads = [text for text, own in zip(row, columns, strict=True) if own and all(map(is_number, own))]
    is_new = not any(text in own for text, own in zip(row, columns, strict=True))
    return is_new and not set(heads).issubset(NO_NUMBER)


def _is_group_row(row: Row, names: Row, below: Sequence[Row], options: ReadOptions) -> bool:
    """Whether these are names that each span several columns, whose own names are in the next row."""
    if "" in row[1 : filled(row)] and filled(names) >= len(row):
        return bool(_is_header(names, below, options))
    return (
        len(names) > 1
        and all(text[:1].isalpha() for text in names)
        and _heads_numbers(names, below)
        and _heads_numbers(row, below)
    )


def has_units_row(grid: Grid) -> bool:
    """Whether the row below the header has only such words as `kg` or `$`, and none above a column of text."""
    first, *below = grid.data or [[]]
    if [first] != grid.sample[grid.first_row :][:1] or not _heads_numbers(first, below):
        return False
    return all(
        _number_share(set(column(below, at)).difference(NO_NUMBER)) == 1
        for at, text in enumerate(first)
        if text.strip("-")
    )


def _below_title(grid: Grid, numbers: list[int], options: ReadOptions) -> int:
    """How many of the filled rows are comments and titles."""
    rows = [grid.sample[number] for number in numbers]
    comments = len(list(itertools.takewhile(lambda row: COMMENT.match(row[0]), rows[:-1])))
    first = comments + _widest(rows[comments:])
    if len(rows) > first + 1 and _is_group_row(rows[first], rows[first + 1], rows[first + 2 :], options):
        first += 1
    above, below = rows[comments:first], rows[first + 1 :]
    seen = collections.Counter(itertools.chain.from_iterable(rows))

    def is_strange(row: Row) -> bool:
        return all(seen[text] == 1 and not is_number(text) for text in row if text)

    if above and below and all(map(is_strange, above)):
        is_regular = len(below) >= 3 and len({filled(row) for row in rows[first:]}) == 1
        is_table = options.layout not in (None, "baskets") or options.id_column or flag_share(below) > MOSTLY
        has_gap = numbers[first] - numbers[first - 1] > 1
        if is_table or (is_regular and has_gap) or _is_header(rows[first], below, options):
            return first
    # Among baskets, a title differs from a basket of one rare item only by its words, the gap below it, or
    # because such baskets hardly occur.
    lone = len(list(itertools.takewhile(lambda row: filled(row) == 1 and is_strange(row), rows[comments:-1])))
    for end in range(comments + min(lone, MOST_TITLE_ROWS), comments, -1):
        texts = ["".join(row) for row in rows[comments:end]]
        is_worded = all(" " in text for text in texts) and bool(TITLE.search(texts[0]))
        has_gap = numbers[end] - numbers[end - 1] > 1
        if has_gap and is_worded:
            return end
        is_only_gap = has_gap and len(rows) - end >= LEAST_ROWS and numbers[-1] - numbers[end] == len(rows) - end - 1
        is_alone = len(rows) - end >= 2 * LEAST_ROWS and sum(map(is_strange, rows[end:])) <= RARELY * len(rows)
        stands_out = is_worded or is_only_gap or (is_alone and max(map(filled, rows)) > 1)
        if stands_out and options.header is None and not _is_header(rows[comments], below, options):
            raise ask_title(grid.place(numbers[comments]), texts[0], numbers[comments], numbers[end])
    return comments


def _is_header(top: Row, rows: Sequence[Row], options: ReadOptions) -> bool | None:
    if options.column_names is not None:
        return False
    cells = [text for text in top if text]
    usual = sum(bool(USUAL_NAME.fullmatch(text)) for text in cells)
    if usual == len(cells):
        rows = [row for row in rows if row != top] or rows  # files that were joined repeat their header
    missing = set(options.missing_texts)
    if options.layout == "onehot" or (options.layout is None and _are_flags(rows, missing)):
        return _names_flags(top, rows, missing, options.layout is not None)
    by_column = options.layout not in (None, "baskets") or bool(options.id_column)
    columns = [set(column(rows, index)) - {*NO_NUMBER, *missing} for index in range(len(top))]
    everywhere = set(itertools.chain.from_iterable(rows))
    recurring = sum(text in (own if by_column else everywhere) for text, own in zip(top, columns, strict=True) if text)
    is_indexed = rows and not top[0] and all(top[1:]) and all(text.isdecimal() for text in column(rows, 0))
    if is_indexed and (not recurring or top[1] == "0"):
        return True  # pandas and R give their index no name
    if lists := [index for index in range(len(top)) if are_lists(column(rows, index))]:
        return not any(is_list_text(top[index]) for index in lists) and any(top[index] for index in lists)
    stem = cells[0][:-1]  # as in 0, 1, 2 and V1, V2, V3
    is_numbered = any(
        cells == [f"{stem}{start + at}" for at in range(len(top))] for start in ((0, 1) if stem else (0,))
    )
    if is_numbered and len(cells) > 1 and rows and (not stem or all(len(row) == len(top) for row in rows)):
        if shape(cells[0]) not in map(shape, everywhere):
            return True
        if not stem and all(len(row) == len(top) for row in rows) and not (by_column and len(top) == 2):
            return None if recurring else True
    if 2 * recurring >= len(cells) or all(map(is_number, cells)):
        return False
    pairs = [(text, own) for text, own in zip(top, columns, strict=True) if text and own]
    # Among baskets, a word above numbers may be a rare item, in a column that few rows reach.
    is_full = len(rows) >= 2 and sum(filled(row) >= len(cells) for row in rows) >= MOSTLY * len(rows)
    least = 0.5 if by_column and not recurring and not re.search(r"\d", "".join(cells)) else 1  # share of numbers
    if (by_column or is_full) and any(not is_number(text) and _number_share(own) >= least for text, own in pairs):
        return True
    if not recurring and usual and not any(USUAL_NAME.fullmatch(text) for text in everywhere):
        return True if 2 * usual >= len(cells) or by_column else None
    if any("0" in shape(text) and {shape(text)} == set(map(shape, own)) for text, own in pairs):
        return False
    if options.layout == "categorical" and not recurring and _have_few_values(rows, len(top)):
        return True
    if by_column:
        alike = all(shape(text) in set(map(shape, own)) for text, own in zip(top[:1], columns, strict=False))
        return False if recurring or alike else None
    return False if recurring or not _is_unusual(top, rows) else None


def _have_few_values(rows: Sequence[Row], width: int) -> bool:
    """Whether there are two columns in which every value recurs, so that a row of new values is not data."""
    rarest = (min(collections.Counter(column(rows, index)).values(), default=0) for index in range(width))
    return sum(count > 2 for count in rarest) >= 2


def _are_flags(rows: Sequence[Row], missing: set[str]) -> bool:
    if {text.casefold() for row in rows for text in row[1:]} - {"", *missing} == {"yes", "no"}:
        return True
    return max(flag_share(rows, missing), flag_share([row[1:] for row in rows], missing)) > MOSTLY


def _names_flags(top: Row, rows: Sequence[Row], missing: set[str], quantities: bool) -> bool | None:
    """Whether the first row of a one-hot table names its columns. A first cell may be the row's id."""
    cells = [text for text in top[1:] or top if text and text not in missing]
    if not any(text.casefold() not in FLAGS and text != "?" for text in cells):
        return False
    if quantities and all(map(is_number, cells)):
        if len(set(cells)) < len(cells) or "" in top[1 : filled(top)] or (top[0] != "0" and "0" in cells):
            return False
        return True if len(rows) >= 10 and flag_share([row[1:] for row in rows], missing) == 1 else None
    below = set(itertools.chain.from_iterable(row[1:] or row for row in rows))
    return not below.issuperset(cells) and 2 * len(set(cells)) > len(cells)


def _is_unusual(top: Row, rows: Sequence[Row]) -> bool:
    """Whether a first basket none of whose items recurs stands out, as a header would."""
    seen = collections.Counter(itertools.chain.from_iterable(rows))
    lonely = sum(all(seen[text] == 1 for text in row if text) for row in rows)
    is_wide = 2 * sum(filled(row) <= filled(top) for row in rows) >= len(rows)
    return len(rows) >= 2 and lonely <= len(rows) / 4 and is_wide and (filled(top) > 1 or len(rows) >= 20)
