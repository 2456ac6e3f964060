"""mlxtend's `fpgrowth`."""

from typing import Any

from oclfim.mlxtend.itemsets import frequent_itemsets, refuse_null_values


def fpgrowth(
    df: Any,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> Any:
    """The same itemsets as `apriori`."""
    refuse_null_values(null_values)
    return frequent_itemsets(df, min_support, use_colnames, max_len or None)
