"""What mlxtend's four miners share: a one-hot frame goes in, and a frame of itemsets comes out.

Errors begin with mlxtend's own words, as programs and their tests match them, and go on to the place and the remedy.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from oclfim.api.mining import mine
from oclfim.core.errors import InputError, UsageError
from oclfim.core.labels import as_objects
from oclfim.core.ragged import ItemLists


def refuse_null_values(null_values: bool) -> None:
    if null_values:
        raise UsageError(
            "null_values=True is not supported, as oclfim has no unknown cells. Fill them first: df.fillna(False)."
        )


def frequent_itemsets(df: Any, min_support: float, use_colnames: bool, max_len: int | None, target: str = "all") -> Any:
    if not 0 < min_support <= 1:
        raise UsageError(
            f"`min_support` must be a positive number within the interval `(0, 1]`. Got {min_support}. "
            "For 5%, pass 0.05."
        )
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
        raise InputError(
            f"NaN values are not permitted in the DataFrame when null_values=False. Found one in column {name!r}. "
            "If it means absent, pass df.fillna(False)."
        )
    present = values == 1
    if len(others := values[~present & (values != 0)]):
        raise InputError(
            f"The allowed values for a DataFrame are True, False, 0, 1. Found value {others[0]} in column {name!r}. "
            "If these are quantities, pass df > 0."
        )
    return present
