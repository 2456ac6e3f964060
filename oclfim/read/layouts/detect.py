"""Settle how a table holds its transactions: from the options, or from its first rows where they leave no doubt."""

import collections
import functools
import itertools
import re
from collections.abc import Sequence

from oclfim.core.errors import InputError, UsageError
from oclfim.read.formats.names import column_of, columns_text, typed
from oclfim.read.formats.table import Grid, Table
from oclfim.read.layouts import sample
from oclfim.read.layouts.earlier import options_like
from oclfim.read.layouts.fact_columns import FactColumn, fact_columns
from oclfim.read.layouts.headers import Top, ask_header, find_top
from oclfim.read.layouts.plan import Plan
from oclfim.read.layouts.sample import MOSTLY, Row, filled
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.runtime.job import Job

ONEHOT_SHARE = 0.7  # of cells that are 0 or 1, from which the others are taken for mistakes
FEW_VALUES, MANY_ROWS = 20, 200  # a table with this many rows, and so few values in each column, is categorical
SLOT_NAME = re.compile(r"(?:item|product|article|column|col|field|unnamed|v|x)?[\W_]*\d*", re.IGNORECASE)


def make_plan(table: Table, options: ReadOptions, reading: Reading, job: Job) -> Plan | None:
    """None for a table with nothing in it."""
    top, rows, notes = None, table.sample, job.notes
    options = options_like(reading.like, table, options) if reading.like else options
    if isinstance(table, Grid):
        top = find_top(table, options, notes)
        rows = _name_columns(table, top)
    if (names := options.names_for(len(table.names), table.name)) is not None:
        table.names, table.named = names, True
    if not table.names:
        return None
    plan = _plan_columns(table, options, fact_columns(table, options, reading, job))
    rows = list(filter(any, rows))
    plan.layout = _stated_layout(plan, options) or _clear_layout(plan, rows, top, options)
    if isinstance(table, Grid) and top is not None:
        if top.is_header is None:
            raise ask_header(table, top)
        plan.header = table.sample[top.row] if top.is_header else []
        has_title = top.is_header or any(map(any, table.sample[: top.row]))
        table.start_at(top.row + top.is_header if has_title else 0)
        # Where totals come again and again, they are a value like any other.
        if (top.is_header or plan.layout != "baskets") and not options.keep_totals:
            table.is_footer = None if any(map(sample.is_totals, rows[:-2])) else functools.partial(_is_footer, notes)
    if plan.layout == "long":
        _complete_long(plan, rows)
    elif not plan.chosen:
        _leave_out_ids(plan, rows, notes)
    if not plan.items:
        raise InputError(f"{table.name}: no column is left to hold the items. {columns_text(table.names)}")
    plan.record(reading)
    return plan


def _is_footer(notes: list[str], row: Row, place: str) -> bool:
    if found := sample.is_totals(row):
        notes.append(f"{place}: the last row is taken for totals, and skipped. If it is data, pass --keep-totals.")
    return found


def _name_columns(grid: Grid, top: Top) -> list[list[str]]:
    """Columns without a name go by their number. Returns the rows that are data, or may be."""
    rows = grid.sample[top.row + bool(top.is_header) :]
    grid.named = bool(top.is_header)
    if top.is_header:
        grid.names = list(grid.sample[top.row])
    else:
        widths = collections.Counter(len(row) for row in rows if any(row))
        grid.names = [str(number + 1) for number in range(max(widths, key=lambda width: (widths[width], width)))]
    return rows


def _plan_columns(table: Table, options: ReadOptions, facts: dict[str, FactColumn]) -> Plan:
    ids, chosen, ignored = (
        [column_of(table, name) for name in names]
        for names in (options.id_column, options.item_column, options.ignore_column)
    )
    weight = None if options.weight_column is None else column_of(table, options.weight_column)
    left_out = {*ids, *ignored, *([] if weight is None else [weight])}
    for index in left_out.intersection(chosen):
        raise UsageError(f"the column {table.names[index]} is named by --item-column and by another option. Drop one.")
    left_out.update(index for fact in facts.values() for index in fact.columns if index not in chosen)
    if not chosen and len(table.lists) == 1 and not left_out.intersection(table.lists):
        chosen = list(table.lists)
    items = chosen or [index for index in range(len(table.names)) if index not in left_out]
    missing = (*options.missing, *table.missing)
    return Plan(table, options, "", ids, items, weight, left_out, bool(chosen), missing, ignored=ignored, facts=facts)


