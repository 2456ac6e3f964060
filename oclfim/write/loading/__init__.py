"""Read back the itemsets and the rules that oclfim has written, in any format.

sniffing.py   what a file is, from its content
tables.py     its rows, in pieces, with the labels numbered by lists.py
itemsets.py, rules.py   results from those pieces
"""

from oclfim.write.loading.itemsets import SavedItemsets, load_itemsets
from oclfim.write.loading.rules import load_rules
from oclfim.write.loading.sniffing import saved_kind

__all__ = ["SavedItemsets", "load_itemsets", "load_rules", "saved_kind"]
