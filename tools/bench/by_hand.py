"""What a user would write with pandas, SciPy and pyfim, for the features that no miner has. See calls.py."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from tools.bench.calls import as_matrix, with_pyfim
from tools.bench.miners import Job

BASKETS_AT_ONCE = 10_000
SUGGESTIONS = 5  # oclfim's default


def mine(job: Job) -> int:
    """Filter, join or split a long table, and mine what comes of that."""
    import fim

    table, options = pd.read_parquet(job.path), job.options
    if "where" in options:
        table = table.query(options["where"])
    if "level" in options:
        table["product"] = table["product"].map(pd.read_csv(options["item_info"], index_col=0)[options["level"]])
    parts = (part for _, part in table.groupby(options["group_by"])) if "group_by" in options else [table]
    return sum(with_pyfim(fim, part, job, "")[0] for part in parts)


def match(job: Job) -> int:
    baskets, rules, antecedents, _ = _matrices(job)
    distinct = antecedents[~rules["antecedent"].map(tuple).duplicated().to_numpy()]
    return _saved(pd.concat(_held(baskets, distinct)), job)


def evaluate(job: Job) -> int:
    """Only the counts. oclfim also works out a hit rate."""
    baskets, rules, antecedents, consequents = _matrices(job)
    for name, sets in {"antecedent": antecedents, "consequent": consequents, "rule": antecedents + consequents}.items():
        rules[f"{name}_count"] = sum(np.bincount(held["set"], minlength=len(rules)) for held in _held(baskets, sets))
    return _saved(rules, job)


def recommend(job: Job) -> int:
    baskets, rules, antecedents, consequents = _matrices(job)
    parts = []
    for held in _held(baskets, antecedents):
        held["item"], held["score"] = consequents.indices[held["set"]], rules["confidence"].to_numpy()[held["set"]]
        held = held[~np.asarray(baskets[held["id"], held["item"]]).ravel()] if len(held) else held
        best_first = held.sort_values(["id", "score"], ascending=[True, False]).drop_duplicates(["id", "item"])
        parts.append(best_first.groupby("id").head(SUGGESTIONS))
    return _saved(pd.concat(parts), job)


def _matrices(job: Job) -> tuple[Any, Any, Any, Any]:
    """The baskets, the saved rules, and their two sides. A matrix has a column for each item of the baskets."""
    (baskets, labels), rules = as_matrix(str(job.path)), pd.read_parquet(job.options["rules"])

    def side(name: str) -> Any:
        items = rules[name].explode()
        places = items.index, labels.get_indexer(items.astype(str))
        return csr_matrix((np.ones(len(items), np.int8), places), (len(rules), len(labels)))

    return baskets, rules, side("antecedent"), side("consequent")


def _held(baskets: Any, sets: Any) -> Iterator[Any]:
    """Frames of the pairs of a basket and a set that it holds: those that share as many items as the set has."""
    sizes, by_item = sets.getnnz(axis=1), sets.T.tocsr()
    for first in range(0, baskets.shape[0], BASKETS_AT_ONCE):
        shared = (baskets[first : first + BASKETS_AT_ONCE].astype(np.int8) @ by_item).tocoo()
        is_held = shared.data == sizes[shared.col]
        yield pd.DataFrame({"id": first + shared.row[is_held], "set": shared.col[is_held]})


def _saved(frame: Any, job: Job) -> int:
    if "output" in job.options:
        frame.to_parquet(job.options["output"])
    return len(frame)
