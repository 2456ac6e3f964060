"""`oclfim.rules`."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Any

from oclfim.api.collect import collect, holds_subsets
from oclfim.api.delivery import deliver
from oclfim.api.named_items import KnownItems
from oclfim.api.origins import changed, reopen
from oclfim.api.public import delivers
from oclfim.api.rule_sets import Rules
from oclfim.api.sources import Inputs, Source, summarise
from oclfim.association import RuleOptions, RuleSummary
from oclfim.association.choose import Chooser
from oclfim.association.options import NO_LIMIT
from oclfim.association.recount import Recount, counter, find_items, has_every_subset
from oclfim.association.splits import Plan
from oclfim.association.table import SubsetTable
from oclfim.core.errors import UsageError
from oclfim.core.options import flag, keywords, names, option, pick
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions, ReadSettings
from oclfim.results import Counts, ItemsetTables, Summary
from oclfim.results.origin import paths_of
from oclfim.runtime.job import Resources, open_job
from oclfim.search import Miner, Query
from oclfim.write.output import Output
from oclfim.write.writer import Writer


@dataclasses.dataclass(frozen=True)
class Mined:
    """Rules from itemsets that were mined before."""

    itemsets: Any = option(None, "make the rules from these saved itemsets", metavar="FILE")
    transactions: int | None = option(None, "how many they were counted in, if the file does not say", metavar="N")


@keywords
class RulesKeywords(Threshold, RuleOptions, Query, Mined, Output, ReadOptions, Resources, Inputs): ...


@delivers(RulesKeywords, Rules, RuleSummary)
def rules(source: Any = None, **options: Any) -> Rules | Counts | Summary:
    """Find the association rules of `source`, of the saved `store`, or of `itemsets` that were mined before.

    The keywords are the options of `oclfim rules`. `itemsets` is an `Itemsets`, or the path of saved ones; a
    `source` or a `store` beside it says where to count the subsets that it lacks.

    Returns the rules. With `count=True` it returns only how many there are of each length. With `output`,
    a path or a binary file, it streams them there and returns the summary.

    >>> [rule[:3] for rule in rules([["tea", "jam"], ["tea"]], min_count=1, min_confidence=1)]
    [(('jam',), ('tea',), 1)]
    """
    if options.get("itemsets") is None and _names_saved_itemsets(source, options):
        source, options = None, options | {"itemsets": paths_of(source)[0]}
    named, wanted, output = Source(source, options), pick(RuleOptions, options), pick(Output, options)
    output = dataclasses.replace(output, sort=output.sort or wanted.by is not None)
    with output.open(named.paths) as file, open_rules(named, wanted) as found:
        return deliver(found, output, file)


class FoundRules:
    """A chooser's rules, as `Findings`. `mined` gives the summary of the itemsets that they come from."""

    def __init__(self, chooser: Chooser, mined: Callable[[], Summary]) -> None:
        self.job, self.chooser, self._mined = chooser.job, chooser, mined

    def count(self) -> dict[int, int]:
        return self.chooser.count()

    def collect(self) -> Rules:
        plan = self.chooser.plan
        return Rules(self.chooser.collect(), plan.labels, plan.options.measures, self.summary(0))

    def stream(self, writer: Writer | None, group: str | None) -> int:
        assert writer is not None, "rules are made on one rank"
        chooser, plan = self.chooser, self.chooser.plan
        writer.keep(self.summary(0))
        return writer.rules(
            chooser.splits(), plan.labels, plan.options.measures, plan.transactions, chooser.tests, group
        )

    def summary(self, found: int) -> RuleSummary:
        chooser, monitor = self.chooser, self.job.monitor
        mined = RuleSummary(**vars(self._mined()), rules=found, tests=chooser.tests)
        seconds, profile = time.perf_counter() - monitor.started, monitor.profile
        return dataclasses.replace(mined, itemsets=chooser.itemsets, seconds=seconds, profile=profile)


@contextlib.contextmanager
def open_rules(source: Source, wanted: RuleOptions) -> Iterator[FoundRules]:
    """The rules of the source's transactions, or of the itemsets that its keywords name."""
    if source.options.get("itemsets") is None:
        with source.miner() as miner:
            yield rules_of(miner, wanted)
    else:
        with _from_itemsets(source, wanted) as found:
            yield found


