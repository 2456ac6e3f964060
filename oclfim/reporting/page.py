"""The report: its contents, and one HTML page that holds them and needs nothing else."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oclfim.association import RuleSummary, RuleTable
from oclfim.core.arrays import Vector
from oclfim.core.labels import label_texts
from oclfim.reporting.frame import asset, document, refuse_other_formats
from oclfim.reporting.graph import rule_graph
from oclfim.reporting.plots import item_frequencies, itemsets_by_length, rule_scatter
from oclfim.reporting.style import LIFT_COLORS
from oclfim.results import Counts, ItemsetTables, Summary
from oclfim.results.summary import reading_text
from oclfim.runtime.files import open_output

ALWAYS_SHOWN = ("support", "confidence", "lift")  # the page works these out from the counts
SCRIPTS = ("elements", "words", "rules", "sentences", "picker", "table", "plots", "scatter", "workbook", "page")


class Page:
    """Something that can be saved as a page."""

    def encoded(self) -> bytes:
        raise NotImplementedError

    def html(self) -> str:
        return self.encoded().decode()

    def save(self, path: Any) -> None:
        """Write the page to a path or a binary file."""
        refuse_other_formats(path)
        with open_output(path) as file:
            file.write(self.encoded())


@dataclass(frozen=True, repr=False)
class Report(Page):
    """What `oclfim.report` found. `plots` has its Plotly figures, and `save` writes its page."""

    title: str
    items: ItemsetTables  # the frequent ones, in the order of the rules' labels
    lengths: Counts
    rules: RuleTable  # those that the page holds, best first
    left_totals: Vector  # for each item, how many of all the rules have it in their antecedent
    right_totals: Vector
    by: str
    summary: RuleSummary  # counts all the rules
    conditions: tuple[str, ...] = ()

    @functools.cached_property
    def plots(self) -> dict[str, Any]:
        return {
            "items": item_frequencies(self.items),
            "lengths": itemsets_by_length(self.lengths),
            "scatter": rule_scatter(self.rules, self.by, self.summary.rules),
            "graph": rule_graph(self.rules, self.by),
        }

    def encoded(self) -> bytes:
        return _page_of([(None, self)])

    def __repr__(self) -> str:
        return f"<Report: {self.summary}>"


class GroupReports(Page, Mapping[str, Report]):
    """Each group's `Report`, by its name. `save` writes one page for all, on which the reader picks a group."""

    def __init__(self, reports: Mapping[str, Report], summary: Summary) -> None:
        self._reports, self.summary = reports, summary

    def __getitem__(self, group: Any) -> Report:
        return self._reports[group]

    def __iter__(self) -> Iterator[str]:
        return iter(self._reports)

    def __len__(self) -> int:
        return len(self._reports)

    def encoded(self) -> bytes:
        return _page_of(list(self.items()))

    def __repr__(self) -> str:
        return f"<GroupReports: {self.summary}>"


def _page_of(groups: Sequence[tuple[str | None, Report]]) -> bytes:
    """A report that is of no group has the name None."""
    first = groups[0][1]
    data = {
        "groups": [_as_json(name, report) for name, report in groups],
        "measures": first.rules.measures,
        "by": first.by,
        "liftColours": LIFT_COLORS,
    }
    scripts = [asset(f"{name}.js") for name in SCRIPTS]
    return document(first.title, asset("page.html"), data, scripts, asset("page.css"))


def _as_json(name: str | None, report: Report) -> dict[str, Any]:
    """A group, as rules.js reads it."""
    about = report.summary
    threshold = f"min count {about.min_count:,} ({100 * about.min_count / max(1, about.transactions):.3g}%)"
    return {
        "name": name,
        "transactions": about.transactions,
        "minCount": about.min_count,
        "reading": reading_text(about.layout, about.transactions, about.items, about.skipped),
        "conditions": ", ".join([threshold, *report.conditions]),
        "notes": about.notes,
        "labels": label_texts(report.items.labels),
        "counts": report.items.tables[1][1].tolist(),
        "itemsets": report.lengths.total,
        "lengths": dict(report.lengths),
        "total": about.rules,
        "totals": {"left": report.left_totals.tolist(), "right": report.right_totals.tolist()},
        "rules": _columns(report.rules),
    }


def _columns(rules: RuleTable) -> dict[str, Callable[[], list[Any]]]:
    items = np.arange(len(rules.labels))
    others = [name for name in rules.measures if name not in ALWAYS_SHOWN]
    return {
        "left": lambda: rules.antecedents.objects(items).tolist(),
        "right": lambda: rules.consequents.objects(items).tolist(),
        "count": rules.counts.tolist,
        "leftCount": rules.antecedent_counts.tolist,
        "rightCount": rules.consequent_counts.tolist,
        **{name: functools.partial(_short_values, rules, name) for name in others},
    }


def _short_values(rules: RuleTable, measure: str) -> list[float | None]:
    """Six digits keep the page small. JSON has no infinity, so that is null."""
    return [float(f"{value:.6g}") if math.isfinite(value) else None for value in rules.measure(measure).tolist()]
