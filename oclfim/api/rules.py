"""`oclfim.rules`."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any, Literal, overload

from oclfim.api.collect import collect, holds_subsets
from oclfim.api.mining import Target, open_miner
from oclfim.api.origins import changed, reopen
from oclfim.api.sources import summarise
from oclfim.association import RuleOptions, Rules, RuleSummary
from oclfim.association.choose import Chooser
from oclfim.association.options import NO_LIMIT
from oclfim.association.recount import Recount, counter, has_every_subset
from oclfim.association.splits import Plan
from oclfim.association.table import SubsetTable
from oclfim.core.errors import UsageError
from oclfim.core.options import flag, names, option, pick, refuse_unknown
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions
from oclfim.results import Counts, Itemsets, Summary
from oclfim.results.origin import paths_of
from oclfim.runtime.job import Resources, open_job
from oclfim.search import Miner, Query
from oclfim.write.output import Output, write_counts
from oclfim.write.rules import RuleStream, write_rules


@dataclasses.dataclass(frozen=True)
class Mined:
    """Rules from itemsets that were mined before."""

    itemsets: Any = option(None, "make the rules from these saved itemsets", metavar="FILE")
    transactions: int | None = option(None, "how many they were counted in, if the file does not say", metavar="N")


RULES_OPTIONS = (Threshold, RuleOptions, Query, Mined, Output, ReadOptions, Resources)
Opened = tuple[Chooser, Callable[[], Summary]]


@overload
def rules(source: Any = None, *, count: Literal[True], **options: Any) -> Counts: ...
@overload
def rules(source: Any = None, *, output: Target, **options: Any) -> RuleSummary: ...
@overload
def rules(source: Any = None, **options: Any) -> Rules: ...
def rules(
    source: Any = None, *, store: Any = None, itemsets: Any = None, **options: Any
) -> Rules | Counts | RuleSummary:
    """Find the association rules of `source`, of the saved `store`, or of `itemsets` that were mined before.

    The keywords are the options of `oclfim rules`. `itemsets` is an `Itemsets`, or the path of saved ones; a
    `source` or a `store` beside it says where to count the subsets that it lacks.

    Returns the rules. With `count=True` it returns only how many there are of each length. With `output`,
    a path or a binary file, it streams them there and returns the summary.

    >>> [rule[:3] for rule in rules([["tea", "jam"], ["tea"]], min_count=1, min_confidence=1)]
    [(('jam',), ('tea',), 1)]
    """
    refuse_unknown(options, *RULES_OPTIONS)
    wanted, output = pick(RuleOptions, options), pick(Output, options)
    if itemsets is None and _names_saved_itemsets(source, options):
        source, itemsets = None, paths_of(source)[0]
    if itemsets is None:
        opener = _from_transactions(source, store, wanted, options)
    else:
        opener = _from_itemsets(itemsets, source, store, wanted, options)
    with output.open(source, itemsets, options.get("weights")) as file, opener as (chooser, about):
        return _deliver(chooser, about, output, file)


def _deliver(chooser: Chooser, about: Callable[[], Summary], output: Output, file: IO[bytes] | None) -> Any:
    job, plan, wanted = chooser.job, chooser.plan, chooser.plan.options
    format = output.format_for(about().layout)

    def summary(found: int) -> RuleSummary:
        mined = RuleSummary(**vars(about()), rules=found, tests=chooser.tests)
        notes = *mined.notes, *(f"no itemset holds {label!r}. Check its spelling." for label in plan.absent)
        seconds, profile = time.perf_counter() - job.monitor.started, job.monitor.profile
        return dataclasses.replace(mined, itemsets=chooser.itemsets, seconds=seconds, notes=notes, profile=profile)

    if output.count:
        by_length = chooser.count()
        counts = Counts(by_length, summary(sum(by_length.values())))
        if file is not None:
            write_counts(file, counts)
        return counts
    if file is not None and not (output.sort or wanted.by):
        stream = RuleStream(
            chooser.splits, chooser.blocks, plan.labels, wanted.measures, plan.transactions, chooser.tests
        )
        return summary(write_rules(file, stream, format, job))
    collected = Rules(chooser.collect(), plan.labels, wanted.measures, summary(0))
    if file is None:
        return collected
    collected.write(file, format, job)
    return summary(len(collected))


@contextlib.contextmanager
def _from_transactions(source: Any, store: Any, wanted: RuleOptions, options: Mapping[str, Any]) -> Iterator[Opened]:
    with open_miner(source, store, options) as miner:
        job, opened, query = miner.job, miner.store, miner.query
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
        yield chooser, lambda: summarise(job, opened, miner.min_count, 0)


@contextlib.contextmanager
def _from_itemsets(
    itemsets: Any, source: Any, store: Any, wanted: RuleOptions, options: Mapping[str, Any]
) -> Iterator[Opened]:
    from oclfim.api.lookups import find_items  # these two are slow to import, and mining needs neither
    from oclfim.api.saving import load

    for name in names(Query):
        if name in options:
            raise UsageError(f"{flag(name)} says how to mine, and these itemsets are already mined. Leave it out.")
    given = itemsets if isinstance(itemsets, Itemsets) else load(itemsets, transactions=options.get("transactions"))
    frequent = _frequent(given, pick(Threshold, options))
    plan = Plan(wanted, frequent.labels, frequent.transactions)
    about = lambda: dataclasses.replace(frequent.summary, notes=())  # noqa: E731
    if frequent.complete or has_every_subset(frequent):
        with open_job(pick(Resources, options)) as job:
            yield Chooser(job, SubsetTable(job, frequent.blocks(), plan), plan), about
        return
    with reopen(given, source, store, options) as (job, opened):
        items = find_items(opened.catalog, frequent.labels)
        count_rows = counter(job, opened, items)
        for table, counts in frequent.tables.values():
            if (items[table] < 0).any() or (count_rows(table) != counts).any():
                raise changed(opened.catalog.name)
        yield Chooser(job, Recount(job, frequent, plan, opened, items), plan), about


def _frequent(itemsets: Itemsets, threshold: Threshold) -> Itemsets:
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
    return Itemsets(tables, itemsets.labels, dataclasses.replace(itemsets.summary, min_count=least), itemsets.complete)


def _names_saved_itemsets(source: Any, options: Mapping[str, Any]) -> bool:
    """Transactions need a threshold, so one file without any may be saved itemsets."""
    if pick(Threshold, options).given or "top_k" in options or len(paths := paths_of(source)) != 1:
        return False
    from oclfim.write.loading import saved_format

    return saved_format(paths[0]) is not None
