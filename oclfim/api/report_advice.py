"""For a report that found no rules: thresholds that do give some. They are read off rules that were really made."""

import contextlib
import dataclasses
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

from oclfim.api.groups.options import by_group
from oclfim.api.rules import rules_of
from oclfim.api.sources import Source
from oclfim.association import RuleOptions, RuleTable
from oclfim.association.measures import P_VALUES
from oclfim.association.options import bound_keyword
from oclfim.core.errors import InputError, LimitError, StoreError
from oclfim.core.options import flag
from oclfim.results.summary import plural
from oclfim.search import Miner

RULES_SOUGHT = 10
ITEMSETS_TRIED = 20  # the commonest that are long enough for a rule


def advice(source: Source, miner: Miner, wanted: RuleOptions) -> str:
    """First the measures' thresholds are eased. If that gives no rule either, the count's is too."""
    # Too many ties to go through; a store without its rarer items; an object that the first reading used up after all.
    with contextlib.suppress(LimitError, StoreError, InputError):
        if wanted.bounds and len(rules := _best_unbounded(miner, wanted)):
            return _sentence([*_eased_bounds(rules, wanted)], rules)
        if miner.query.target != "maximal" and not by_group(source.options) and source.can_be_read_again:
            shortest = max(miner.query.min_length, wanted.min_antecedent + wanted.min_consequent)
            if shortest <= (miner.query.max_length or shortest):
                with _commonest_itemsets(source, shortest).miner() as lower:
                    if len(rules := _best_unbounded(lower, wanted)):
                        return _sentence([f"--min-count {lower.min_count}", *_eased_bounds(rules, wanted)], rules)
    return (
        "No rule meets the thresholds, and easing those on its measures gives none either. Lower --min-support or "
        "--min-count, for which `oclfim preview` lists values; or leave out the other options that choose rules."
    )


def _sentence(options: list[str], rules: RuleTable) -> str:
    return f"No rule meets the thresholds. Ease them to {' '.join(options)} for at least {plural(len(rules), 'rule')}."


def _best_unbounded(miner: Miner, wanted: RuleOptions) -> RuleTable:
    """The best few rules by the first measure that has a threshold, when no measure has one."""
    changes: dict[str, Any] = {bound_keyword(measure): None for measure in wanted.bounds}
    eased = dataclasses.replace(wanted, **changes, best=RULES_SOUGHT, by=next(iter(wanted.bounds), "lift"))
    if "adjusted_p_value" not in wanted.bounds and wanted.max_fdr is None:  # which depend on how many rules are tried
        smallest = max(wanted.min_consequent, len(wanted.consequent_has))
        eased = dataclasses.replace(eased, max_consequent=min(smallest, wanted.max_consequent))  # far fewer rules
    return rules_of(miner, eased).collect()[: wanted.best]


def _eased_bounds(rules: RuleTable, wanted: RuleOptions) -> Iterator[str]:
    """For each threshold that some of the rules miss, the option with a value of two digits that they all meet."""
    for measure, bound in wanted.bounds.items():
        if not rules.block.evidence.reaches(measure, bound).all():
            values = rules.measure(measure)
            worst, rounding = (values.max(), ROUND_CEILING) if measure in P_VALUES else (values.min(), ROUND_FLOOR)
            value = Context(prec=2, rounding=rounding).create_decimal(str(worst))
            yield f"{flag(bound_keyword(measure))}{'=' if value < 0 else ' '}{float(value):g}"


def _commonest_itemsets(source: Source, shortest: int) -> Source:
    options = {name: value for name, value in source.options.items() if name not in ("min_support", "min_count")}
    return Source(source.given, options | {"top_k": ITEMSETS_TRIED, "min_length": shortest})
