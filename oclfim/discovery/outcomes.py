"""What the totals of a subgroup say, for an outcome of yes or no and for a number.

A subgroup's gap is its rate or mean less that of the whole. A sign of 1 seeks high rates, and -1 low ones; a gap that
is taken towards a sign is positive if it lies that way. A refinement of a subgroup is one with further conditions.
"""

import abc
import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from oclfim.association.fisher import p_values
from oclfim.core.arrays import Vector
from oclfim.discovery.chernoff import Tails
from oclfim.discovery.digits import Recording
from oclfim.discovery.totals import (
    ABOVE,
    ABOVE_SQUARED,
    BELOW,
    BELOW_SQUARED,
    COUNT,
    FINE,
    LEAST,
    MOST,
    POSITIVES,
    Scale,
    Totals,
)
from oclfim.runtime.ranks import Ranks

Signs = int | Vector  # one for all subgroups, or one for each
INTERVAL_Z = 1.959964  # standard errors on each side of a 95% interval
MOST_NEEDED = 1 << 16  # positives that a subgroup is ever asked to have before it is tested


class Outcome(abc.ABC):
    whole: Totals
    overall: float  # the rate or the mean
    variance: float

    @property
    def transactions(self) -> int:
        return int(self.whole[COUNT])

    def quality(self, by: str, counts: Vector, gaps: Vector) -> Vector:
        """Higher is better, and rises with the gap. Lift is ranked by the gap itself."""
        share = counts / self.transactions
        if by == "binomial":
            return np.sqrt(share) * gaps
        if by == "wracc":
            return share * gaps
        if by == "lift":
            return gaps
        return quotient(gaps * np.abs(gaps) * counts, self.variance * (self.transactions - counts) / self.transactions)

    @abc.abstractmethod
    def terms(self, signs: Sequence[int], by: str | None) -> list[int]:
        """The totals that a level needs. `by` is None for the last one, whose subgroups have no refinements."""

    @abc.abstractmethod
    def gaps(self, totals: Totals) -> Vector:
        """From exact totals."""

    @abc.abstractmethod
    def most_gaps(self, totals: Totals, sign: int) -> Vector:
        """Upper bounds on the gaps towards the sign, from totals that may be bounds."""

    @abc.abstractmethod
    def most_quality(self, totals: Totals, sign: int, by: str, min_count: int) -> Vector:
        """No refinement of a subgroup that has `min_count` transactions has a higher quality than this."""

    @abc.abstractmethod
    def p_values(self, totals: Totals, signs: Signs) -> Vector:
        """The chance of such a gap towards the sign, were the outcomes shuffled."""

    @abc.abstractmethod
    def may_reach(self, totals: Totals, sign: int, p_value: float, refined: bool) -> Vector:
        """False for a subgroup whose p-value is surely higher, or if `refined`, that of its every refinement."""

    @abc.abstractmethod
    def may_improve(self, totals: Totals, parents: Totals, sign: int) -> Vector:
        """False for a subgroup whose every refinement has no larger gap than some shorter description of it has."""

    @abc.abstractmethod
    def least_variances(self, totals: Totals) -> Vector | float:
        """That `evidence` can assume within these subgroups."""

    @abc.abstractmethod
    def evidence(self, totals: Totals, strata: Totals, signs: Signs) -> Vector:
        """A squared z-score for how far subgroups differ towards the sign from the rest of the strata that they are in.

        Both tables are [subgroups, strata, terms].
        """

    @abc.abstractmethod
    def levels(self, totals: Totals) -> Vector:
        """The rates or the means."""

    @abc.abstractmethod
    def intervals(self, totals: Totals) -> Vector:
        """[subgroups, 2]: the ends of a 95% interval for each level."""

    def excess(self, totals: Totals, strata: Totals) -> Vector:
        """The sum of each subgroup's outcomes, less what the levels of its strata would give."""
        return (totals[..., COUNT] * (self.gaps(totals) - self.gaps(strata))).sum(axis=-1)

    def _stratified(self, totals: Totals, strata: Totals, variances: Vector, signs: Signs) -> Vector:
        """The statistic of Cochran, Mantel and Haenszel, or 0 for an excess on the other side."""
        counts, sizes = totals[..., COUNT], strata[..., COUNT]
        spread = (counts * quotient(sizes - counts, sizes) * variances).sum(axis=-1)
        return quotient(np.maximum(signs * self.excess(totals, strata), 0) ** 2, spread)


