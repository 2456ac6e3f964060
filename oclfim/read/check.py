"""One look at what any reader made of its first transactions, which stops on labels that are plainly not items.

Each test goes by shares, so that odd labels such as `FRAME 7" SINGLE` and `salt, fine` pass. --keep-labels turns
them all off. Where --layout says that the cells are items, what could still be meant is only remarked on.
"""

import collections
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from oclfim.core.errors import InputError
from oclfim.read.batch import Batch
from oclfim.read.options import ReadOptions
from oclfim.read.text.spmf import NUMBERS

if TYPE_CHECKING:
    from oclfim.read.layouts.context import Context

Baskets = Sequence[Sequence[str]]
Test = Callable[[Baskets, collections.Counter[str]], str | None]  # given how often each label occurs, what is wrong

CHECKED_TRANSACTIONS, CHECKED_ITEMS = 500, 5_000
COMMON = 0.25  # a share that chance, or a few odd labels, does not reach
FILLED = 0.4  # the share of a table's cells from which 0 is no item
NEARLY_ALL = 0.95
LEAST_ROWS = 10  # of numbers, for a pattern among them to be no accident
CONTROL = "[\x00-\x08\x0e-\x1f\N{SYMBOL FOR NULL}]"
FILLERS = {"0", "0.0", "na", "nan", "n/a", "null", "none", "?", "-", "false", "no"}


def check_fimi(name: str, head: bytes, is_whole: bool, options: ReadOptions) -> None:
    """From the start of the text, as its codes may never leave the device."""
    if options.layout is None and not options.keep_labels:
        start = head[: 2 * CHECKED_ITEMS]
        lines = start.decode(errors="replace").splitlines()[: None if is_whole and start == head else -1]
        baskets = [line.split() for line in lines[:CHECKED_TRANSACTIONS] if line[:1] not in "#%@"]
        of_words = (*BROKEN, *MISREAD) if start.translate(None, NUMBERS) else ()
        if finding := _first_finding(baskets, options, (*of_words, *OF_WHOLE_ROWS, _long_table)):
            raise InputError(f"{name}: {finding} If each line is a transaction as it stands, pass --layout fimi.")


def check_later_words(name: str, labels: Sequence[str]) -> None:
    """FIMI text is told from its start, where lines of one item show no separator."""
    for mark in ",;|":
        joined = [label for label in labels if mark in label]
        known = set(labels)
        if len(joined) >= max(2, COMMON * len(labels)) and 2 * sum(
            label.split(mark)[0] in known for label in joined
        ) > len(joined):
            raise InputError(
                f"{name}: the first lines have no separator but spaces, and later ones have labels such as "
                f"{joined[0]!r:.80}. Pass --separator '{mark}' if that parts the items, or else --layout fimi."
            )


def checked_batches(batches: Iterable[Batch], layout: str, options: ReadOptions, context: "Context") -> Iterator[Batch]:
    """The batches of tables, whose first transactions are checked as they pass."""
    batches = iter(batches)
    if layout != "onehot" and not options.keep_labels:
        baskets: list[list[str]] = []
        room = CHECKED_ITEMS
        for batch in batches:
            ends = int(np.searchsorted(batch.offsets, room))
            first = batch.between(0, min(len(batch), ends, CHECKED_TRANSACTIONS - len(baskets)))
            labels = list(map(_as_word, context.coder.labels(first.codes[:CHECKED_ITEMS].astype(np.int64)).tolist()))
            baskets += [labels[start:end] for start, end in itertools.pairwise(first.offsets.tolist())]
            room -= len(first.codes)
            yield batch
            if room <= 0 or len(baskets) >= CHECKED_TRANSACTIONS:
                break
        _check_table(context.reading.name, baskets, layout, options, context.job.notes)
    yield from batches


def _as_word(label: object) -> str:
    """The commas and brackets with which Python prints a tuple are not in the label."""
    return label if isinstance(label, str) else re.sub(r"\W", "_", str(label))


def _check_table(name: str, baskets: Baskets, layout: str, options: ReadOptions, notes: list[str]) -> None:
    doubts = {"baskets": (*MISREAD, *OF_WHOLE_ROWS), "long": MISREAD, "categorical": ()}[layout]
    broken = _first_finding(baskets, options, BROKEN if layout != "categorical" else [_control_characters])
    if finding := broken or _first_finding(baskets, options, doubts):
        if broken or options.layout != "baskets":
            raise InputError(f"{name}: {finding} If the labels are right as they stand, pass --keep-labels.")
        notes.append(f"{name}: {finding}")


