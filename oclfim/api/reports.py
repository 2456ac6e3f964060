"""`oclfim.report`."""

import dataclasses
import os
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from oclfim.api.collect import collect
from oclfim.api.mining import open_miner
from oclfim.association import RuleOptions, Rules, RuleSummary
from oclfim.association.choose import Chooser, RuleSource
from oclfim.association.recount import Recount
from oclfim.association.splits import Plan
from oclfim.association.table import SubsetTable
from oclfim.core.options import names, option, pick, refuse_unknown, settle, whole_number
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions
from oclfim.reporting import Report
from oclfim.reporting.plots import BEST_POINTS
from oclfim.reporting.selection import gather
from oclfim.results import Counts, Itemsets
from oclfim.results.origin import paths_of
from oclfim.runtime.job import Resources
from oclfim.search import Miner, Query
from oclfim.search.query import as_labels
from oclfim.write.output import Destination

ALWAYS_SHOWN = ("support", "confidence", "lift")
ALSO_SHOWN = ("leverage", "conviction")  # unless --measures names others


@dataclasses.dataclass(frozen=True)
class Page:
    """The page."""

    output: Any = option(None, "write the page to this file, which appears only when it is whole", "-o", metavar="FILE")
    title: str | None = option(None, "its heading (default: from the input's name)", metavar="TEXT")
    rows: int = option(5000, "the most rules in its table, best first (default: 5000)", metavar="N")

    def __post_init__(self) -> None:
        settle(self, rows=whole_number("rows", self.rows))


REPORT_OPTIONS = (Threshold, Page, RuleOptions, Query, ReadOptions, Resources)


def report(source: Any = None, *, store: Any = None, **options: Any) -> Report:
    """Mine `source` or the saved `store`, and report its items, itemsets and rules.

    The keywords are the options of `oclfim report`. With `output`, a path or a binary file, the page is written there.

    >>> list(report([["tea", "jam"], ["tea"]], min_count=1).plots)
    ['items', 'lengths', 'scatter', 'graph']
    """
    refuse_unknown(options, *REPORT_OPTIONS)
    page, wanted = pick(Page, options), pick(RuleOptions, options)
    with Destination(page.output).open(source, options.get("weights")) as file:
        with open_miner(source, store, options) as miner:
            made = _report(miner, wanted, page, _title(source, store), _conditions(options))
        if file is not None:
            file.write(made.encoded())
    return made


def _report(miner: Miner, wanted: RuleOptions, page: Page, title: str, conditions: tuple[str, ...]) -> Report:
    job, by, itemsets = miner.job, wanted.by or "lift", collect(miner)
    plan = Plan(wanted, itemsets.labels, itemsets.transactions)
    source: RuleSource
    if itemsets.complete:
        source = SubsetTable(job, itemsets.blocks(), plan)
    else:
        source = Recount(job, itemsets, plan, miner.store, miner.items)
    chooser = Chooser(job, source, plan)
    shown, total = gather(chooser, by, max(page.rows, BEST_POINTS), miner.min_count)

    notes = *itemsets.summary.notes, *(f"no itemset holds {label!r}. Check its spelling." for label in plan.absent)
    about = dataclasses.replace(itemsets.summary, notes=notes, seconds=time.perf_counter() - job.monitor.started)
    summary = RuleSummary(**vars(about), rules=total, tests=chooser.tests)
    others = wanted.measures if wanted.measures != RuleOptions().measures else ALSO_SHOWN
    measures = list(dict.fromkeys((*ALWAYS_SHOWN, *others, *wanted.bounds, by)))
    singles = np.arange(len(miner.items), dtype=np.uint32)[:, None], miner.store.catalog.counts[miner.items]
    items = Itemsets({1: singles}, itemsets.labels, itemsets.summary)
    lengths, rules = Counts(source.by_length, itemsets.summary), Rules(shown, plan.labels, measures, summary)
    return Report(page.title or title, items, lengths, rules, by, page.rows, summary, conditions)


def _title(source: Any, store: Any) -> str:
    files = [os.path.basename(os.path.abspath(path)) for path in paths_of(store or source) if path != "-"]
    named = f" in {files[0]}{f' and {len(files) - 1} more' if files[1:] else ''}" if files else ""
    return f"Itemsets and rules{named}"


def _conditions(options: Mapping[str, Any]) -> tuple[str, ...]:
    """The options that chose the itemsets and the rules, as the user gave them."""
    chosen = {name: options.get(name) for name in (*names(Query), *names(RuleOptions))}
    return tuple(
        name.replace("_", " ") + ("" if value is True else f" {' / '.join(map(str, as_labels(value)))}")
        for name, value in chosen.items()
        if value is not None and value is not False and name not in ("method", "measures", "by")
    )
