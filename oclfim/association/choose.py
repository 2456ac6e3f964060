"""Choose among the rules that a source makes: thresholds, needed items, redundancy, and the best few."""

import itertools
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from oclfim.association.block import RuleBlock
from oclfim.association.measures import Evidence, are_near, exact_factors, sign_of
from oclfim.association.splits import Plan, Splits
from oclfim.association.table import SubsetTable
from oclfim.core.arrays import Vector
from oclfim.core.errors import LimitError
from oclfim.core.ragged import ItemLists
from oclfim.core.sizes import format_size
from oclfim.runtime.job import Job

SUBSETS_AT_ONCE = 1 << 16


class RuleSource(Protocol):
    @property
    def by_length(self) -> dict[int, int]: ...

    def look_up(self, table: Vector) -> Vector: ...

    def splits(self) -> Iterator[Splits]: ...


class Chooser:
    """The rules of a source that meet every option of a plan."""

    def __init__(self, job: Job, source: RuleSource, plan: Plan) -> None:
        self.job, self.plan, self._source = job, plan, source
        self.by_length = source.by_length  # of the itemsets
        self.tests = plan.tests(source.by_length)
        self.itemsets = sum(source.by_length.values())
        self._bounds = {name: bound for name, bound in plan.options.bounds.items() if name != "confidence"}
        self._on_sides = plan.options.drop_redundant or any(map(len, plan.needed))
        self._at_once = 1 + job.block_bytes // 128  # rules, each of which takes some hundred bytes on the host

    def splits(self) -> Iterator[Splits]:
        """In any order, and without regard to `best`."""
        self.job.monitor.begin("making rules", None, " rules")
        for splits in filter(len, self._source.splits()):
            if self._bounds or self._on_sides:
                yield from filter(len, map(self._chosen, self._pieces(splits)))
            else:
                yield splits

    def blocks(self) -> Iterator[RuleBlock]:
        return map(self._block, self._in_pieces())

    def count(self) -> dict[int, int]:
        """The number of rules, by the length of their itemset."""
        if isinstance(self._source, SubsetTable) and not (self._bounds or self._on_sides or self.plan.options.best):
            return self._source.count()
        totals = np.zeros(max(self._source.by_length, default=0) + 1, np.int64)
        for part in [self.collect()] if self.plan.options.best else self.splits():
            totals += np.bincount(part.lengths, minlength=len(totals))
        return {length: number for length, number in enumerate(totals.tolist()) if number}

    def collect(self) -> RuleBlock:
        """All the rules, or the best: by the measure `by`, if there is one, and then shortest first and by label."""
        best, by, room = self.plan.options.best, self.plan.options.by, self.job.budget.free // 4
        parts, rules, nbytes = [RuleBlock.empty(self.plan.transactions, self.tests)], 0, 0
        worst, prune_at = -np.inf, 2 * (best or np.inf)
        for splits in self._in_pieces():
            if by and worst > -np.inf:  # sides are dear, so they are made only for rules that stand a chance
                scores = sign_of(by) * self._evidence(splits).values(by)
                splits = splits[(scores >= worst) | are_near(scores, worst)]
            parts.append(self._block(splits))
            rules, nbytes = rules + len(splits), nbytes + parts[-1].nbytes
            if best and by and (rules >= prune_at or nbytes > room):
                parts = [_best(RuleBlock.joined(parts), by, best)]
                rules, nbytes, prune_at = len(parts[0]), parts[0].nbytes, 2 * max(best, len(parts[0]))
                worst = (sign_of(by) * parts[0].evidence.values(by)).min() if rules >= best else worst
            if nbytes > room:
                raise LimitError(
                    f"there are at least {rules:,} rules{', with ties' if best else ''}, too many to collect or sort "
                    f"in {format_size(room)}. Raise a threshold; or pass --max-consequent, --max-length or "
                    "--drop-redundant; or only --count them; or stream them with --output, and without --sort or --by."
                )
        with self.job.monitor.phase("sort"):
            whole = RuleBlock.joined(parts)
            parts.clear()
            return (_best(whole, by, best) if best and by else whole).sorted(by)

    def _in_pieces(self) -> Iterator[Splits]:
        return itertools.chain.from_iterable(map(self._pieces, self.splits()))

    def _pieces(self, splits: Splits) -> Iterator[Splits]:
        return (splits[first : first + self._at_once] for first in range(0, len(splits), self._at_once))

    def _evidence(self, splits: Splits) -> Evidence:
        return splits.evidence(self.plan.transactions, self.tests)

    def _block(self, splits: Splits) -> RuleBlock:
        with self.job.monitor.phase("rules"):
            return RuleBlock(*splits.sides(), self._evidence(splits))

    def _chosen(self, splits: Splits) -> Splits:
        with self.job.monitor.phase("choose"):
            for measure, bound in self._bounds.items():
                splits = splits[self._evidence(splits).reaches(measure, bound)]
            if any(map(len, self.plan.needed)):
                splits = splits[self.plan.hold_needed(splits.sides())]
            if self.plan.options.drop_redundant:
                splits = splits[~self._redundant(*splits.sides(), self._evidence(splits))]
            return splits

    def _redundant(self, antecedents: ItemLists, consequents: ItemLists, evidence: Evidence) -> Vector:
        """Which rules have a smaller antecedent, not empty, that is at least as confident of the same consequent."""
        redundant = np.zeros(len(evidence), bool)
        for of_size, right in consequents.by_size():
            for among, left in antecedents[of_size].by_size():
                which = of_size[among]
                redundant[which] = self._outdone(left, right[among], evidence[which])
        return redundant

    def _outdone(self, left: Vector, right: Vector, evidence: Evidence) -> Vector:
        """The largest parts come first, as they settle most rules, and leave few for the many others."""
        outdone, length = np.zeros(len(left), bool), left.shape[1]
        counts, wholes = (exact_factors(array, evidence.transactions) for array in evidence.arrays[:2])
        for size in range(length - 1, 0, -1):
            choices = itertools.combinations(range(length), size)
            while len(rest := np.flatnonzero(~outdone)) and (
                columns := list(itertools.islice(choices, 1 + SUBSETS_AT_ONCE // len(rest)))
            ):
                parts = left[rest][:, columns].reshape(-1, size)
                with_right = np.sort(np.hstack((parts, np.repeat(right[rest], len(columns), axis=0))), axis=1)
                both, alone = (self._source.look_up(table).reshape(len(rest), -1) for table in (with_right, parts))
                outdone[rest] = (both * wholes[rest, None] >= alone * counts[rest, None]).any(axis=1)
        return outdone


def _best(rules: RuleBlock, measure: str, k: int) -> RuleBlock:
    """The k best, and those that tie exactly with the last of them."""
    if len(rules) <= k:
        return rules
    scores = sign_of(measure) * rules.evidence.values(measure)
    last = np.partition(scores, -k)[-k]
    near = are_near(scores, last)
    kept = (scores > last) & ~near
    exact, which = rules.evidence[near].exact(measure)
    ranks = np.unique(sign_of(measure) * exact, return_inverse=True)[1][which]
    kept[near] = ranks >= np.sort(ranks)[np.count_nonzero(kept) - k]
    return rules[kept]