class Binary(Outcome):
    """Transactions that lie towards a sign are its hits: the positives for 1, and the others for -1."""

    def __init__(self, transactions: int, positives: int) -> None:
        self.whole, self.overall = np.array([transactions, positives]), float(np.float64(positives) / transactions)
        self.variance = self.overall * ((transactions - positives) / transactions)

    def terms(self, signs: Sequence[int], by: str | None) -> list[int]:
        return [COUNT, POSITIVES]

    def gaps(self, totals: Totals) -> Vector:
        return self.levels(totals) - self.overall

    def most_gaps(self, totals: Totals, sign: int) -> Vector:
        return sign * self.gaps(totals)

    def most_quality(self, totals: Totals, sign: int, by: str, min_count: int) -> Vector:
        """At best a refinement keeps every hit, and only so many others as it needs to have its count."""
        hits = _hits(totals, sign)
        counts = np.maximum(hits, min_count)
        gaps = sign * ((hits if sign > 0 else counts - hits) / counts - self.overall)
        return self.quality(by, counts, np.maximum(gaps, 0))

    def p_values(self, totals: Totals, signs: Signs) -> Vector:
        """Fisher's exact test."""
        hits, all_hits = _hits(totals, signs), _hits(self.whole, signs)
        counts = totals[:, COUNT]
        excess = hits.astype(object) * self.transactions - counts.astype(object) * np.asarray(all_hits).astype(object)
        cells = hits, counts - hits, all_hits - hits, self.transactions - counts - all_hits + hits, excess
        return np.clip(p_values(*(cell.astype(np.float64) for cell in cells)), 0, 1)

    def may_reach(self, totals: Totals, sign: int, p_value: float, refined: bool) -> Vector:
        """A subgroup with h hits has a p-value of at least the chance that h transactions are all hits."""
        drawn = np.arange(min(all_hits := int(_hits(self.whole, sign)), MOST_NEEDED))
        surprise = np.cumsum(np.log((self.transactions - drawn) / (all_hits - drawn)))
        return _hits(totals, sign) > np.searchsorted(surprise, -math.log(p_value) * (1 - 1e-9))

    def may_improve(self, totals: Totals, parents: Totals, sign: int) -> Vector:
        """A condition that takes away only hits does so in every refinement too."""
        misses = _hits(totals, -sign)
        return (misses > 0) & (misses < _hits(parents, -sign))

    def least_variances(self, totals: Totals) -> Vector:
        rates = self.levels(totals)
        return rates * (1 - rates)

    def evidence(self, totals: Totals, strata: Totals, signs: Signs) -> Vector:
        """The likelihood ratio caps it, as a few hits where hardly any were expected would inflate a z-score."""
        ratio = 0.0
        for part in (totals, strata - totals):
            for sign in (1, -1):
                hits, expected = _hits(part, sign), part[..., COUNT] * quotient(_hits(strata, sign), strata[..., COUNT])
                ratio += 2 * (hits * np.log(np.where(hits > 0, quotient(hits, expected), 1))).sum(axis=-1)
        return np.minimum(ratio, self._stratified(totals, strata, self.least_variances(strata), signs))

    def levels(self, totals: Totals) -> Vector:
        return totals[..., POSITIVES] / np.maximum(totals[..., COUNT], 1)

    def intervals(self, totals: Totals) -> Vector:
        """Wilson's."""
        rates, pull = self.levels(totals), INTERVAL_Z**2 / totals[:, COUNT]
        half = np.sqrt(pull * rates * (1 - rates) + pull**2 / 4)
        return np.clip(((rates + pull / 2)[:, None] + half[:, None] * [-1, 1]) / (1 + pull)[:, None], 0, 1)


