"""Plain tables of results, and what a job reports about itself. The public classes in `api` build on these."""

from oclfim.results.itemsets import ItemsetTables
from oclfim.results.summary import Counts, Summary

__all__ = ["Counts", "ItemsetTables", "Summary"]
