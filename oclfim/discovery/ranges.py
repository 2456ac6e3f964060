"""Where columns of numbers and times are cut, when the user has not said."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.read.facts import Span

BINS_IN_ALL = 128  # shared among the numeric columns, as the work of a search grows with a power of their number
BINS_PER_COLUMN = 5, 20  # the least and the most
LEEWAY = 0.35  # of a bin's values, that an edge may move past to become a round number
ROUND_STEPS = (5, 2, 1)  # times a power of ten
ROUND_TIMES = ("Y", "M", "D", "6h", "h", "30m", "10m", "m", "10s", "s")  # units of datetime64


def choose_edges(samples: Mapping[str, Vector], times: Collection[str] = ()) -> dict[str, list[float]]:
    """Round numbers that put about as many of each column's sorted values in every bin."""
    least, most = BINS_PER_COLUMN
    bins = min(most, max(least, BINS_IN_ALL // max(1, len(samples))))
    return {name: _edges(values, bins, name in times) for name, values in samples.items()}


def _edges(values: Vector, bins: int, are_times: bool) -> list[float]:
    if not len(values):
        return []
    middles = np.arange(1, bins)
    lows, targets, highs = (values[(shares * len(values) / bins).astype(int)] for shares in _around(middles))
    edges = set(map(_roundest_time if are_times else _roundest, lows.tolist(), targets.tolist(), highs.tolist()))
    # A value that fills a bin by itself, such as a zero, is set apart from those above it too.
    after = np.searchsorted(values, targets[lows == highs], "right")
    edges.update(values[after[after < len(values)]].tolist())
    # Of two edges with no value between them, one is enough. An edge at the least value would cut nothing off.
    by_place = {int(np.searchsorted(values, edge)): edge for edge in sorted(edges)}
    return [edge for place, edge in by_place.items() if place]


def _around(middles: Vector) -> tuple[Vector, Vector, Vector]:
    return middles - LEEWAY, middles, middles + LEEWAY


def _roundest(low: float, target: float, high: float) -> float:
    """The number from `low` to `high` that is a multiple of the largest round step, and of those the nearest."""
    if low <= 0 <= high:
        return 0.0
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(top, max(top - 16, -300), -1):
        for step in (10, *ROUND_STEPS):
            below = math.floor(target / (step * 10.0**power))
            near = (float(f"{multiple * step}e{power}") for multiple in (below, below + 1))
            if fitting := [edge for edge in near if low <= edge <= high]:
                return min(fitting, key=lambda edge: abs(edge - target))
    return target


def _roundest_time(low: float, target: float, high: float) -> float:
    """As `_roundest`, for seconds since 1970."""
    for unit in ROUND_TIMES:
        near = np.array([math.floor(target)], "M8[s]").astype(f"M8[{unit}]") + np.arange(2)
        if fitting := [edge for edge in near.astype("M8[s]").astype(np.int64).tolist() if low <= edge <= high]:
            return float(min(fitting, key=lambda edge: abs(edge - target)))
    return target


def edge_text(edge: str, span: Span | None) -> str:
    """An edge as descriptions show it: a time as in ISO 8601, with no more digits than it needs."""
    if span is None or span.zone is None:
        return edge
    return str(np.datetime_as_string(np.datetime64(round(float(edge) * 1e6), "us"), "auto", span.zone))
