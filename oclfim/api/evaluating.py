"""`oclfim.evaluate`."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oclfim.api.baskets import Baskets, UseSummary, open_baskets_and_store
from oclfim.api.delivery import write_table
from oclfim.api.given import SavedGroupChoice, given_rules, source_and_group
from oclfim.api.lookups import counter_for
from oclfim.api.public import delivers
from oclfim.api.recommending import RecommendOptions
from oclfim.api.sources import LABELS_AT_ONCE, settings_of
from oclfim.association import RuleTable, holdout
from oclfim.association.measures import MEASURES, Evidence
from oclfim.core.arrays import Vector, run_sums
from oclfim.core.columns import Columns
from oclfim.core.labels import find_labels, label_order
from oclfim.core.options import keywords, one_of, option, pick, settle, whole_number
from oclfim.core.ragged import ItemLists, used_items
from oclfim.core.records import record
from oclfim.read import ReadOptions
from oclfim.results.frames import Tabular
from oclfim.results.summary import plural
from oclfim.runtime.job import Job, Resources
from oclfim.store import Catalog, Store
from oclfim.write.output import TableDestination

ALWAYS_SHOWN = ("support", "confidence", "lift")
BYTES_PER_RULE = 320  # for its new counts and its columns


@record
class EvaluateOptions:
    """The test of suggestions."""

    seed: int = option(0, "chooses which item of each basket is hidden (default: 0)", metavar="N")

    def __post_init__(self) -> None:
        settle(self, seed=whole_number("seed", self.seed, 0))


@dataclass(frozen=True)
class EvaluationSummary(UseSummary):
    """One item was hidden in each of `tested` baskets: those with two or more items. All count with their weights."""

    k: int = 0
    tested: int = 0
    hits: int = 0  # in which it was among the k suggestions for the rest
    best_seller_hits: int = 0  # in which it was among the k most frequent items that the rest lacks

    @property
    def hit_rate(self) -> float:
        return self.hits / self.tested if self.tested else math.nan

    @property
    def best_seller_hit_rate(self) -> float:
        return self.best_seller_hits / self.tested if self.tested else math.nan

    def __str__(self) -> str:
        verdict = "no basket has two items, so there is no hit rate"
        if self.tested:
            verdict = (
                f"hit rate {self.hit_rate:.1%} in the best {self.k}, against {self.best_seller_hit_rate:.1%} for the "
                f"best sellers, with one item hidden in each of {plural(self.tested, 'basket')}"
            )
        return f"{verdict}; measured {super().__str__()}"


class Evaluation(Tabular):
    """Rules with their measures in other transactions. A frame has the saved ones too, as `saved_lift` and so on."""

    def __init__(self, rules: RuleTable, evidence: Evidence, summary: EvaluationSummary) -> None:
        self.rules, self.labels, self.summary, self._evidence = rules, rules.labels, summary, evidence
        self.counts, self.antecedent_counts, self.consequent_counts = evidence.arrays
        self.hit_rate, self.best_seller_hit_rate = summary.hit_rate, summary.best_seller_hit_rate

    def __len__(self) -> int:
        return len(self.rules)

    def measure(self, name: str) -> Vector:
        """A measure of each rule in these transactions. It is NaN where it rests on a side that never occurs."""
        one_of("measures", name, MEASURES)
        return _values(self._evidence, name)

    def columns(self, rows: int | None = None) -> Columns:
        saved, evidence = self.rules.block[:rows], self._evidence[:rows]
        measures = list(dict.fromkeys((*ALWAYS_SHOWN, *self.rules.measures)))
        return {
            "antecedent": saved.antecedents,
            "consequent": saved.consequents,
            "count": evidence.counts,
            **{name: _values(evidence, name) for name in measures},
            "antecedent_count": evidence.antecedent_counts,
            "consequent_count": evidence.consequent_counts,
            "saved_count": saved.evidence.counts,
            **{f"saved_{name}": saved.evidence.values(name) for name in measures},
        }

    def __repr__(self) -> str:
        return f"<Evaluation: {self.summary}>"


def _values(evidence: Evidence, measure: str) -> Vector:
    known = np.ones(len(evidence), bool)
    if measure not in ("support", "leverage"):
        known &= (evidence.antecedent_counts > 0) & ((evidence.consequent_counts > 0) | (measure == "confidence"))
    values = np.full(len(evidence), np.nan)
    values[known] = evidence[known].values(measure)
    return values


@keywords
class EvaluateKeywords(
    EvaluateOptions, TableDestination, SavedGroupChoice, ReadOptions, Resources, RecommendOptions
): ...


@delivers(EvaluateKeywords, Evaluation, EvaluationSummary)
def evaluate(source: Any = None, rules: Any = None, **options: Any) -> Evaluation | EvaluationSummary:
    """Measure `rules`, a `Rules` or the path of saved ones, in `source` or in the saved `store`.

    It also hides one item of each basket, and finds how often that is among the best `k` suggestions for the rest, and
    how often among the `k` best sellers. With `output`, the rules are written there, and the summary is returned.

    >>> from oclfim import rules
    >>> evaluate([["tea", "jam"], ["jam"]], rules([["tea", "jam"]], min_count=1)).measure("confidence").tolist()
    [0.5, 1.0]
    """
    named, group = source_and_group(source, options | {"rules": rules})
    output = pick(TableDestination, options)
    asked, hiding = pick(RecommendOptions, options), pick(EvaluateOptions, options)
    with output.open(named.paths) as file, named.job() as job, job.budget.lease() as lease:
        given = given_rules(rules, job, group)
        lease.hold(BYTES_PER_RULE * len(given), "the measures of these rules", "evaluate fewer")
        with open_baskets_and_store(named, job, settings_of(given.summary)) as (baskets, opened):
            evidence = _counted(given, opened, job)
            tested, hits, best_seller_hits = _hide_and_suggest(given, baskets, opened, asked, hiding.seed)
            about = vars(replace(baskets.summary(len(given), len(given), "rule"), transactions=evidence.transactions))
        summary = EvaluationSummary(**about, k=asked.k, tested=tested, hits=hits, best_seller_hits=best_seller_hits)
        result = Evaluation(given, evidence, summary)
        if file is None:
            return result
        write_table(output, file, job, iter([result.columns()]), given.labels)
        return summary


def _counted(rules: RuleTable, store: Store, job: Job) -> Evidence:
    """The sides and the itemsets are counted together, as many are the same."""
    sets = [
        rules.block.as_splits().itemsets.as_sets(np.arange(len(rules.labels))),
        rules.antecedents,
        rules.consequents,
    ]
    used = used_items(sets[:1], len(rules.labels))
    counts = ItemLists.joined(sets).map_tables(counter_for(job, store, rules.labels, used, settings_of(rules.summary)))
    both, left, right = counts.reshape(3, len(rules))
    return Evidence(both, left, right, store.catalog.transactions, len(rules))


def _hide_and_suggest(
    rules: RuleTable, baskets: Baskets, store: Store, asked: RecommendOptions, seed: int
) -> list[int]:
    """The baskets that were tested, the hits of the rules, and those of the best sellers."""
    recommender, meeting = asked.recommender(rules, baskets)
    ranks = _sales_ranks(baskets, store.catalog, asked.k)
    item_hashes, totals = baskets.map_labels(holdout.value_hashes), np.zeros(3, np.int64)
    for piece in baskets:
        whole = piece.lists.as_sets(np.arange(baskets.items))
        whole = whole.where(is_tested := whole.sizes > 1)
        hidden = holdout.hidden_items(whole, item_hashes, piece.ids[is_tested], seed)
        rest = whole.only(whole.items != np.repeat(hidden, whole.sizes))
        offered = ItemLists.joined([items for items, _ in recommender.suggestions(rest.as_sets(meeting.items))])
        hits = run_sums(offered.items == np.repeat(meeting.items[hidden], offered.sizes), offered.offsets)
        weights = np.ones(len(whole), np.int64) if piece.weights is None else piece.weights[is_tested]
        totals += weights.sum(), weights @ hits, weights @ holdout.among_best_sellers(rest, hidden, ranks, asked.k)
    return totals.tolist()


def _sales_ranks(baskets: Baskets, catalog: Catalog, k: int) -> Vector:
    """Each item's place by its count, and then by its label. Those too far down to be offered share the last place."""
    longest = max((size for size, _ in catalog.longest), default=len(catalog.counts))
    top = np.argsort(-catalog.counts, kind="stable")[: k + longest + LABELS_AT_ONCE]
    labels = catalog.labels(top)
    order = label_order(labels)
    ranked = labels[order[np.argsort(-catalog.counts[top[order]], kind="stable")]]
    ranks = baskets.map_labels(lambda some: find_labels(ranked, some.tolist()), len(ranked))
    return np.where(ranks < 0, len(ranked), ranks)
