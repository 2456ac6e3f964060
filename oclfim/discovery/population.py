"""The transactions among which subgroups are sought, and where their stores hold the outcome."""

import functools
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError, UsageError
from oclfim.core.labels import Labels, find_labels, label_key, label_texts, wildcard
from oclfim.core.records import record
from oclfim.discovery import digits
from oclfim.discovery.digits import Recording
from oclfim.read.facts import Span
from oclfim.runtime.job import Job
from oclfim.store import Store
from oclfim.store.subset import count_holding_any

VALUES_SHOWN = 8


def _no_items() -> Vector:
    return np.zeros(0, np.int64)


@record
class Part:
    """One store. Each array lists some of its items."""

    store: Store
    labels: Labels  # of all its items
    hidden: Vector = field(default_factory=_no_items)  # those that describe nothing, as they belong to the outcome
    scope: Vector = field(default_factory=_no_items)  # a transaction with an outcome holds one; none: all have one
    positives: Vector = field(default_factory=_no_items)
    digits: Vector = field(default_factory=_no_items)  # the codes of the hidden items, if the outcome is a number
    is_positive: bool | None = None  # where all its transactions have the same outcome


@record
class Population:
    parts: Sequence[Part]
    outcome: str  # in words
    transactions: int  # that have an outcome
    left_out: int = 0  # that have none
    positives: int = 0
    numbers: Recording | None = None  # of a numeric outcome
    # The columns whose bins nobody asked for, so that only their ranges are shown.
    cut_by_us: Mapping[str, Span] = field(default_factory=dict)
    unused: Collection[str] = ()  # the columns that describe nothing, as they give the outcome away
    sides: tuple[str, str] | None = None  # the names of two sets that are compared

    @property
    def name(self) -> str:
        return self.parts[0].store.catalog.name

    def items_of(self, column: str, texts: Sequence[str]) -> list[int]:
        """The places of a column's items among the texts of labels."""
        layout = self.parts[0].store.catalog.layout
        if layout == "categorical":
            return [at for at, text in enumerate(texts) if text.startswith(f"{column}=")]
        return [at for at, text in enumerate(texts) if text == column] if layout == "onehot" else []


def column_of(label: str) -> str:
    """The column of a categorical table's item. A value with `=` in it only makes a column look like several."""
    return label.rpartition("=")[0]


def recorded(store: Store, recording: Recording, outcome: str) -> Population:
    """The outcome of each transaction was put into the store as digits."""
    catalog, labels = store.catalog, _labels(store)
    codes = digits.digit_codes(label_texts(labels))
    hidden = np.flatnonzero(codes >= 0)
    about = outcome, catalog.transactions, recording.left_out
    if recording.is_binary:
        positives = np.flatnonzero(codes == digits.ONE)
        return Population(
            [Part(store, labels, hidden, positives=positives)], *about, int(catalog.counts[positives].sum())
        )
    scope = np.flatnonzero(codes // 256 == digits.TOP)
    return Population([Part(store, labels, hidden, scope, digits=codes[hidden])], *about, numbers=recording)


def holding(store: Store, item: Any, job: Job) -> Population:
    """The outcome is one of the store's own items, or any that fits a pattern with `*`.

    In a categorical table, a blank in its column is no outcome.
    """
    catalog, labels = store.catalog, _labels(store)
    find = catalog.settings.find if catalog.settings else find_labels
    positives = find(labels, [item])
    if positives[0] < 0 and "*" in str(item):
        key = functools.partial(label_key, ignore_case=bool(catalog.settings and catalog.settings.ignore_case))
        positives = np.flatnonzero(list(map(bool, map(wildcard(key(str(item))), map(key, label_texts(labels))))))
    positives = positives[positives >= 0]
    if not (count := int(catalog.counts[positives].sum())):
        raise _absent(item, label_texts(labels), store)
    hidden, scope, transactions = positives, _no_items(), catalog.transactions
    if len(positives) > 1:
        count = sum(job.ranks.all(count_holding_any(store, positives)))
    if catalog.layout == "categorical":
        texts = label_texts(labels)
        columns = sorted({texts[own].partition("=")[0] for own in positives})
        hidden = np.flatnonzero([text.partition("=")[0] in columns for text in texts])
        stated = int(catalog.counts[hidden].sum())
        if len(columns) > 1:
            stated = sum(job.ranks.all(count_holding_any(store, hidden)))
        if stated < transactions and catalog.floor > 1:
            job.notes.append(
                f"this store dropped its rare items, so the {transactions - stated:,} transactions that show no "
                f"{' or '.join(columns)} count as not having {item}."
            )
        elif stated < transactions:
            scope, transactions = hidden, stated
    part = Part(store, labels, hidden, scope, positives)
    return Population([part], str(item), transactions, catalog.transactions - transactions, count)


def compared(first: Store, second: Store, sides: tuple[str, str]) -> Population:
    """The outcome is being in the first store."""
    parts = [Part(first, _labels(first), is_positive=True), Part(second, _labels(second), is_positive=False)]
    positives = first.catalog.transactions
    outcome = "in {} and not {}".format(*sides)
    return Population(parts, outcome, positives + second.catalog.transactions, positives=positives, sides=sides)


def _labels(store: Store) -> Labels:
    return store.catalog.labels(np.arange(len(store.catalog.counts)))


def _absent(item: Any, texts: list[str], store: Store) -> Exception:
    import difflib

    catalog = store.catalog
    if re.search("[<>]|!=", str(item)):
        return UsageError(
            f"{catalog.name}: --outcome takes an item or a column, and {item} is neither. "
            f"For a condition on a table, pass --outcome-where {shlex.quote(str(item))}."
        )
    values = [text for text in texts if text.startswith(f"{str(item).partition('=')[0]}=")][:VALUES_SHOWN]
    if values and "=" not in str(item):
        return UsageError(
            f"{catalog.name}: a store keeps column {item} as items, and not as numbers. Pass one of them to --outcome, "
            f"such as {values[0]}, or name the table itself."
        )
    close = values or difflib.get_close_matches(str(item), texts[:10_000], VALUES_SHOWN) or texts[:VALUES_SHOWN]
    rare = f", unless it was dropped for a count below {catalog.floor:,}" if catalog.floor > 1 else ""
    return InputError(
        f"{catalog.name}: --outcome {item} is no column, and no transaction holds it as an item{rare}. "
        f"Some items are: {', '.join(close) or 'none'}."
    )
