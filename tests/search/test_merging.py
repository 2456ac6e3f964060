"""Stores whose identical transactions are merged: whole before a search, or by their commoner rows after level 2."""

import random
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oclfim
from oclfim.api.sources import Source
from oclfim.core.thresholds import Threshold
from oclfim.core.tuning import Tuning
from oclfim.runtime.budget import Budget
from oclfim.search.cost import CostModel
from oclfim.search.merging import base, whole
from oclfim.search.merging.by_lists import ByLists
from oclfim.search.query import TARGETS
from oclfim.stream import Feed
from tests.oracle import as_dict
from tests.search.test_deep import dense_case
from tests.search.test_oracle import check, check_case

WAYS = ["bitmaps", "lists"]


@pytest.fixture
def merged(monkeypatch):
    """For each merged store: its chunks, its rows, and how many of those were compared."""
    made, merge = [], base.Merging.merged

    def noting(merging, *arguments):
        if store := merge(merging, *arguments):
            made.append((store.chunks, len(merging._items), merging._compared))
        return store

    monkeypatch.setattr(base.Merging, "merged", noting)
    return made


def events(seed, transactions, templates=12, fields=5, users=25):
    """A log whose fields repeat together, with a rarer user on each line. Some rare items go with one template."""
    rng = random.Random(seed)
    kinds = [[3 * field + rng.choice([0, 0, 1, 2]) for field in range(fields)] for _ in range(templates)]
    kinds += [[*kinds[0][1:], 900], [*kinds[1], 901], [0, 902]]
    drawn = rng.choices(kinds, [10] * templates + [1] * 3, k=transactions)
    return [[*kind, 1000 + rng.randrange(users)] for kind in drawn]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("target", "weights"), [*((target, "many") for target in TARGETS), ("all", "none")])
def test_a_merged_store_gives_the_same_answer_by_every_method(merged, method, target, weights, way):
    baskets, drawn, total = dense_case(weights, seed=7)
    baskets[::400] = [[0, 1, 13]] * len(baskets[::400])  # a row that is a list of TIDs
    query = {"target": target} | ({"require": [0], "exclude": [7]} if target == "closed" else {})
    tuning = Tuning(profile="cpu", merge="always", merge_by=way, chunk_width=2048)
    check(baskets, total // 2000, query, method=method, weights=drawn, tuning=tuning)
    assert any(chunk.tid_values.size for chunks, *_ in merged for chunk in chunks)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("repeats", [True, False])
def test_a_store_on_disk_is_merged_a_few_chunks_at_a_time_if_it_repeats(monkeypatch, tmp_path, merged, repeats, way):
    monkeypatch.setattr(whole, "LEAST_COLUMNS", 0)
    monkeypatch.setattr(base, "SLAB_BYTES", 100_000 if way == "bitmaps" else 400_000)
    monkeypatch.setattr(CostModel, "merge", lambda *_: 0)
    rng = random.Random(4)
    kinds = [rng.sample(range(60), 5) for _ in range(50 if repeats else 20_000)]
    baskets = rng.choices(kinds, k=20_000) if repeats else kinds
    how = {"store": tmp_path / "s", "tuning": Tuning(profile="cpu", merge_by=way, chunk_width=4096, resident=False)}
    oclfim.build(baskets, **how)
    check(baskets, 20, {}, **how)
    assert bool(merged) == repeats


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("target", TARGETS)
def test_a_log_is_merged_without_the_users_that_tell_its_lines_apart(merged, target, way):
    baskets = events(1, 12_000, users=1500)
    tuning = Tuning(profile="cpu", merge="head", merge_by=way)
    check(baskets, 6 if target == "maximal" else 4, {"target": target}, method="deep", tuning=tuning)
    chunks, rows, compared = merged[0]
    assert sum(chunk.transactions for chunk in chunks) < len(baskets) // 2
    assert (compared < rows) == (target == "closed")  # the users are its guards


@pytest.mark.parametrize("way", WAYS)
def test_a_guard_stays_in_a_merged_transaction_only_if_all_of_its_kind_have_it(merged, way):
    """Items 900 and 901 are too rare for the head. The first is wherever 1 and 2 are together; the second, nearly."""
    baskets = [[1, 2, 900]] * 8 + [[3, 4, 901]] * 8 + [[3, 4]] + [[item] for item in (1, 2, 3, 4)] * 2000
    baskets += [[5, 10 + number % 150, 200 + number // 150] for number in range(6000)] + [[1, 3, 5], [2, 4, 5]] * 6000
    random.Random(1).shuffle(baskets)
    tuning = Tuning(profile="cpu", merge="head", merge_by=way)
    found = as_dict(oclfim.mine(baskets, min_count=5, target="closed", method="deep", tuning=tuning))
    assert [compared < rows for _, rows, compared in merged] == [True]
    assert frozenset({1, 2}) not in found
    assert [found[frozenset(items)] for items in ({1, 2, 900}, {3, 4}, {3, 4, 901})] == [8, 9, 8]


@pytest.mark.parametrize("failure", [MemoryError(), oclfim.LimitError("no room")])
@pytest.mark.parametrize("merge", ["head", "always"])
def test_a_search_goes_on_without_a_merging_that_has_no_room(monkeypatch, merged, merge, failure):
    monkeypatch.setattr(ByLists, "_stored", Mock(side_effect=failure))
    check(events(1, 3000), 20, {}, method="deep", tuning=Tuning(profile="cpu", merge=merge, merge_by="lists"))
    assert ByLists._stored.called
    assert not merged


def test_a_slab_needs_no_more_room_than_any_other_chunk():
    with Source(events(1, 8192), {"tuning": Tuning(chunk_width=512)}).open(Threshold(min_count=1)) as (job, store):
        items = np.arange(len(store.catalog.counts))
        job.device_budget = Budget(40 * max(chunk.nbytes for chunk in store.chunks))
        assert Feed(job, store, items, slice(1)).queues == Feed(job, store, items).queues


@given(
    seed=st.integers(0, 10**6),
    users=st.sampled_from([3, 25, 400]),
    min_count=st.sampled_from([2, 7, 40]),
    weights=st.sampled_from([None, None, [0, 1, 3, 6]]),
    target=st.sampled_from(TARGETS),
    devices=st.sampled_from(["0", "all"]),
    tuning=st.fixed_dictionaries(
        {
            "merge": st.sampled_from(["head", "head", "always"]),
            "merge_by": st.sampled_from(WAYS),
            "chunk_width": st.sampled_from([0, 2048]),
            "launch_work": st.sampled_from([0, 300]),
            "gather": st.sampled_from(["", "squeeze", "walk", "late"]),
            "copy": st.booleans(),
            "sort_items": st.booleans(),
        }
    ),
)
def test_every_way_to_merge_a_log_gives_the_oracles_answer(seed, users, min_count, weights, target, devices, tuning):
    how = {"method": "deep", "devices": devices, "tuning": Tuning(profile="cpu", **tuning)}
    check_case((events(seed, 4000, users=users), min_count), weights, {"target": target}, **how)
