"""Settle how a table is read: from the options, and from its first rows where those leave no doubt."""

import collections
import dataclasses
import functools
import re
from collections.abc import Iterable, Iterator

from oclfim.core.errors import InputError, UsageError
from oclfim.read.batch import Batch
from oclfim.read.cells.columns import blank_cells
from oclfim.read.cells.literals import are_lists
from oclfim.read.check import checked_batches
from oclfim.read.facts import Condition, column_facts, split_period
from oclfim.read.formats.names import column_of, columns_of, columns_text, find_column, name_of_column, typed
from oclfim.read.formats.table import Grid, Table
from oclfim.read.guess import exports, sample
from oclfim.read.guess.earlier import options_like
from oclfim.read.guess.headers import Top, ask_header, find_top, has_units_row
from oclfim.read.guess.layout import FEW_VALUES, ask_layout, clear_layout, id_columns
from oclfim.read.layouts.context import Context
from oclfim.read.layouts.fact_columns import condition_values, fact_values
from oclfim.read.layouts.measures import times_to_cut
from oclfim.read.layouts.plan import Plan
from oclfim.read.layouts.tables import read_tables
from oclfim.read.options import ReadOptions
from oclfim.read.streams.paths import File

LIST_ROWS = 200  # of the sample, in which text is looked at for lists


def read_plans(layout: str, plans: Iterable[Plan], options: ReadOptions, context: Context) -> Iterator[Batch]:
    return checked_batches(read_tables(layout, plans, context), layout, options, context)


def make_plan(table: Table, options: ReadOptions, context: Context, file: File | None = None) -> Plan | None:
    """None for a table with nothing in it."""
    reading, file = context.reading, file or File(None)
    # A folder's short last file would not show what the first did.
    if like := (reading.settings if reading.layout == "categorical" else reading.like):
        options = options_like(like, table, options)
    if options.bins and options.layout is None:
        options = dataclasses.replace(options, layout="categorical")
    top, place = None, table.name
    if isinstance(table, Grid):
        if not table.data and all(blank_cells(block.cells).all() for block in table.ragged_blocks()):
            return None
        top = _find_columns(table, options, list(file.partitions), context)
        place = table.place(top.row)
    if (names := options.names_for(len(table.names), table.name)) is not None:
        table.names, table.named = names, True
    if not table.names:
        return None
    for name, value in file.partitions.items():
        if find_column(table.names, name, by_number=False) is None:
            table.constants[len(table.names)] = value
            table.names = [*table.names, name]
    plan = _named_columns(table, options, context)
    _choose_layout(plan, place, context)
    if isinstance(table, Grid) and top is not None:
        _start_below(table, top, plan, context)
    if plan.layout == "long":
        _complete_long(plan, place)
    elif not plan.chosen:
        _leave_out_ids(plan, context)
    if plan.layout == "categorical" and not plan.chosen:
        has_role = {*plan.items, *plan.others, *plan.ignored}
        plan.items += [at for at in table.constants if table.names[at] in file.below_root and at not in has_role]
    if not plan.items:
        raise InputError(f"{table.name}: no column is left to hold the items. {columns_text(table.names)}")
    plan.record(reading)
    return plan


def _find_columns(grid: Grid, options: ReadOptions, partitions: list[str], context: Context) -> Top:
    """Find the header, and name the columns. Those without a name go by their number."""
    names, perhaps = _mentioned_names(options, context)
    names = [name for name in names if find_column(partitions, split_period(name)[0], by_number=False) is None]
    top = find_top(grid, options, names, perhaps, context.note)
    if top.is_header is None and context.reading.cases is not None:
        top.is_header = True
    grid.named, grid.first_row = bool(top.is_header), top.row + bool(top.is_header)
    if not top.is_header:
        widths = collections.Counter(map(len, grid.data))
        grid.names = [str(number + 1) for number in range(max(widths, key=lambda width: (widths[width], width)))]
        return top
    grid.names = [""] * top.lacks_first + grid.sample[top.row]
    if options.skip_rows is None and has_units_row(grid):
        remark = "this row is taken for units, and skipped. If it is data, pass --skip-rows 0."
        context.note(grid.place(grid.first_row), remark)
        grid.first_row += 1
    return top


