"""The options of `oclfim subgroups`."""

from typing import Any

from oclfim.core.errors import UsageError
from oclfim.core.labels import as_labels
from oclfim.core.options import one_of, option, settle, whole_number
from oclfim.core.records import record
from oclfim.core.thresholds import ratio

QUALITIES = ("binomial", "wracc", "lift", "chi_squared")
SIGNS = {"high": (1,), "low": (-1,), "both": (1, -1)}  # of the gaps to the overall rate that each direction seeks


@record
class OutcomeOptions:
    """The outcome to explain."""

    outcome: Any = option(
        None, "an item such as status=error, or a numeric column; from Python also an array", metavar="ITEM|COLUMN"
    )
    outcome_where: str | None = option(None, 'a SQL condition, such as "status >= 500"', metavar="SQL")
    against: Any = option(
        None,
        "the outcome is being in the input and not in this one; with --store, in --group and not in these groups",
        action="append",
        metavar="INPUT",
    )

    def __post_init__(self) -> None:
        if sum(way is not None for way in (self.outcome, self.outcome_where, self.against)) > 1:
            raise UsageError("pass only one of --outcome, --outcome-where and --against.")

    @property
    def given(self) -> bool:
        return any(way is not None for way in (self.outcome, self.outcome_where, self.against))


@record
class Ranking:
    """Which subgroups to list."""

    by: str = option("binomial", "the quality that ranks them (default: binomial)", choices=QUALITIES)
    best: int = option(20, "list at most so many (default: 20)", metavar="K")
    direction: str | None = option(
        None, "of their rate or mean (default: high, and both when two sets are compared)", choices=tuple(SIGNS)
    )
    max_length: int | None = option(
        None, "at most this many items (default: as many as a quick search allows; any with --unfiltered)", metavar="N"
    )
    exclude: Any = option(None, "an item that describes no subgroup; may be repeated", action="append", metavar="ITEM")
    category_column: Any = option(
        None, "a numeric column whose values stay items, and make no ranges", action="append", metavar="COLUMN"
    )
    alpha: Any = option(0.05, "the chance that a list of pure noise is not empty (default: 0.05)", metavar="P")
    unfiltered: bool = option(False, "the plain best K, with nothing dropped as redundant or as chance")

    def __post_init__(self) -> None:
        one_of("by", self.by, QUALITIES)
        one_of("direction", self.direction or "high", SIGNS)
        settle(self, best=whole_number("best", self.best), exclude=as_labels(self.exclude))
        settle(self, category_column=as_labels(self.category_column))
        if self.max_length is not None:
            settle(self, max_length=whole_number("max_length", self.max_length))
        if not 0 < (alpha := float(ratio("alpha", self.alpha))) < 1:
            raise UsageError(f"--alpha must be above 0 and below 1, such as 0.05, and not {self.alpha}.")
        settle(self, alpha=alpha)

    @property
    def signs(self) -> tuple[int, ...]:
        return SIGNS[self.direction or "high"]
