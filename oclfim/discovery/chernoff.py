"""P-values for the mean of a subgroup that hold for any distribution, however long its tails.

Were the outcomes shuffled, a subgroup would be n draws without replacement. The chance that their mean is a gap or
more above the whole's is at most exp(-n (t gap - K(t))) for every t > 0, where K(t) is the logarithm of the mean of
exp(t (outcome - mean)). That is Chernoff's bound, which Hoeffding (1963) showed to hold without replacement too.
"""

import math

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.discovery.digits import Recording
from oclfim.runtime.ranks import Ranks

# The histogram's cells are even near the mean, and further out each is a sixteenth wider than the last.
CELLS_PER_E = 16
EVEN_SHARE = 2.0**-24  # of the outcomes' range
HALF_CELLS = int(CELLS_PER_E * math.asinh(1 / EVEN_SHARE)) + 2
SLOPES = 2.0 ** np.arange(-24, 10, 1 / 8)  # the values of t that are tried, times the standard deviation
AT_ONCE = 1 << 10  # subgroups


class Tails:
    """The distribution of a numeric outcome."""

    def __init__(self, recording: Recording, mean: float, ranks: Ranks) -> None:
        lowest, highest = recording.lowest - mean, recording.highest - mean
        even = (highest - lowest) * EVEN_SHARE
        sums = np.zeros((3, 2 * HALF_CELLS))  # in each cell: of 1, of the outcome less the mean, and of its square
        for values, weights in recording.values():
            gaps = values - mean
            cells = (np.arcsinh(gaps / even) * CELLS_PER_E + HALF_CELLS).astype(np.intp)
            weighted = gaps if weights is None else gaps * weights
            sums += [np.bincount(cells, own, 2 * HALF_CELLS) for own in (weights, weighted, weighted * gaps)]
        counts, firsts, seconds = ranks.sum(sums.reshape(-1)).reshape(3, -1)
        self.variance = float(_rounded(seconds.sum() / counts.sum() - (firsts.sum() / counts.sum()) ** 2, 36))

        # Move each cell's outcomes to its two ends, keeping their mean. That can only raise K, so the bound holds.
        ends = np.clip(even * np.sinh(np.arange(-HALF_CELLS, HALF_CELLS + 1) / CELLS_PER_E), lowest, highest)
        upper = np.clip((firsts - counts * ends[:-1]) / np.maximum(np.diff(ends), even * 1e-9), 0, counts)
        shares = (np.append(counts - upper, 0) + np.append(0, upper)) / counts.sum()
        ends, shares = ends[shares > 0], shares[shares > 0]
        self._slopes = SLOPES / math.sqrt(self.variance)
        self._k = np.array([_log_mean_exp(sign * self._slopes[:, None] * ends, shares) for sign in (1, -1)])

    def p_values(self, counts: Vector, gaps: Vector, signs: int | Vector, transactions: int) -> Vector:
        """For gaps towards the signs. The other transactions then lie the other way, which bounds the chance too."""
        sides = np.broadcast_to(np.asarray(signs) < 0, counts.shape).astype(np.intp)
        others = transactions - counts
        own = counts * self._rates(gaps, sides)
        rest = others * self._rates(gaps * counts / np.maximum(others, 1), 1 - sides)
        return _rounded(np.exp(-np.maximum(own, rest)), 16)

    def _rates(self, gaps: Vector, sides: Vector) -> Vector:
        rates = np.zeros(len(gaps))
        for first in range(0, len(gaps), AT_ONCE):
            some = slice(first, first + AT_ONCE)
            rates[some] = (gaps[some, None] * self._slopes - self._k[sides[some]]).max(axis=1, initial=0)
        return rates


def _log_mean_exp(exponents: Vector, shares: Vector) -> Vector:
    """For each row. Small results keep their digits, as they are multiplied by millions of transactions."""
    top = np.where(exponents.max(axis=1) > 1, exponents.max(axis=1), 0)
    moved = exponents - top[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        near = np.log1p((np.expm1(moved) * shares).sum(axis=1))
    return np.where(top > 0, top + np.log((np.exp(moved) * shares).sum(axis=1)), near)


def _rounded(values: Vector, bits: int) -> Vector:
    """Drop the last digits, which depend on the order in which floats were added up."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(np.ldexp(fractions, bits)), exponents - bits)
