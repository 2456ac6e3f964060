"""Itemsets and rules that a caller hands in, to be applied to other transactions."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from oclfim.api.groups.options import CHOICE, GroupChoice
from oclfim.api.sources import Source, settings_of
from oclfim.association import RuleTable
from oclfim.core.errors import UsageError
from oclfim.core.families import Block
from oclfim.core.labels import Labels
from oclfim.core.options import option, pick
from oclfim.core.ragged import ItemLists
from oclfim.core.records import record
from oclfim.read import ReadOptions, ReadSettings, read
from oclfim.results import ItemsetTables
from oclfim.results.frames import Tabular
from oclfim.runtime.job import Job
from oclfim.write.loading import SavedItemsets, SavedTable, rules_in, saved_kind

LISTED_BYTES = 48  # for each item of a plain list of itemsets, at the peak of sorting it


@dataclass(frozen=True)
class GivenItemsets:
    """Each itemset comes once, with its items rising, and none optional. Their counts mean nothing."""

    labels: Labels
    blocks: Callable[[], Iterator[Block]]
    settings: ReadSettings | None  # how the transactions that they came from were read


@record
class SavedGroupChoice(GroupChoice):
    """Which groups to use."""

    group: Any = option(
        None,
        f"the group of the saved rules or itemsets to use; with --store, only this group of the store, which {CHOICE}",
        action="append",
        metavar="NAME",
    )


def source_and_group(source: Any, options: Mapping[str, Any]) -> tuple[Source, str | None]:
    """The transactions, and the group of the saved results. `group` is about the store, if there is one."""
    groups = pick(GroupChoice, options).group
    if groups is None or options.get("store") is not None:
        return Source(source, options), None
    if len(groups) > 1:
        raise UsageError("without a --store, --group chooses one group of the saved rules or itemsets. Name only one.")
    return Source(source, {**options, "group": None}), groups[0]


def given_rules(rules: Any, job: Job, group: str | None = None) -> RuleTable:
    if rules is None:
        raise UsageError("say which rules to use: pass --rules, with a file that `oclfim rules -o` wrote.")
    _check_groups(rules, group, isinstance(rules, str | os.PathLike))
    return rules if isinstance(rules, RuleTable) else rules_in(SavedTable(rules, "rules", group, job.budget))


def given_itemsets(itemsets: Any, job: Job, group: str | None = None) -> GivenItemsets:
    """From itemsets, rules, a file of either, or anything that `mine` reads. A rule stands for both its sides."""
    kind = saved_kind(itemsets) if isinstance(itemsets, str | os.PathLike) else None
    _check_groups(itemsets, group, kind is not None)
    held: ItemsetTables | SavedItemsets
    if isinstance(itemsets, ItemsetTables):
        held = itemsets
    elif kind == "itemsets":
        held = SavedItemsets(itemsets, job, need_counts=False, group=group)
    elif kind == "rules" or isinstance(itemsets, RuleTable):
        rules = given_rules(itemsets, job, group)
        return distinct(rules.block.as_splits().itemsets, rules.labels, settings_of(rules.summary))
    else:
        return _listed(itemsets, job)
    return GivenItemsets(held.labels, held.blocks, settings_of(held.summary))


def distinct(lists: ItemLists, labels: Labels, settings: ReadSettings | None) -> GivenItemsets:
    """Shortest first, and then by label."""
    tables = ItemsetTables.from_arrays(lists, labels, np.zeros(len(lists), np.int64), 1)
    return GivenItemsets(tables.labels, tables.blocks, settings)


def _check_groups(given: Any, group: str | None, is_saved: bool) -> None:
    if isinstance(given, Tabular) and isinstance(given, Mapping):  # a `Grouped`, without the cost of its import
        raise UsageError(f"these are the results of groups. Pass one group's, as in found[{next(iter(given), '')!r}].")
    if group is not None and not is_saved:
        raise UsageError("--group chooses among the groups of a --store or of a file of results. Leave it out.")


def _listed(source: Any, job: Job) -> GivenItemsets:
    reading, parts = read(source, ReadOptions(), job), []
    with job.budget.lease() as lease:
        for batch in reading.batches:
            lease.add(LISTED_BYTES * len(batch.codes), f"{reading.name}: these itemsets", "list fewer")
            parts.append(ItemLists(batch.offsets, batch.codes.copy()))
        whole = ItemLists.joined(parts)
        codes, items = np.unique(whole.items, return_inverse=True)
        return distinct(ItemLists(whole.offsets, items.astype(np.uint32)), reading.labels(codes), None)
