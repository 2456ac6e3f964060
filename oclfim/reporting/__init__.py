"""The report, and its plots as Plotly figures. The package is not called `report`, which is the function's name."""

from oclfim.reporting.graph import rule_graph
from oclfim.reporting.page import Report
from oclfim.reporting.plots import item_frequencies, itemsets_by_length, rule_scatter

__all__ = ["Report", "item_frequencies", "itemsets_by_length", "rule_graph", "rule_scatter"]
