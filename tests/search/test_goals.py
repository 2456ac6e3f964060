"""The miner from within: a min count for each item, kin, twins, lookups, spooled levels and deadlines."""

import contextlib
import dataclasses
import itertools
import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oclfim
from oclfim.core.errors import LimitError
from oclfim.core.families import expanded
from oclfim.core.thresholds import Threshold
from oclfim.core.tuning import Tuning
from oclfim.read import ReadOptions, read
from oclfim.runtime.job import Resources, open_job
from oclfim.search import Miner, Query, count_itemsets, lookup, miner_for, twins
from oclfim.search.level import Level
from oclfim.search.methods import Search
from oclfim.search.query import METHODS, TARGETS
from oclfim.search.spooled import SpooledLevel
from oclfim.store import build_in_memory
from oclfim.stream import feed
from tests.oracle import answer, as_dict, by_length, cases, frequent, make_baskets
from tests.search.test_oracle import SHAPES, queries, tuned, tunings, weighed, weights

shapes = st.sampled_from([SHAPES["cpu"], SHAPES["gpu"]])


@contextlib.contextmanager
def stored(baskets, weights=None, tuning=None):
    with open_job(Resources(devices="0", tuning=tuning)) as job:
        yield job, build_in_memory(read(baskets, ReadOptions(weights=weights), job), Threshold(min_count=1), job)


def check_miner(miner, expected):
    query, labels = miner.query, miner.labels
    tables = [
        (labels[table].tolist(), counts.tolist())
        for table, counts in expanded(miner.blocks(), 1 << 20)
        if query.min_length <= table.shape[1] <= (query.max_length or table.shape[1])
    ]
    assert as_dict([itemset for table in tables for itemset in zip(*table, strict=True)]) == expected
    assert miner.count() == by_length(expected)


