"""Itemsets and rules that a caller hands in, to be applied to other transactions."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oclfim.api.sources import settings_of
from oclfim.association import RuleTable
from oclfim.core.errors import UsageError
from oclfim.core.families import Block
from oclfim.core.labels import Labels
from oclfim.core.ragged import ItemLists
from oclfim.read import ReadOptions, ReadSettings, read
from oclfim.results import ItemsetTables
from oclfim.runtime.job import Job
from oclfim.write.loading import SavedItemsets, load_rules, saved_kind

LISTED_BYTES = 48  # for each item of a plain list of itemsets, at the peak of sorting it


@dataclass(frozen=True)
class GivenItemsets:
    """Each itemset comes once, with its items rising, and none optional. Their counts mean nothing."""

    labels: Labels
    blocks: Callable[[], Iterator[Block]]
    settings: ReadSettings | None  # how the transactions that they came from were read


def given_rules(rules: Any, job: Job) -> RuleTable:
    if isinstance(rules, RuleTable):
        return rules
    if rules is None:
        raise UsageError("say which rules to use: pass --rules, with a file that `oclfim rules -o` wrote.")
    return load_rules(rules, budget=job.budget)


def given_itemsets(itemsets: Any, job: Job) -> GivenItemsets:
    """From itemsets, rules, a file of either, or anything that `mine` reads. A rule stands for both its sides."""
    kind = saved_kind(itemsets) if isinstance(itemsets, str | os.PathLike) else None
    held: ItemsetTables | SavedItemsets
    if isinstance(itemsets, ItemsetTables):
        held = itemsets
    elif kind == "itemsets":
        held = SavedItemsets(itemsets, job, need_counts=False)
    elif kind == "rules" or isinstance(itemsets, RuleTable):
        rules = given_rules(itemsets, job)
        return distinct(rules.block.as_splits().itemsets, rules.labels, settings_of(rules.summary))
    else:
        return _listed(itemsets, job)
    return GivenItemsets(held.labels, held.blocks, settings_of(held.summary))


def distinct(lists: ItemLists, labels: Labels, settings: ReadSettings | None) -> GivenItemsets:
    """Shortest first, and then by label."""
    tables = ItemsetTables.from_arrays(lists, labels, np.zeros(len(lists), np.int64), 1)
    return GivenItemsets(tables.labels, tables.blocks, settings)


def _listed(source: Any, job: Job) -> GivenItemsets:
    reading, parts = read(source, ReadOptions(), job), []
    with job.budget.lease() as lease:
        for batch in reading.batches:
            lease.add(LISTED_BYTES * len(batch.codes), f"{reading.name}: these itemsets", "list fewer")
            parts.append(ItemLists(batch.offsets, batch.codes.copy()))
        whole = ItemLists.joined(parts)
        codes, items = np.unique(whole.items, return_inverse=True)
        return distinct(ItemLists(whole.offsets, items.astype(np.uint32)), reading.labels(codes), None)
