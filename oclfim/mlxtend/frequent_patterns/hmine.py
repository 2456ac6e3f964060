"""mlxtend's `hmine`."""

from typing import Any

from oclfim.mlxtend.itemsets import frequent_itemsets


def hmine(
    df: Any, min_support: float = 0.5, use_colnames: bool = False, max_len: int | None = None, verbose: int = 0
) -> Any:
    """The same itemsets as `apriori`."""
    return frequent_itemsets(df, min_support, use_colnames, max_len or None)
