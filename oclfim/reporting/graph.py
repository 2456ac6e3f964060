"""The strongest rules as a graph: arrows run from an antecedent's items to a rule, and on to its consequent's."""

from typing import Any

import numpy as np

from oclfim.association import MEASURES, RuleTable
from oclfim.core.options import one_of, whole_number
from oclfim.reporting.layout import graph_layout, without_overlap
from oclfim.reporting.style import INK, LONGEST_LABEL, by_lift, figure, literal, rule_texts
from oclfim.results.summary import plural

CANDIDATES = 2000  # the best rules, among which those of distinct itemsets are sought
PLOT_SIZE = 1000, 540  # pixels, on a desktop
LETTER, LINE = 7.5, 36  # pixels that a character, and a node with its margin, take
FIXED_AXIS = {"visible": False, "range": [0, 1], "fixedrange": True}  # a zoom would send arrows across the title
ARROW = {"arrowcolor": "#aab4bf", "arrowwidth": 1.2, "arrowhead": 2, "axref": "x", "ayref": "y", "text": ""}


def rule_graph(rules: RuleTable, by: str = "lift", best: int = 25) -> Any:
    """A Plotly figure of the best rules. An itemset gives only its best, as the others would repeat the picture."""
    shown = _one_per_itemset(rules, by, whole_number("best", best))
    items, nodes = np.unique(np.concatenate((shown.antecedents.items, shown.consequents.items)), return_inverse=True)
    left, right = np.split(nodes + len(shown), [len(shown.antecedents.items)])  # rules are the first nodes
    into, out_of = (np.repeat(np.arange(len(shown)), side.sizes) for side in (shown.antecedents, shown.consequents))
    tails, heads = np.concatenate((left, out_of)), np.concatenate((into, right))
    labels = rules.labels[items].tolist()
    letters = np.array([0] * len(shown) + [min(len(str(label)), LONGEST_LABEL) for label in labels])
    boxes = np.column_stack((LINE + LETTER * letters, np.full(len(letters), LINE))) / PLOT_SIZE
    x, y = without_overlap(graph_layout(len(boxes), tails, heads), boxes).T
    sizes = 10 + 14 * np.sqrt(shown.counts / shown.counts.max(initial=1))
    # An arrow stops at the edge of a dot, or of a label's box.
    spans = np.abs(np.column_stack((x[heads] - x[tails], y[heads] - y[tails]))) * PLOT_SIZE + 1e-9
    halves = np.column_stack((LETTER * letters / 2 + 3, np.full(len(letters), 10.0)))
    halves[: len(shown)] = sizes[:, None] / 2
    starts, ends = ((halves[own] / spans).min(axis=1) * np.hypot(*spans.T) for own in (tails, heads))
    arrows = [
        ARROW | {"ax": x[tail], "ay": y[tail], "x": x[head], "y": y[head]}
        | {"startstandoff": start, "standoff": end}
        for tail, head, start, end in zip(tails, heads, starts, ends, strict=True)
    ]  # fmt: skip
    names = [
        {"x": across, "y": up, "text": literal(label, LONGEST_LABEL), "hovertext": literal(label)}
        | {"showarrow": False, "bgcolor": "rgba(255,255,255,0.85)", "font": {"color": INK, "size": 13}}
        for label, across, up in zip(labels, x[len(shown) :], y[len(shown) :], strict=True)
    ]
    dots = {"type": "scatter", "mode": "markers", "x": x[: len(shown)], "y": y[: len(shown)]}
    dots |= {"marker": by_lift(shown) | {"size": sizes, "opacity": 1}}
    caption = f"The best {plural(len(shown), 'rule')} by {by}, one per itemset. A larger dot has more support"
    return figure(
        "The strongest rules",
        caption if len(shown) else "No rules",
        [dots | {"hovertext": rule_texts(shown), "hoverinfo": "text"}],
        annotations=arrows + names,
        xaxis=FIXED_AXIS,
        yaxis=FIXED_AXIS,
        margin={"l": 16, "b": 16},
        height=640,
    )


def _one_per_itemset(rules: RuleTable, by: str, best: int) -> RuleTable:
    one_of("by", by, MEASURES)
    places = np.argsort(-rules.block.evidence.scores(by), kind="stable")[: max(CANDIDATES, 4 * best)]
    firsts: dict[frozenset[Any], int] = {}
    for place, rule in zip(places, rules[places], strict=True):
        firsts.setdefault(frozenset(rule.antecedent + rule.consequent), place)
    return rules[np.array(list(firsts.values())[:best], np.int64)]
