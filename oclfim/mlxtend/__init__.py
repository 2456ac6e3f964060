"""mlxtend's frequent-pattern interface, on oclfim's miner. Change the import, and nothing else."""

from oclfim.mlxtend.frequent_patterns import apriori, association_rules, fpgrowth, fpmax, hmine
from oclfim.mlxtend.preprocessing import TransactionEncoder

__all__ = ["TransactionEncoder", "apriori", "association_rules", "fpgrowth", "fpmax", "hmine"]
