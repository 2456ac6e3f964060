"""Association rules: how they are made from itemsets, measured, chosen, written and used."""

from oclfim.association.collected import Rules, RuleSummary
from oclfim.association.measures import MEASURES
from oclfim.association.options import RuleOptions

__all__ = ["MEASURES", "RuleOptions", "RuleSummary", "Rules"]
