"""`rules` with a separate answer for each group."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from oclfim.api.groups.answers import deliver_each
from oclfim.api.groups.grouped import Grouped, GroupsSummary
from oclfim.api.groups.opening import OpenGroups, open_groups
from oclfim.api.named_items import KnownItems
from oclfim.api.rules import FoundRules, rules_of
from oclfim.api.sources import Source, summarise
from oclfim.association import RuleOptions
from oclfim.association.choose import Chooser
from oclfim.association.groups import BundleRules, GroupSplitter
from oclfim.association.options import NO_LIMIT
from oclfim.core.errors import UsageError
from oclfim.search.groups import GroupMiner, TooMany
from oclfim.write.output import Output


def rules(source: Source, wanted: RuleOptions, output: Output) -> Grouped[Any] | GroupsSummary:
    if source.options.get("itemsets") is not None:
        raise UsageError("these itemsets are already mined, and have no groups. Name the transactions instead.")
    with output.open(source.paths) as file, open_groups(source) as groups:
        return deliver_each(groups, rules_by_group(groups, wanted), output, file)


def rules_by_group(groups: OpenGroups, wanted: RuleOptions) -> Iterator[tuple[str, FoundRules]]:
    """The small groups of a bundle have their rules made together."""
    resolved = KnownItems.of(groups.store.catalog, 1).resolved(wanted, [])
    longest, answer, shared = wanted.max_antecedent + wanted.max_consequent, None, None
    for name, miner in groups.miners(wanted, longest=longest if longest < NO_LIMIT else None):
        with groups.naming(name):
            if isinstance(miner, GroupMiner) and miner.answer is not answer:
                answer, shared = miner.answer, None
                with contextlib.suppress(TooMany):
                    shared = BundleRules(answer, resolved)
            if isinstance(miner, GroupMiner) and shared is not None:
                chooser = Chooser(GroupSplitter(shared, miner), miner.store.catalog.longest)
                mined = functools.partial(summarise, miner.job, miner.store, miner.min_count, 0)
                found = FoundRules(chooser, functools.cache(mined))
            else:
                found = rules_of(miner, wanted)
        yield name, found
