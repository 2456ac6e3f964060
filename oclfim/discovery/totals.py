"""What is added up over the transactions of a subgroup. cl/subgroups/totals.h is the kernels' side of this."""

import math
from dataclasses import dataclass
from fractions import Fraction

from oclfim.core.arrays import Vector
from oclfim.core.errors import LimitError

Totals = Vector  # int64 [..., terms]; an outcome of yes or no has the first two terms, and a number all eight
ItemsetTable = Vector  # [itemsets, length] of conditions; short itemsets are filled up with `Conditions.none`

COUNT, LEAST, MOST, ABOVE, ABOVE_SQUARED, BELOW, BELOW_SQUARED, FINE = range(8)
POSITIVES = LEAST
BINARY_TERMS, NUMERIC_TERMS = 2, 8

SUM_BITS = 62
COARSE_BITS = 16, 31  # the least and the most


@dataclass(frozen=True)
class Scale:
    """An outcome y is held as the whole number `int(y * 2**exponent) - lowest`, in a coarse and a fine part.

    Each part is small enough to be added up over all transactions in 64 bits. Together they have 61 bits, unless
    the weights add up to billions.
    """

    exponent: int
    lowest: int
    fine_bits: int
    coarse_bits: int
    centre: int = 0  # the coarse part of the mean
    deviation: float = 0.0  # the standard deviation, in coarse units

    @classmethod
    def between(cls, lowest: float, highest: float, transactions: int) -> "Scale":
        least, most = COARSE_BITS
        bits = min(most, SUM_BITS - transactions.bit_length())
        if bits < least:
            raise LimitError(
                f"with a numeric outcome, the weights must add up to less than 2^{SUM_BITS - least}. "
                "Divide them all by a common factor."
            )
        size, spread = math.frexp(max(-lowest, highest))[1], math.frexp(highest - lowest)[1]
        exponent = min(SUM_BITS - 1 - size, 2 * bits - 1 - spread)
        low, high = (int(math.ldexp(end, exponent)) for end in (lowest, highest))
        return cls(exponent, low, max(0, (high - low).bit_length() - bits), bits)

    @property
    def unit(self) -> float:
        """The outcome that 1 in the coarse part stands for."""
        return math.ldexp(1.0, self.fine_bits - self.exponent)

    def whole(self, outcome: float) -> int:
        return int(math.ldexp(outcome, self.exponent)) - self.lowest

    def whole_sum(self, totals: Totals) -> int:
        return (int(totals[LEAST]) << self.fine_bits) + int(totals[FINE])

    def mean(self, totals: Totals) -> float:
        """Of one subgroup, rounded only once."""
        return float(
            (Fraction(self.whole_sum(totals), int(totals[COUNT])) + self.lowest) / Fraction(2) ** self.exponent
        )
