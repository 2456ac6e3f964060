"""`oclfim.Rules`."""

from typing import TYPE_CHECKING, Any

from oclfim.api.delivery import save
from oclfim.association import RuleTable

if TYPE_CHECKING:  # each is imported when it is first used
    from oclfim.api.evaluating import Evaluation
    from oclfim.api.matching import Matches
    from oclfim.api.recommending import Recommendations


class Rules(RuleTable):
    """Association rules, held as arrays. The methods that take `baskets` read them as the rules' own input was read."""

    def recommend(self, baskets: Any = None, k: int = 5, by: str = "confidence", **options: Any) -> "Recommendations":
        """For each basket, up to `k` items that it lacks, best first. The keywords are those of `oclfim.recommend`."""
        from oclfim.api.recommending import recommend

        return recommend(baskets, self, k=k, by=by, **options)

    def evaluate(self, baskets: Any = None, **options: Any) -> "Evaluation":
        """How these rules do in other transactions. The keywords are those of `oclfim.evaluate`."""
        from oclfim.api.evaluating import evaluate

        return evaluate(baskets, self, **options)

    def match(self, baskets: Any = None, **options: Any) -> "Matches":
        """Which baskets hold each antecedent. The keywords are those of `oclfim.match`."""
        from oclfim.api.matching import match

        return match(baskets, rules=self, **options)

    def save(self, path: Any, format: str | None = None, **resources: Any) -> None:
        """Write a file that `oclfim.load` reads. Its format follows its extension, and is otherwise CSV."""
        save(self, path, format, "csv", resources)
