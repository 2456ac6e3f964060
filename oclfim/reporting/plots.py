"""Plots of items, of itemsets and of rules. Each function returns a Plotly figure."""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

from oclfim.association import MEASURES, RuleTable
from oclfim.core.options import one_of, whole_number
from oclfim.reporting.selection import outstanding
from oclfim.reporting.style import ACCENT, LONGEST_LABEL, by_lift, figure, literal, rule_texts
from oclfim.results import ItemsetTables
from oclfim.results.summary import plural

BEST_POINTS = 2000
RULES_NAMED = 5  # of those on one spot
LOG_SCALE_FROM = 10  # the ratio of the greatest value to the least


def item_frequencies(itemsets: ItemsetTables, items: int = 20) -> Any:
    """Bars for the commonest items, which are the itemsets of length 1."""
    table, counts = itemsets.tables.get(1, (np.empty((0, 1), np.int64), np.empty(0, np.int64)))
    shown = np.argsort(-counts, kind="stable")[: whole_number("items", items)]
    labels, shares = itemsets.labels[table[shown, 0]].tolist(), counts[shown] / itemsets.transactions
    texts = [
        f"<b>{literal(label)}</b><br>{plural(count, 'transaction')} ({100 * share:.3g}%)"
        for label, count, share in zip(labels, counts[shown].tolist(), shares, strict=True)
    ]
    # Bars lie at numbers, as Plotly would merge labels that look alike, and take some for dates or numbers.
    places = list(range(len(shown)))
    bars = {"type": "bar", "orientation": "h", "x": shares, "y": places, "marker": {"color": ACCENT}}
    ticks = {"tickvals": places, "ticktext": [literal(label, LONGEST_LABEL) for label in labels]}
    return figure(
        "Item frequencies",
        f"{'All' if len(shown) == len(counts) else f'The {len(shown)} commonest of'} "
        f"{plural(len(counts), 'frequent item')}",
        [bars | {"hovertext": texts, "hoverinfo": "text"}],
        xaxis={"title": {"text": "share of transactions"}, "tickformat": ".3~p", "rangemode": "nonnegative"},
        yaxis=ticks | {"autorange": "reversed", "showgrid": False, "ticklabelstandoff": 6},
    )


def itemsets_by_length(found: ItemsetTables | Mapping[int, int]) -> Any:
    """Bars for the number of itemsets of each length, from itemsets or from what `mine(count=True)` returns."""
    numbers = {size: len(own) for size, (_, own) in found.tables.items()} if isinstance(found, ItemsetTables) else found
    heights = list(map(float, numbers.values()))
    texts = [f"{number:,}" for number in numbers.values()]
    bars = {"type": "bar", "x": list(numbers), "y": heights, "text": texts, "hovertext": texts}
    return figure(
        "Itemsets by length",
        plural(sum(numbers.values()), "itemset"),
        [bars | {"marker": {"color": ACCENT}, "textposition": "outside", "cliponaxis": False, "hoverinfo": "text"}],
        xaxis={"title": {"text": "items in the itemset"}, "dtick": 1 + len(numbers) // 25, "showgrid": False},
        yaxis={"title": {"text": "itemsets"}, "rangemode": "nonnegative"},
    )


def rule_scatter(rules: RuleTable, by: str = "lift", total: int | None = None) -> Any:
    """Rules by support and confidence, coloured by lift. Of many, it shows the best, and the best of each region.

    `total` is the number of rules that these were chosen from.
    """
    one_of("by", by, MEASURES)
    places = outstanding(rules.block.evidence, by, BEST_POINTS, rules.summary.min_count)
    shown = rules[places[::-1]]  # the best lie on top
    total, supports = total or len(rules), shown.measure("support")
    caption = f"All {plural(total, 'rule')}" if total else "No rules"
    if len(shown) < total:
        caption = f"{len(shown):,} of {total:,} rules: the best by {by}, and the best in each region"
    marker = by_lift(shown) | {"size": 8 if len(shown) < 500 else 6, "opacity": 0.85}
    points = {"type": "scatter", "mode": "markers", "x": supports, "y": shown.measure("confidence"), "marker": marker}
    is_wide = len(shown) and supports.max() > LOG_SCALE_FROM * supports.min()
    return figure(
        "Support, confidence and lift",
        caption,
        [points | {"hovertext": _stacked_texts(shown), "hoverinfo": "text"}],
        xaxis={"title": {"text": "support"}, "tickformat": ".3~p"} | ({"type": "log"} if is_wide else {}),
        yaxis={"title": {"text": "confidence"}, "tickformat": ".3~p"},
    )


def _stacked_texts(rules: RuleTable) -> list[str]:
    """What hovering over each rule shows: the best of the rules on its spot, which come last, and their number."""
    spots = list(zip(rules.counts.tolist(), rules.antecedent_counts.tolist(), strict=True))
    stacks = collections.defaultdict(list)
    for spot, text in zip(spots[::-1], rule_texts(rules)[::-1], strict=True):
        stacks[spot].append(text)
    for texts in stacks.values():
        if len(texts) > RULES_NAMED:
            texts[RULES_NAMED:] = [f"and {len(texts) - RULES_NAMED:,} more"]
    return ["<br>".join(stacks[spot]) for spot in spots]