def _stated_layout(plan: Plan, options: ReadOptions) -> str | None:
    if options.layout == "fimi":
        raise UsageError(f"--layout fimi is for text, and {plan.table.name} is a table. Leave it out.")
    if options.layout or options.bins:
        return options.layout or "categorical"
    has_lists = options.item_separator is not None or any(index in plan.table.lists for index in plan.items)
    if plan.ids and plan.chosen:
        return "long"
    if has_lists and (plan.chosen or len(plan.items) == 1):
        return "long" if plan.ids else "baskets"
    return "long" if len(options.item_column) == 1 and plan.table.usual_layout is None else None


def _clear_layout(plan: Plan, rows: list[list[str]], top: Top | None, options: ReadOptions) -> str:
    table = plan.table
    found_ids = [] if plan.chosen or plan.ids else _id_columns(plan, rows, texts_are_ids=True)
    cells = _item_cells(plan, rows, found_ids)
    is_regular = len({len(row) for row in rows}) <= 1 or table.named
    missing = list(map(str, plan.missing))
    is_lone = top is not None and not table.named and len(table.names) == 1  # lines of one item, 0 or 1
    if is_regular and not is_lone and sample.flag_share(cells, missing) >= ONEHOT_SHARE:
        if plan.ids and len(plan.items) == 1:
            return "long"
        return "onehot"
    if table.usual_layout:
        return table.usual_layout
    if plan.ids and len(plan.items) == 1 and all(filled(row) <= 1 for row in cells):
        return "long"
    found_ids = [] if plan.chosen or plan.ids else _id_columns(plan, rows, texts_are_ids=False)
    cells = _item_cells(plan, rows, found_ids)
    if all(filled(row) <= 1 for row in cells) and len(plan.items) - len(found_ids) == 1:
        _refuse_packed(plan, cells, found_ids)
    if not rows or (_are_baskets(plan, cells, found_ids) and _ids_are_unique(plan, rows)):
        return "baskets"
    if _is_categorical(plan, cells):
        return "categorical"
    raise _ask_layout(plan, rows, top)


def _id_columns(plan: Plan, rows: Sequence[Row], texts_are_ids: bool) -> list[int]:
    names, named = plan.table.names, plan.table.named
    if len(plan.items) < 2 and all(len(row) < 2 for row in rows):
        return []
    return [at for at in plan.items if sample.looks_like_id(rows, at, names[at] if named else None, texts_are_ids)]


def _item_cells(plan: Plan, rows: list[list[str]], found_ids: list[int]) -> list[list[str]]:
    if plan.chosen:
        return [[row[index] for index in plan.items if index < len(row)] for row in rows]
    left_out = plan.left_out.union(found_ids)
    return [[text for index, text in enumerate(row) if index not in left_out] for row in rows] if left_out else rows


def _ids_are_unique(plan: Plan, rows: Sequence[Row]) -> bool:
    return not plan.ids or len(set(zip(*(sample.column(rows, index) for index in plan.ids), strict=True))) == len(rows)


def _refuse_packed(plan: Plan, cells: Sequence[Row], found_ids: list[int]) -> None:
    """One column whose cells are like `tea,jam`."""
    for mark in ",;|":
        if 2 * sum(mark in "".join(row) for row in cells) >= len(cells) > 0:
            name = plan.table.names[next(index for index in plan.items if index not in found_ids)]
            raise InputError(
                f"{plan.table.name}: the cells of column {name} may each hold several items. To split them, pass "
                f"--item-column {typed(name)} --item-separator '{mark}'. To keep them whole, pass --layout baskets."
            )


def _are_baskets(plan: Plan, cells: Sequence[Row], found_ids: list[int]) -> bool:
    table = plan.table
    if table.named:  # by names such as Item1 and Item2, or by one name above rows of any length
        names = [str(table.names[index]) for index in plan.items if index not in found_ids]
        is_one = len(list(filter(None, names))) == 1 and (not found_ids or max(map(filled, cells)) > 1)
        return is_one or (len(names) > 1 and all(map(SLOT_NAME.fullmatch, names)) and _read_as_baskets(cells, True))
    return not found_ids and _read_as_baskets(cells, bool(plan.ids))


def _read_as_baskets(cells: Sequence[Row], expected: bool) -> bool:
    widths = collections.Counter(map(filled, cells))
    varying = sum(len(set(values)) > 1 for values in itertools.zip_longest(*cells, fillvalue=""))
    if max(widths) == 1 or varying == 0 or (varying == 1 and max(widths) > 2 and len(cells) >= MANY_ROWS):
        return True  # no key could group such rows
    is_numbers = all(sample.is_number(text) for row in cells for text in row if text)
    repeats = sum(filled(row) > len(set(row) - {""}) for row in cells) > len(cells) / 2
    first_wanders = not sample.stands_apart(cells, 0)
    wander = first_wanders and sample.crossing(cells) >= 1 / 3
    if len(widths) == 1:
        return wander and not repeats and (expected or not is_numbers)
    # A table with some cells missing is ragged too, but its rows are mostly full, or have gaps.
    has_gaps = any("" in row[: filled(row)] for row in cells)
    is_padded = len(set(map(len, cells))) == 1
    full = widths.most_common(1)[0][1] / len(cells) if len(cells) >= 10 else widths[max(widths)] / len(cells)
    is_table = has_gaps or (full >= MOSTLY and widths.most_common(1)[0][0] > 1) or (is_padded and full >= 0.7)
    if is_table:
        return wander and not repeats and (not is_numbers or expected)
    return expected or first_wanders or not _is_key(sample.column(cells, 0), cells)


