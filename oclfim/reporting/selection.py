"""Which of any number of rules are shown: the best, and the best in each cell of a grid over support and confidence.

The grid keeps the outline and the outliers of the whole cloud, which a sample or the best alone would lose.
"""

import math

import numpy as np

from oclfim.association.block import RuleBlock
from oclfim.association.choose import Chooser
from oclfim.association.measures import Evidence, sign_of
from oclfim.core.arrays import Vector

SUPPORT_STEPS, CONFIDENCE_STEPS = 160, 50
RULES_AT_ONCE = 1 << 16


def scores_of(evidence: Evidence, by: str) -> Vector:
    """Higher is better."""
    return sign_of(by) * evidence.values(by)


def cells_of(evidence: Evidence, min_count: int) -> Vector:
    """Supports are on a logarithmic scale, from the threshold to all the transactions."""
    least = max(1, min_count)
    columns = np.log(evidence.counts / least) * (SUPPORT_STEPS / math.log((evidence.transactions + 1) / least))
    rows = np.minimum(evidence.values("confidence") * CONFIDENCE_STEPS, CONFIDENCE_STEPS - 1)
    return np.minimum(columns, SUPPORT_STEPS - 1).astype(np.int64) * CONFIDENCE_STEPS + rows.astype(np.int64)


def outstanding(evidence: Evidence, by: str, best: int, min_count: int) -> Vector:
    """The places of the `best` rules and of each cell's best, best first. Of equals, the earlier wins."""
    order = np.argsort(-scores_of(evidence, by), kind="stable")
    firsts = np.unique(cells_of(evidence, min_count)[order], return_index=True)[1]
    return order[np.union1d(np.arange(min(best, len(order))), firsts)]


def gather(chooser: Chooser, by: str, best: int, min_count: int) -> tuple[RuleBlock, int]:
    """The outstanding rules and the number of all. Memory does not grow with that number."""
    if chooser.plan.options.best:
        rules = chooser.collect()
        return rules[outstanding(rules.evidence, by, best, min_count)], len(rules)
    kept, total = RuleBlock.empty(chooser.plan.transactions, chooser.tests), 0
    to_match = np.full(SUPPORT_STEPS * CONFIDENCE_STEPS, -np.inf)  # the score that a rule needs, by its cell
    for whole in chooser.splits():
        total += len(whole)
        for first in range(0, len(whole), RULES_AT_ONCE):
            splits = whole[first : first + RULES_AT_ONCE]
            evidence = splits.evidence(chooser.plan.transactions, chooser.tests)
            hopeful = np.flatnonzero(scores_of(evidence, by) >= to_match[cells_of(evidence, min_count)])
            if not len(hopeful):
                continue
            # Sorting settles ties by label, so the order in which rules arrive leaves no trace.
            kept = RuleBlock.joined([kept, RuleBlock(*splits[hopeful].sides(), evidence[hopeful])]).sorted(None)
            kept = kept[outstanding(kept.evidence, by, best, min_count)]
            if len(kept) >= best:
                scores = scores_of(kept.evidence, by)
                np.maximum.at(to_match, cells_of(kept.evidence, min_count), np.minimum(scores, scores[best - 1]))
    return kept, total
