"""Which character separates the cells of a text file, if any does."""

import collections
import csv
import re
from collections.abc import Callable

from oclfim.core.errors import InputError
from oclfim.read.cells.literals import are_lists, is_list_text
from oclfim.read.formats.delimited import NO_SEPARATOR, csv_reader, sample_lines
from oclfim.read.options import ReadOptions
from oclfim.read.streams.inputs import Input

SEPARATORS = "\t;|,"  # of two that fit as well, the first wins, as the later is likelier to be part of a value
REGULAR = 0.9  # the share of rows that must be as wide as each other in a table
RARE = 0.2  # the share of lines with a separator below which it may be only punctuation


def choose_separator(
    opened: Input, options: ReadOptions, note: Callable[[str, str], None], is_table: bool, is_dat: bool
) -> str | None:
    """The separator, or None if the text is FIMI. `is_table` and `is_dat` say what the name and the options suggest."""
    lines = [line.decode() for line in sample_lines(opened) if line.strip()]
    if options.separator is not None:
        return options.separator
    if lines and (stated := re.fullmatch(r'"?sep=([!-~\t])"?\s*', lines[0], re.IGNORECASE)):
        return stated[1]
    lines = [line for line in lines if not line.startswith("# ")]
    lists = [line.strip() for line in lines[not is_list_text(lines[0].strip()) :]] if lines else []  # below any header
    if are_lists(lists) and not options.keep_labels:
        return NO_SEPARATOR
    text = "".join(lines)
    fits = {mark: _fit(lines, mark) for mark in SEPARATORS if mark in text and not (is_dat and mark == "\t")}
    best = max(fits, key=fits.__getitem__, default=",")
    regular, share = fits.get(best, (False, 0.0))
    is_numbers = not re.search(r"[^0-9\s]", text)
    has_spaces = bool(re.search(r"\S[ \t]+\S", text))
    if not share:
        return _for_one_column(opened.name, options, is_table, is_numbers, has_spaces, text)
    if is_numbers and not options.layout and not options.has_table_options:
        # FIMI allows tabs. Only pairs, as in a long table, and rows of 0 and 1 could be something else.
        rows = [line.split() for line in lines]
        is_flags = set().union(*rows) == {"0", "1"} and len(rows[0]) > 2
        return best if regular and " " not in text and (len(rows[0]) == 2 or is_flags or is_table) else None
    if best == "\t" and not is_table and _spaces_separate_too(lines):
        return None
    if not is_table and not regular and best != "\t" and has_spaces and (is_dat or share < RARE):
        if is_dat and share < REGULAR / 2:
            return None
        raise InputError(
            f"{opened.name}: spaces may separate the items, or {best!r} may. "
            "Pass --layout fimi for spaces, or --layout baskets for the other."
        )
    for mark, (_, other) in fits.items():
        if mark != best and other > share / 2 and not (regular and mark not in lines[0]):
            note(opened.name, f"cells are taken to end at {best!r}. If it is at {mark!r}, pass --separator.")
    return best


def _spaces_separate_too(lines: list[str]) -> bool:
    """Whether the words of most cells with spaces in them are cells elsewhere, as in FIMI text with both."""
    cells = {cell.strip() for line in lines for cell in line.split("\t")}
    spaced = [cell.split() for cell in cells if " " in cell]
    return 2 * sum(all(word in cells or word.isdigit() for word in words) for words in spaced) > len(spaced)


def _fit(lines: list[str], separator: str) -> tuple[bool, float]:
    """Whether this separator makes a regular table, and the share of rows that it splits."""
    try:
        widths = list(map(len, csv_reader(lines, separator)))
    except csv.Error:  # which the reader will report
        widths = [line.count(separator) + 1 for line in lines]
    split = [width for width in widths if width > 1]
    if not split:
        return False, 0.0
    below_title = widths[min(widths.index(split[0]), len(widths) // 2) :]
    commonest = collections.Counter(split).most_common(1)[0][1]
    return commonest >= REGULAR * len(below_title), len(split) / len(widths)


def _for_one_column(
    name: str, options: ReadOptions, is_table: bool, is_numbers: bool, has_spaces: bool, text: str
) -> str | None:
    """No row is split. Any separator that is outside quotes nowhere will do, unless spaces are the separator."""
    quoted = bool(re.search(r'(?m)^".*"\s*$', text))
    if not is_table and not quoted:
        return None
    in_columns = (
        options.id_column
        or options.weight_column is not None
        or options.ignore_column
        or options.layout not in (None, "baskets")
    )
    if (has_spaces and in_columns) or (quoted and '" "' in text):
        return " "
    if has_spaces and not quoted and not options.layout and not options.has_table_options:
        if is_numbers:
            return None
        raise InputError(
            f"{name}: no line has a comma, so each line could be one item, or items with spaces between them. "
            "Pass --layout baskets for the first, --layout fimi for the second, or --separator."
        )
    return ";" if options.item_separator == "," else ","
