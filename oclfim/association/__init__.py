"""Association rules: how they are made from itemsets, measured, chosen and used."""

from oclfim.association.collected import RuleSummary, RuleTable
from oclfim.association.measures import MEASURES
from oclfim.association.options import RuleOptions

__all__ = ["MEASURES", "RuleOptions", "RuleSummary", "RuleTable"]