def _first_finding(baskets: Baskets, options: ReadOptions, tests: Iterable[Test]) -> str | None:
    missing = set(options.missing_texts)
    baskets = list(
        filter(
            None, ([label for label in basket if label not in missing] for basket in baskets) if missing else baskets
        )
    )
    counts = collections.Counter(itertools.chain.from_iterable(baskets))
    return next(filter(None, (test(baskets, counts) for test in tests)), None) if baskets else None


def _are_common(labels: Iterable[str], counts: collections.Counter[str]) -> bool:
    return sum(map(counts.__getitem__, labels)) >= COMMON * counts.total()


def _control_characters(baskets: Baskets, counts: collections.Counter[str]) -> str | None:
    if not re.search(CONTROL, "".join(counts)) or not _are_common(
        odd := [label for label in counts if re.search(CONTROL, label)], counts
    ):
        return None
    return (
        f"many labels hold control characters, as {odd[0]!a:.80} does. If one of those parts the cells, name it with "
        "--separator. If the text is not UTF-8, name its encoding, as in --encoding utf-16."
    )


def _unclosed(baskets: Baskets, counts: collections.Counter[str]) -> str | None:
    """A label opens a bracket or a quote that another label of its transaction closes."""
    if not re.search("[\\[({'\"]", "".join(counts)):
        return None
    depths = {}
    for label in counts:
        quotes = sum(label.startswith(mark) - label.endswith(mark) for mark in "'\"" if label.count(mark) % 2)
        depths[label] = sum(map(label[:-1].count, "[({")) - sum(map(label.count, "])}")) or quotes
    cut = [
        basket for basket in baskets if max(map(depths.__getitem__, basket)) > 0 > min(map(depths.__getitem__, basket))
    ]
    if not cut or len(cut) < COMMON * sum(len(basket) > 1 for basket in baskets):
        return None
    return (
        "brackets or quotes open in one label and close in another, as in "
        f"{max(cut[0], key=depths.__getitem__)!r:.60} and {min(cut[0], key=depths.__getitem__)!r:.60}, so lists or "
        "cells have been cut apart. Put double quotes around each such cell, or name the right --separator."
    )


def _packed(baskets: Baskets, counts: collections.Counter[str]) -> str | None:
    """Labels are made of items, which also stand alone, or at other places in other labels."""
    are_alone, text = max(map(len, baskets)) == 1, "".join(counts)
    for mark in (mark for mark in ",;|" + " " * are_alone if mark in text):
        parts = {label: [part.strip() for part in label.split(mark)] for label in counts if mark in label}
        places = collections.Counter(
            part for part, _ in {(part, min(at, 1)) for own in parts.values() for at, part in enumerate(own)}
        )
        packed = [
            label
            for label, own in parts.items()
            if 2 * sum(part in counts or places[part] > 1 for part in own) > len(own)
        ]
        is_only_way = (
            are_alone and mark != " " and len(parts) > 1 and 2 * sum(map(counts.__getitem__, parts)) >= counts.total()
        )
        if is_only_way or (len(packed) > 1 and _are_common(packed, counts)):
            return (
                f"labels such as {(packed or list(parts))[0]!r:.80} seem to hold several items. To split them, pass "
                f"--item-separator '{mark}'."
            )
    return None


def _whole_lists(baskets: Baskets, counts: collections.Counter[str]) -> str | None:
    """Lists in brackets, in a column where too many other cells are not."""
    lists = [
        label for label in counts if "," in label and re.fullmatch(r"""(?s)c?[\[({](?![-\d., ]*.$).*[\])}]""", label)
    ]
    if not lists or not _are_common(lists, counts) or not any(mark in lists[0] for mark in "'\"{"):
        return None
    return f"labels such as {lists[0]!r:.80} are lists, and others are not. Write every cell of their column as a list."


def _glued_key(baskets: Baskets, counts: collections.Counter[str]) -> str | None:
    """As in `T1: tea jam` and `17 tea,jam`, where the key has a separator of its own."""
    found = [re.match(r"\D{0,8}\d+(:|[ \t](?=\S))(.*)", basket[0]) for basket in baskets]
    keys = {first.string[: first.start(1)]: first for first in found if first}
    if len(keys) < max(3, NEARLY_ALL * len(baskets)) or 2 * sum(
        not first[2] or first[2].strip() in counts for first in keys.values()
    ) <= len(keys):
        return None
    return (
        f"each row starts with a key, as in {next(iter(keys.values())).string!r:.60}. Pass --separator with the mark "
        "after the key, --item-separator with the one between the items, and --id-column 1."
    )


