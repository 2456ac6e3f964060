"""Fisher's exact test, one-sided: the chance that independent sides would occur together at least so often."""

import math
from fractions import Fraction

import numpy as np

from oclfim.core.arrays import Vector

TERMS_AT_ONCE = 1 << 18
NORMAL_VARIANCE = 1e9  # beyond it a tail has too many terms to add, and is all but normal
MOST_EXACT_TRANSACTIONS = 2000  # beyond it, fractions take too long and a tie with a threshold is too unlikely
_SMALL_REMAINDERS = np.array([0.0] + [math.lgamma(m + 1) - m * math.log(m) + m for m in range(1, 32)])


def p_values(both: Vector, only_a: Vector, only_c: Vector, neither: Vector, excess: Vector) -> Vector:
    """From the four cells of each rule's table, and its determinant `both * neither - only_a * only_c`, as floats."""
    a, c, not_a, not_c = both + only_a, both + only_c, only_c + neither, only_a + neither
    n = a + not_a
    surplus = excess / n  # of `both` over what independence would give

    # Loader's form of the hypergeometric probability, in which no large logarithms cancel.
    log = sum(map(_remainder, (a, c, not_a, not_c))) - sum(map(_remainder, (n, both, only_a, only_c, neither)))
    cells = (both, a * c, 1), (only_a, a * not_c, -1), (only_c, not_a * c, -1), (neither, not_a * not_c, 1)
    for cell, margins, sign in cells:
        ratio = np.divide(sign * excess, margins, out=np.zeros(len(n)), where=cell > 0)
        log -= cell * np.log1p(np.maximum(ratio, 2**-53 - 1))
    chance = np.exp(log)

    # Add up the side of the distribution on which the terms shrink.
    variance = a * c * not_a * not_c / (n * n * np.maximum(n - 1, 1))
    normal, above = variance > NORMAL_VARIANCE, excess > 0
    falling = np.where(above, [only_a, only_c], [both, neither])
    rising = np.where(above, [both, neither], [only_a, only_c])
    beyond = chance * _sum_of_ratios(falling, rising, np.flatnonzero(~normal & (chance > 0)))
    result = np.where(above, chance + beyond, 1 - beyond)
    distances = (surplus[normal] - 0.5) / np.sqrt(2 * variance[normal])
    result[normal] = np.fromiter(map(math.erfc, distances), np.float64) / 2
    return result


def exact_p_values(counts: Vector, antecedents: Vector, consequents: Vector, n: int) -> list[Fraction]:
    """The same from counts, as fractions: exact for few transactions, and otherwise the floats' own values."""
    s, a, c = (array.astype(object) for array in (counts, antecedents, consequents))
    if n > MOST_EXACT_TRANSACTIONS:
        cells = s, a - s, c - s, n - a - c + s, s * n - a * c
        return list(map(Fraction, p_values(*(cell.astype(np.float64) for cell in cells)).tolist()))
    return [_exact_tail(*rule, n) for rule in zip(s, a, c, strict=True)]


def _exact_tail(s: int, a: int, c: int, n: int) -> Fraction:
    total, term = 0, math.comb(a, s) * math.comb(n - a, c - s)
    for k in range(s, min(a, c) + 1):
        total += term
        term = term * (a - k) * (c - k) // ((k + 1) * (n - a - c + k + 1))
    return Fraction(total, math.comb(n, c))


def _remainder(m: Vector) -> Vector:
    """log m! - m log m + m, by Stirling's series."""
    large = np.maximum(m, len(_SMALL_REMAINDERS))
    inverse = 1 / (large * large)
    series = np.log(2 * np.pi * large) / 2 + (1 / 12 - (1 / 360 - inverse / 1260) * inverse) / large
    return np.where(m < large, _SMALL_REMAINDERS[np.where(m < large, m, 0).astype(np.int64)], series)


def _sum_of_ratios(falling: Vector, rising: Vector, active: Vector) -> Vector:
    """The chances of all tables beyond each one, as multiples of its own. A step takes 1 from two cells."""
    total, term, done = np.zeros(falling.shape[1]), np.ones(len(active)), 0
    while len(active):
        steps = done + np.arange(max(1, min(TERMS_AT_ONCE // len(active), 8 + done)))
        down, up = np.maximum(falling[:, active, None] - steps, 0), rising[:, active, None] + steps + 1
        terms = term[:, None] * np.cumprod(down[0] * down[1] / (up[0] * up[1]), axis=1)
        total[active] += terms.sum(axis=1)
        going = terms[:, -1] > 1e-18 * (1 + total[active])
        active, term, done = active[going], terms[going, -1], done + len(steps)
    return total
