"""Subgroups by brute force, straight from the definitions, and seeded tables to ask about."""

import itertools
import math
import re

import numpy as np
import pandas as pd
import pytest

RANGE = re.compile(r"(\w+)(>=|<)(.+)")


def make_table(seed, rows, sizes=(2, 3, 3, 4), blanks=0.0):
    """Text columns a, b, c ... with values of unequal shares."""
    random = np.random.default_rng(seed)
    columns = {}
    for name, size in zip("abcdefghijklmnopqrstuvwxyz", sizes, strict=False):
        values = np.array([f"v{value}" for value in range(size)], object)
        columns[name] = values[random.choice(size, rows, p=random.dirichlet([3] * size))]
        columns[name][random.random(rows) < blanks] = None
    return pd.DataFrame(columns)


def masks_of(table, edges=None):
    """The transactions of each item of a table, or of baskets. `edges` cuts columns as --bins does."""
    if not isinstance(table, pd.DataFrame):
        return {item: np.array([item in basket for basket in table]) for item in set(itertools.chain(*table))}
    masks = {}
    for name, column in table.items():
        if name not in (edges or {}):
            masks |= {f"{name}={value}": (column == value).to_numpy(bool) for value in column.dropna().unique()}
            continue
        for edge in edges[name]:
            masks |= {f"{name}>={edge}": (column >= edge).to_numpy(), f"{name}<{edge}": (column < edge).to_numpy()}
        for low, high in itertools.pairwise(edges[name]):
            masks[f"{name}=[{low},{high})"] = ((column >= low) & (column < high)).to_numpy()
    return masks


def _is_description(items):
    """A column has at most one lower and one upper end, and a bin has both."""
    ends = []
    for item in map(str, items):
        if "=[" in item:
            ends += [(item.partition("=")[0], side) for side in (">=", "<")]
        elif match := RANGE.fullmatch(item):
            ends.append((match[1], match[2]))
    return len(set(ends)) == len(ends)


def every_subgroup(masks, outcomes, weights=None, max_length=None):
    """{items: (count, mean)} for every description that some transaction meets. The empty one is the whole."""
    outcomes = np.asarray(outcomes, float)
    weights = np.where(np.isnan(outcomes), 0, 1 if weights is None else weights)
    amounts, labels, found = np.nan_to_num(outcomes) * weights, list(masks), {}

    def visit(items, mask, start):
        if (count := int(weights[mask].sum())) and _is_description(items):
            found[frozenset(items)] = count, math.fsum(amounts[mask]) / count
            for at in range(start, len(labels)) if len(items) != max_length else ():
                visit([*items, labels[at]], mask & masks[labels[at]], at + 1)

    visit([], np.ones(len(outcomes), bool), 0)
    total, mean = found[frozenset()]
    return found, float((weights * (np.nan_to_num(outcomes) - mean) ** 2).sum() / total)


def check_best(result, truth, by="binomial", direction="high", best=20, min_count=1):
    """The result has the best qualities there are, each with a description that has those very measures."""
    subgroups, variance = truth
    total, overall = subgroups[frozenset()]

    def quality(count, mean):
        gap = {"high": mean - overall, "low": overall - mean, "both": abs(mean - overall)}[direction]
        if by == "chi_squared":
            return gap * abs(gap) * count * total / (variance * (total - count)) if count < total else 0
        return gap * (count / total) ** {"binomial": 0.5, "wracc": 1, "lift": 0}[by]

    qualities = sorted(
        (quality(*own) for items, own in subgroups.items() if items and own[0] >= min_count), reverse=True
    )
    found = list(result)
    assert len({frozenset(own.items) for own in found}) == len(found)
    close = {"rel": 1e-7, "abs": 1e-9 * math.sqrt(variance)}
    assert [quality(*subgroups[frozenset(own.items)]) for own in found] == pytest.approx(qualities[:best], **close)
    for own in found:
        count, mean = subgroups[frozenset(own.items)]
        assert (own.count, own.support) == (count, count / total) and count >= min_count
        assert own.level == pytest.approx(mean, **close)
        assert own.quality == pytest.approx(mean / overall if by == "lift" else quality(count, mean), **close)
    assert (result.summary.transactions, result.summary.overall) == (total, pytest.approx(overall))
