"""Read back the itemsets and the rules that oclfim has written, in any format.

sniffing.py   what a file is, from its content
tables.py     its rows, in pieces, with the labels numbered by lists.py
itemsets.py, rules.py   results from those pieces
"""

from oclfim.write.loading.itemsets import SavedItemsets, itemsets_in
from oclfim.write.loading.rules import rules_in
from oclfim.write.loading.sniffing import saved_kind
from oclfim.write.loading.tables import SavedTable

__all__ = ["SavedItemsets", "SavedTable", "itemsets_in", "rules_in", "saved_kind"]
