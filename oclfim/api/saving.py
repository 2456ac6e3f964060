"""`oclfim.load`."""

import os

from oclfim.api.itemsets import Itemsets
from oclfim.api.rule_sets import Rules
from oclfim.write.loading import load_itemsets, load_rules, saved_kind


def load(
    path: str | os.PathLike[str], *, transactions: int | None = None, group: str | None = None
) -> Itemsets | Rules:
    """Read the itemsets or the rules that `save`, `oclfim mine -o` or `oclfim rules -o` wrote.

    Parquet keeps everything. The other formats give labels as text, and itemsets in fimi and spmf need
    `transactions`. From the results of several groups, `group` chooses one.
    """
    if isinstance(path, str | os.PathLike) and saved_kind(path) == "rules":
        return Rules.of(load_rules(path, transactions, group))
    return Itemsets.of(load_itemsets(path, transactions, group))