@given(st.lists(cases(), min_size=2, max_size=3), weights, queries, tunings, shapes)
def test_items_that_never_meet_may_have_different_min_counts(method, groups, weights, query, tuning, shape):
    query = {name: value for name, value in query.items() if name in ("target", "min_length", "max_length")}
    baskets, drawn, min_counts, expected = [[]], [1], [], {}
    for number, case in enumerate(groups):
        own, min_count, own_weights = weighed(weights, *case)
        own, own_weights = [[100 * number + item for item in basket] for basket in own], own_weights or [1] * len(own)
        expected |= answer([[], *own], min_count, [1, *own_weights], **query)
        baskets, drawn, min_counts = baskets + own, drawn + own_weights, [*min_counts, min_count]
    with stored(baskets, drawn, tuned(shape, tuning, baskets)) as (job, store):
        labels = store.catalog.labels(np.arange(len(store.catalog.counts))).astype(int)
        check_miner(Miner(job, store, Query(method=method, **query), np.array(min_counts)[labels // 100]), expected)


def ancestors(item):
    """Items below 1000 have a parent and a grandparent."""
    return [1000 + item // 2, 2000 + item // 6] if item < 1000 else [2000 + (item - 1000) // 3] * (item < 2000)


def with_kin(store):
    def kin(items):
        places = {label: place for place, label in enumerate(store.catalog.labels(items).tolist())}
        pairs = [(places[own], places[above]) for own in places for above in ancestors(own) if above in places]
        return np.array(pairs, np.int64).reshape(-1, 2)

    return dataclasses.replace(store, catalog=dataclasses.replace(store.catalog, kin=kin))


@given(cases(), weights, queries, tunings, shapes, st.sampled_from([[], [], [1000], [2000], [0, 1000]]))
def test_no_itemset_holds_an_item_and_its_ancestor(method, case, weights, query, tuning, shape, required):
    baskets, min_count, drawn = weighed(weights, *case)
    baskets = [sorted({*basket[:3], *itertools.chain(*map(ancestors, basket[:3]))}) for basket in baskets]
    query = query | ({"require": required} if required else {})
    kin = [{item, above} for item in set().union(*baskets) for above in ancestors(item)]
    with stored(baskets, drawn, tuned(shape, tuning, baskets)) as (job, store):
        miner = miner_for(job, with_kin(store), Query(method=method, **query), min_count)
        check_miner(miner, answer(baskets, min_count, drawn, apart=kin, **query))


@pytest.mark.parametrize("target", TARGETS)
@given(cases(), weights, queries, tunings, shapes, st.sampled_from(METHODS), st.booleans())
def test_twins_are_searched_as_one_item(monkeypatch, target, case, weights, query, tuning, shape, method, collide):
    baskets, min_count, drawn = weighed(weights, *case)
    baskets = [[*basket[:4], *(100 * n + i for i in {*basket[:4]} & {0, 1, 5} for n in (1, 2))] for basket in baskets]
    query = query | {"target": target}
    with monkeypatch.context() as patch, stored(baskets, drawn, tuned(shape, tuning, baskets)) as (job, store):
        patch.setattr(twins, "FEWEST_TWINS", 2)
        if collide:
            patch.setattr(twins, "_hashes", lambda feed: np.zeros(len(feed)))
        miner = miner_for(job, store, Query(method=method, **query), min_count)
        check_miner(miner, answer(baskets, min_count, drawn, **query))


def test_the_pairs_of_many_twins_are_never_counted(monkeypatch):
    baskets, long = make_baskets(6, 300, 20), list(range(100, 30_100))
    rows, original = [], Search.run
    monkeypatch.setattr(Search, "run", lambda search: rows.append(len(search._feed)) or original(search))
    with stored([*baskets, long, long]) as (job, store):
        check_miner(
            Miner(job, store, Query(target="closed"), 2),
            answer([*baskets, []], 2, target="closed") | {frozenset(long): 2},
        )
    assert max(rows) <= 21


def test_the_subsets_of_thousands_of_twins_are_counted():
    baskets, long = make_baskets(6, 300, 20), list(range(3000))
    beside = {1: 1, 2: 1}  # item 3000, alone and with item 1
    with stored([*baskets, long, long, [3000, 1], [3000, 1]]) as (job, store):
        found = Miner(job, store, Query(), 2).count()
    assert found == {length: math.comb(3000, length) + beside.get(length, 0) for length in range(1, 3001)}


def test_the_subsets_of_too_many_twins_are_refused_but_for_a_count_with_a_deadline(monkeypatch):
    monkeypatch.setattr(twins, "MOST_TWINS", 24)
    with stored([list(range(25))] * 2 + [[30]] * 9 + [[31]] * 3) as (job, store):
        with pytest.raises(LimitError, match="25 items are in exactly the same transactions"):
            Miner(job, store, Query(), 2).count()
        assert sum(Miner(job, store, Query(), 2).count(seconds=1000).values()) == 2**25 + 1
        assert Miner(job, store, Query(max_length=2), 2).count() == {1: 27, 2: 300}
        assert miner_for(job, store, Query(top_k=2), 1).count() == {1: 2}


@pytest.mark.parametrize("at_once", [1, 2, 5])
def test_a_class_that_partitions_have_cut_is_read_whole(at_once):
    triples = np.array(list(itertools.combinations(range(8), 3)), np.uint32)
    with stored([[1]], tuning=Tuning(work_bytes=16)) as (job, _):
        level = SpooledLevel(job, 3)
        for first in range(0, len(triples), at_once):
            level.append(Level(triples, np.ones(len(triples), np.int64))[first : first + at_once])
        parts = [part.rows.tolist() for part in level]
    assert list(itertools.chain(*parts)) == triples.tolist()
    assert len(parts) > 5
    assert all(before[-1][:2] != after[0][:2] for before, after in itertools.pairwise(parts))


def test_a_pass_stops_between_the_launches_of_one_chunk():
    launched = []

    def add(turn):
        for launch in range(100):
            launched.append(launch)
            yield 0.4 * feed.MOST_QUEUED

    with stored([[1, 2]]) as (job, store):
        rows = feed.Feed(job, store, np.arange(2))
        with rows.until(0), pytest.raises(feed.OutOfTime):
            rows.sum("test", np.arange(2), 1, np.uint32, lambda _: add)
    assert launched == [0, 1, 2]


@pytest.mark.parametrize("are_rare", [False, True])
@given(cases(), weights, tunings, shapes, st.integers(1, 4))
def test_any_itemsets_can_be_looked_up(monkeypatch, are_rare, case, weights, tuning, shape, length):
    monkeypatch.setattr(lookup, "_are_rare", lambda *_: are_rare)
    baskets, _, drawn = weighed(weights, [[90, 91, 92, 93], *case[0]], 1)
    known, rng = frequent(baskets, 1, drawn), np.random.default_rng(length)
    with stored(baskets, drawn, tuned(shape, tuning, baskets)) as (job, store):
        labels = store.catalog.labels(np.arange(len(store.catalog.counts)))
        table = np.array([rng.permutation(min(len(labels), most))[:length] for most in (6, 99) * 150])
        assert count_itemsets(job, store, table).tolist() == [known.get(frozenset(row), 0) for row in labels[table]]


@pytest.mark.parametrize("pairs", ["product", "tally", "walk"])
def test_a_count_whose_time_is_up_stops_within_level_2_and_the_next_is_whole(monkeypatch, pairs):
    monkeypatch.setattr(feed, "MOST_QUEUED", 0)
    baskets = make_baskets(4, 500, 30)
    with stored(baskets, tuning=Tuning(pairs=pairs)) as (job, store):
        miner = Miner(job, store, Query(), 5)
        assert (miner.count(seconds=0), miner.stopped_early) == ({}, True)
        assert (miner.count(), miner.stopped_early) == (by_length(frequent(baskets, 5)), False)


@pytest.mark.parametrize("weights", [None, [1, 5, 0]])
def test_most_of_all_pairs_are_looked_up_in_one_count_of_them(weights):
    rng = random.Random(4)
    baskets = [rng.sample(range(60), 5) for _ in range(300)]
    drawn, pairs = (weights or [1]) * 300, [pair for pair in itertools.combinations(range(60), 2) if sum(pair) % 5]
    found = oclfim.support(baskets, pairs, weights=weights and drawn[:300], profile=True)
    holding = {item: {at for at, basket in enumerate(baskets) if item in basket} for item in range(60)}
    assert dict(found) == {(a, b): sum(drawn[at] for at in holding[a] & holding[b]) for a, b in pairs}
    assert not found.summary.profile.phases["look up"].kernels.keys() & {"count_packed", "count_candidates"}
