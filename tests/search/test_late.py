"""Projections that a CPU gathers while it searches them, and the walk that it shares with level 2."""

import functools
import random
from dataclasses import replace

import numpy as np
import pytest

import oclfim
from oclfim.api.sources import Source
from oclfim.core.thresholds import Threshold
from oclfim.core.tuning import Tuning
from oclfim.device import discover, on_host
from oclfim.search import Miner, Query, occurrences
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
    # A task that is resumed must find its members in the same order. Each launch gathers its projection anew.
    for launch_work in (0, 100_000 if case == "walks of several pieces" else 2000):
        found = mined(case, target, pairs="walk", gather="late", launch_work=launch_work, checked=checked)
        assert "late" in found.summary.profile.phases["gather"].choice
        assert as_dict(found) == expected


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("weights", [[1] * 500 + [2], [0, 1, 2, 5, 77, 1000], [4, 1 << 18]])
@pytest.mark.parametrize("case", list(CASES)[:2])
def test_late_projections_take_weights_in_any_order(tmp_path, case, weights, target):
    baskets, min_count = CASES[case]
    drawn = random.Random(1).choices(weights, k=len(baskets))
    for half in (slice(0, None, 2), slice(1, None, 2)):  # the second brings light transactions after heavy ones
        oclfim.build(baskets[half], store=tmp_path / "s", weights=drawn[half], append=True)
    least = 2 * min_count * sum(drawn) // len(drawn)
    mine = functools.partial(oclfim.mine, store=tmp_path / "s", min_count=least, target=target, method="deep")
    found = mine(tuning=Tuning(pairs="walk", gather="late", launch_work=20_000), profile=True)
    assert "late" in found.summary.profile.phases["gather"].choice
    assert as_dict(found) == as_dict(mine(tuning=Tuning(pairs="product", gather="squeeze")))


def test_level_2_and_the_search_share_one_table():
    phases = mined("walks of several pieces", "all", pairs="walk", gather="late").summary.profile.phases
    assert "add_occurrences" in phases["level 2"].kernels
    assert not phases["gather"].kernels


def test_projections_are_gathered_beforehand_if_the_table_does_not_fit():
    found = mined("walks of several pieces", "all", gather="late", work_bytes=500_000)
    assert "late" not in found.summary.profile.phases["gather"].choice
    assert as_dict(found) == as_dict(mined("walks of several pieces", "all", gather="squeeze"))


def test_the_table_takes_no_room_from_the_results():
    baskets, min_count = CASES["many rows, of which few are frequent"]

    def most_leased(gather):
        source = Source(baskets, {"tuning": Tuning(pairs="walk", gather=gather)})
        with source.open(Threshold(min_count=min_count)) as (job, store):
            free = job.budget.free
            return max(free - job.budget.free for _ in Miner(job, store, Query(method="deep"), min_count).blocks())

    assert most_leased("late") <= most_leased("walk")


def test_a_cpu_can_walk_the_transactions_that_a_gpu_listed(monkeypatch):
    usual = discover._open
    monkeypatch.setattr(discover, "_open", lambda at, tuning: usual(at, replace(tuning, profile=("cpu", "gpu")[at])))
    gathered, listed = occurrences._gathered, []

    def in_falling_order(feed, prefixes, partners):
        table = on_host(gathered(feed, prefixes, partners)).copy()
        for start, size in np.unique(table[: 2 * feed.entries.sum()].reshape(-1, 2), axis=0):
            table[start : start + size] = np.sort(table[start : start + size])[::-1]
        listed.append(table)
        return table

    monkeypatch.setattr(occurrences, "_gathered", in_falling_order)
    baskets, min_count = CASES["few rows, all of them candidates"]
    pairs = functools.partial(oclfim.mine, baskets, min_count=min_count, max_length=2)
    found = pairs(devices="0,1", tuning=Tuning(pairs="walk"))
    assert listed
    assert as_dict(found) == as_dict(pairs(devices="0", tuning=Tuning(pairs="product")))
