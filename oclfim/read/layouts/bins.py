"""The edges of a column's bins, and the bin of each number."""

import itertools
import math

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.labels import text_of

QUANTILE_SAMPLE = 1 << 17  # values of a column, evenly spaced, from which the edges of its bins are taken
FEW_EDGES = 32  # up to which comparing with each is faster than a binary search


class Sample:
    """Every `stride`-th finite value of a column, so that it does not depend on the size of blocks."""

    def __init__(self) -> None:
        self.values = np.zeros(0)
        self._seen, self._stride = 0, 1

    def add(self, numbers: Vector) -> None:
        if not (is_finite := np.isfinite(numbers)).all():
            numbers = numbers[is_finite]
        self.values = np.concatenate((self.values, numbers[-self._seen % self._stride :: self._stride]))
        self._seen += len(numbers)
        while len(self.values) > QUANTILE_SAMPLE:
            self.values, self._stride = self.values[::2].copy(), 2 * self._stride


def equal_shares(values: Vector, bins: int) -> list[float]:
    """The edges that put about as many of the sorted values in each bin."""
    parts = min(bins, len(values))
    edges = np.unique(values[np.arange(1, parts) * len(values) // max(1, parts)])
    # An edge at the least value would leave the first bin empty; the next value sets the least apart.
    above = values[values > values[:1].min(initial=math.inf)]
    return np.unique(np.maximum(edges, above[0])).tolist() if len(above) else []


def bin_labels(name: str, edges: list[float]) -> list[str]:
    ends = list(map(text_of, [-math.inf, *edges, math.inf]))
    return [f"{name}=[{low},{high})" for low, high in itertools.pairwise(ends)]


def bins_of(numbers: Vector, edges: list[float]) -> Vector:
    """The bin of each number from 0, and for NaN one past the last."""
    if len(edges) > FEW_EDGES:
        return np.where(np.isnan(numbers), len(edges) + 1, np.searchsorted(edges, numbers, "right"))
    bins = np.isnan(numbers).view(np.uint8) * np.uint8(len(edges) + 1)
    for edge in edges:
        bins += (numbers >= edge).view(np.uint8)
    return bins
