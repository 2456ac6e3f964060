"""Go down a pool of significant subgroups from the best, and keep each one that the others do not explain.

To explain a subgroup, the transactions are divided into strata by the subgroups that hold them. It is new if it still
differs from the rest of its strata. Its own excess is what then remains of the sum of its gaps.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.discovery.found import Found, stacked
from oclfim.discovery.question import Question
from oclfim.discovery.sieve import Sieve
from oclfim.discovery.totals import COUNT, ItemsetTable, Totals

Places = Vector  # of subgroups in the pool

LEAST_OWN_SHARE = 0.2  # of its excess that a subgroup must keep, as in a large table the least remainder is significant
CLAIMED_SHARE = 0.5  # of its own excess that later subgroups may account for before it is tested again
CROSSED = {2: 6, 3: 4, 4: 4}  # the overlaps of any 2 of the best 6 listed subgroups are strata too, and so on
MOST_VARIANTS = 2  # of one subgroup; those nearest to it take up what its edges have missed
FIRST_SIFTED = 32  # at a time, for the tests that do not depend on the whole list; this doubles each time
FIRST_TESTED = 8  # at a time, against the whole list; this doubles for as long as none is new
MOST_AT_ONCE = 1 << 12


@dataclass
class _Listed:
    outline: set[int]  # see `Conditions.outlines`
    own_excess: float  # when it was last tested
    claimed: float = 0.0  # of that, about, by the subgroups that were accepted since


class Choice:
    """One walk down a pool. A variant of a listed subgroup, whose ranges end elsewhere, explains but is not shown."""

    def __init__(self, question: Question, sieve: Sieve, pool: Found) -> None:
        self._question, self._outcome, self._sieve, self._pool = question, question.outcome, sieve, pool
        self._outlines, self._gaps = question.conditions.outlines(pool.itemsets), question.outcome.gaps(pool.totals)
        self._accepted: list[int] = []  # each that was new when its turn came
        self._explaining: list[int] = []  # those of them that later ones have not explained since
        self._settled: list[int] = []  # those that have all the variants that they may
        self._listed: dict[int, _Listed] = {}  # those of them that are no variants

    def first(self, wanted: int) -> Found:
        pool, sifted, at_once = self._pool, 0, FIRST_TESTED
        waiting = np.zeros(0, np.intp)  # those that have passed every test but that against the whole list
        while len(self._listed) < wanted and (len(waiting) or sifted < len(pool)):
            if not len(waiting):
                waiting = np.arange(sifted, min(len(pool), sifted + min(MOST_AT_ONCE, FIRST_SIFTED + sifted)))
                sifted += len(waiting)
                waiting = self._sifted(self._unsettled(waiting))
                continue
            some = waiting[:at_once]
            within = self._within(self._pool[some], self._explaining)
            is_variant = np.any(self._are_alike(some, list(self._listed)), axis=1)
            is_new, own_excess = self._compare(some, within[:-1], within[-1:], is_variant)
            is_new |= not self._explaining  # the best one has passed an exact test of that
            adds_row = is_new & ~is_variant
            is_new[adds_row] = self._items_earn_places(some[adds_row], within[:-1][adds_row], within[-1:])
            if is_new.any():
                first = int(is_new.argmax())
                waiting = self._accept(int(some[first]), own_excess[first], waiting[first + 1 :])
                at_once = max(FIRST_TESTED, min(at_once, 2 * first))
            else:
                waiting, at_once = waiting[at_once:], min(MOST_AT_ONCE, 2 * at_once)
        return pool[list(self._listed)]

    def _sifted(self, places: Places) -> Places:
        """Those that no accepted subgroup explains by itself, and that beat their shorter descriptions."""
        better = self._accepted
        while better and len(places):  # the first few explain most, and those need no more counting
            size = 1 + MOST_AT_ONCE // len(places)
            places, better = (
                self._new_to_each(places, better[:size], self._overlaps(places, better[:size])),
                better[size:],
            )
        return places[self._sieve.beats_shorter(self._pool[places])]

    def _accept(self, place: int, own_excess: float, waiting: Places) -> Places:
        """Returns those of the waiting subgroups that this one does not explain by itself."""
        if np.count_nonzero(self._are_alike(np.array([place]), self._accepted)) == MOST_VARIANTS:
            self._settled.append(place)
        earlier, waiting = list(self._listed), self._unsettled(waiting)
        overlaps = self._overlaps(np.concatenate((np.array(earlier, np.intp), waiting)), [place])
        self._accepted.append(place)
        self._explaining.append(place)
        if not self._are_alike(np.array([place]), earlier).any():
            self._listed[place] = _Listed(self._outline(place), own_excess)
            for other, shared in reversed(list(zip(earlier, overlaps[:, 0, COUNT].tolist(), strict=False))):
                self._reconsider(other, shared * self._gaps[place])
        return self._new_to_each(waiting, [place], overlaps[len(earlier) :])

    def _reconsider(self, place: int, claimed: float) -> None:
        """A subgroup may have owed its rank to later ones: it is a union of them, or it mixes parts of two.

        One with refinements below it is a summary of them, and stays for as long as it is significant.
        """
        listed = self._listed[place]
        listed.claimed += claimed
        if listed.claimed / listed.own_excess < CLAIMED_SHARE:
            return
        others = list(itertools.compress(self._explaining, ~self._are_alike(np.array([place]), self._explaining)[0]))
        is_summary = any(listed.outline < own.outline for other, own in self._listed.items() if other > place)
        within = self._within(self._pool[[place]], others)
        (is_new,), (listed.own_excess,) = self._compare(
            np.array([place]), within[:1], within[1:], np.array([is_summary])
        )
        listed.claimed = 0.0
        if not is_new:
            self._explaining = others
            del self._listed[place]

    def _overlaps(self, places: Places, others: list[int]) -> Totals:
        """[places, others, terms]"""
        itemsets = self._pool.itemsets
        both = np.column_stack((itemsets[np.repeat(places, len(others))], itemsets[others * len(places)]))
        return self._question.counter.sums(both).reshape(len(places), len(others), self._question.counter.terms)

    def _unsettled(self, places: Places) -> Places:
        return places[~np.any(self._are_alike(places, self._settled), axis=1)]

    def _outline(self, place: int) -> set[int]:
        return set(self._outlines[place].tolist()) - {self._question.conditions.none}

    def _are_alike(self, places: Places, others: list[int]) -> Vector:
        """[places, others]: whether the two have one outline."""
        return np.all(self._outlines[places][:, None] == self._outlines[others], axis=2)

    def _new_to_each(self, places: Places, better: list[int], overlaps: Totals) -> Places:
        """Those that no single one of the better subgroups explains. Each makes two strata: itself and the rest."""
        own, other = np.repeat(places, len(better)), self._pool.totals[better * len(places)]
        both, is_variant = overlaps.reshape(other.shape), self._are_alike(places, better)
        totals = np.stack((both, self._pool.totals[own] - both), axis=1)
        strata = np.stack((other, self._outcome.whole - other), axis=1)
        is_new, _ = self._compare(own, totals, strata, is_variant.ravel())
        return places[np.all(is_new.reshape(is_variant.shape), axis=1)]

    def _within(self, tested: Found, explaining: list[int]) -> Totals:
        """[subgroups, strata, terms], with a last row for the strata themselves."""
        none = self._question.conditions.none
        itemsets = stacked([tested.itemsets, np.full((1, 1), none)], none)
        return self._divided(itemsets, np.vstack((tested.totals, self._outcome.whole)), explaining)

    def _divided(self, itemsets: ItemsetTable, totals: Totals, explaining: list[int]) -> Totals:
        """These totals by stratum. The last one has the transactions that are in no explaining subgroup."""
        if not explaining:
            return totals[:, None]
        within = self._question.counter.sums_within(itemsets, self._strata(explaining))
        return np.concatenate((within, (totals - within.sum(axis=1))[:, None]), axis=1)

    def _items_earn_places(self, places: Places, within: Totals, strata: Totals) -> Vector:
        """The sieve's test of each item, on what the strata leave. It fails one that only picks a better subgroup."""
        passes, tested, outcome = np.ones(len(places), bool), self._pool[places], self._outcome
        none = self._question.conditions.none
        owners, columns = np.nonzero((tested.itemsets != none) & (tested.lengths > 1)[:, None])
        if not len(owners) or not self._explaining:
            return passes
        itemsets = tested.itemsets[owners]
        itemsets[np.arange(len(owners)), columns] = none
        parents = self._divided(itemsets, self._sieve.totals_of(itemsets), self._explaining)
        own, rest = within[owners], parents - within[owners]
        sizes, rest_sizes = own[..., COUNT].sum(axis=1), rest[..., COUNT].sum(axis=1)
        leads = outcome.excess(own, strata) / sizes - outcome.excess(rest, strata) / rest_sizes
        variances = (parents[..., COUNT] * outcome.least_variances(parents)).sum(axis=1) / sizes / rest_sizes
        passes[owners[(leads * tested.signs[owners] <= 0) | (leads**2 < self._sieve.earned * variances)]] = False
        return passes

    def _compare(self, places: Places, totals: Totals, strata: Totals, needs_no_share: Vector) -> tuple[Vector, Vector]:
        """Whether each differs significantly from the rest of its strata, and by enough; and its own excess."""
        tested, own_excess = self._pool[places], self._outcome.excess(totals, strata)
        evidence = np.maximum(self._outcome.evidence(totals, strata, tested.signs), 0)
        p_values = np.fromiter(map(math.erfc, np.sqrt(evidence / 2)), np.float64) / 2
        keeps_share = own_excess / (tested.totals[:, COUNT] * self._gaps[places]) >= LEAST_OWN_SHARE
        return (p_values <= self._question.critical(tested.lengths)) & (keeps_share | needs_no_share), own_excess

    def _strata(self, explaining: list[int]) -> ItemsetTable:
        """The subgroups and their chief overlaps. A transaction counts in the most extreme one that holds it."""
        members, listed = [[own] for own in explaining], [own for own in explaining if own in self._listed]
        for size, among in CROSSED.items():
            members += map(list, itertools.combinations(listed[:among], size))
        members.sort(key=lambda own: -np.abs(self._gaps[own]).sum())
        none = self._question.conditions.none
        unions = [sorted(set(self._pool.itemsets[own].ravel().tolist()) - {none}) for own in members]
        return stacked([np.array([union]) for union in unions], none)
