"""The comparisons with peers, as a chart."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from tools.bench.race import STOPPED
from tools.bench.report import number, races, sections
from tools.bench.results import Row

OURS, THEIRS = "#0072b2", "#d55e00"  # told apart with any colour vision
ROW_INCHES, MARGIN_ROWS = 0.22, 6


def draw(rows: Sequence[Row], path: Path) -> None:
    """Draw a panel per suite, in the format that the path's extension names."""
    panels = sections(races(rows))
    heights = [len(section) + MARGIN_ROWS for section in panels.values()]
    figure = Figure(figsize=(9, ROW_INCHES * sum(heights)), layout="constrained")
    axes = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for panel, ((suite, conditions), section) in zip(axes, panels.items(), strict=True):
        _draw_panel(panel, section)
        panel.set_title(f"{suite}: {conditions.partition('; peers')[0]}", fontsize=9)
    # Text stays text and ids are fixed, so that the file is small and changes only with the results.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "oclfim"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def _ratio(row: Row) -> str:
    bound = "> " if STOPPED in str(row.figures.get("notes")) else ""
    return f"{bound}{number(row, 'ratio'):.2f}x {row.figures['fastest peer']}"


def _draw_panel(panel: Axes, rows: Sequence[Row]) -> None:
    places = range(len(rows))
    ours, theirs = ([number(row, column) for row in rows] for column in ("oclfim s", "its s"))
    panel.hlines(places, ours, theirs, color="0.75", zorder=1)
    panel.scatter(ours, places, color=OURS, label="oclfim")
    panel.scatter(theirs, places, color=THEIRS, marker="s", label="fastest peer")
    panel.set(xscale="log", xlabel="seconds, whole process", ylim=(len(rows) - 0.5, -0.5))
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panel.xaxis.set_major_formatter("{x:g}")
    panel.xaxis.set_minor_formatter("")
    panel.set_yticks(places, [row.case for row in rows], fontsize=8)
    ratios = [_ratio(row) for row in rows]
    panel.secondary_yaxis("right").set_yticks(places, ratios, fontsize=8)
    panel.grid(axis="x", color="0.9")
    panel.set_axisbelow(True)
    panel.legend(fontsize=8)
