"""Choose among the rules that a splitter makes: by their measures, against their rivals, and the best few."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from oclfim.association import sieves
from oclfim.association.block import RuleBlock
from oclfim.association.estimate import RuleSample, draw_rules
from oclfim.association.measures import PEAKING, Evidence, are_near, rounded, sign_of
from oclfim.association.plan import Floors
from oclfim.association.splits import Splits
from oclfim.association.splitter import WHOLE, Share, Splitter, TableSplitter
from oclfim.core.arrays import Vector
from oclfim.core.columns import in_pieces
from oclfim.core.errors import LimitError
from oclfim.core.sizes import format_size
from oclfim.results.summary import explosion, rough

BYTES_IN_FLIGHT = 128  # for each rule, while the host judges it
LEAST_BYTES = 48  # of a rule that is held
FEWER = (
    "Raise a threshold; or pass --max-consequent, --max-antecedent, --max-length, --consequent or "
    "--max-transaction-size"
)


class Chooser:
    """The rules of a splitter that meet every option of its plan.

    `longest` has the size and the number of the longest transactions, which a refusal names. `by_length` counts the
    itemsets whose rules are tested, if the splitter lacks some that are known to give none of the best.
    """

    def __init__(
        self, splitter: Splitter, longest: Sequence[tuple[int, int]] = (), by_length: Mapping[int, int] | None = None
    ) -> None:
        self.job, self.plan, self._splitter, self._longest = splitter.itemsets.job, splitter.plan, splitter, longest
        self.by_length = splitter.itemsets.by_length if by_length is None else by_length
        self.itemsets, own = sum(self.by_length.values()), splitter.itemsets.by_length
        self._tested = splitter.count(Floors()) if self.plan.filters_items else self.plan.unfiltered(own)
        self._possible = sum(self._tested.values())  # rules that the splitter can make
        self.tests = self._possible if by_length is None else sum(self.plan.unfiltered(by_length).values())
        options = self.plan.options
        self._bounds = {name: bound for name, bound in options.bounds.items() if name != "confidence"}
        self._has_sieves = options.drop_redundant or options.min_improvement is not None or options.max_fdr is not None
        self._at_once = 1 + self.job.block_bytes // BYTES_IN_FLIGHT

    def splits(self, floors: Floors | None = None, share: Share = WHOLE) -> Iterator[Splits]:
        """In any order, and without regard to `best`."""
        before, after = (share, WHOLE) if isinstance(self._splitter, TableSplitter) else (WHOLE, share)
        cutoff = self._discovery_cutoff()
        made = self._made(floors or self.plan.floors(), "making rules", before)
        if self._bounds or self._has_sieves:
            made = filter(len, (self._chosen(piece, cutoff) for piece in in_pieces(made, self._at_once)))
        yield from after.of(made)

    def blocks(self, share: Share = WHOLE) -> Iterator[RuleBlock]:
        return map(self._block, in_pieces(self.splits(share=share), self._at_once))

    def count(self) -> dict[int, int]:
        """The number of rules, by the length of their itemset."""
        floors, best = self.plan.floors(), self.plan.options.best
        if self._bounds or self._has_sieves or best:
            totals = np.zeros(max(self.by_length, default=0) + 1, np.int64)
            for part in [self.collect()] if best else self.splits():
                totals += np.bincount(part.lengths, minlength=len(totals))
            return {length: number for length, number in enumerate(totals.tolist()) if number}
        if not floors.confidence:
            return {length: number for length, number in self._tested.items() if number}
        self._begin("counting rules", floors, self._splitter.most_counted)
        return self._splitter.count(floors)

    def collect(self) -> RuleBlock:
        """All the rules, or the best: by the measure `by`, if there is one, and then shortest first and by label."""
        best, by, floors = self.plan.options.best, self.plan.options.by, self.plan.floors()
        room = min(self.job.ranks.all(self.job.budget.spare // 2))  # joining and sorting take three times as much
        too_many = f"{', with ties' if best else ''}, too many to collect or sort in {format_size(room)}"
        others = ", or --drop-redundant; or only --count them; or stream them with --output, without --sort or --by"
        self.refuse_more_than(room // LEAST_BYTES, too_many, others)
        parts, rules, nbytes = [RuleBlock.empty(self.plan.transactions, self.tests)], 0, 0
        worst, prune_at = -np.inf, 2 * (best or np.inf)
        with self.job.budget.lease() as lease:
            for splits in in_pieces(self.splits(floors), self._at_once):
                if by and worst > -np.inf:  # sides are dear, so they are made only for rules that stand a chance
                    scores = self._evidence(splits).scores(by)
                    splits = splits[(scores >= worst) | are_near(scores, worst)]
                parts.append(self._block(splits))
                rules, nbytes = rules + len(splits), nbytes + parts[-1].nbytes
                if best and by and (rules >= prune_at or nbytes > room):
                    parts = [_best(RuleBlock.joined(parts), by, best)]
                    rules, nbytes, prune_at = len(parts[0]), parts[0].nbytes, 2 * max(best, len(parts[0]))
                    if rules >= best:
                        worst = parts[0].evidence.scores(by).min()
                        floors.raise_to(by, worst, self.plan.transactions)
                if nbytes > room or not lease.try_hold(2 * nbytes):
                    raise self._refusal(f"at least {rules:,}", too_many, others)
            with self.job.monitor.phase("sort"):
                whole = RuleBlock.joined(parts)
                parts.clear()
                return (_best(whole, by, best) if best and by else whole).sorted(by)

    def refuse_more_than(self, most: int, why: str, other_ways: str = "") -> None:
        """Raise a `LimitError` now if a sample shows that the answer has clearly more rules."""
        best, by = self.plan.options.best, self.plan.options.by
        if self._possible <= most or self._has_sieves or (best and by not in PEAKING):
            return
        evidence = self._sample.evidence
        answers = self._reach(self.plan.floors())
        for measure, bound in self._bounds.items():
            answers &= evidence.reaches(measure, bound)
        if best and by:  # the rules with the highest score that there can be are all among the best
            rarest = np.array([self._splitter.itemsets.least_count])
            peak = Evidence(rarest, rarest, rarest, self.plan.transactions).scores(by)[0]
            answers &= evidence.scores(by) >= peak
        if (number := self._sample.estimate(answers)) > 3 * most // 2:
            raise self._refusal(f"about {_two_digits(number)}", why, other_ways)

    @functools.cached_property
    def _sample(self) -> RuleSample:
        return draw_rules(self._splitter, self.tests)

    def _reach(self, floors: Floors) -> Vector:
        """Which rules of the sample reach the floors."""
        evidence = self._sample.evidence
        return evidence.reaches("confidence", floors.confidence) & (evidence.values("lift") >= floors.lift)

    def _refusal(self, number: str, why: str, other_ways: str = "") -> LimitError:
        return LimitError(f"there are {number} rules{why}. {explosion(self._longest)}{FEWER}{other_ways}.")

    def _begin(self, task: str, floors: Floors, most: int) -> None:
        """Start the progress bar, unless the rules that reach the floors are more than can be gone through."""
        if self._possible > most and (number := self._sample.estimate(self._reach(floors))) > most:
            raise self._refusal(f"about {_two_digits(number)}", f" to go through, and the limit is {most:,}")
        self.job.monitor.begin(task, self._splitter.itemsets.size, " itemsets")

    def _made(self, floors: Floors, task: str, share: Share = WHOLE) -> Iterator[Splits]:
        self._begin(task, floors, self._splitter.most_listed)
        made, splitter = 0, self._splitter
        for splits in (
            splitter.splits(floors, share) if isinstance(splitter, TableSplitter) else splitter.splits(floors)
        ):
            made += len(splits)
            self.job.monitor.remark(f"{made:,} rules of {rough(self._possible)} possible")
            yield splits

    def _discovery_cutoff(self) -> float | None:
        """All the rules that are tested count towards it, whatever their measures."""
        if (rate := self.plan.options.max_fdr) is None:
            return None
        tested = map(self._evidence, in_pieces(self._made(Floors(), "testing rules"), self._at_once))
        return sieves.discovery_cutoff(tested, min(self.tests, 1 << 1000), rounded(rate), self.job.budget)

    def _evidence(self, splits: Splits) -> Evidence:
        return splits.evidence(self.plan.transactions, self.tests)

    def _block(self, splits: Splits) -> RuleBlock:
        with self.job.monitor.phase("rules"):
            return RuleBlock(*splits.sides(), self._evidence(splits))

    def _chosen(self, splits: Splits, cutoff: float | None) -> Splits:
        options, look_up = self.plan.options, self._splitter.look_up
        with self.job.monitor.phase("choose"):
            for measure, bound in self._bounds.items():
                splits = splits[self._evidence(splits).reaches(measure, bound)]
            if cutoff is not None:
                splits = splits[self._evidence(splits).values("p_value") <= cutoff]
            if options.min_improvement is not None:
                splits = splits[~sieves.improve_too_little(self._block(splits), look_up, options.min_improvement)]
            if options.drop_redundant:
                splits = splits[~sieves.redundant(self._block(splits), look_up)]
            return splits


def _two_digits(estimate: int) -> str:
    return rough(round(estimate, 1 - int(math.log10(estimate))))


def _best(rules: RuleBlock, measure: str, k: int) -> RuleBlock:
    """The k best, and those that tie exactly with the last of them."""
    if len(rules) <= k:
        return rules
    scores = rules.evidence.scores(measure)
    last = np.partition(scores, -k)[-k]
    near = are_near(scores, last)
    kept = (scores > last) & ~near
    exact, which = rules.evidence[near].exact(measure)
    ranks = np.unique(sign_of(measure) * exact, return_inverse=True)[1][which]
    kept[near] = ranks >= np.sort(ranks)[np.count_nonzero(kept) - k]
    return rules[kept]
