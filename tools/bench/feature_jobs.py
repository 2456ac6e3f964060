"""One call of a Python library, as a process. The only argument is `main`'s keywords, as JSON.

It prints the clock before and after the call, so that imports and making the input can be left out of its time.
"""

import gzip
import importlib
import itertools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tools.bench.frame_jobs import as_frame, baskets_of, like_mlxtend
from tools.bench.libraries import pyfim_options, safe_support, single_consequent_rules


def load(path: str) -> Any:
    """What a peer's user would make of a file: lists of labels, a long frame or a one-hot frame."""
    if ".long." in path:
        return pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path, engine="pyarrow")
    if path.endswith(".xlsx"):
        rows = importlib.import_module("python_calamine").load_workbook(path).get_sheet_by_index(0).to_python()
        return [list(filter(None, row)) for row in rows]
    if path.endswith(".onehot.csv"):
        return pd.read_csv(path, engine="pyarrow").astype(bool)
    if path.endswith((".categorical.csv", ".arff")):
        header = 0 if path.endswith(".csv") else None
        return pd.get_dummies(pd.read_csv(path, header=header, comment="@", na_values="?", dtype="category"))
    with gzip.open(path, "rt") if path.endswith(".gz") else open(path) as lines:
        if path.endswith(".jsonl"):
            return list(map(json.loads, lines))
        if path.endswith(".csv"):
            return [line.rstrip().split(",") for line in lines]
        return [line.split() for line in lines if line[0] != "@"]


def as_matrix(source: Any) -> tuple[Any, Any]:
    """A sparse one-hot matrix and its labels. `factorize` groups many times faster than `groupby(...).agg(list)`."""
    from scipy.sparse import csr_matrix

    source = load(source) if isinstance(source, str) else source
    if isinstance(source, csr_matrix):
        return source, pd.RangeIndex(source.shape[1]).astype(str)
    if isinstance(source, list):
        rows = np.repeat(np.arange(len(source)), list(map(len, source)))
        items, labels = pd.Index(list(itertools.chain.from_iterable(source)), object).factorize()
    elif "order" in source.columns:
        source = source if isinstance(source, pd.DataFrame) else source.to_pandas()
        (rows, _), (items, labels) = source["order"].factorize(), source["product"].factorize()
    else:
        return csr_matrix(source.to_numpy()), source.columns
    return csr_matrix((np.ones(len(items), bool), (rows, items))), labels


def as_lists(source: Any) -> list[list[str]]:
    source = load(source) if isinstance(source, str) else source
    if hasattr(source, "to_pylist"):
        return source.to_pylist()
    return source if isinstance(source, list) else baskets_of(*as_matrix(source))


# How the input is held before the clock starts.
HOLDERS: dict[str, Callable[[str], Any]] = {
    "path": str,
    "loaded": load,
    "polars": lambda path: importlib.import_module("polars").read_parquet(path),
    "arrow": lambda path: importlib.import_module("tools.bench.forms").read_baskets(path),
    "sparse": lambda path: as_matrix(path)[0],
    "one-hot": lambda path: as_frame(*as_matrix(path)),
}

Call = Callable[[], int]  # returns how many results there are


def with_oclfim(source: Any, command: str, keywords: dict[str, Any], **_: Any) -> Call:
    import oclfim

    if command == "recommend":
        rules = oclfim.rules(source, **keywords)
        return lambda: len(rules.recommend(source).scores)
    if command == "load":
        return lambda: len(oclfim.load(keywords["itemsets"]).to_pandas())
    function, finish = getattr(oclfim, command.partition(".")[0]), command.partition(".")[2] or "to_pandas"

    def call() -> int:
        result = function(source, **keywords)
        if isinstance(result, oclfim.Itemsets | oclfim.Rules):
            return len(list(result) if finish == "list" else getattr(result, finish)())
        return getattr(result, "rules", result.itemsets) if isinstance(result, oclfim.Summary) else 0

    return call


def with_pyfim(source: Any, target: str, min_count: int, keywords: dict[str, Any], **_: Any) -> Call:
    import fim

    options = pyfim_options(target, min_count)
    options |= {f"z{end}": keywords[f"{end}_length"] for end in ("min", "max") if f"{end}_length" in keywords}
    return lambda: len(pd.DataFrame(fim.fpgrowth(as_lists(source), report="a", **options)))


def with_rusket(source: Any, target: str, min_count: int, **_: Any) -> Call:
    import rusket

    def call() -> int:
        matrix, labels = as_matrix(source)
        itemsets = rusket.fpgrowth(matrix, safe_support(min_count, matrix.shape[0]), column_names=list(labels))
        return single_consequent_rules(rusket, itemsets, matrix.shape[0])[0] if target == "rules" else len(itemsets)

    return call


def with_scipy(source: Any, keywords: dict[str, Any], **_: Any) -> Call:
    """Only match baskets with antecedents, by a sparse product: the first step of recommending."""
    from scipy.sparse import csr_matrix

    import oclfim

    rules = oclfim.rules(source, **keywords)
    left, baskets = rules.antecedents, source[:, rules.labels].astype(np.int8)
    by_item = csr_matrix((np.ones(len(left.items), np.int8), left.items, left.offsets), (len(left), len(rules.labels)))

    def call() -> int:
        sizes, columns = left.sizes, by_item.T.tocsr()
        products = (baskets[first : first + 1000] @ columns for first in range(0, baskets.shape[0], 1000))
        return sum(int((product.data == sizes[product.indices]).sum()) for product in products)

    return call


def with_mlxtend(source: Any, library: str, command: str, target: str, min_count: int, **_: Any) -> Call:
    """The real one, or the drop-in."""
    home = "preprocessing" if command == "TransactionEncoder" else "frequent_patterns"
    module = importlib.import_module("oclfim.mlxtend" if library == "drop-in" else f"mlxtend.{home}")
    if home == "preprocessing":
        return lambda: module.TransactionEncoder().fit(source).transform(source, sparse=True).nnz
    return lambda: len(like_mlxtend(module, source, target, min_count, command))


LIBRARIES: dict[str, Callable[..., Call]] = {
    "oclfim": with_oclfim,
    "pyfim": with_pyfim,
    "rusket": with_rusket,
    "scipy": with_scipy,
    "drop-in": with_mlxtend,
    "mlxtend": with_mlxtend,
}


def main(library: str, path: Path | None, held: str = "path", **job: Any) -> None:
    call = LIBRARIES[library](path and HOLDERS[held](str(path)), library=library, **job)
    print(f"clock\t{time.perf_counter()}", flush=True)
    total = call()
    print(f"clock\t{time.perf_counter()}\ntotal\t{total}")


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
