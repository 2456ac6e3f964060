"""Saved rules. Their measures are worked out anew from their counts, so that rounding in a file loses nothing."""

from typing import TYPE_CHECKING, Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.core.labels import label_order
from oclfim.core.options import whole_number
from oclfim.core.ragged import ItemLists
from oclfim.results.summary import Summary
from oclfim.write.loading.tables import Piece, SavedTable, Total

if TYPE_CHECKING:
    from oclfim.association import RuleTable

BYTES_PER_ITEM, BYTES_PER_RULE = 32, 160  # at the peak, while the pieces are joined and their sides sorted
SHOWN_STEPS = 10_000  # of a confidence in the fimi format


def rules_in(table: SavedTable, transactions: int | None = None) -> "RuleTable":
    """The rules of a file, in its order. Those whose file lacks a count that a measure needs are `partial`."""
    from oclfim.association import RuleSummary, RuleTable  # loading itemsets does not pay for these
    from oclfim.association.block import RuleBlock
    from oclfim.association.measures import MEASURES, Evidence

    with table.budget.lease() as lease:
        pieces: list[Piece] = []
        for piece in table.pieces():
            items = len(piece["antecedent"].items) + len(piece["consequent"].items)
            nbytes = lease.nbytes + BYTES_PER_ITEM * items + BYTES_PER_RULE * len(piece["count"])
            lease.hold(nbytes, f"{table.path}: these rules", "save fewer, with --best or a higher threshold")
            pieces.append(piece)
        labels = table.labels
        order = label_order(labels)
        left, right = (
            ItemLists.joined([piece.pop(side) for piece in pieces]).as_sets(np.argsort(order))
            for side in ("antecedent", "consequent")
        )
        columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in (pieces[0] if pieces else ())}
    if not pieces:
        columns = dict.fromkeys(("count", "antecedent_count", "consequent_count"), np.empty(0, np.int64))
    counts, wholes = columns["count"], _antecedent_counts(table, columns)
    number = whole_number("transactions", transactions) if transactions is not None else _transactions(table, columns)
    others = _consequent_counts(columns, wholes, number) if number else None
    partial = others is None and len(counts) > 0
    number = number or int(wholes.max(initial=1))
    _check(table, left, right, counts, [wholes] if others is None else [wholes, others], number)

    tests = table.note.tests_of(table.group) or _tests(columns)
    others = columns.get("consequent_count", np.zeros_like(counts)) if others is None else others
    evidence = Evidence(counts, wholes, others, number, tests, partial=partial)
    measures = ["confidence"] if partial else [name for name in table.names if name in MEASURES]
    note = table.note
    about = note.summary if note.summary and not note.groups else Summary("rules", number, len(labels), 0, 1, 0)
    fields: dict[str, Any] = vars(about) | {"transactions": number, "settings": table.settings(labels)}
    return RuleTable(RuleBlock(left, right, evidence), labels[order], measures, RuleSummary(**fields, tests=tests))


def _antecedent_counts(table: SavedTable, columns: Piece) -> Vector:
    if "antecedent_count" in columns:
        return columns["antecedent_count"]
    if "confidence" not in columns:
        raise InputError(f"{table.path}: the column antecedent_count is missing. Name a file that oclfim wrote.")
    counts, confidence = columns["count"].astype(np.float64), columns["confidence"]
    if table.format == "fimi":  # the greatest count whose confidence is rounded down to the one shown
        wholes = np.floor(counts * SHOWN_STEPS / np.maximum(np.rint(confidence * SHOWN_STEPS), 0.5))
    else:
        wholes = np.rint(counts / np.where(confidence > 0, confidence, np.inf))
    return np.where(confidence == 1, columns["count"], np.minimum(wholes, 2.0**62).astype(np.int64))


def _consequent_counts(columns: Piece, wholes: Vector, transactions: int) -> Vector | None:
    if "consequent_count" in columns or "lift" not in columns or not (columns["lift"] > 0).all():
        return columns.get("consequent_count")
    return np.rint(np.minimum(columns["count"] / wholes * transactions / columns["lift"], 2.0**62)).astype(np.int64)


def _transactions(table: SavedTable, columns: Piece) -> int | None:
    total = Total()
    if "support" in columns:
        total.add(columns["count"], columns["support"])
    elif {"lift", "consequent_count", "antecedent_count"} <= set(columns) and (columns["lift"] > 0).all():
        total.add(columns["consequent_count"], columns["count"] / columns["antecedent_count"] / columns["lift"])
    return table.note.transactions_of(table.group) or total.number


def _tests(columns: Piece) -> int:
    """The number by which p-values were adjusted, as far as the file shows it, and else that of its rules."""
    if {"p_value", "adjusted_p_value"} <= set(columns):
        plain, adjusted = columns["p_value"], columns["adjusted_p_value"]
        if len(telling := np.flatnonzero((plain > 1e-290) & (adjusted < 1))):
            return max(1, round(adjusted[telling[0]] / plain[telling[0]]))
    return max(1, len(columns["count"]))


def _check(
    table: SavedTable, left: ItemLists, right: ItemLists, counts: Vector, side_counts: list[Vector], transactions: int
) -> None:
    bad = (left.sizes == 0) | (right.sizes == 0) | (counts < 0) | (counts.dtype.kind not in "iu")
    for side in side_counts:
        bad |= (side < counts) | (side > transactions) | (side.dtype.kind not in "iu")
    if bad.any():
        raise InputError(
            f"{table.path}: rule {bad.argmax() + 1:,} lacks a side, or has counts that cannot be among "
            f"{transactions:,} transactions. Mend it, or remove it."
        )
