"""The strongest rules as a graph: arrows run from an antecedent's items to a rule, and on to its consequent's."""

from typing import Any

import numpy as np

from oclfim.arrays import Vector
from oclfim.association import MEASURES, Rules
from oclfim.association.measures import sign_of
from oclfim.options import one_of, whole_number
from oclfim.reporting.style import INK, LONGEST_LABEL, by_lift, figure, literal, rule_texts
from oclfim.results.summary import plural

CANDIDATES = 2000  # the best rules, among which those of distinct itemsets are sought
STEPS = 300
APART = 2.0  # the distance, in edges, at which unconnected nodes stop pushing each other away
WIDTH = 2.0  # of the plot, over its height
ARROW = {"arrowcolor": "#aab4bf", "arrowwidth": 1.2, "arrowhead": 2, "axref": "x", "ayref": "y", "text": ""}


def rule_graph(rules: Rules, by: str = "lift", best: int = 25) -> Any:
    """A Plotly figure of the best rules. An itemset gives only its best, as the others would repeat the picture."""
    shown = _one_per_itemset(rules, by, whole_number("best", best))
    items, nodes = np.unique(np.concatenate((shown.antecedents.items, shown.consequents.items)), return_inverse=True)
    left, right = np.split(nodes + len(shown), [len(shown.antecedents.items)])  # rules are the first nodes
    into, out_of = (np.repeat(np.arange(len(shown)), side.sizes) for side in (shown.antecedents, shown.consequents))
    tails, heads = np.concatenate((left, out_of)), np.concatenate((into, right))
    x, y = _layout(len(shown) + len(items), tails, heads).T
    sizes = 10 + 14 * np.sqrt(shown.counts / shown.counts.max(initial=1))
    radii = np.concatenate((sizes / 2 + 1, np.full(len(items), 12)))
    arrows = [
        ARROW | {"ax": x[tail], "ay": y[tail], "x": x[head], "y": y[head]}
        | {"startstandoff": radii[tail], "standoff": radii[head]}
        for tail, head in zip(tails, heads, strict=True)
    ]  # fmt: skip
    labels = rules.labels[items].tolist()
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
        xaxis={"visible": False, "range": [-0.08, 1.08]},
        yaxis={"visible": False, "range": [-0.05, 1.05]},
        margin={"l": 16, "b": 16},
        height=640,
    )


def _one_per_itemset(rules: Rules, by: str, best: int) -> Rules:
    one_of("by", by, MEASURES)
    places = np.argsort(-sign_of(by) * rules.measure(by), kind="stable")[: max(CANDIDATES, 4 * best)]
    firsts: dict[frozenset[Any], int] = {}
    for place, rule in zip(places, rules[places], strict=True):
        firsts.setdefault(frozenset(rule.antecedent + rule.consequent), place)
    return rules[np.array(list(firsts.values())[:best], np.int64)]


def _layout(nodes: int, tails: Vector, heads: Vector) -> Vector:
    """Places in the unit square whose distances follow those in the graph, by stress majorization."""
    if not nodes:
        return np.empty((0, 2))
    hops = np.full((nodes, nodes), np.inf)
    hops[tails, heads] = hops[heads, tails] = 1
    np.fill_diagonal(hops, 0)
    for via in range(nodes):
        hops = np.minimum(hops, hops[:, via, None] + hops[via])
    connected, others = np.isfinite(hops), ~np.eye(nodes, dtype=bool)
    wanted = np.where(connected, hops, APART)
    # Each component starts in a spot of its own, since two that overlap would not come apart.
    firsts, component = np.unique(connected.argmax(axis=1), return_inverse=True)
    spots = np.column_stack(np.divmod(component, max(1, round(np.sqrt(len(firsts) / WIDTH)))))
    places = 8.0 * spots + np.random.default_rng(0).normal(size=(nodes, 2))
    for _ in range(STEPS):
        offsets = places[:, None] - places
        distances = np.linalg.norm(offsets, axis=2) + 1e-9
        weights = (others & (connected | (distances < APART))) / np.maximum(wanted, 1) ** 2
        pulls = (weights * (wanted / distances - 1))[:, :, None] * offsets
        places += 0.9 * pulls.sum(axis=1) / weights.sum(axis=1)[:, None]
        centres = connected @ places / connected.sum(axis=1)[:, None]
        places -= 0.006 * (centres - places.mean(axis=0)) * [1 / WIDTH, 1]
    return (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
