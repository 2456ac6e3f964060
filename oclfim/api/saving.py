"""`oclfim.load`."""

import os
from typing import Any

from oclfim.api.itemsets import Itemsets
from oclfim.api.rule_sets import Rules
from oclfim.write.loading import SavedTable, itemsets_in, rules_in, saved_kind


def load(path: str | os.PathLike[str], *, transactions: int | None = None, group: str | None = None) -> Any:
    """Read the `Itemsets` or the `Rules` that `save`, `oclfim mine -o` or `oclfim rules -o` wrote.

    Parquet keeps everything. The other formats give labels as text, and itemsets in fimi and spmf need
    `transactions`. The results of groups come as a `Grouped`, unless `group` chooses one.
    """
    are_rules = isinstance(path, str | os.PathLike) and saved_kind(path) == "rules"
    whole = SavedTable(path, "rules" if are_rules else "itemsets", group, None)

    def result(table: SavedTable) -> Itemsets | Rules:
        return Rules.of(rules_in(table, transactions)) if are_rules else Itemsets.of(itemsets_in(table, transactions))

    tables = whole.by_group() if group is None else {None: whole}
    if None in tables:
        return result(tables[None])
    from oclfim.api.groups.grouped import Grouped, GroupsSummary

    results = {str(name): result(table) for name, table in tables.items()}
    total, settings = sum(own.transactions for own in results.values()), whole.settings(whole.labels)
    summary = GroupsSummary(whole.kind, total, len(whole.labels), 0, 0, 0, settings=settings, groups=len(results))
    return Grouped(results, summary.of(own.summary for own in results.values()))
