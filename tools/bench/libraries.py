"""Mine a FIMI file with a Python library, as a process: LIBRARY TARGET FILE MIN_COUNT [OUTPUT].

Each library is imported only when it is used, because imports are part of the time.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tools.bench.miners import BORGELT_TARGETS, CONFIDENCE_PERCENT

# Supports are rounded, so a rule exactly on the threshold needs a little slack.
CONFIDENCE = CONFIDENCE_PERCENT / 100 - 1e-12

Found = tuple[int, Iterable[tuple[Iterable[Any], int]]]  # how many, and each one's items and count


def pyfim_options(target: str, min_count: int) -> dict[str, Any]:
    rules = {"conf": CONFIDENCE_PERCENT, "zmin": 2, "mode": "o"} if target == "rules" else {}
    return {"target": BORGELT_TARGETS[target], "supp": -min_count, **rules}


def with_pyfim(target: str, path: Path, min_count: int, counting: bool) -> Found:
    import fim

    with path.open() as lines:
        baskets = [line.split() for line in lines]
    options = pyfim_options(target, min_count)
    if counting:
        # A pattern spectrum makes no Python object per itemset.
        spectrum = fim.fpgrowth(baskets, report="#", **options)
        return int(sum(spectrum.values())) if spectrum else 0, []
    found = fim.fpgrowth(baskets, report="a", **options)
    if target == "rules":
        return len(found), (((*left, "=>", right), count) for right, left, count in found)
    return len(found), found


def frequent_columns(path: Path, min_count: int) -> tuple[Any, list[str]]:
    """Return the one-hot matrix of the frequent items, in sparse form, and its columns' labels."""
    import numpy as np
    from scipy.sparse import csr_matrix

    with path.open() as lines:
        baskets = [np.fromstring(line, np.int32, sep=" ") for line in lines if line.strip()]
    items = np.concatenate(baskets)
    matrix = csr_matrix((np.ones(len(items), bool), items, np.cumsum([0, *map(len, baskets)])))
    matrix.sum_duplicates()
    frequent = np.flatnonzero(np.bincount(matrix.indices) >= min_count)
    return matrix[:, frequent], [*map(str, frequent)]


def safe_support(min_count: int, transactions: int) -> float:
    """mlxtend and rusket can lose itemsets that sit exactly on a threshold, so aim between two counts."""
    return (min_count - 0.5) / transactions


def with_frames(library: str, target: str, path: Path, min_count: int) -> Found:
    matrix, labels = frequent_columns(path, min_count)
    transactions = matrix.shape[0]
    min_support = safe_support(min_count, transactions)
    if library.startswith("rusket"):
        import rusket

        if library == "rusket-negfin":
            frame = rusket.NegFIN(matrix, item_names=labels, min_support=min_support).mine()
        else:
            frame = rusket.fpgrowth(matrix, min_support, column_names=labels)
        if target == "rules":
            return single_consequent_rules(rusket, frame, transactions)
    else:
        import pandas as pd
        from mlxtend.frequent_patterns import fpgrowth, fpmax

        table = pd.DataFrame(matrix.toarray(), columns=labels)
        frame = (fpmax if target == "maximal" else fpgrowth)(table, min_support, use_colnames=True)
    return with_counts(frame["itemsets"], frame["support"], transactions)


def single_consequent_rules(rusket: Any, itemsets: Any, transactions: int) -> Found:
    rules = rusket.association_rules(itemsets, transactions, min_threshold=CONFIDENCE, return_metrics=["support"])
    rules = rules[rules["consequents"].map(len) == 1]
    sides = zip(rules["antecedents"], rules["consequents"], strict=True)
    return with_counts(((*left, "=>", *right) for left, right in sides), rules["support"], transactions)


def with_counts(patterns: Iterable[Iterable[str]], supports: Any, transactions: int) -> Found:
    return len(supports), zip(patterns, (round(support * transactions) for support in supports), strict=True)


def main(library: str, target: str, path: str, min_count: str, output: str | None = None) -> None:
    if library == "pyfim":
        total, found = with_pyfim(target, Path(path), int(min_count), counting=output is None)
    else:
        total, found = with_frames(library, target, Path(path), int(min_count))
    if output:
        with open(output, "w") as file:
            file.writelines(f"{' '.join(items)} ({count})\n" for items, count in found)
    print(f"total\t{total}")


if __name__ == "__main__":
    main(*sys.argv[1:])
