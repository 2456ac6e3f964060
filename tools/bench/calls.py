"""One call of a Python library, as a process. The only argument is the library and a `miners.Job`, as JSON.

A job that holds its input in some form times the call alone: from that form to a frame of results, with the start of
the device but without imports. SIGALRM ends it after $BENCH_SECONDS. Otherwise the whole process is timed from
outside, so each library is imported only where it is used.
"""

import gzip
import importlib
import itertools
import json
import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from tools.bench.miners import BORGELT_TARGETS, CONFIDENCE_PERCENT, LISTING, Job

MOST_DENSE_CELLS = 2 * 10**8  # a larger one-hot frame is sparse
Found = tuple[int, Iterable[tuple[Iterable[Any], int]]]  # how many, and, lazily, each one's words and count


def loaded(source: Any) -> Any:
    """What a peer's user would make of a file: lists of labels, a long frame or a one-hot frame."""
    if not isinstance(path := source, str):
        return source
    if path.endswith(".xlsx"):
        rows = import_module("python_calamine").load_workbook(path).get_sheet_by_index(0).to_python()
        return [list(filter(None, row)) for row in rows]
    if path.endswith((".parquet", ".long.csv", ".onehot.csv", ".categorical.csv", ".arff")):
        return _table(path, import_module("pandas"))
    with gzip.open(path, "rt") if path.endswith(".gz") else open(path) as lines:
        if path.endswith(".jsonl"):
            return list(map(json.loads, lines))
        if path.endswith(".csv"):
            return [line.rstrip().split(",") for line in lines]
        return [line.split() for line in lines if line[0] != "@" and not line.isspace()]


def _table(path: str, pd: Any) -> Any:
    if ".long." in path:
        return pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path, engine="pyarrow")
    if path.endswith(".onehot.csv"):
        return pd.read_csv(path, engine="pyarrow").astype(bool)
    header = 0 if path.endswith(".csv") else None
    return pd.get_dummies(pd.read_csv(path, header=header, comment="@", na_values="?", dtype="category"))


def as_matrix(source: Any) -> tuple[Any, Any]:
    """A sparse one-hot matrix and its labels. `factorize` groups many times faster than `groupby(...).agg(list)`."""
    import numpy as np
    import pandas as pd
    from scipy.sparse import csr_matrix

    source = loaded(source)
    if isinstance(source, csr_matrix):
        return source, pd.RangeIndex(source.shape[1]).astype(str)
    if isinstance(source, list):
        rows = np.repeat(np.arange(len(source)), list(map(len, source)))
        items, labels = pd.Index(list(itertools.chain.from_iterable(source)), object).factorize()
    elif "order" in source.columns:
        source = source if isinstance(source, pd.DataFrame) else source.to_pandas()
        (rows, _), (items, labels) = source["order"].factorize(), source["product"].factorize()
    else:
        return csr_matrix(source.sparse.to_coo() if hasattr(source, "sparse") else source.to_numpy()), source.columns
    return csr_matrix((np.ones(len(items), bool), (rows, items))), labels


def as_lists(source: Any) -> list[list[str]]:
    source = loaded(source)
    if isinstance(source, list) or hasattr(source, "to_pylist"):
        return source if isinstance(source, list) else source.to_pylist()
    matrix, labels = as_matrix(source)
    items = labels.to_numpy(object)[matrix.indices].tolist()
    return [items[start:end] for start, end in itertools.pairwise(matrix.indptr.tolist())]


def one_hot(job: Job, prefix: str = "item-") -> Any:
    """A frame of the frequent items alone. Without the prefix, mlxtend's rules would turn digits into numbers."""
    import pandas as pd

    matrix, labels = as_matrix(str(job.path))
    frequent = matrix.getnnz(axis=0) >= job.min_count
    matrix, columns = matrix[:, frequent], [f"{prefix}{label}" for label in labels[frequent]]
    if matrix.shape[0] * matrix.shape[1] > MOST_DENSE_CELLS:
        return pd.DataFrame.sparse.from_spmatrix(matrix, columns=columns)
    return pd.DataFrame(matrix.toarray(), columns=columns)


HOLDERS: dict[str, Callable[[Job], Any]] = {
    "path": lambda job: str(job.path),
    "loaded": lambda job: loaded(str(job.path)),
    "polars": lambda job: import_module("polars").read_parquet(job.path),
    "arrow": lambda job: import_module("tools.bench.makers").read_baskets(job.path),
    "sparse": lambda job: as_matrix(str(job.path))[0],
    "one-hot": one_hot,
}


def _rows(frame: Any, sides: list[str], counts: Iterable[int]) -> Found:
    def rows() -> Iterable[tuple[Iterable[Any], int]]:
        for *own, count in zip(*(frame[side] for side in sides), counts, strict=True):
            yield own[0] if len(own) == 1 else (*own[0], "->", *own[1]), count

    return len(frame), rows()