def _is_key(values: list[str], cells: Sequence[Row]) -> bool:
    """Whether the first column is numbers or serials, and the others are something else."""
    shapes = set(map(sample.shape, values))
    others = {sample.shape(text) for row in cells for text in row[1:] if text}
    return len(shapes) == 1 and len(set(values)) > 1 and "0" in min(shapes) and not others <= shapes


def _is_categorical(plan: Plan, cells: Sequence[Row]) -> bool:
    names = [str(plan.table.names[index]) for index in plan.items] if plan.table.named else []
    if len(cells) < MANY_ROWS or len(cells[0]) < 4 or any(re.search(sample.KEY_WORDS, name, re.I) for name in names):
        return False
    if sample.flag_share(cells) > 1 / 3 or all(sample.is_number(text) for row in cells for text in row if text):
        return False  # they may be quantities
    for values in itertools.zip_longest(*cells, fillvalue=""):
        runs, kinds = len(list(itertools.groupby(values))), len(set(values))
        if kinds > FEW_VALUES or (runs == kinds > 3):  # the second is the key of a sorted long table
            return False
    return True


def _ask_layout(plan: Plan, rows: Sequence[Row], top: Top | None) -> InputError:
    table = plan.table
    place = table.place(top.row) if isinstance(table, Grid) and top else table.name
    first = "" if table.named or not rows else f" Its first row is: {', '.join(rows[0]):.120}."
    return InputError(
        f"{place}: this could be one basket per row, or one item per row. {columns_text(table.names)}{first}\n"
        f"For one item per row, pass --id-column and --item-column, as in {_long_example(plan)}.\n"
        "For one transaction per row, pass --layout baskets if the cells are items, --layout onehot if they say "
        "whether the column's item is present, or --layout categorical if an item is column=value."
    )


def _long_example(plan: Plan) -> str:
    names = plan.table.names
    key = next((name for name in names if re.search(sample.KEY_WORDS, str(name), re.I)), names[0])
    others = [name for name in names if name != key] or names
    item = next((name for name in others if re.search(sample.ITEM_WORDS, str(name), re.I)), others[0])
    return f"--id-column {typed(key)} --item-column {typed(item)}"


def _complete_long(plan: Plan, rows: Sequence[Row]) -> None:
    """Of two columns, the one that is not named is the other; if neither is, the key comes first."""
    table = plan.table
    in_use = [at for at, name in enumerate(table.names) if (table.named and name != "") or any(sample.column(rows, at))]
    free = [index for index in in_use if index not in plan.left_out and not (plan.chosen and index in plan.items)]
    if not plan.ids and len(free) == (1 if plan.chosen else 2):
        is_key = [bool(re.search(sample.KEY_WORDS, str(table.names[index]), re.I)) for index in free]
        plan.ids = [free.pop(is_key == [False, True])]
    if not plan.chosen:
        plan.items = free
    if not plan.ids or (not plan.chosen and len(free) != 1):
        raise InputError(
            f"{table.name}: a long table needs --id-column and --item-column, as in {_long_example(plan)}. "
            f"{columns_text(table.names)}"
        )
    plan.chosen = True


def _leave_out_ids(plan: Plan, rows: Sequence[Row], notes: list[str]) -> None:
    table = plan.table
    many = len(rows) >= FEW_VALUES
    texts_are_ids = plan.layout == "onehot" or (plan.layout == "categorical" and many)
    binned = [column_of(table, name) for name in plan.options.bins or () if name is not None]
    for index in _id_columns(plan, rows, texts_are_ids) if not plan.ids else ():
        if index in binned:
            continue
        name = table.names[index] if table.names[index] != "" else index + 1
        is_sure = table.named and sample.ID_NAME.fullmatch(str(table.names[index]))
        if is_sure or texts_are_ids or (table.named and plan.layout == "baskets"):
            plan.ids.append(index)
            plan.items.remove(index)
            plan.left_out.add(index)
            outcome = "is left out. To mine it, name every column of items with --item-column"
        else:
            outcome = f"is mined with the rest. To leave it out, pass --id-column {typed(name)}"
        notes.append(f"{table.name}: column {name} looks like a row id, and {outcome}.")
