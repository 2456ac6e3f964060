"""Learn from a sample how many rules there will be, so that a job that cannot end is refused at its start."""

import random
from dataclasses import dataclass

import numpy as np

from oclfim.association.measures import Evidence
from oclfim.association.splitter import Splitter
from oclfim.core.arrays import Marks, Vector, offsets_of
from oclfim.core.families import Tally
from oclfim.core.ragged import ItemLists
from oclfim.results.summary import count_by_length

DRAWS = 1000
ITEMS_DRAWN = 1 << 20  # at most, so that long itemsets get fewer draws
LEAST_HITS = 20  # draws; fewer say too little about their share


@dataclass(frozen=True)
class RuleSample:
    """Rules drawn evenly from all that a splitter's plan allows."""

    evidence: Evidence
    shares: Vector  # of `total`, that each stands for
    total: int

    def estimate(self, marked: Marks) -> int:
        """About how many rules are like the marked ones, or 0 if those are too few to tell."""
        top, under = float(self.shares[marked].sum()).as_integer_ratio()
        return self.total * top // under if np.count_nonzero(marked) >= LEAST_HITS else 0


def draw_rules(splitter: Splitter, tests: int) -> RuleSample:
    """Draw itemsets by the number of their splits, and then one split of each that the item filters allow."""
    plan, itemsets, chance = splitter.plan, splitter.itemsets, random.Random(0)
    splits_of = plan.unfiltered(dict.fromkeys(itemsets.by_length, 1))
    total = sum(splits_of[length] * number for length, number in itemsets.by_length.items())
    draws = max(2 * LEAST_HITS, min(DRAWS, ITEMS_DRAWN // itemsets.longest))
    sides: list[Vector] = []  # each rule's antecedent, and then its consequent
    counts, shares, reached = [], [], 0.5 / draws

    def splits_by_length(size: int, optional: int) -> dict[int, int]:
        members = count_by_length(Tally({(size - optional, optional): 1}), 1, None)
        return {length: number * splits_of[length] for length, number in members.items()}

    for block, optional in itemsets.families():
        shapes, which = np.unique(block.sizes << 32 | optional, return_inverse=True)
        ways = [splits_by_length(*divmod(shape, 1 << 32)) for shape in shapes.tolist()]
        # The families lie end to end, each as long as its share of all splits, and a draw falls at every 1 / draws.
        ends = reached + np.cumsum(np.array([sum(own.values()) / total for own in ways])[which])
        hits = np.diff(np.floor(np.append(reached, ends) * draws)).astype(np.int64)
        for family in np.repeat(np.arange(len(block)), hits).tolist():
            length, items = _pick(ways[which[family]], chance), block.between(family, family + 1).items
            dropped = chance.sample(np.flatnonzero(items & 1).tolist(), len(items) - length)
            items = np.delete(items, dropped) >> 1
            usable, moved, free = plan.roles(items)
            shape = length, int(moved.sum()), int(free.sum())
            if usable and (allowed := plan.choices(*shape)):
                moved[chance.sample(np.flatnonzero(free).tolist(), _pick_size(allowed, shape[2], chance))] = True
                sides += [items[~moved], items[moved]]
                counts.append(block.counts[family])
                shares.append(plan.number(*shape) / splits_of[length] / draws)
        reached = ends[-1]

    lists = ItemLists(offsets_of(list(map(len, sides))), np.concatenate([np.empty(0, np.uint32), *sides]))
    side_counts = lists.map_tables(splitter.look_up)
    evidence = Evidence(np.array(counts, np.int64), side_counts[::2], side_counts[1::2], plan.transactions, tests)
    return RuleSample(evidence, np.array(shares), total)


def _pick(weights: dict[int, int], chance: random.Random) -> int:
    """A key, with a chance in proportion to its weight, which may be too great for a float."""
    whole = sum(weights.values())
    return chance.choices(list(weights), [weight / whole for weight in weights.values()])[0]


def _pick_size(allowed: range, free: int, chance: random.Random) -> int:
    """One of these sizes, with a chance in proportion to the subsets of that size among `free` items."""
    steps = np.array(allowed[1:], np.float64)
    logarithms = np.append(0, np.cumsum(np.log((free + 1 - steps) / steps)))
    return chance.choices(allowed, np.exp(logarithms - logarithms.max()).tolist())[0]
