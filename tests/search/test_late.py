"""Projections that a CPU gathers while it searches them, and the walk that it shares with level 2."""

import random

import pytest

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.search.query import TARGETS
from tests.oracle import as_dict


def baskets_of(transactions, items, sizes, seed=3):
    rng = random.Random(seed)
    weights = [1 / (20 + item) for item in range(items)]
    return [sorted(set(rng.choices(range(items), weights, k=rng.choice(sizes)))) for _ in range(transactions)]


CASES = {
    "few rows, all of them candidates": (baskets_of(3000, 40, [3, 6, 9]), 12),
    "many rows, of which few are frequent": (baskets_of(3000, 3000, [2, 5, 16, 17, 40]), 4),
    "walks of several pieces": (baskets_of(4000, 900, [15, 16, 32, 33, 150]), 130),
}


def mined(case, target, **tuning):
    baskets, min_count = CASES[case]
    return oclfim.mine(
        baskets, min_count=min_count, target=target, method="deep", profile=True, tuning=Tuning(**tuning)
    )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("checked", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_late_projections_give_the_itemsets_of_gathered_ones(case, target, checked):
    expected = as_dict(mined(case, target, pairs="product", gather="squeeze"))
    assert max(map(len, expected)) >= 3
    for launch_work in (0, 2000):  # a task that is resumed must find its members in the same order
        found = mined(case, target, pairs="walk", gather="late", launch_work=launch_work, checked=checked)
        assert "late" in found.summary.profile.phases["gather"].choice
        assert as_dict(found) == expected


def test_level_2_and_the_search_share_one_table():
    phases = mined("walks of several pieces", "all", pairs="walk", gather="late").summary.profile.phases
    assert "add_occurrences" in phases["level 2"].kernels
    assert not phases["gather"].kernels


def test_projections_are_gathered_beforehand_if_the_table_does_not_fit():
    found = mined("walks of several pieces", "all", gather="late", work_bytes=500_000)
    assert "late" not in found.summary.profile.phases["gather"].choice
    assert as_dict(found) == as_dict(mined("walks of several pieces", "all", gather="squeeze"))
