"""mlxtend's `fpmax`."""

from typing import Any

from oclfim.mlxtend.itemsets import frequent_itemsets, refuse_null_values


def fpmax(
    df: Any,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> Any:
    """The maximal itemsets. Those longer than `max_len` are left out, and not shortened."""
    refuse_null_values(null_values)
    return frequent_itemsets(df, min_support, use_colnames, max_len, "maximal")
