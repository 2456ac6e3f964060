"""mlxtend's `association_rules`, on oclfim's rules."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from oclfim.api.itemsets import Itemsets
from oclfim.association import RuleTable
from oclfim.association.options import RANGES
from oclfim.association.recount import has_every_subset
from oclfim.association.splits import every_split
from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.errors import InputError, UsageError
from oclfim.core.garbage import making
from oclfim.core.labels import as_objects
from oclfim.core.ragged import ItemLists
from oclfim.core.subsets import SetIndex
from oclfim.mlxtend.itemsets import refuse_null_values
from oclfim.mlxtend.supports import as_counts
from oclfim.results.itemsets import number_labels

METRICS = (
    "antecedent support", "consequent support", "support", "confidence", "lift", "representativity",
    "leverage", "conviction", "zhangs_metric", "jaccard", "certainty", "kulczynski",
)  # fmt: skip
RENAMED = {"zhangs_metric": "zhang"}


class MissingSubsetError(InputError, KeyError):
    """The itemsets lack some of their subsets. It is a KeyError, as mlxtend's is."""

    __str__ = InputError.__str__


def association_rules(
    df: Any,
    num_itemsets: int | None = 1,
    df_orig: Any = None,
    null_values: bool = False,
    metric: str = "confidence",
    min_threshold: float = 0.8,
    support_only: bool = False,
    return_metrics: Sequence[str] = list(METRICS),
) -> Any:
    """The rules of a frame of itemsets whose `metric` is at least `min_threshold`, as a frame.

    With `support_only`, the threshold is on support, the other metrics are NaN, and no subset is needed.
    """
    refuse_null_values(null_values)
    if not {"support", "itemsets"} <= set(getattr(df, "columns", ())):
        raise InputError("df must be a frame with the columns 'support' and 'itemsets', such as apriori returns.")
    for name in [*return_metrics, *([] if support_only else [metric])]:
        if name not in METRICS:
            raise UsageError(f"there is no metric {name!r}. The metrics are: {', '.join(METRICS)}.")
    given = _Given(df)
    if support_only:
        columns = _splits(given, min_threshold, return_metrics)
    else:
        columns = _rules(given, num_itemsets, metric, min_threshold, return_metrics)
    if not len(columns["antecedents"]):
        return pd.DataFrame(columns=list(columns))  # every column of dtype object, as in mlxtend
    return pd.DataFrame(
        {name: pd.Series(own, dtype=own.dtype, copy=False) for name, own in columns.items()}, copy=False
    )


class _Given:
    """A frame of itemsets, as arrays."""

    def __init__(self, df: Any) -> None:
        self.sets, self.supports = df["itemsets"].to_numpy(object), df["support"].to_numpy(np.float64)
        if len(wrong := np.flatnonzero(~((self.supports >= 0) & (self.supports <= 1)))):
            raise InputError(f"row {wrong[0]}: the support is {self.supports[wrong[0]]}. Pass shares, from 0 to 1.")
        if (kinds := set(map(type, self.sets))) - {frozenset}:
            if str in kinds:
                raise InputError("the column 'itemsets' holds text, as after read_csv. Turn it into sets of labels.")
            with making(len(df)):
                self.sets = as_objects(map(frozenset, self.sets))
        items, self.labels = number_labels(itertools.chain.from_iterable(self.sets))
        self.lists = ItemLists(offsets_of(np.fromiter(map(len, self.sets), np.int64, len(df))), items)


def _rules(given: _Given, hint: Any, metric: str, threshold: float, metrics: Sequence[str]) -> dict[str, Vector]:
    itemsets = Itemsets.from_arrays(given.lists, np.arange(len(given.labels)), *as_counts(given.supports, hint))
    if not has_every_subset(itemsets):
        raise MissingSubsetError(
            "df lacks subsets of its itemsets, as after fpmax or a filter, so confidence is unknown. Pass all the "
            "frequent itemsets and filter the rules, or pass support_only=True."
        )
    itemsets.complete = True
    measure = RENAMED.get(metric, metric)
    low, high = RANGES.get(measure, (math.inf, 0))
    if math.isfinite(threshold) and low <= threshold <= high:
        rules = itemsets.rules(**{f"min_{measure}": threshold})
    else:  # a share of the transactions, which floats compare exactly, or a threshold that all or none can meet
        rules = itemsets.rules(min_support=float(threshold) if metric == "support" and 0 < threshold <= 1 else None)
        rules = rules[_metric(rules, metric) >= threshold]
    left, right, both = _rows(given, len(itemsets), rules)
    # mlxtend's order: that of the itemsets, and then larger antecedents first.
    sizes = rules.consequents.sizes
    order = np.argsort(both * sizes.max(initial=0) + sizes, kind="stable")
    sides = {"antecedents": given.sets[left[order]], "consequents": given.sets[right[order]]}
    return sides | {name: _metric(rules, name)[order] for name in metrics}


def _metric(rules: RuleTable, name: str) -> Vector:
    if name == "representativity":
        return np.ones(len(rules))
    counts = {"antecedent support": rules.antecedent_counts, "consequent support": rules.consequent_counts}
    return counts[name] / rules.transactions if name in counts else rules.measure(RENAMED.get(name, name))


def _rows(given: _Given, distinct: int, rules: RuleTable) -> tuple[Vector, Vector, Vector]:
    """The rows of the frame that hold each rule's antecedent, its consequent, and both. Rules share its frozensets."""
    rows = np.arange(distinct) if distinct == len(given.sets) else np.flatnonzero(~pd.Series(given.sets).duplicated())
    index = SetIndex(given.lists[rows], len(given.labels))
    left, right = index.hashes(rules.antecedents), index.hashes(rules.consequents)
    return rows[index.find(left)], rows[index.find(right)], rows[index.find(left + right)]


def _splits(given: _Given, threshold: float, metrics: Sequence[str]) -> dict[str, Vector]:
    """Every split of the itemsets that are frequent enough. No count is looked up, so this needs no device."""
    frequent = np.flatnonzero((given.supports >= threshold) & (given.lists.sizes > 1))
    rows = [frequent[:0]]
    lefts: list[ItemLists] = []
    rights: list[ItemLists] = []
    for which, table in given.lists[frequent].by_size():
        owners, left, right = every_split(table)
        rows, lefts, rights = [*rows, frequent[which][owners]], [*lefts, left], [*rights, right]
    owners = np.concatenate(rows)
    order = np.argsort(owners, kind="stable")
    sides = [ItemLists.joined(parts)[order].objects(given.labels, frozenset) for parts in (lefts, rights)]
    supports = given.supports[owners[order]]
    numbers = {name: supports if name == "support" else np.full(len(order), np.nan) for name in metrics}
    return {"antecedents": sides[0], "consequents": sides[1], **numbers}