def _mentioned_names(options: ReadOptions, context: Context) -> tuple[list[str], list[str]]:
    """The names that must be columns, and words that may be, by which a header is known."""
    given = [
        *options.id_column,
        *options.item_column,
        *options.ignore_column,
        options.weight_column,
        *(options.bins or ()),
    ]
    conditions = [options.where or ""]
    perhaps: list[str] = []
    for fact in column_facts(context.reading.facts).values():
        if isinstance(fact, Condition):
            conditions.append(fact.sql)
        else:
            (perhaps if fact.optional else given).extend((fact.column, split_period(fact.column)[0]))
    perhaps += [
        quoted or word for quoted, word in re.findall(r"""'[^']*'|"([^"]*)"|([^\W\d]\w*)""", " ".join(conditions))
    ]
    names = [part for name in given if name is not None for part in {str(name), *str(name).split(",")}]
    return [name for name in names if not re.fullmatch(r"[\d, ]*", name)], list(map(str, filter(None, perhaps)))


def _named_columns(table: Table, options: ReadOptions, context: Context) -> Plan:
    """The columns that the options give a role. One that --bins names holds items, whatever else does."""
    plan = Plan(table, options, missing=options.missing_texts)
    plan.ids, chosen, plan.ignored = (
        columns_of(table, names) for names in (options.id_column, options.item_column, options.ignore_column)
    )
    plan.weight = None if options.weight_column is None else column_of(table, options.weight_column)
    binned = [column_of(table, name) for name in options.bins or () if name is not None]
    plan.left_out = {*plan.others, *plan.ignored}
    for flag, columns in (("--item-column", chosen), ("--bins", binned)):
        for index in plan.left_out.intersection(columns):
            raise UsageError(f"the column {table.names[index]} is named by {flag} and by another option. Drop one.")
    plan.facts = fact_values(table, options, context)
    if options.where:
        plan.condition = condition_values(options.where, "--where", table, options, context)
    plan.left_out.update({*plan.others, *table.constants}.difference(chosen, binned))
    plan.chosen = bool(chosen)
    plan.items = (
        list(dict.fromkeys((*chosen, *binned)))
        if chosen
        else [at for at in range(len(table.names)) if at not in plan.left_out]
    )
    if not options.keep_labels and options.layout != "onehot":
        texts = [at for at in plan.items if at not in table.lists and table.holds_text(at)]
        plan.written_lists = {at for at in texts if are_lists(table.column_sample(at)[:LIST_ROWS])}
    return plan


def _choose_layout(plan: Plan, place: str, context: Context) -> None:
    table, options = plan.table, plan.options
    if options.layout == "fimi":
        raise UsageError(f"--layout fimi is for text, and {table.name} is a table. Leave it out.")
    layout = options.layout
    lists = list(filter(plan.holds_lists, plan.items))
    if len(lists) == 1 and not plan.chosen and layout != "categorical":
        is_basket = re.search(sample.ITEM_WORDS, str(table.names[lists[0]]), re.I) or len(plan.items) == 1
        if layout is None and not plan.ids and not is_basket and (table.is_nested or context.reading.cases):
            layout = "categorical"  # of records that have some tags
        else:
            _keep_only_list(plan, lists[0], context)
    if layout is None and plan.ids and plan.chosen:
        layout = "long"
    if layout is None and (lists or options.item_separator is not None) and (plan.chosen or len(plan.items) == 1):
        layout = "long" if plan.ids else "baskets"
    if layout is None and len(plan.items) == 1 and plan.chosen and not (table.usual_layout or context.reading.cases):
        layout = "long"
    is_exported = isinstance(table, Grid) and layout in (None, "baskets") and not options.keep_labels and not lists
    padding = exports.padding(table.data) if is_exported else []
    plan.layout = layout or clear_layout(plan, padding, context.reading.cases is not None) or ""
    if not plan.layout:
        raise ask_layout(plan, place)
    if is_exported and plan.layout == "baskets" and plan.items:
        _undo_export(plan, padding, context)


def _keep_only_list(plan: Plan, index: int, context: Context) -> None:
    """A column of lists is a basket per row."""
    ids = id_columns(plan, texts_are_ids=False) if plan.options.layout != "long" else []
    others = [name_of_column(plan.table, at) for at in plan.items if at != index and at not in ids]
    if others and not plan.ids and plan.options.layout is None:
        context.note(
            plan.table.name,
            f"the baskets are the lists in column {name_of_column(plan.table, index)}. To mine "
            f"{', '.join(others):.100} too, pass --layout categorical.",
        )
    plan.items, plan.chosen, plan.row_names = [index], True, ids[:1]


