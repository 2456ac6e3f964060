"""`oclfim.Itemsets`."""

from typing import TYPE_CHECKING, Any

from oclfim.api.delivery import save
from oclfim.results import ItemsetTables

if TYPE_CHECKING:
    from oclfim.api.matching import Matches
    from oclfim.api.rule_sets import Rules


class Itemsets(ItemsetTables):
    """Itemsets and their counts, held as arrays, shortest first and then in the order of their labels."""

    def rules(self, **options: Any) -> "Rules":
        """The rules whose two sides together form one of these itemsets. The keywords are those of `oclfim.rules`."""
        from oclfim.api.rules import rules  # mining does not pay for this import

        return rules(itemsets=self, **options)

    def match(self, baskets: Any = None, **options: Any) -> "Matches":
        """Which baskets hold each of these itemsets. The keywords are those of `oclfim.match`."""
        from oclfim.api.matching import match

        return match(baskets, self, **options)

    def save(self, path: Any, format: str | None = None, **resources: Any) -> None:
        """Write a file that `oclfim.load` reads. Its format follows its extension, and is otherwise Parquet."""
        save(self, path, format, "parquet", resources)
