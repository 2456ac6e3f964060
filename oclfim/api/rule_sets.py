"""`oclfim.Rules`."""

from typing import TYPE_CHECKING, Any

from oclfim.api.delivery import save
from oclfim.association import RuleTable

if TYPE_CHECKING:
    from oclfim.association.recommend import Recommendations


class Rules(RuleTable):
    """Association rules, held as arrays."""

    def recommend(self, baskets: Any, k: int = 5, by: str = "confidence", **options: Any) -> "Recommendations":
        """For each basket, up to `k` items that it lacks, best first.

        An item's score is the best measure `by` of a rule that has it on the right, and whose left is in the basket.
        `baskets` is anything that `oclfim.mine` takes, and the other keywords say how to read it.
        """
        from oclfim.association.recommend import recommend

        return recommend(self.block, self.labels, baskets, k, by, options)

    def save(self, path: Any, format: str | None = None, **resources: Any) -> None:
        """Write a file that `oclfim.load` reads. Its format follows its extension, and is otherwise CSV."""
        save(self, path, format, "csv", resources)
