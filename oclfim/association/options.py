"""Which rules a user asks for."""

import math
from fractions import Fraction
from typing import Any

from oclfim.association.measures import MEASURES, P_VALUES, QUOTIENTS
from oclfim.core.errors import UsageError
from oclfim.core.labels import as_labels
from oclfim.core.options import flag, one_of, option, settle, whole_number
from oclfim.core.records import record
from oclfim.core.thresholds import ratio

NO_LIMIT = 1 << 30  # on the size of a side; it fits the int of a kernel

# The values that each measure with a threshold can take.
RANGES = {
    "confidence": (0, 1),
    "lift": (0, math.inf),
    "leverage": (-1, 1),
    "conviction": (0, math.inf),
    "zhang": (-1, 1),
    "jaccard": (0, 1),
    "certainty": (-math.inf, 1),
    "kulczynski": (0, 1),
    "chi_squared": (0, math.inf),
    "p_value": (0, 1),
    "adjusted_p_value": (0, 1),
}


ITEMS = {"action": "append", "metavar": "ITEM"}


@record
class RuleOptions:
    """Which rules to keep."""

    min_confidence: Any = option(
        None, "least share of the transactions with the left side that hold the right too", metavar="X"
    )
    min_lift: Any = option(None, "least confidence, as a multiple of the consequent's support", metavar="X")
    min_leverage: Any = option(None, "least support beyond what independent sides would have", metavar="X")
    min_conviction: Any = option(None, "least conviction", metavar="X")
    min_zhang: Any = option(None, "least value of Zhang's measure", metavar="X")
    min_jaccard: Any = option(None, "least Jaccard index of the two sides", metavar="X")
    min_certainty: Any = option(None, "least certainty factor", metavar="X")
    min_kulczynski: Any = option(None, "least mean of the confidences in the two directions", metavar="X")
    min_chi_squared: Any = option(None, "least chi-squared statistic", metavar="X")
    max_p_value: Any = option(None, "greatest p-value of Fisher's exact test, one-sided", metavar="P")
    max_adjusted_p_value: Any = option(None, "the same, after Bonferroni's correction for multiple tests", metavar="P")
    max_fdr: Any = option(None, "keep the rules that hold the false discovery rate to this share", metavar="Q")
    min_improvement: Any = option(
        None, "least gain in confidence over each rule with only a part of the left side, or none of it", metavar="X"
    )
    min_antecedent: int = option(1, "fewest items on the left", metavar="N")
    max_antecedent: int = option(NO_LIMIT, "most items on the left (default: no limit)", metavar="N")
    min_consequent: int = option(1, "fewest items on the right", metavar="N")
    max_consequent: int = option(NO_LIMIT, "most items on the right (default: no limit)", metavar="N")
    antecedent: Any = option(
        None, "the left holds only items named in this way; * is any text; may be repeated", **ITEMS
    )
    consequent: Any = option(
        None, "the right holds only items named in this way; * is any text; may be repeated", **ITEMS
    )
    antecedent_has: Any = option(None, "the left holds this item; may be repeated", **ITEMS)
    consequent_has: Any = option(None, "the right holds this item; may be repeated", **ITEMS)
    antecedent_lacks: Any = option(None, "the left does not hold this item; may be repeated", **ITEMS)
    consequent_lacks: Any = option(None, "the right does not hold this item; may be repeated", **ITEMS)
    drop_redundant: bool = option(False, "drop a rule if a part of its antecedent is at least as confident")
    best: int | None = option(None, "only the K best by --by (default: lift), and their ties", metavar="K")
    by: str | None = option(None, "list the rules by this measure, best first", choices=MEASURES)
    measures: Any = option(
        None, "the measures to report, with commas, or all (default: all but the p-values)", metavar="LIST"
    )

    def __post_init__(self) -> None:
        for measure in RANGES:
            if (value := getattr(self, bound_keyword(measure))) is not None:
                settle(self, **{bound_keyword(measure): _bound(bound_keyword(measure), value, *RANGES[measure])})
        for name in ("max_fdr", "min_improvement"):
            if (value := getattr(self, name)) is not None:
                settle(self, **{name: _bound(name, value, 0, 1)})
        for side in ("antecedent", "consequent"):
            self._settle_side(side)
        if self.best is not None:
            settle(self, best=whole_number("best", self.best), by=self.by or "lift")
        if self.by is not None:
            one_of("by", self.by, MEASURES)
        settle(self, measures=self._measures())

    @property
    def bounds(self) -> dict[str, Fraction | float]:
        """The threshold of each measure that has one."""
        return {name: bound for name in RANGES if (bound := getattr(self, bound_keyword(name))) is not None}

    def _settle_side(self, side: str) -> None:
        least, most = getattr(self, f"min_{side}"), getattr(self, f"max_{side}")
        least = min(NO_LIMIT, whole_number(f"min_{side}", least))
        most = NO_LIMIT if most is None else min(NO_LIMIT, whole_number(f"max_{side}", most))
        if most < least:
            raise UsageError(f"--max-{side} is below --min-{side}, so no rule could qualify.")
        settle(self, **{f"min_{side}": least, f"max_{side}": most})
        settle(self, **{name: as_labels(getattr(self, name)) for name in (f"{side}_has", f"{side}_lacks")})
        if getattr(self, side) is not None:
            settle(self, **{side: as_labels(getattr(self, side))})

    def _measures(self) -> tuple[str, ...]:
        if self.measures is None:
            asked = self.max_fdr is not None or any(name in self.bounds or name == self.by for name in P_VALUES)
            return MEASURES if asked else tuple(QUOTIENTS)
        if self.measures == "all":
            return MEASURES
        names = map(str.strip, self.measures.split(",")) if isinstance(self.measures, str) else self.measures
        chosen = as_labels(names)
        for name in chosen:
            one_of("measures", name, MEASURES)
        return chosen


def bound_keyword(measure: str) -> str:
    """The option that sets a measure's threshold."""
    return f"max_{measure}" if measure in P_VALUES else f"min_{measure}"


def _bound(keyword: str, value: Any, low: float, high: float) -> Fraction | float:
    bound, text = ratio(keyword, value), str(value).strip()
    if not low <= bound <= high:
        span = (
            f"{low} or more" if high == math.inf else f"{high} or less" if low == -math.inf else f"from {low} to {high}"
        )
        percent = f" Pass {text}% for a percentage." if high < bound <= 100 and not text.endswith("%") else ""
        raise UsageError(f"{flag(keyword)} must be {span}, and not {text}.{percent}")
    return bound
