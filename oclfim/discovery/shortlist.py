"""The default list: go down the significant subgroups from the best, and keep each one that tells something new."""

import math

from oclfim.discovery.beyond import with_improvements
from oclfim.discovery.choice import Choice
from oclfim.discovery.found import Found
from oclfim.discovery.question import Question
from oclfim.discovery.search import Search
from oclfim.discovery.sieve import Sieve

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
        is_whole = len(pool) < size
        bar = -math.inf if is_whole else pool.qualities[-1]
        with question.job.monitor.phase("choose"):
            if question.ranking.max_length is None:
                pool = with_improvements(question, sieve, pool)
            listed = Choice(question, sieve, pool[pool.qualities >= bar]).first(wanted)
        if len(listed) == wanted or is_whole:
            return listed[: question.ranking.best]
        size *= POOL_GROWTH
