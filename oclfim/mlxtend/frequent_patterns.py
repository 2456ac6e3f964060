"""The functions of `mlxtend.frequent_patterns`.

The miners differ only in their parameters. Those that tune mlxtend's own search are accepted and have no effect.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from oclfim.api.mining import mine
from oclfim.core.errors import InputError, UsageError
from oclfim.core.labels import as_objects
from oclfim.core.ragged import ItemLists
from oclfim.mlxtend.rules import association_rules, refuse_null_values

__all__ = ["apriori", "association_rules", "fpgrowth", "fpmax", "hmine"]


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

    >>> apriori(pd.DataFrame({"tea": [True, True], "jam": [True, False]}), 0.6, use_colnames=True).values.tolist()
    [[1.0, frozenset({'tea'})]]
    """
    return _itemsets(df, min_support, use_colnames, max_len or None)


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
    return _itemsets(df, min_support, use_colnames, max_len or None)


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
    return _itemsets(df, min_support, use_colnames, max_len, "maximal")


def hmine(
    df: Any, min_support: float = 0.5, use_colnames: bool = False, max_len: int | None = None, verbose: int = 0
) -> Any:
    """The same itemsets as `apriori`."""
    return _itemsets(df, min_support, use_colnames, max_len or None)


def _itemsets(df: Any, min_support: float, use_colnames: bool, max_len: int | None, target: str = "all") -> Any:
    if not 0 < min_support <= 1:
        raise UsageError(f"min_support must be above 0 and at most 1, and not {min_support}. For 5%, pass 0.05.")
    if not isinstance(df, pd.DataFrame):
        raise InputError(f"df must be a one-hot DataFrame, and not a {type(df).__name__}. oclfim.mine takes others.")
    if df.empty or max_len == 0:
        return pd.DataFrame({"support": np.empty(0), "itemsets": np.empty(0, object)})
    # Positions stand in for the labels, which may be blank or repeated, and give mlxtend's order of rows.
    found = mine(
        _one_hot(df),
        column_names=range(df.shape[1]),
        min_support=1.0 if min_support == 1 else min_support,
        max_length=max_len,
        target=target,
    )
    labels = as_objects(df.columns[found.labels]) if use_colnames else found.labels
    columns = found.columns()
    assert isinstance(columns["items"], ItemLists)
    itemsets = columns["items"].objects(labels, frozenset)
    return pd.DataFrame({"support": columns["support"], "itemsets": pd.Series(itemsets, dtype=object)}, copy=False)


def _one_hot(df: Any) -> Any:
    """The frame as `mine` reads it fastest. mlxtend is stricter than `mine`: it takes no quantities and no blanks."""
    kinds = set(df.dtypes)
    if all(kind == np.bool_ for kind in kinds):
        return df
    if not all(map(pd.api.types.is_bool_dtype, kinds)):
        warnings.warn("a frame of bool columns is read faster: pass df.astype(bool).", DeprecationWarning, stacklevel=4)
    if all(_is_sparse(kind) for kind in kinds):
        for name, column in df.items():
            _present(name, column.array.sp_values)
        return df
    return np.array([_present(name, column.to_numpy()) for name, column in df.items()]).T


def _is_sparse(kind: Any) -> bool:
    is_numeric = isinstance(kind, pd.SparseDtype) and kind.subtype.kind in "biuf"
    return is_numeric and not pd.isna(kind.fill_value) and kind.fill_value == 0


def _present(name: Any, values: Any) -> Any:
    if pd.isna(values).any():
        raise InputError(f"column {name!r} holds NaN. If that means absent, pass df.fillna(False).")
    present = values == 1
    if len(others := values[~present & (values != 0)]):
        raise InputError(
            f"column {name!r} holds {others[:1].tolist()[0]!r}, and the allowed values are True, False, 0 and 1. "
            "If these are quantities, pass df > 0."
        )
    return present
