"""mlxtend's frames hold supports, and exact rules need counts. Find the counts that gave the supports."""

import math
import numbers
from fractions import Fraction
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector

MOST_TRANSACTIONS = 1 << 26  # up to this denominator, a float stands for only one fraction
FINE_SCALE = 1 << 52  # for supports that are no such fractions
TOLERANCE = 1e-12  # relative; a trip through a CSV file can change a float's last digits


def as_counts(supports: Vector, hint: Any) -> tuple[Vector, int]:
    """Counts and a number of transactions with these quotients. No measure depends on their common factor.

    `hint` may be the number of transactions. Callers often pass something else, so it is used only if it fits.
    """
    usable = isinstance(hint, numbers.Integral) and MOST_TRANSACTIONS < int(hint) < FINE_SCALE
    whole = int(hint) if usable and not len(_misfits(supports, int(hint))) else _common_denominator(supports)
    return np.rint(supports * whole).astype(np.int64), whole


def _common_denominator(supports: Vector) -> int:
    whole = 1
    while len(supports := _misfits(supports, whole)):
        larger = math.lcm(whole, Fraction(float(supports[0])).limit_denominator(MOST_TRANSACTIONS).denominator)
        if not whole < larger <= MOST_TRANSACTIONS:
            return FINE_SCALE
        whole = larger
    return whole


def _misfits(supports: Vector, whole: int) -> Vector:
    counts = supports * whole
    return supports[np.abs(counts - np.rint(counts)) > TOLERANCE * counts]
