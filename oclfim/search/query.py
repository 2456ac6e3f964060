"""Which itemsets a user asks for."""

from dataclasses import dataclass
from typing import Any

from oclfim.core.errors import UsageError
from oclfim.core.labels import as_labels
from oclfim.core.options import one_of, option, settle, whole_number

TARGETS = ("all", "closed", "maximal", "generators")
METHODS = ("auto", "levelwise", "tid", "deep")


@dataclass(frozen=True)
class Query:
    """Which itemsets to find."""

    target: str = option("all", "which of the frequent itemsets (default: all)", choices=TARGETS)
    min_length: int = option(1, "only itemsets with at least this many items", metavar="N")
    max_length: int | None = option(None, "only itemsets with at most this many items", metavar="N")
    top_k: int | None = option(
        None, "only the K with the highest counts, and their ties; needs no threshold", metavar="K"
    )
    require: Any = option(None, "only itemsets that hold this item; may be repeated", action="append", metavar="ITEM")
    exclude: Any = option(None, "mine as if this item were absent; may be repeated", action="append", metavar="ITEM")
    method: str = option("auto", "how to search; the answer is the same (default: auto)", choices=METHODS)

    @property
    def holds_subsets(self) -> bool:
        """Whether every subset of an itemset that answers the query answers it too."""
        return self.target in ("all", "generators") and self.min_length == 1 and not self.require

    def __post_init__(self) -> None:
        one_of("target", self.target, TARGETS)
        one_of("method", self.method, METHODS)
        settle(self, min_length=whole_number("min_length", self.min_length))
        for name in ("max_length", "top_k"):
            if getattr(self, name) is not None:
                settle(self, **{name: whole_number(name, getattr(self, name))})
        if self.max_length is not None and self.max_length < self.min_length:
            raise UsageError("--max-length is below --min-length, so no itemset could qualify.")
        settle(self, require=as_labels(self.require), exclude=as_labels(self.exclude))
