"""What the Plotly figures share: their look, and how labels are kept from being read as markup."""

import html
from typing import Any

from oclfim.association import RuleTable
from oclfim.results.summary import plural

ACCENT, INK, MUTED, RULING = "#2f6f9f", "#1d2733", "#66727f", "#e6eaee"
LIFT_COLORS = ["#9cc3de", "#4f93c0", "#6a5aa8", "#b83d7d", "#d9480f"]
LONGEST_LABEL = 28  # characters beside a bar or a node; the hover text has them all


def literal(label: Any, longest: int | None = None) -> str:
    """Plotly reads tags and entities in any text, and in a notebook it reads `$x$` as a formula."""
    text = str(label)
    if longest is not None and len(text) > longest:
        text = text[: longest - 1] + "…"
    return html.escape(text, quote=False).replace("$", "&#36;")


def rule_texts(rules: RuleTable) -> list[str]:
    """What hovering over each rule shows."""
    return [
        f"<b>{', '.join(map(literal, rule.antecedent))} → {', '.join(map(literal, rule.consequent))}</b><br>"
        f"{plural(rule.count, 'transaction')} ({100 * rule.support:.3g}%)<br>"
        f"confidence {rule.confidence:.1%}, lift {rule.lift:.2f}"
        for rule in rules
    ]


def by_lift(rules: RuleTable) -> dict[str, Any]:
    """The part of a marker that colours it."""
    bar = {"title": {"text": "lift"}, "thickness": 12, "len": 0.7, "outlinewidth": 0}
    return {"color": rules.measure("lift"), "colorscale": LIFT_COLORS, "colorbar": bar, "showscale": len(rules) > 0}


def figure(title: str, caption: str, traces: list[dict[str, Any]], **layout: Any) -> Any:
    """`caption` says what is shown. It is a subtitle, so that it stays with a figure that is used alone."""
    import plotly.graph_objects as go  # the page draws its own plots, and does not pay for this import

    axis = {"gridcolor": RULING, "zeroline": False, "automargin": True, "title": {"standoff": 10}}
    subtitle = {"text": caption, "font": {"size": 12, "color": MUTED}}
    look = {
        "template": "none",
        "title": {"text": f"<b>{title}</b>", "subtitle": subtitle, "font": {"size": 16}, "x": 0, "pad": {"l": 16}},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 60, "r": 24, "t": 84, "b": 50},
        "height": 520,
        "showlegend": False,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"color": INK}, "align": "left"},
        "xaxis": axis,
        "yaxis": axis,
    }
    return go.Figure(traces, look).update_layout(layout)
