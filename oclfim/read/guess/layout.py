"""How a table holds its transactions, where its first rows leave no doubt."""

import collections
import itertools
import re
from collections.abc import Sequence

from oclfim.core.errors import InputError
from oclfim.read.cells.numbers import is_number
from oclfim.read.formats.names import columns_shown
from oclfim.read.guess import sample
from oclfim.read.guess.sample import MOSTLY, Row, filled
from oclfim.read.layouts.plan import Plan

ONEHOT_SHARE = 0.7  # of cells that are 0 or 1, from which the others are taken for mistakes
FEW_VALUES, MANY_ROWS = 20, 200  # a table with this many rows, and so few values in each column, is categorical
SLOT_NAME = re.compile(r"(?:item|product|article|column|col|field|unnamed|v|x)?[\W_]*\d*", re.IGNORECASE)


def clear_layout(plan: Plan, padding: Sequence[str], are_cases: bool) -> str | None:
    """With `are_cases`, a table is known to have a row per transaction."""
    table = plan.table
    if (
        are_cases
        and table.named
        and len(plan.items) > 2
        and not plan.ids
        and not SLOT_NAME.fullmatch(str(table.names[plan.items[-1]]))
    ):
        return "categorical"
    rows, cells = table.data, _item_cells(plan, id_columns(plan, texts_are_ids=True), padding)
    is_regular = table.named or len({len(row) for row in rows}) <= 1
    is_lone = not table.named and table.separator and len(table.names) == 1  # lines of one item, 0 or 1
    if (
        is_regular
        and not is_lone
        and not are_cases
        and sample.flag_share(cells) >= (1 if table.usual_layout else ONEHOT_SHARE)
    ):
        return "long" if plan.ids and len(plan.items) == 1 else "onehot"
    if table.usual_layout:
        return table.usual_layout
    found_ids = id_columns(plan, texts_are_ids=False)
    cells = _item_cells(plan, found_ids, padding)
    if plan.ids and len(plan.items) == 1 and all(filled(row) <= 1 for row in cells):
        return "long"
    keys = set(zip(*(sample.column(rows, index) for index in plan.ids), strict=True))
    if not rows or ((not plan.ids or len(keys) == len(rows)) and _are_baskets(plan, cells, found_ids)):
        return "categorical" if are_cases and table.named and set(map(filled, cells)) <= {0, 1} else "baskets"
    return "categorical" if (are_cases and is_regular) or _is_categorical(plan, cells) else None


def ask_layout(
    plan: Plan, place: str, doubt: str = "this could be one basket per row, or one item per row"
) -> InputError:
    """It offers no columns to pass, as a wrong guess would run without a word."""
    return InputError(
        f"{place}: {doubt}. {columns_shown(plan.table)}\n"
        "For one item per row, pass --id-column with the columns that together tell a transaction, and --item-column "
        "with that of the items. If a cell holds several items, add --item-separator.\n"
        "For one transaction per row, pass --layout baskets if the cells are items, --layout onehot if they say "
        "whether the column's item is present, or --layout categorical if an item is column=value."
    )


def id_columns(plan: Plan, texts_are_ids: bool) -> list[int]:
    """The columns that only number or name the rows, if the options name no columns."""
    table, rows = plan.table, plan.table.data
    if plan.chosen or plan.ids or (len(plan.items) < 2 and all(len(row) < 2 for row in rows)):
        return []
    return [
        at
        for at in plan.items
        if sample.looks_like_id(rows, at, table.names[at] if table.named else None, texts_are_ids)
    ]


def _item_cells(plan: Plan, found_ids: list[int], padding: Sequence[str]) -> list[list[str]]:
    """The cells that may be items, with "" for no value, and 7 for 7.0."""
    rows, absent, left_out = plan.table.data, {*padding, *plan.missing}, plan.left_out.union(found_ids)
    if plan.chosen:
        rows = [[row[index] for index in plan.items if index < len(row)] for row in rows]
    elif left_out:
        rows = [[text for index, text in enumerate(row) if index not in left_out] for row in rows]
    plain = {
        text: "" if text in absent else text.removesuffix(".0") for text in set(itertools.chain.from_iterable(rows))
    }
    return [list(map(plain.__getitem__, row)) for row in rows]


def _are_baskets(plan: Plan, cells: Sequence[Row], found_ids: list[int]) -> bool:
    if not plan.table.named:
        return not found_ids and _read_as_baskets(cells, bool(plan.ids))
    # By names such as Item1 and Item2, or by one name above rows of any length.
    names = [str(plan.table.names[index]) for index in plan.items if index not in found_ids]
    is_one = len(list(filter(None, names))) == 1 and (not found_ids or max(map(filled, cells)) > 1)
    is_one &= "" not in names[:1] or not any(row[0] for row in cells)  # else the first is an index that repeats
    return is_one or (len(names) > 1 and all(map(SLOT_NAME.fullmatch, names)) and _read_as_baskets(cells, True))


def _read_as_baskets(cells: Sequence[Row], expected: bool) -> bool:
    widths = collections.Counter(map(filled, cells))
    varying = sum(len(set(values)) > 1 for values in itertools.zip_longest(*cells, fillvalue=""))
    if max(widths) == 1 or varying == 0 or (varying == 1 and max(widths) > 2 and len(cells) >= MANY_ROWS):
        return True  # no key could group such rows
    is_numbers = all(is_number(text) for row in cells for text in row if text)
    repeats = sum(filled(row) > len(set(row) - {""}) for row in cells) > len(cells) / 2
    first_wanders = not sample.stands_apart(cells, 0)
    # A table with some cells missing is ragged too, but its rows are mostly full, or have gaps.
    has_gaps = any("" in row[: filled(row)] for row in cells)
    is_padded = len(set(map(len, cells))) == 1
    full = widths.most_common(1)[0][1] / len(cells) if len(cells) >= 10 else widths[max(widths)] / len(cells)
    if has_gaps or (full >= MOSTLY and widths.most_common(1)[0][0] > 1) or (is_padded and full >= 0.7):
        return first_wanders and sample.crossing(cells) >= 1 / 3 and not repeats and (expected or not is_numbers)
    # The first column is a key if it is numbers or serials, and the others are something else.
    firsts = set(sample.column(cells, 0))
    shapes, others = (
        set(map(sample.shape, firsts)),
        set(map(sample.shape, {text for row in cells for text in row[1:] if text})),
    )
    return expected or first_wanders or not (len(shapes) == 1 < len(firsts) and "0" in min(shapes) and others - shapes)


def _is_categorical(plan: Plan, cells: Sequence[Row]) -> bool:
    names = [str(plan.table.names[index]) for index in plan.items] if plan.table.named else []
    if len(cells) < MANY_ROWS or len(cells[0]) < 4 or any(re.search(sample.KEY_WORDS, name, re.I) for name in names):
        return False
    if sample.flag_share(cells) > 1 / 3 or all(is_number(text) for row in cells for text in row if text):
        return False  # they may be quantities
    for values in itertools.zip_longest(*cells, fillvalue=""):
        runs, kinds = len(list(itertools.groupby(values))), len(set(values))
        if kinds > FEW_VALUES or (runs == kinds > 3):  # the second is the key of a sorted long table
            return False
    return True
