"""`oclfim.recommend`."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from oclfim.api.baskets import Baskets, Meeting, UseSummary, open_baskets
from oclfim.api.delivery import write_table
from oclfim.api.given import SavedGroupChoice, given_rules, source_and_group
from oclfim.api.public import delivers
from oclfim.api.sources import Inputs, settings_of
from oclfim.association import MEASURES, RuleTable
from oclfim.association.baskets import Recommender
from oclfim.association.block import RuleBlock
from oclfim.core.arrays import Vector, ranges
from oclfim.core.columns import Coded, Picked, Table, joined_ids, picked
from oclfim.core.options import keywords, one_of, option, pick, settle, whole_number
from oclfim.core.ragged import ItemLists
from oclfim.core.records import record
from oclfim.read import ReadOptions
from oclfim.results.frames import Tabular
from oclfim.runtime.job import Job, Resources
from oclfim.write.output import TableDestination

BYTES_PER_SUGGESTION, BYTES_PER_BASKET = 40, 96  # at the peak of collecting them
FILE_COLUMNS = ("id", "rank", "item", "score", "antecedent")


@record
class RecommendOptions(Inputs):
    """What to suggest."""

    rules: Any = option(None, "a file that `oclfim rules -o` wrote", metavar="FILE")
    k: int = option(5, "the most items to suggest for one basket (default: 5)", "-k", metavar="K")
    by: str = option("confidence", "the measure that ranks them (default: confidence)", choices=MEASURES)

    def __post_init__(self) -> None:
        settle(self, k=whole_number("k", self.k))
        one_of("by", self.by, MEASURES)

    def recommender(self, rules: RuleTable, baskets: Baskets) -> tuple[Recommender, Meeting]:
        sides = rules.antecedents, rules.consequents
        meeting = baskets.meet(rules.labels, sides, settings_of(rules.summary))
        block = RuleBlock(meeting.sets(sides[0]), meeting.sets(sides[1]), rules.block.evidence)
        return Recommender(baskets.job, block, self.by, self.k, meeting.rarity), meeting


class Recommendations(Tabular):
    """For each basket, a list of (label, score), best first. As a frame, it has a row per suggestion.

    `ids` has each basket's own key, or else its position. `items` lists each basket's suggestions. `scores`, and
    `rules`, the index of the rule behind each, lie alike.
    """

    summary: UseSummary

    def __init__(self, ids: Vector, items: ItemLists, rules: Vector, source: RuleTable, rule_scores: Vector) -> None:
        self.ids, self.items, self.rules, self.scores = ids, items, rules, rule_scores[rules]
        self.labels, self._antecedents = source.labels, source.antecedents

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, basket: int) -> list[tuple[Any, float]]:
        basket = range(len(self))[basket]
        own = slice(*self.items.offsets[basket : basket + 2])
        return list(zip(self.labels[self.items.items[own]].tolist(), self.scores[own].tolist(), strict=True))

    def __iter__(self) -> Iterator[list[tuple[Any, float]]]:
        pairs = zip(self.labels[self.items.items].tolist(), self.scores.tolist(), strict=True)
        return map(list, map(itertools.islice, itertools.repeat(pairs), self.items.sizes.tolist()))

    def columns(self, rows: int | None = None) -> Table:
        sizes = self.items.sizes
        baskets = np.repeat(np.arange(len(self)), sizes)[:rows]
        return {
            "basket": baskets,
            "rank": ranges(1, sizes)[:rows],
            "item": Coded(self.items.items[:rows], self.labels),
            "score": self.scores[:rows].copy(),
            "rule": self.rules[:rows],
            "id": picked(self.ids, baskets),
            "antecedent": Picked(self.rules[:rows], self._antecedents),
        }

    def __repr__(self) -> str:
        return f"<Recommendations: {len(self.scores):,} for {len(self):,} baskets>"


@keywords
class RecommendKeywords(TableDestination, SavedGroupChoice, ReadOptions, Resources, RecommendOptions): ...


@delivers(RecommendKeywords, Recommendations, UseSummary)
def recommend(source: Any = None, rules: Any = None, **options: Any) -> Recommendations | UseSummary:
    """For each basket of `source`, or of the saved `store`, up to `k` items that it lacks, best first.

    `rules` is a `Rules` or the path of saved ones, and `source` is read as their own input was. An item's score is
    the best measure `by` of a rule that has it on the right, and whose left is in the basket. With `output`, the
    suggestions are streamed there, and the summary is returned.

    >>> from oclfim import rules
    >>> recommend({"ann": ["jam"]}, rules([["tea", "jam"], ["tea"]], min_count=1)).to_arrow()["id"].to_pylist()
    ['ann']
    """
    named, group = source_and_group(source, options | {"rules": rules})
    asked, output = pick(RecommendOptions, options), pick(TableDestination, options)
    with output.open(named.paths) as file, named.job() as job:
        given = given_rules(rules, job, group)
        with open_baskets(named, job, settings_of(given.summary)) as baskets:
            parts = _suggestions(baskets, given, asked)
            if file is None:
                made = _collected(parts, given, asked.by, job)
                made.summary = baskets.summary(len(given), len(made.rules), "suggestion")
                return made
            tables = ({name: columns[name] for name in FILE_COLUMNS} for columns in map(Recommendations.columns, parts))
            return baskets.summary(len(given), write_table(output, file, job, tables, given.labels), "suggestion")


def _suggestions(baskets: Baskets, rules: RuleTable, asked: RecommendOptions) -> Iterator[Recommendations]:
    """For runs of the baskets. There is always one."""
    (recommender, meeting), scores = asked.recommender(rules, baskets), rules.measure(asked.by)
    if not baskets.rows:
        yield Recommendations(np.empty(0, np.int64), ItemLists.joined([]), np.empty(0, np.int64), rules, scores)
    for piece in baskets:
        ids = piece.ids
        for items, behind in recommender.suggestions(piece.lists.as_sets(meeting.items)):
            yield Recommendations(ids[: len(items)], items, behind, rules, scores)
            ids = ids[len(items) :]


def _collected(parts: Iterable[Recommendations], rules: RuleTable, by: str, job: Job) -> Recommendations:
    held = []
    with job.budget.lease() as lease:
        for part in parts:
            nbytes = lease.nbytes + BYTES_PER_SUGGESTION * len(part.rules) + BYTES_PER_BASKET * len(part)
            lease.hold(nbytes, "the suggestions", "lower -k; or stream them to a file with --output")
            held.append((part.ids, part.items, part.rules))
        ids, items, behind = zip(*held, strict=True)
        held.clear()
        scores = rules.measure(by)
        return Recommendations(joined_ids(ids), ItemLists.joined(items), np.concatenate(behind), rules, scores)
