"""The default list: go down the significant subgroups from the best, and keep each one that tells something new."""

import math

import numpy as np

from oclfim.core.arrays import run_offsets
from oclfim.discovery.choice import Choice
from oclfim.discovery.found import Found
from oclfim.discovery.question import Question
from oclfim.discovery.search import Search
from oclfim.discovery.sieve import Sieve
from oclfim.discovery.totals import COUNT

LEAST_LISTED = 20  # a shorter list is cut from one of this length, as a later subgroup can displace an earlier one
POOL_SIZES = 500, 20_000  # the least and the most that the first search keeps
POOL_WORK = 4e9  # transactions times subgroups, within those sizes
POOL_GROWTH = 16


def shortlist(question: Question) -> Found:
    """The search keeps a pool of the best. If that runs out before the list is full, it searches for a larger one."""
    sieve, wanted = Sieve(question), max(LEAST_LISTED, question.ranking.best)
    least, most = POOL_SIZES
    size = max(10 * wanted, least, min(most, int(POOL_WORK / question.population.transactions)))
    while True:
        pool = Search(question, size, sieve).run()
        with question.job.monitor.phase("choose"):
            listed = Choice(question, sieve, pool).first(wanted)
        if len(listed) == wanted or len(pool) < size:
            break
        size *= POOL_GROWTH

    # Beyond the length that was searched in full, only the subgroups of the list are refined.
    length = question.longest if question.ranking.max_length is None else math.inf
    while (listed.lengths == length).any():
        with question.job.monitor.phase("choose"):
            longer = _refinements(question, sieve, listed[listed.lengths == length])
            if len(longer := longer[sieve.beats_shorter(longer)]):
                pool = pool.merged(longer, question.places)
                listed = Choice(question, sieve, pool).first(wanted)
        length += 1
    return listed[: question.ranking.best]


def _refinements(question: Question, sieve: Sieve, parents: Found) -> Found:
    """Those with one more condition that are significant, and may beat their parent."""
    length, more = int(parents.lengths[0]), len(question.conditions)
    found = question.nothing()
    for parent, parent_totals in zip(parents.itemsets[:, :length], parents.totals, strict=True):
        itemsets, totals = question.counter.refinements(parent)
        hopeful = totals[:, COUNT] >= question.min_count
        hopeful &= sieve.may_beat(totals, np.broadcast_to(parent_totals, (more, len(parent_totals))))
        itemsets = np.sort(itemsets[hopeful], axis=1)[:, ::-1]
        own = question.found(itemsets, question.counter.sums(itemsets))
        found = found.merged(own[sieve.is_significant(own)], question.places)
    return found[run_offsets(found.itemsets)[:-1]]  # two parents may share a refinement
