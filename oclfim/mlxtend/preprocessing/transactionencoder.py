"""The encoder of `mlxtend.preprocessing`, without scikit-learn."""

import itertools
from collections.abc import Iterable, Sized
from typing import Any, Self

import numpy as np
import pandas as pd

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.errors import UsageError
from oclfim.core.garbage import making
from oclfim.core.labels import as_objects

Baskets = Iterable[Iterable[Any]]


class NotFittedError(UsageError, AttributeError):
    """The encoder knows no labels yet. It is an AttributeError, as mlxtend's is."""


class TransactionEncoder:
    """Turns lists of labels into a one-hot array. `oclfim.mine` takes the lists as they are, and needs no encoder.

    >>> TransactionEncoder().fit_transform([["tea", "jam"], ["tea"]]).tolist()
    [[True, True], [False, True]]
    """

    columns_: list[Any]
    columns_mapping_: dict[Any, int]
    _output = "default"

    def fit(self, X: Baskets) -> Self:
        self.columns_ = sorted(set(itertools.chain.from_iterable(X)))
        self.columns_mapping_ = dict(zip(self.columns_, itertools.count()))
        return self

    def transform(self, X: Baskets, sparse: bool = False) -> Any:
        """A boolean array with a column per label, or with `sparse` a SciPy CSR matrix."""
        if sparse and self._output != "default":
            raise UsageError(f"{self._output} output cannot be sparse. Leave out sparse=True or set_output.")
        names, baskets = self.get_feature_names_out(), _reusable(X)
        shape = len(baskets), len(names)
        sizes = np.fromiter(map(len, baskets), np.int64, len(baskets))
        columns = np.fromiter(map(self.columns_mapping_.__getitem__, itertools.chain.from_iterable(baskets)), np.int64)
        if sparse:
            from scipy.sparse import csr_matrix  # no dependency of oclfim

            matrix = csr_matrix((np.ones(len(columns), bool), columns, offsets_of(sizes)), shape)
            matrix.sum_duplicates()
            return matrix
        array = np.zeros(shape, bool)
        array[np.repeat(np.arange(len(sizes)), sizes), columns] = True
        if self._output == "polars":
            import polars

            return polars.DataFrame(array, names.tolist(), orient="row")
        if self._output == "pandas":
            return pd.DataFrame(array, X.index if isinstance(X, pd.Series) else None, names, copy=False)
        return array

    def fit_transform(self, X: Baskets, sparse: bool = False) -> Any:
        baskets = _reusable(X)
        result = self.fit(baskets).transform(baskets, sparse)
        return result.set_axis(X.index) if self._output == "pandas" and isinstance(X, pd.Series) else result

    def inverse_transform(self, array: Any) -> list[list[Any]]:
        """The labels of each row, in the order of the columns."""
        array = array.tocsr().sorted_indices() if hasattr(array, "tocsr") else np.asarray(array)
        if not array.shape[0]:
            return []
        rows, columns = array.nonzero()
        labels = self.get_feature_names_out()[columns].tolist()
        ends = offsets_of(np.bincount(rows, minlength=array.shape[0])).tolist()
        with making(len(ends)):
            return list(map(labels.__getitem__, map(slice, ends, ends[1:])))

    def get_feature_names_out(self, input_features: Any = None) -> Vector:
        if not hasattr(self, "columns_"):
            raise NotFittedError("'TransactionEncoder' object has no attribute 'columns_'. Call fit first.")
        return as_objects(self.columns_)

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas" or "polars", `transform` gives a DataFrame."""
        if transform not in (None, "default", "pandas", "polars"):
            raise UsageError(f"transform must be 'default', 'pandas' or 'polars', and not {transform!r}.")
        self._output = transform or self._output
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """There are none; scikit-learn's `clone` asks."""
        return {}

    def __repr__(self) -> str:
        return "TransactionEncoder()"


def _reusable(baskets: Baskets) -> list[Any]:
    """Generators, of baskets or of labels, can be read only once."""
    rows = list(baskets)
    return rows if all(issubclass(kind, Sized) for kind in set(map(type, rows))) else list(map(list, rows))
