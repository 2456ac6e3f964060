"""The measures of a rule, each a quotient of whole numbers, and exact comparisons with them."""

import functools
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from oclfim.association import fisher
from oclfim.core.arrays import CountArray, Vector
from oclfim.core.errors import UsageError
from oclfim.core.ragged import distinct_rows
from oclfim.core.records import record

NEAR = 1e-9  # a float within this share of a threshold is worked out again exactly; its error is far smaller


@record
class Evidence:
    """All that is known of some rules: the counts of both sides together, and of each side."""

    counts: CountArray  # int64, like the other two
    antecedent_counts: CountArray
    consequent_counts: CountArray
    transactions: int
    tests: int = 1  # rules that were looked at, for the adjusted p-value
    partial: bool = False  # their file lacks the consequents' counts, which are then 0, or the transactions

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def arrays(self) -> tuple[Vector, Vector, Vector]:
        return self.counts, self.antecedent_counts, self.consequent_counts

    def __getitem__(self, which: Vector | slice) -> "Evidence":
        counts, antecedent, consequent = (array[which] for array in self.arrays)
        return Evidence(counts, antecedent, consequent, self.transactions, self.tests, self.partial)

    def values(self, measure: str) -> Vector:
        """A measure of each rule, as floats."""
        if self.partial and measure != "confidence":
            return np.full(len(self), np.nan)
        if measure in P_VALUES:
            return np.minimum(1.0, self._p_values * float(min(self._factor(measure), 1 << 1000)))
        numerator, denominator = QUOTIENTS[measure](_Terms(self, np.float64))
        return np.divide(numerator, denominator, out=np.full(len(self), _undefined(measure)), where=denominator != 0)

    def scores(self, measure: str) -> Vector:
        """To rank the rules by: higher is better."""
        if self.partial and measure != "confidence":
            raise UsageError(f"these rules were saved without their {measure}. Save them as CSV or Parquet.")
        return sign_of(measure) * self.values(measure)

    def columns(self, measures: Iterable[str]) -> dict[str, Vector]:
        is_lost = self.partial and not self.consequent_counts.all()
        return {
            "count": self.counts,
            **{name: self.values(name) for name in measures},
            "antecedent_count": self.antecedent_counts,
            **({} if is_lost else {"consequent_count": self.consequent_counts}),
        }

    def exact(self, measure: str) -> tuple[Vector, Vector]:
        """The distinct values of a measure as Fractions, or infinity, and which of them each rule has."""
        distinct, which = self._distinct
        if measure in P_VALUES:
            tails = fisher.exact_p_values(*distinct.arrays, self.transactions)
            return np.array([min(Fraction(1), tail * self._factor(measure)) for tail in tails], object), which
        terms = np.broadcast_arrays(*map(_objects, QUOTIENTS[measure](_Terms(distinct, object))))
        pairs = zip(*terms, strict=True)
        return np.array([Fraction(top, under) if under else _undefined(measure) for top, under in pairs], object), which

    def reaches(self, measure: str, bound: Fraction | float) -> Vector:
        """Which rules are at least as good as the bound. A float is compared with the rounded quotient."""
        sign, values, rough = sign_of(measure), self.values(measure), rounded(bound)
        reached = sign * values >= sign * rough
        if len(near := np.flatnonzero(are_near(values, rough))):
            exact, which = self[near].exact(measure)
            exact = exact if isinstance(bound, Fraction) else exact.astype(np.float64)
            reached[near] = (sign * exact >= sign * bound)[which]
        return reached

    def _factor(self, measure: str) -> int:
        return max(1, self.tests) if measure == "adjusted_p_value" else 1

    @functools.cached_property
    def _distinct(self) -> tuple["Evidence", Vector]:
        rows, which = distinct_rows(np.column_stack(self.arrays))
        return Evidence(rows[:, 0], rows[:, 1], rows[:, 2], self.transactions, self.tests), which

    @functools.cached_property
    def _p_values(self) -> Vector:
        distinct, which = self._distinct
        terms = _Terms(distinct, np.float64)
        return fisher.p_values(terms.s, terms.only_a, terms.only_c, terms.neither, terms.excess)[which]


class _Terms:
    """The whole numbers in the formulas, as floats or as Python ints. Differences are taken before any rounding.

    Of n transactions, a hold the antecedent, c hold the consequent, and s hold both.
    """

    def __init__(self, evidence: Evidence, kind: Any) -> None:
        (self._s, self._a, self._c), self._n, self._kind = evidence.arrays, evidence.transactions, kind
        self.n = self._n if kind is object else float(self._n)

    s = property(lambda self: self._s.astype(self._kind))
    a = property(lambda self: self._a.astype(self._kind))
    c = property(lambda self: self._c.astype(self._kind))
    not_a = property(lambda self: (self._n - self._a).astype(self._kind))
    not_c = property(lambda self: (self._n - self._c).astype(self._kind))
    only_a = property(lambda self: (self._a - self._s).astype(self._kind))
    only_c = property(lambda self: (self._c - self._s).astype(self._kind))
    neither = property(lambda self: (self._n - self._a - self._c + self._s).astype(self._kind))

    @functools.cached_property
    def excess(self) -> Vector:
        """s n - a c: how far the two sides are from independence."""
        s, a, c = (exact_factors(counts, self._n) for counts in (self._s, self._a, self._c))
        return (s * self._n - a * c).astype(self._kind)


QUOTIENTS: dict[str, Callable[[_Terms], tuple[Any, Any]]] = {
    "support": lambda t: (t.s, t.n),
    "confidence": lambda t: (t.s, t.a),
    "lift": lambda t: (t.s * t.n, t.a * t.c),
    "leverage": lambda t: (t.excess, t.n * t.n),
    "conviction": lambda t: (t.a * t.not_c, t.n * t.only_a),
    "zhang": lambda t: (t.excess, np.maximum(t.s * t.not_a, t.a * t.only_c)),
    "jaccard": lambda t: (t.s, t.a + t.only_c),
    "certainty": lambda t: (t.excess, t.a * t.not_c),
    "kulczynski": lambda t: (t.s * (t.a + t.c), 2 * t.a * t.c),
    "chi_squared": lambda t: (t.n * t.excess * t.excess, t.a * t.not_a * t.c * t.not_c),
}
P_VALUES = ("p_value", "adjusted_p_value")
MEASURES = (*QUOTIENTS, *P_VALUES)
# No rule scores higher by these than one whose sides are as rare as can be, and never occur apart.
PEAKING = ("confidence", "lift", "conviction", "jaccard", "kulczynski")


def sign_of(measure: str) -> int:
    """1 if a higher value is better, and -1 if a lower one is."""
    return -1 if measure in P_VALUES else 1


def rounded(bound: Fraction | float) -> float:
    return float(bound) if -1e300 < bound < 1e300 else 1e300 if bound > 0 else -1e300


def are_near(values: Vector, value: float) -> Vector:
    """Which floats are too close to the value to tell which is greater."""
    return np.isclose(values, value, rtol=NEAR, atol=0)


def exact_factors(counts: CountArray, transactions: int) -> Vector:
    """Counts in a type that holds the product of two."""
    return counts if transactions < 1 << 31 else counts.astype(object)


def _undefined(measure: str) -> float:
    """The value where a formula divides by zero."""
    return np.inf if measure == "conviction" else 0.0


def _objects(term: Any) -> Vector:
    return np.asarray(term, object)
