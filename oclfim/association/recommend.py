"""Rank the items that rules suggest for baskets. See cl/association/recommend.cl."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from oclfim.association.baskets import read_whole
from oclfim.association.block import RuleBlock
from oclfim.association.measures import MEASURES, sign_of
from oclfim.core.arrays import Vector, offsets_of, portions, ranges, run_offsets, run_sums
from oclfim.core.labels import Labels, find_labels
from oclfim.core.options import one_of, pick, refuse_unknown, whole_number
from oclfim.core.ragged import ItemLists, row_order
from oclfim.read import ReadOptions
from oclfim.results.frames import Columns, Tabular
from oclfim.runtime.job import Job, Resources, open_job

RULES_PER_LAUNCH = 1 << 27  # that a basket may have to try


class Recommendations(Tabular):
    """For each basket, a list of (label, score), best first. As a frame, it has a row per suggestion.

    `items` lists each basket's suggestions. `scores`, and `rules`, the index of the rule behind each, lie alike.
    """

    def __init__(self, items: ItemLists, labels: Labels, scores: Vector, rules: Vector) -> None:
        self.items, self.labels, self.scores, self.rules = items, labels, scores, rules

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, basket: int) -> list[tuple[Any, float]]:
        basket = range(len(self))[basket]
        own = slice(*self.items.offsets[basket : basket + 2])
        return list(zip(self.labels[self.items.items[own]].tolist(), self.scores[own].tolist(), strict=True))

    def __iter__(self) -> Iterator[list[tuple[Any, float]]]:
        pairs = zip(self.labels[self.items.items].tolist(), self.scores.tolist(), strict=True)
        return map(list, map(itertools.islice, itertools.repeat(pairs), self.items.sizes.tolist()))

    def columns(self, rows: int | None = None) -> Columns:
        sizes = self.items.sizes
        return {
            "basket": np.repeat(np.arange(len(self)), sizes)[:rows],
            "rank": ranges(1, sizes)[:rows],
            "item": self.labels[self.items.items[:rows]],
            "score": self.scores[:rows].copy(),
            "rule": self.rules[:rows],
        }

    def __repr__(self) -> str:
        return f"<Recommendations: {len(self.scores):,} for {len(self):,} baskets>"


def recommend(
    rules: RuleBlock, labels: Labels, source: Any, k: int, by: str, options: Mapping[str, Any]
) -> Recommendations:
    refuse_unknown(options, ReadOptions, Resources)
    one_of("by", by, MEASURES)
    k, scores = min(whole_number("k", k), max(1, len(labels))), rules.evidence.values(by)
    order = np.lexsort((-rules.evidence.counts, -sign_of(by) * scores))
    with open_job(pick(Resources, options)) as job:
        baskets, their_labels = read_whole(source, pick(ReadOptions, options), job)
        baskets = baskets.as_sets(find_labels(labels, their_labels.tolist()))
        sizes, suggestions = _suggestions(job, rules, order, baskets, len(labels), k)
    behind = order[suggestions >> 32]
    return Recommendations(ItemLists(offsets_of(sizes), suggestions.astype(np.uint32)), labels, scores[behind], behind)


def _suggestions(
    job: Job, rules: RuleBlock, order: Vector, baskets: ItemLists, items: int, k: int
) -> tuple[Vector, Vector]:
    """How many there are for each basket, and all of them end to end. `order` lists the rules from the best."""
    queue, (partners, filed) = job.queue(), _file(rules.antecedents, order, np.bincount(baskets.items, minlength=items))
    left, right = (side[order[filed.items]] for side in (rules.antecedents, rules.consequents))
    lists = baskets, left, right, partners, filed
    arguments = [array for own in lists for array in (queue.put(own.offsets), queue.put(own.items, np.uint32))]
    bits = np.uint64(1) << (left.items % 64).astype(np.uint8)
    arguments.append(queue.put(np.bitwise_or.reduceat(bits, left.offsets[:-1])))
    work = run_sums(np.diff(filed.offsets[partners.offsets])[baskets.items], baskets.offsets) + 16 * k
    sizes, suggestions = np.empty(len(baskets), np.int64), [np.empty(0, np.int64)]
    for first, end in portions(offsets_of(work), RULES_PER_LAUNCH):
        best = queue.scratch("best", (end - first) * k, np.int64)
        queue.run_each(
            queue.device.kernel("association/recommend", "recommend"), end - first, first, *arguments, k, best
        )
        found = queue.get(best, (end - first) * k).reshape(-1, k)
        sizes[first:end] = (found >= 0).sum(axis=1)
        suggestions.append(found[found >= 0])
    return sizes, np.concatenate(suggestions)


def _file(antecedents: ItemLists, order: Vector, counts: Vector) -> tuple[ItemLists, ItemLists]:
    """File each rule under the two items of its antecedent that have the lowest counts, or twice under its only one.

    Returns each rarest item's partners, and the rules of each such pair, as places in `order`.
    """
    by_count = np.argsort(counts).astype(np.uint32)
    ranks, starts = np.argsort(by_count).astype(np.int32)[antecedents.items], antecedents.offsets[:-1]
    rarest = np.minimum.reduceat(ranks, starts)
    ranks[ranks == np.repeat(rarest, antecedents.sizes)] = len(counts)
    second = np.minimum.reduceat(ranks, starts)
    pairs = by_count[np.column_stack((rarest, np.where(second < len(counts), second, rarest))).take(order, axis=0)]
    filed = row_order(pairs)
    offsets = run_offsets(pairs.view(np.int64)[filed, 0])
    items, partners = pairs[filed[offsets[:-1]]].T
    return ItemLists(offsets_of(np.bincount(items, minlength=len(counts))), partners), ItemLists(offsets, filed)
