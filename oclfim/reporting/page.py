"""The report: its contents, and one HTML page that holds them and needs nothing else."""

import functools
import html
import importlib.resources
import json
import math
import string
from dataclasses import dataclass
from typing import Any

from plotly.offline import get_plotlyjs

from oclfim.association import Rules, RuleSummary
from oclfim.core.labels import label_texts
from oclfim.reporting.graph import rule_graph
from oclfim.reporting.plots import item_frequencies, itemsets_by_length, rule_scatter
from oclfim.results import Counts, Itemsets
from oclfim.results.summary import plural, reading_text
from oclfim.runtime.files import open_output


@dataclass(frozen=True, repr=False)
class Report:
    """What `oclfim.report` found. `plots` has its Plotly figures, and `save` writes its page."""

    title: str
    items: Itemsets  # the frequent ones
    lengths: Counts
    rules: Rules  # those that the plots or the table show, best first
    by: str
    rows: int  # the most that the table holds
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

    def html(self) -> str:
        about, listed = self.summary, self.rules[: self.rows]
        figures = {name: json.loads(plot.to_json()) for name, plot in self.plots.items()}
        data = json.dumps({"plots": figures, "columns": _columns(listed)}, allow_nan=False, separators=(",", ":"))
        threshold = f"min count {about.min_count:,} ({100 * about.min_count / about.transactions:.3g}%)"
        reading = reading_text(about.layout, about.transactions, about.items, about.skipped)
        totals = {"transactions": about.transactions, "frequent items": len(self.items)}
        totals |= {"itemsets": self.lengths.total, "rules": about.rules}
        return string.Template(_asset("page.html")).substitute(
            title=html.escape(self.title),
            conditions=html.escape(f"Read as {reading}. Mined with {', '.join([threshold, *self.conditions])}."),
            notes="".join(f'<p class="note">{html.escape(note)}</p>' for note in about.notes),
            totals="".join(f"<div><b>{number:,}</b>{name}</div>" for name, number in totals.items()),
            listed=self._listed(len(listed)),
            style=_asset("page.css"),
            plotly=get_plotlyjs(),
            data=data.replace("<", "\\u003c"),  # or a label could end the script element
            script=_asset("page.js"),
        )

    def save(self, path: Any) -> None:
        """Write the page to a path or a binary file."""
        with open_output(path) as file:
            file.write(self.encoded())

    def encoded(self) -> bytes:
        return self.html().encode(errors="replace")  # a file's name may not be text

    def _listed(self, rows: int) -> str:
        if not self.summary.rules:
            return "No rule meets the thresholds. Lower them, and run again."
        if rows == self.summary.rules:
            return f"All {plural(rows, 'rule')}, best first by {self.by}."
        return (
            f"The best {rows:,} of {self.summary.rules:,} rules by {self.by}. Sorting and filtering see only these; "
            "raise --rows for more, or list them all with oclfim rules."
        )

    def __repr__(self) -> str:
        return f"<Report: {self.summary}>"


def _columns(rules: Rules) -> dict[str, list[Any]]:
    """JSON has no infinity, so that is null."""
    labels = rules.labels.astype(object)
    labels[:] = label_texts(labels)
    sides = {"antecedent": rules.antecedents, "consequent": rules.consequents}
    columns = {name: side.objects(labels).tolist() for name, side in sides.items()} | {"count": rules.counts.tolist()}
    for name in rules.measures:
        columns[name] = [value if math.isfinite(value) else None for value in rules.measure(name).tolist()]
    return columns


def _asset(name: str) -> str:
    return importlib.resources.files(__package__).joinpath(name).read_text("utf-8")
