"""Go on from the best subgroups where the full search has stopped: add a condition, or move the end of a range."""

import numpy as np

from oclfim.core.arrays import Vector, run_offsets
from oclfim.discovery.best import Best
from oclfim.discovery.found import Found
from oclfim.discovery.question import Question
from oclfim.discovery.sieve import Sieve

ROUNDS = 4
SEEDS = 24  # subgroups that are improved in a round
SIFTED_AT_ONCE = 256
MOST_SIFTED = 2048  # in search of seeds


def with_improvements(question: Question, sieve: Sieve, pool: Found) -> Found:
    """Each round starts from the best of what the last one found, if that is the best of its outline so far."""
    tried: dict[frozenset[int], float] = {}  # the quality of the seed of each outline
    found = pool[pool.lengths >= question.reach.in_full]
    for _ in range(ROUNDS):
        if not len(seeds := _seeds(question, sieve, found, tried)):
            break
        found = _refined(question, sieve, seeds).merged(_moved(question, sieve, seeds), question.places)
        pool = _distinct(pool.merged(found, question.places))
    return pool


def _seeds(question: Question, sieve: Sieve, found: Found, tried: dict[frozenset[int], float]) -> Found:
    chosen: list[int] = []
    for first in range(0, min(len(found), MOST_SIFTED), SIFTED_AT_ONCE):
        some = first + np.flatnonzero(sieve.beats_shorter(found[first : first + SIFTED_AT_ONCE]))
        for place, row in zip(some.tolist(), question.conditions.outlines(found.itemsets[some]).tolist(), strict=True):
            outline = frozenset(row) - {question.conditions.none}
            if found.qualities[place] > tried.get(outline, 0):
                tried[outline] = found.qualities[place]
                chosen.append(place)
            if len(chosen) == SEEDS:
                return found[chosen]
    return found[chosen]


def _refined(question: Question, sieve: Sieve, seeds: Found) -> Found:
    """Each seed with one more condition, where that is significant and better."""
    itemsets, totals, owners = question.counter.refinements(seeds.itemsets)
    hopefuls, qualities = Best(question, 1, sieve).hopefuls(totals, int(seeds.lengths.min()) + 1)
    hopefuls = hopefuls[sieve.may_beat(totals[hopefuls], seeds.totals[owners[hopefuls]])]
    hopefuls = hopefuls[qualities[hopefuls] > seeds.qualities[owners[hopefuls]]]
    return _better(question, sieve, itemsets[hopefuls], seeds[owners[hopefuls]])


def _moved(question: Question, sieve: Sieve, seeds: Found) -> Found:
    """Each seed with one of its ranges ending at another edge, where that is better."""
    conditions = question.conditions
    owners, places = np.nonzero(seeds.itemsets != conditions.none)
    which, others = conditions.other_ends(seeds.itemsets[owners, places])
    itemsets = seeds.itemsets[owners[which]]
    itemsets[np.arange(len(which)), places[which]] = others
    return _better(question, sieve, itemsets, seeds[owners[which]])


def _better(question: Question, sieve: Sieve, itemsets: Vector, seeds: Found) -> Found:
    """The itemsets that are significant, and have a higher quality than their seeds."""
    itemsets = _in_order(itemsets, question.conditions.none)
    found = question.found(itemsets, question.counter.sums(itemsets))
    found = found[(found.counts >= question.min_count) & (found.qualities > seeds.qualities)]
    return found[sieve.is_significant(found)]


def _in_order(itemsets: Vector, none: int) -> Vector:
    """Falling conditions, as the search has them, and then what fills the row up."""
    falling = np.sort(np.where(itemsets == none, -1, itemsets.astype(np.int64)), axis=1)[:, ::-1]
    falling = falling[:, : max(1, np.count_nonzero(falling.max(axis=0, initial=-1) >= 0))]
    return np.where(falling < 0, none, falling).astype(np.uint32)


def _distinct(ranked: Found) -> Found:
    return ranked[run_offsets(ranked.itemsets)[:-1]]