class Numeric(Outcome):
    def __init__(self, whole: Totals, scale: Scale, recording: Recording, ranks: Ranks) -> None:
        """`whole` was added up with any centre. `self.scale` has the right one."""
        self.whole, self.overall = whole, scale.mean(whole)
        self._tails = Tails(recording, self.overall, ranks)
        self.variance = self._tails.variance
        centre = scale.whole_sum(whole) // self.transactions >> scale.fine_bits
        self.scale = dataclasses.replace(scale, centre=centre, deviation=math.sqrt(self.variance) / scale.unit)
        # A pass of its own would give the squares about the mean. The variance gives their sum, which is all we read.
        whole[[ABOVE_SQUARED, BELOW_SQUARED]] = self.transactions * self.scale.deviation**2 / 2**scale.coarse_bits, 0
        self._past_centre = float(self._from_centre(whole))  # how far the mean is above the centre
        ends = np.zeros((2, len(whole)), np.int64)
        ends[:, COUNT] = 1
        ends[:, [LEAST, FINE]] = [
            divmod(scale.whole(end), 1 << scale.fine_bits) for end in (recording.lowest, recording.highest)
        ]
        self._widest = dict(zip((-1, 1), np.abs(self.gaps(ends)).tolist(), strict=True))

    def terms(self, signs: Sequence[int], by: str | None) -> list[int]:
        if by is None:
            return [COUNT, *(MOST if sign > 0 else LEAST for sign in signs)]
        squares = [ABOVE_SQUARED if sign > 0 else BELOW_SQUARED for sign in signs]
        return [COUNT, LEAST, MOST, *squares, *(ABOVE if sign > 0 else BELOW for sign in signs if by == "wracc")]

    def gaps(self, totals: Totals) -> Vector:
        return (self._from_centre(totals) - self._past_centre) * self.scale.unit

    def most_gaps(self, totals: Totals, sign: int) -> Vector:
        counts = totals[..., COUNT]
        from_centre = (totals[..., MOST if sign > 0 else LEAST] - counts * self.scale.centre) / np.maximum(counts, 1)
        return sign * (from_centre - self._past_centre) * self.scale.unit

    def most_quality(self, totals: Totals, sign: int, by: str, min_count: int) -> Vector:
        """At best a refinement keeps what lies towards the sign. By Cauchy-Schwarz, n gap² is at most its squares."""
        if by == "wracc":
            return totals[:, ABOVE if sign > 0 else BELOW] * self.scale.unit / self.transactions
        squares = self._squares(totals[:, ABOVE_SQUARED if sign > 0 else BELOW_SQUARED])
        if by == "binomial":
            return np.sqrt(squares / self.transactions)
        if by == "lift":
            return np.minimum(self._widest[sign], np.sqrt(squares / min_count))
        return squares * self.transactions / (self.variance * np.maximum(self.transactions - totals[:, COUNT], 1))

    def p_values(self, totals: Totals, signs: Signs) -> Vector:
        """Chernoff's bound. It is never put below that of a normal outcome, which lets `may_reach` be simple."""
        counts, gaps = totals[:, COUNT], np.maximum(signs * self.gaps(totals), 0)
        normal = np.exp(-self.quality("chi_squared", counts, gaps) / 2)
        return np.maximum(normal, self._tails.p_values(counts, gaps, signs, self.transactions))

    def may_reach(self, totals: Totals, sign: int, p_value: float, refined: bool) -> Vector:
        if refined:
            most = self.most_quality(totals, sign, "chi_squared", 1)
        else:
            most = self.quality("chi_squared", totals[:, COUNT], self.most_gaps(totals, sign))
        return most >= -2 * math.log(p_value) * (1 - 1e-9)

    def may_improve(self, totals: Totals, parents: Totals, sign: int) -> Vector:
        """A condition that takes nothing away does nothing in a refinement either."""
        return totals[:, COUNT] < parents[..., COUNT]

    def least_variances(self, totals: Totals) -> float:
        return self.variance

    def evidence(self, totals: Totals, strata: Totals, signs: Signs) -> Vector:
        """With the largest of three variances, so that neither an outlier nor a wide stratum passes for an effect."""
        variances = np.maximum(self.variance, np.maximum(self._variances(totals), self._variances(strata)))
        return self._stratified(totals, strata, variances, signs)

    def levels(self, totals: Totals) -> Vector:
        return np.array([self.scale.mean(own) for own in totals], np.float64)

    def intervals(self, totals: Totals) -> Vector:
        """The normal one, from the subgroup's own spread, or from that of the whole if it has one transaction."""
        counts = totals[:, COUNT]
        variances = np.where(counts > 1, self._variances(totals) / np.maximum(counts - 1, 1), self.variance)
        return self.levels(totals)[:, None] + (INTERVAL_Z * np.sqrt(variances))[:, None] * [-1, 1]

    def _from_centre(self, totals: Totals) -> Vector:
        counts, scale = totals[..., COUNT], self.scale
        sums = (totals[..., LEAST] - counts * scale.centre) + totals[..., FINE] / 2.0**scale.fine_bits
        return sums / np.maximum(counts, 1)

    def _squares(self, totals: Vector) -> Vector:
        return totals * (2.0**self.scale.coarse_bits * self.scale.unit**2)

    def _variances(self, totals: Totals) -> Vector:
        squares = self._squares(totals[..., ABOVE_SQUARED] + totals[..., BELOW_SQUARED])
        return np.maximum(quotient(squares, totals[..., COUNT]) - self.gaps(totals) ** 2, 0)


def quotient(dividends: Vector, divisors: Vector) -> Vector:
    """0 where the divisor is."""
    return dividends / np.where(divisors == 0, np.inf, divisors)


def _hits(totals: Totals, signs: Signs) -> Vector:
    positives = totals[..., POSITIVES]
    if isinstance(signs, int):
        return positives if signs > 0 else totals[..., COUNT] - positives
    return np.where(signs > 0, positives, totals[..., COUNT] - positives)
