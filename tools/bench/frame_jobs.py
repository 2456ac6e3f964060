"""Go from a one-hot frame to a frame of results, as a process: WAY TARGET FILE MIN_COUNT SECONDS.

Imports and making the input frame are not timed. Starting the OpenCL device is. It prints the figures as JSON,
unless SIGALRM ends it after SECONDS.
"""

import gc
import importlib
import itertools
import json
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tools.bench.libraries import CONFIDENCE, frequent_columns, pyfim_options, safe_support
from tools.bench.miners import CONFIDENCE_PERCENT

MOST_DENSE_CELLS = 2 * 10**8  # a larger frame is sparse


def as_frame(matrix: Any, labels: Any) -> Any:
    labels = [f"item {label}" for label in labels]  # mlxtend would turn digits into numbers
    if np.prod(matrix.shape) > MOST_DENSE_CELLS:
        return pd.DataFrame.sparse.from_spmatrix(matrix, columns=labels)
    return pd.DataFrame(matrix.toarray(), columns=labels)


def with_oclfim(oclfim: Any, frame: Any, target: str, min_count: int, **options: Any) -> Any:
    if target == "rules":
        return oclfim.rules(frame, min_count=min_count, min_confidence=f"{CONFIDENCE_PERCENT}%", **options).to_pandas()
    return oclfim.mine(frame, min_count=min_count).to_pandas()


def like_mlxtend(library: Any, frame: Any, target: str, min_count: int, miner: str = "fpgrowth") -> Any:
    itemsets = getattr(library, miner)(frame, safe_support(min_count, len(frame)), use_colnames=True)
    if target == "rules":
        return library.association_rules(itemsets, len(frame), min_threshold=CONFIDENCE)
    return itemsets


def with_negfin(rusket: Any, frame: Any, target: str, min_count: int) -> Any:
    return rusket.NegFIN(frame, min_support=safe_support(min_count, len(frame)), use_colnames=True).mine()


def with_pyfim(fim: Any, frame: Any, target: str, min_count: int) -> Any:
    from scipy.sparse import csr_matrix

    matrix = csr_matrix(frame.sparse.to_coo() if hasattr(frame, "sparse") else frame.to_numpy())
    return pd.DataFrame(fim.fpgrowth(baskets_of(matrix, frame.columns), report="a", **pyfim_options(target, min_count)))


def baskets_of(matrix: Any, labels: Any) -> list[list[str]]:
    items, ends = labels.to_numpy(object)[matrix.indices].tolist(), matrix.indptr.tolist()
    return [items[start:end] for start, end in itertools.pairwise(ends)]


# Each way's module, and how to call it.
WAYS: dict[str, tuple[str, Callable[..., Any]]] = {
    "oclfim": ("oclfim", with_oclfim),
    "oclfim-single": ("oclfim", partial(with_oclfim, max_consequent=1)),  # the only rules that pyfim finds
    "drop-in": ("oclfim.mlxtend", like_mlxtend),
    "mlxtend": ("mlxtend.frequent_patterns", like_mlxtend),
    "rusket": ("rusket", like_mlxtend),
    "rusket-negfin": ("rusket", with_negfin),
    "pyfim": ("fim", with_pyfim),
}


def frozenset_seconds(result: Any) -> float:
    """The time to make the result's frozensets from tuples that are ready, with the garbage collector off."""
    gc.disable()
    rows = [list(map(tuple, result[name])) for name in ("itemsets", "antecedents", "consequents") if name in result]
    start = time.perf_counter()
    made = [list(map(frozenset, column)) for column in rows]
    seconds = time.perf_counter() - start
    del made
    return seconds


def main(way: str, target: str, path: str, min_count: str, seconds: str) -> None:
    module, call = WAYS[way]
    library, frame = importlib.import_module(module), as_frame(*frequent_columns(Path(path), int(min_count)))
    if module == "oclfim":
        importlib.import_module("oclfim.api.rules")  # the package itself imports its functions on first use
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    start = time.perf_counter()
    result = call(library, frame, target, int(min_count))
    figures = {"seconds": time.perf_counter() - start, "found": len(result)}
    signal.setitimer(signal.ITIMER_REAL, 0)
    if way == "drop-in":
        figures["frozensets"] = frozenset_seconds(result)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
