"""The functions of `mlxtend.frequent_patterns`, each in a module of its own name, as programs import them from there.

The miners differ only in their parameters. Those that tune mlxtend's own search are accepted and have no effect.
"""

from oclfim.mlxtend.frequent_patterns.apriori import apriori
from oclfim.mlxtend.frequent_patterns.association_rules import association_rules
from oclfim.mlxtend.frequent_patterns.fpgrowth import fpgrowth
from oclfim.mlxtend.frequent_patterns.fpmax import fpmax
from oclfim.mlxtend.frequent_patterns.hmine import hmine

__all__ = ["apriori", "association_rules", "fpgrowth", "fpmax", "hmine"]