def with_oclfim(oclfim: Any, source: Any, job: Job, command: str) -> Found:
    """`command` is a function, and perhaps after a dot what its result is turned into."""
    function, _, finish = command.partition(".")
    result = getattr(oclfim, function)(
        *([] if "store" in job.options and function != "build" else [source]), **job.options
    )
    if isinstance(result, oclfim.Counts):
        return result.total, []
    if isinstance(result, oclfim.Grouped):
        return len(result.to_pandas()), []
    if not hasattr(result, "to_pandas"):
        summary = getattr(result, "summary", result)
        return getattr(summary, "rules", getattr(summary, "itemsets", 0)), []
    if finish:
        return len(list(result) if finish == "list" else getattr(result, finish)()), result
    frame = result.to_pandas()
    if function not in ("mine", "rules"):
        return len(frame), []
    return _rows(frame, ["items"] if "items" in frame else ["antecedent", "consequent"], frame.get("count"))


def with_pyfim(fim: Any, source: Any, job: Job, command: str) -> Found:
    options: dict[str, Any] = {"target": BORGELT_TARGETS[job.target], "supp": -job.min_count}
    options |= {"conf": CONFIDENCE_PERCENT, "zmin": 2, "mode": "o"} if job.target == "rules" else {}
    options |= {f"z{end}": job.options[f"{end}_length"] for end in ("min", "max") if f"{end}_length" in job.options}
    if not (job.held or job.lists):  # a pattern spectrum makes no Python object for each itemset
        return int(sum(dict(fim.fpgrowth(as_lists(source), report="#", **options)).values())), []
    found = fim.fpgrowth(as_lists(source), report="a", **options)
    rows = (((*left, "->", right), count) for right, left, count in found) if job.target == "rules" else found
    return len(import_module("pandas").DataFrame(found) if job.held else found), rows


def like_mlxtend(module: Any, source: Any, job: Job, command: str) -> Found:
    """mlxtend, oclfim's drop-in for it, and rusket, which has the same functions and also takes a sparse matrix."""
    names = {"use_colnames": True}
    if module.__name__ == "rusket" and job.held != "one-hot":
        source, labels = as_matrix(source)
        names["item_names" if command == "NegFIN" else "column_names"] = list(labels)  # type: ignore[assignment]
    elif job.held != "one-hot":
        source = one_hot(job, "")
    transactions = source.shape[0]
    # The peers can lose itemsets and rules that lie exactly on a threshold, so aim a little lower.
    miner = getattr(module, "fpmax" if job.target == "maximal" else command)
    frame, sides = miner(source, min_support=(job.min_count - 0.5) / transactions, **names), ["itemsets"]
    frame = frame.mine() if command == "NegFIN" else frame
    if job.target == "all rules":
        frame = module.association_rules(frame, transactions, min_threshold=CONFIDENCE_PERCENT / 100 - 1e-12)
        sides = ["antecedents", "consequents"]
    return _rows(frame, sides, (round(support * transactions) for support in frame["support"]))


# For each library: its module, how it is called, and with which function if not the one that the job names.
LIBRARIES: dict[str, tuple[str, Callable[[Any, Any, Job, str], Found], str]] = {
    "oclfim": ("oclfim", with_oclfim, ""),
    "drop-in": ("oclfim.mlxtend", like_mlxtend, "fpgrowth"),
    "mlxtend": ("mlxtend.frequent_patterns", like_mlxtend, "fpgrowth"),
    "rusket": ("rusket", like_mlxtend, "fpgrowth"),
    "rusket-negfin": ("rusket", like_mlxtend, "NegFIN"),
    "pyfim": ("fim", with_pyfim, ""),
    "by hand": ("tools.bench.by_hand", lambda module, _, job, command: (getattr(module, job.command)(job), []), ""),
}


def main(library: str, **fields: Any) -> None:
    job, (name, call, usual) = Job(**fields), LIBRARIES[library]
    module, source = importlib.import_module(name), HOLDERS[job.held or "path"](job)
    if job.held:
        for slow in ("pandas", "scipy.sparse", *(["oclfim.api.rules"] if library == "oclfim" else [])):
            import_module(slow)
        signal.setitimer(signal.ITIMER_REAL, float(os.environ["BENCH_SECONDS"]))
    start = time.perf_counter()
    total, rows = call(module, source, job, usual or job.command)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    signal.setitimer(signal.ITIMER_REAL, 0)
    if job.lists:
        with open(LISTING, "w") as file:
            file.writelines(f"{' '.join(map(str, words))} ({count})\n" for words, count in rows)
    print(f"total\t{total}\nmicroseconds\t{round(seconds * 1e6)}\npeak kilobytes\t{peak}")


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
