"""The searches: which itemsets to count next, and by which kernel."""

from oclfim.search.lookup import count_itemsets
from oclfim.search.miner import Miner
from oclfim.search.query import Query
from oclfim.search.top_k import miner_for

__all__ = ["Miner", "Query", "count_itemsets", "miner_for"]