def _float_twins(baskets: Baskets, counts: collections.Counter[str]) -> str | None:
    twins = [label for label in counts if label.endswith(".0") and label[:-2].isdigit() and label[:-2] in counts]
    if not twins or not _are_common([*twins, *(label[:-2] for label in twins)], counts):
        return None
    return (
        f"{twins[0][:-2]} and {twins[0]} would be two items, as would other such pairs. pandas writes whole numbers "
        "so in a column with blanks: save them as Int64."
    )


def _running_number(baskets: Baskets, counts: collections.Counter[str]) -> str | None:
    """The first label counts the rows from 0 or 1, and the others are items that recur."""
    runs = max(sum(basket[0] == str(number) for number, basket in enumerate(baskets, start)) for start in (0, 1))
    if runs < max(4, NEARLY_ALL * len(baskets)):
        return None
    others = [label for basket in baskets for label in basket[1:]]
    is_sure = len(baskets) >= LEAST_ROWS or not any(map(str.isdigit, others))
    if not is_sure or len(set(others)) > 0.75 * len(others) or not others:
        return None
    return "the first label of each row is a running number. To leave it out, pass --layout baskets --id-column 1."


def _item_count(baskets: Baskets, counts: collections.Counter[str]) -> str | None:
    is_sure = len(baskets) >= LEAST_ROWS and len(set(map(len, baskets))) > 2
    if not is_sure or any(basket[0] != str(len(basket) - 1) for basket in baskets):
        return None
    return "the first label of each row counts the others. To leave it out, pass --layout baskets --ignore-column 1."


def _repeated_value(baskets: Baskets, counts: collections.Counter[str]) -> str | None:
    """One value stands several times in most rows, as in a table of quantities or of answers."""
    label, count = counts.most_common(1)[0]
    width = min(map(len, baskets)) if len(set(map(len, baskets))) == 1 else 0
    has_few_values = len(baskets) >= LEAST_ROWS and width > len(counts) and len(set(map(tuple, baskets))) > len(counts)
    is_filler = label.lower() in FILLERS and len(baskets) > 3
    # Baskets that were drawn with repeats may well hold item 0 twice, but it does not fill their rows.
    is_sure = has_few_values or (is_filler and (label != "0" or (width > 2 and count >= FILLED * counts.total())))
    if not is_sure or count <= len(baskets) or 2 * sum(basket.count(label) > 1 for basket in baskets) <= len(baskets):
        return None
    return (
        f"{label!r:.40} stands several times in most rows, so the cells do not seem to be items. Pass --layout onehot "
        "if they are quantities of their column's item, --layout categorical if an item is column=value, or "
        f"--missing {label!r:.40} if it only fills up the rows."
    )


def _are_sorted_sets(baskets: Baskets) -> bool:
    """As in 1 2, 1 3, 2 3, where the first numbers are items like the others."""
    rising = all(
        low < high for basket in baskets for low, high in itertools.pairwise((len(text), text) for text in basket)
    )
    return rising and not {basket[0] for basket in baskets}.isdisjoint(basket[1] for basket in baskets)


def _long_table(baskets: Baskets, counts: collections.Counter[str]) -> str | None:
    """A few words on every line, of which the first is a key that repeats."""
    if len(widths := set(map(len, baskets))) > 1 or not 2 <= min(widths) <= 4:
        return None
    keys, *others = zip(*baskets, strict=True)
    if not 1 < len(set(keys)) < len(keys) or not all(re.fullmatch(r"\D{0,8}\d+", key) for key in set(keys)):
        return None
    # Items recur, but not under one key.
    items = [
        own
        for own in others
        if len(set(own)) < len(keys) and len(set(zip(keys, own, strict=True))) >= NEARLY_ALL * len(keys)
    ]
    has_words = any(not re.search(r"\d", "".join(own)) for own in items)
    in_runs = len(keys) >= LEAST_ROWS and 3 < len(list(itertools.groupby(keys))) == len(set(keys)) <= 0.75 * len(keys)
    if not (has_words or (items and in_runs and not _are_sorted_sets(baskets))):
        return None
    return (
        "this could be one basket per line, or a key and an item. The first column repeats, and its values are "
        f"{', '.join(list(dict.fromkeys(keys))[:3]):.60} and so on. For a long table, pass --id-column and "
        "--item-column with the numbers of the columns, from 1."
    )


BROKEN = (_control_characters, _unclosed)
MISREAD = (_whole_lists, _packed, _float_twins)
OF_WHOLE_ROWS = (
    _running_number,
    _glued_key,
    _item_count,
    _repeated_value,
)  # where a row's cells are its items, in their order