def _undo_export(plan: Plan, padding: list[str], context: Context) -> None:
    """What is not an item in a table of baskets."""
    table, keep = plan.table, "To mine it, pass --keep-labels."
    if padding and padding[0] not in plan.missing:
        plan.missing = (*plan.missing, *padding)
        context.note(table.name, f"{padding[0]} fills up the short rows, and is left out. {keep}")
    ids = id_columns(plan, texts_are_ids=False) if table.named else []
    columns = [index for index in plan.items if index not in ids] or plan.items
    for index in exports.count_columns(table.data, columns, padding, table.named) if not plan.chosen else ():
        plan.leave_out(index)
        context.note(
            table.name, f"column {name_of_column(table, index)} counts the items of each row, and is left out. {keep}"
        )
    if exports.has_float_padding(table.data, [index for index in columns if index in plan.items]):
        plan.has_float_padding = True
        context.note(
            table.name, "some columns write 7 as 7.0, which is read as 7. To count them apart, pass --keep-labels."
        )


def _start_below(grid: Grid, top: Top, plan: Plan, context: Context) -> None:
    if top.is_header is None:
        raise ask_header(grid, top)
    plan.header = grid.sample[top.row] if top.is_header and not top.lacks_first else []
    has_title = top.is_header or any(map(any, grid.sample[: top.row]))
    grid.start_at(grid.first_row if has_title else 0)
    # Where totals come again and again, they are a value like any other.
    if (top.is_header or plan.layout != "baskets") and not plan.options.keep_totals:
        grid.is_footer = None if any(map(sample.is_totals, grid.data[:-2])) else functools.partial(_is_footer, context)


def _is_footer(context: Context, row: sample.Row, place: str) -> bool:
    if found := sample.is_totals(row):
        context.note(place, "the last row is taken for totals, and skipped. If it is data, pass --keep-totals.")
    return found


def _complete_long(plan: Plan, place: str) -> None:
    """Of two columns, the one that is not named is the other; if neither is, the key comes first."""
    table = plan.table
    if plan.ids and plan.chosen:
        return
    in_use = [at for at, name in enumerate(table.names) if (table.named and name != "") or any(table.column_sample(at))]
    free = [index for index in in_use if index not in plan.left_out and not (plan.chosen and index in plan.items)]
    if len(free) > (not plan.ids) + (not plan.chosen) and table.named and table.names[free[0]] == "":
        del free[0]  # the index of a frame
    if not plan.ids and len(free) == (1 if plan.chosen else 2):
        is_key = [bool(re.search(sample.KEY_WORDS, str(table.names[index]), re.I)) for index in free]
        plan.ids = [free.pop(is_key == [False, True])]
    if not plan.ids or (not plan.chosen and len(free) != 1):
        raise ask_layout(plan, place, "it is not clear which column is the key, and which holds the items")
    plan.items, plan.chosen = plan.items if plan.chosen else free, True


def _leave_out_ids(plan: Plan, context: Context) -> None:
    table = plan.table
    texts_are_ids = plan.layout == "onehot" or (plan.layout == "categorical" and len(table.data) >= FEW_VALUES)
    binned = [column_of(table, name) for name in plan.options.bins or () if name is not None]
    for index in id_columns(plan, texts_are_ids):
        name, first = name_of_column(table, index), sample.column(table.data[:4], index)
        is_sure = table.named and sample.ID_NAME.fullmatch(str(table.names[index]))
        # Rising numbers that do not count the rows may be an amount that the table is sorted by.
        is_measure = "".join(first).isdecimal() and " ".join(first) not in ("0 1 2 3", "1 2 3 4")
        if index in binned or (plan.layout == "categorical" and is_measure and not is_sure):
            continue
        is_case = plan.layout == "categorical" and context.reading.cases
        if is_case and times_to_cut(table, index, plan.options):
            continue
        if is_sure or texts_are_ids or (table.named and plan.layout == "baskets"):
            plan.ids.append(index)
            plan.guessed_ids += [index] * (table.names[index] != "")  # the index of joined frames may start again
            plan.leave_out(index)
            outcome = "is left out. To mine it, name every column of items with --item-column"
        else:
            outcome = f"is mined with the rest. To leave it out, pass --id-column {typed(name)}"
        context.note(table.name, f"column {name} looks like a row id, and {outcome}.")
