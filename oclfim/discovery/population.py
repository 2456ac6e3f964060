"""The transactions among which subgroups are sought, and where their stores hold the outcome."""

from collections.abc import Collection, Sequence
from dataclasses import field
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError, UsageError
from oclfim.core.labels import Labels, find_labels, label_texts
from oclfim.core.records import record
from oclfim.discovery import digits
from oclfim.discovery.digits import Recording
from oclfim.store import Store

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
    cut_by_us: Collection[str] = ()  # the columns whose bins nobody asked for, so that only their ranges are shown

    @property
    def name(self) -> str:
        return self.parts[0].store.catalog.name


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


def holding(store: Store, item: Any, notes: list[str]) -> Population:
    """The outcome is one of the store's own items. In a categorical table, a blank in its column is no outcome."""
    catalog, labels = store.catalog, _labels(store)
    find = catalog.settings.find if catalog.settings else find_labels
    positives = find(labels, [item])
    if positives[0] < 0 or not catalog.counts[positives[0]]:
        raise _absent(item, label_texts(labels), store)
    hidden, scope, transactions = positives, _no_items(), catalog.transactions
    if catalog.layout == "categorical":
        texts = label_texts(labels)
        prefix = texts[positives[0]].partition("=")[0] + "="
        hidden = np.flatnonzero([text.startswith(prefix) for text in texts])
        stated = int(catalog.counts[hidden].sum())
        if stated < transactions and catalog.floor > 1:
            notes.append(
                f"this store dropped its rare items, so the {transactions - stated:,} transactions that show no "
                f"{prefix[:-1]} count as not having {item}."
            )
        elif stated < transactions:
            scope, transactions = hidden, stated
    part = Part(store, labels, hidden, scope, positives)
    count = int(catalog.counts[positives[0]])
    return Population([part], str(item), transactions, catalog.transactions - transactions, count)


def compared(first: Store, second: Store, outcome: str) -> Population:
    """The outcome is being in the first store."""
    parts = [Part(first, _labels(first), is_positive=True), Part(second, _labels(second), is_positive=False)]
    positives = first.catalog.transactions
    return Population(parts, outcome, positives + second.catalog.transactions, positives=positives)


def _labels(store: Store) -> Labels:
    return store.catalog.labels(np.arange(len(store.catalog.counts)))


def _absent(item: Any, texts: list[str], store: Store) -> Exception:
    import difflib

    catalog = store.catalog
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
