"""mlxtend's `apriori`."""

from typing import Any

from oclfim.mlxtend.itemsets import frequent_itemsets


def apriori(
    df: Any,
    min_support: float = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
    low_memory: bool = False,
    n_jobs: int = 1,
) -> Any:
    """The frequent itemsets of a one-hot frame, as a frame with the columns `support` and `itemsets`.

    >>> import pandas as pd
    >>> apriori(pd.DataFrame({"tea": [True, True], "jam": [True, False]}), 0.6, use_colnames=True).values.tolist()
    [[1.0, frozenset({'tea'})]]
    """
    return frequent_itemsets(df, min_support, use_colnames, max_len or None)
