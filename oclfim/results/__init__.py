"""Results: blocks as they stream from a search, and what callers collect from them."""

from oclfim.core.families import Block, Tally
from oclfim.results.itemsets import Itemsets
from oclfim.results.summary import Counts, Summary

__all__ = ["Block", "Counts", "Itemsets", "Summary", "Tally"]
