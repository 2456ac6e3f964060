"""Filters that judge a rule against other rules: its simpler forms, or all that were tested."""

import itertools
from collections.abc import Callable, Iterable
from fractions import Fraction

import numpy as np

from oclfim.association.block import RuleBlock
from oclfim.association.measures import NEAR, Evidence, exact_factors, rounded
from oclfim.core.arrays import CountArray, Marks, Vector
from oclfim.core.ragged import distinct_rows
from oclfim.runtime.budget import Budget

SUBSETS_AT_ONCE = 1 << 16
BYTES_PER_P_VALUE = 64  # at the peak of merging them

LookUp = Callable[[Vector], Vector]
# From the count and the antecedent's count of some rules, and those of their rivals: whether each rival outdoes.
Outdoes = Callable[[Vector, Vector, Vector, Vector], Vector]


def redundant(rules: RuleBlock, look_up: LookUp) -> Vector:
    """Which rules have a smaller antecedent, not empty, that is at least as confident of the same consequent."""

    def as_confident(*counts: CountArray) -> Vector:
        both, whole, rival_both, rival_whole = (exact_factors(each, rules.evidence.transactions) for each in counts)
        return rival_both * whole >= both * rival_whole

    return _outdone(rules, look_up, as_confident, np.zeros(len(rules), bool))


def improve_too_little(rules: RuleBlock, look_up: LookUp, least: Fraction | float) -> Vector:
    """Which rules are not more confident, by `least`, than each with a smaller antecedent, the empty one included."""

    def too_close(*counts: CountArray) -> Vector:
        counts = np.broadcast_arrays(*counts)
        surplus = counts[0] / counts[1] - counts[2] / counts[3] - rounded(least)
        close, unsure = surplus < 0, np.abs(surplus) < NEAR
        rows, which = distinct_rows(np.column_stack([each[unsure] for each in counts]))
        gains = (Fraction(both, whole) - Fraction(rival, its_whole) for both, whole, rival, its_whole in rows.tolist())
        close[unsure] = np.array([type(least)(gain) < least for gain in gains], bool)[which]
        return close

    counts, wholes, alone = rules.evidence.arrays
    return _outdone(rules, look_up, too_close, too_close(counts, wholes, alone, np.array(rules.evidence.transactions)))


def _outdone(rules: RuleBlock, look_up: LookUp, outdoes: Outdoes, settled: Marks) -> Vector:
    """Mark in `settled` the rules that one with the same consequent and a part of their antecedent outdoes."""
    for of_size, right in rules.consequents.by_size():
        for among, left in rules.antecedents[of_size].by_size():
            which, length = of_size[among], left.shape[1]
            counts, wholes = (array[which, None] for array in rules.evidence.arrays[:2])
            # The largest parts come first, as they settle most rules, and leave few for the many others.
            for size in range(length - 1, 0, -1):
                choices = itertools.combinations(range(length), size)
                while len(rest := np.flatnonzero(~settled[which])) and (
                    columns := list(itertools.islice(choices, 1 + SUBSETS_AT_ONCE // len(rest)))
                ):
                    parts = left[rest][:, columns].reshape(-1, size)
                    joined = np.hstack((parts, np.repeat(right[among[rest]], len(columns), axis=0)))
                    rivals = (look_up(table).reshape(len(rest), -1) for table in (joined, parts))
                    settled[which[rest]] = outdoes(counts[rest], wholes[rest], *rivals).any(axis=1)
    return settled


def discovery_cutoff(tested: Iterable[Evidence], tests: int, rate: float, budget: Budget) -> float:
    """The greatest p-value that Benjamini and Hochberg's procedure accepts at this rate, or -1 if it accepts none.

    That is the k-th least, for the greatest k at which it is at most `k * rate / tests`. Floats that are as near as
    their error count as equal.
    """
    rate *= 1 + NEAR
    values, numbers, waiting = np.empty(0), np.empty(0), list[Vector]()

    def merge() -> tuple[Vector, Vector]:
        weights = np.concatenate((numbers, np.ones(sum(map(len, waiting)))))
        distinct, which = np.unique(np.concatenate((values, *waiting)), return_inverse=True)
        waiting.clear()
        return distinct, np.bincount(which, weights, len(distinct))

    with budget.lease() as lease:
        for evidence in tested:
            own = evidence.values("p_value")
            waiting.append(own[own <= rate])
            held = len(values) + sum(map(len, waiting))
            lease.hold(BYTES_PER_P_VALUE * held, "the p-values for --max-fdr", "pass --max-adjusted-p-value instead")
            if held > 2 * len(values):
                values, numbers = merge()
        values, numbers = merge()
    return float(values[values * tests <= np.cumsum(numbers) * rate].max(initial=-1)) * (1 + NEAR)