def rules_of(miner: Miner, wanted: RuleOptions) -> FoundRules:
    job, opened, query = miner.job, miner.store, miner.query
    wanted = KnownItems.of(opened.catalog, miner.min_count).resolved(wanted, job.notes)
    longest = min(wanted.max_antecedent + wanted.max_consequent, query.max_length or NO_LIMIT)
    with_subsets = dataclasses.replace(query, min_length=1, max_length=longest if longest < NO_LIMIT else None)
    if holds_subsets(with_subsets):
        if with_subsets != query:
            miner = Miner(job, opened, with_subsets, miner.min_count)
        plan = Plan(wanted, miner.labels, opened.catalog.transactions, query.min_length)
        with contextlib.closing(miner.blocks()) as blocks:
            chooser = Chooser(job, SubsetTable(job, blocks, plan), plan)
    else:
        itemsets = collect(miner)
        plan = Plan(wanted, itemsets.labels, itemsets.transactions)
        chooser = Chooser(job, Recount(job, itemsets, plan, opened, miner.items), plan)
    return FoundRules(chooser, lambda: summarise(job, opened, miner.min_count, 0))


@contextlib.contextmanager
def _from_itemsets(source: Source, wanted: RuleOptions) -> Iterator[FoundRules]:
    from oclfim.write.loading import load_itemsets  # slow to import, and mining does not need it

    options, mined = source.options, pick(Mined, source.options)
    for name in names(Query):
        if name in options:
            raise UsageError(f"{flag(name)} says how to mine, and these itemsets are already mined. Leave it out.")
    is_held = isinstance(mined.itemsets, ItemsetTables)
    given = mined.itemsets if is_held else load_itemsets(mined.itemsets, mined.transactions)
    frequent = _frequent(given, pick(Threshold, options))
    notes: list[str] = []
    known = KnownItems(lambda: frequent.labels, ReadSettings.from_json(dict(frequent.summary.settings)))
    plan = Plan(known.resolved(wanted, notes), frequent.labels, frequent.transactions)
    about = lambda: dataclasses.replace(frequent.summary, notes=tuple(notes))  # noqa: E731
    if frequent.complete or has_every_subset(frequent):
        with open_job(pick(Resources, options)) as job:
            yield FoundRules(Chooser(job, SubsetTable(job, frequent.blocks(), plan), plan), about)
        return
    with reopen(given, source) as (job, opened):
        items = find_items(opened.catalog, frequent.labels)
        count_rows = counter(job, opened, items)
        for table, counts in frequent.tables.values():
            if (items[table] < 0).any() or (count_rows(table) != counts).any():
                raise changed(opened.catalog.name)
        yield FoundRules(Chooser(job, Recount(job, frequent, plan, opened, items), plan), about)


def _frequent(itemsets: ItemsetTables, threshold: Threshold) -> ItemsetTables:
    """Those that meet a further threshold, and at least occur."""
    least, mined_at = threshold.count_for(itemsets.transactions), itemsets.summary.min_count
    if threshold.given and least < mined_at and itemsets.summary.layout != "itemsets":
        raise UsageError(f"these itemsets were mined at min count {mined_at:,}, and lack rarer ones. Mine again.")
    if least <= mined_at:
        return itemsets
    kept = {
        length: (table[counts >= least], counts[counts >= least]) for length, (table, counts) in itemsets.tables.items()
    }
    tables = {length: pair for length, pair in kept.items() if len(pair[1])}
    return ItemsetTables(
        tables, itemsets.labels, dataclasses.replace(itemsets.summary, min_count=least), itemsets.complete
    )


def _names_saved_itemsets(source: Any, options: dict[str, Any]) -> bool:
    """Transactions need a threshold, so one file without any may be saved itemsets."""
    if pick(Threshold, options).given or "top_k" in options or len(paths := paths_of(source)) != 1:
        return False
    from oclfim.write.loading import saved_kind

    return saved_kind(paths[0]) == "itemsets"
