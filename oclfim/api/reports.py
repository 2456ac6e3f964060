"""`oclfim.report`."""

import dataclasses
import os
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from oclfim.api.groups.options import Grouping, by_group
from oclfim.api.public import takes
from oclfim.api.report_advice import advice
from oclfim.api.rule_sets import Rules
from oclfim.api.rules import rules_of
from oclfim.api.sources import Inputs, Source
from oclfim.association import RuleOptions
from oclfim.core.labels import as_labels
from oclfim.core.options import keywords, names, option, pick, settle, whole_number
from oclfim.core.records import record
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions
from oclfim.reporting.frame import refuse_other_formats
from oclfim.reporting.page import ALWAYS_SHOWN, GroupReports, Report
from oclfim.reporting.selection import select
from oclfim.results import Counts, ItemsetTables
from oclfim.results.origin import paths_of
from oclfim.runtime.budget import Lease
from oclfim.runtime.files import open_if_named
from oclfim.runtime.job import Resources
from oclfim.search import Miner, Query

ALSO_SHOWN = ("leverage", "conviction")  # unless --measures names others
PAGE_BYTES_PER_RULE, PAGE_BYTES_PER_ITEM = 400, 250  # at the peak of making the page: as Python's objects and then text


@record
class PageOptions:
    """The page."""

    output: Any = option(None, "write the page to this file, which appears only when it is whole", "-o", metavar="FILE")
    title: str | None = option(None, "its heading (default: from the input's name)", metavar="TEXT")
    rows: int = option(20000, "hold so many of the best rules, and each item's best too (default: 20000)", metavar="N")

    def __post_init__(self) -> None:
        settle(self, rows=whole_number("rows", self.rows))
        refuse_other_formats(self.output)


@keywords
class ReportKeywords(Threshold, PageOptions, RuleOptions, Query, Grouping, ReadOptions, Resources, Inputs): ...


@takes(ReportKeywords)
def report(source: Any = None, **options: Any) -> Any:
    """Mine `source` or the saved `store`, and report its items, itemsets and rules.

    The keywords are the options of `oclfim report`. With `output`, a path or a binary file, the page is written there.

    Returns a `Report`; with `group_by` or `each_group`, a mapping from each group's name to its own.

    >>> list(report([["tea", "jam"], ["tea"]], min_count=1).plots)
    ['items', 'lengths', 'scatter', 'graph']
    """
    named, page, wanted = Source(source, options), pick(PageOptions, options), pick(RuleOptions, options)
    with open_if_named(page.output, named.paths) as file:
        if by_group(options):
            return _report_groups(named, wanted, page, file)
        with named.miner() as miner, miner.job.budget.lease() as lease:
            made = _report(named, miner, wanted, page)
            _make_room_for(made, lease)
            if file is not None:
                file.write(made.encoded())
            return made


def _report_groups(source: Source, wanted: RuleOptions, page: PageOptions, file: IO[bytes] | None) -> GroupReports:
    from oclfim.api.groups.grouped import Grouped  # a report without groups does not pay for these imports
    from oclfim.api.groups.opening import open_groups

    reports = {}
    with open_groups(source) as groups, groups.job.budget.lease() as lease:
        for name, miner in groups.miners(wanted):
            with groups.naming(name):
                reports[name] = _report(source, miner, wanted, page, len(groups))
            _make_room_for(reports[name], lease)
        summary = groups.summary().of(own.summary for own in reports.values())
        made = GroupReports(Grouped(reports, summary), summary)
        if file is not None:
            file.write(made.encoded())
    return made


def _make_room_for(made: Report, lease: Lease) -> None:
    nbytes = PAGE_BYTES_PER_RULE * len(made.rules) + PAGE_BYTES_PER_ITEM * len(made.items)
    lease.add(nbytes, "the page", "lower --rows, or raise a threshold")


def _report(source: Source, miner: Miner, wanted: RuleOptions, page: PageOptions, groups: int = 1) -> Report:
    found, by = rules_of(miner, wanted), wanted.by or "lift"
    chosen = select(found.chooser, by, page.rows, miner.min_count, groups)
    summary = found.summary(chosen.total)
    if not chosen.total:
        summary = dataclasses.replace(summary, notes=(advice(source, miner, wanted), *summary.notes))

    others = ALSO_SHOWN if source.options.get("measures") is None else wanted.measures
    tested = () if wanted.max_fdr is None else ("p_value",)
    measures = list(dict.fromkeys((*ALWAYS_SHOWN, *others, *wanted.bounds, *tested, by)))
    singles = np.arange(len(miner.items), dtype=np.uint32)[:, None], miner.store.catalog.counts[miner.items]
    shortest = miner.query.min_length  # shorter itemsets may have been mined too, for their counts
    by_length = {length: number for length, number in found.chooser.by_length.items() if length >= shortest}
    return Report(
        title=page.title or _title(source),
        items=ItemsetTables({1: singles}, miner.labels, summary),
        lengths=Counts(by_length, summary),
        rules=Rules(chosen.rules, miner.labels, measures, summary),
        left_totals=chosen.left_totals,
        right_totals=chosen.right_totals,
        by=by,
        summary=summary,
        conditions=_conditions(source.options),
    )


def _title(source: Source) -> str:
    paths = paths_of(source.store or source.given)
    files = [os.path.basename(os.path.abspath(path)) for path in paths if path != "-"]
    named = f" in {files[0]}{f' and {len(files) - 1} more' if files[1:] else ''}" if files else ""
    return f"Itemsets and rules{named}"


def _conditions(options: Mapping[str, Any]) -> tuple[str, ...]:
    """The options that chose the transactions, the itemsets and the rules, as the user gave them."""
    chosen = {name: options.get(name) for name in ("where", "group", *names(Query), *names(RuleOptions))}
    return tuple(
        name.replace("_", " ") + ("" if value is True else f" {' / '.join(map(str, as_labels(value)))}")
        for name, value in chosen.items()
        if value is not None and value is not False and name not in ("method", "measures", "by")
    )
