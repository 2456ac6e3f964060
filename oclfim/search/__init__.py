"""The searches: which itemsets to count next, and by which kernel."""

from oclfim.search.miner import Miner, count_itemsets, miner_for
from oclfim.search.query import Query

__all__ = ["Miner", "Query", "count_itemsets", "miner_for"]
