"""Every method, kernel, device and budget gives what brute force gives."""

import io
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.search.cost import CostModel
from oclfim.search.methods import Search
from oclfim.search.query import METHODS, TARGETS
from tests.oracle import answer, as_dict, by_length, cases, fimi_text, make_baskets, parse_fimi

SHAPES = {
    "cpu": {"profile": "cpu"},
    "portable": {"profile": "cpu", "native": False},
    "gpu": {"profile": "gpu", "copy": True, "units": 1},
}

tunings = st.fixed_dictionaries(
    {
        "chunk_width": st.sampled_from([0, 0, 64, 100, 512, 1024]),
        "ring_size": st.sampled_from([0, 1, 2, 5]),
        "queues": st.integers(1, 3),
        "async_reads": st.booleans(),
        "resident": st.booleans(),
        "work_bytes": st.sampled_from([0, 0, 0, 20_000, 200_000]),
        "block_bytes": st.sampled_from([0, 0, 5000]),
        "pairs": st.sampled_from(["", "product", "tally", "walk"]),
        "maker": st.sampled_from(["", "lanes", "parts"]),
        "gather": st.sampled_from(["", "squeeze", "walk", "late"]),
        "sort_items": st.booleans(),
        "launch_work": st.sampled_from([0, 0, 300]),
    }
)
weights = st.sampled_from([None, None, None, [1] * 30 + [2], [0, 1, 3, 6], [1, 1 << 33]])
devices = st.sampled_from(["0", "all"])
queries = st.fixed_dictionaries(
    {"target": st.sampled_from(["all", "closed", "maximal", "generators"])},
    optional={
        "min_length": st.integers(1, 3),
        "max_length": st.integers(3, 5),
        "top_k": st.sampled_from([1, 5, 40]),
        "require": st.lists(st.integers(0, 2), max_size=2),
        "exclude": st.lists(st.integers(3, 7), max_size=2),
    },
)


@pytest.fixture(params=list(SHAPES))
def shape(request):
    return SHAPES[request.param]


def tuned(shape, tuning, baskets):
    """Dozens of chunks in each of hundreds of passes would take seconds, and show nothing that a few do not."""
    many_chunks = 0 < 8 * tuning["chunk_width"] < len(baskets)
    return Tuning(**shape, **tuning | ({"work_bytes": 0} if many_chunks else {}))


def weighed(weights, baskets, min_count):
    """The same case, with a weight for each basket and a threshold that grows with them."""
    if weights is None:
        return baskets, min_count, None
    drawn = [1, *random.Random(len(baskets)).choices(weights, k=len(baskets) - 1)]
    return baskets, max(1, min_count * sum(drawn) // len(baskets)), drawn


def check_case(case, weights, query, **how):
    baskets, min_count, drawn = weighed(weights, *case)
    check(baskets, min_count, query, **how | ({"weights": drawn} if drawn else {}))


def check(baskets, min_count, query, **how):
    """Collected, counted and written, the answer is the oracle's."""
    expected = answer(baskets, min_count, how.get("weights"), **query)
    options = {"min_count": min_count, **query, **how} | ({"weights": None} if "store" in how else {})
    source = None if "store" in how else baskets
    assert as_dict(oclfim.mine(source, **options)) == expected
    assert oclfim.mine(source, count=True, **options) == by_length(expected)
    text = io.BytesIO()
    assert oclfim.mine(source, output=text, format="fimi", **options).itemsets == len(expected)
    assert parse_fimi(text.getvalue().decode()) == expected


@given(cases(), weights, tunings, devices)
def test_all_itemsets_match_brute_force(method, shape, case, weights, tuning, devices):
    check_case(case, weights, {}, method=method, devices=devices, tuning=tuned(shape, tuning, case[0]))


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
@given(cases(), weights, queries, tunings, devices)
def test_targets_and_constraints_match_brute_force(method, shape, case, weights, query, tuning, devices):
    check_case(case, weights, query, method=method, devices=devices, tuning=tuned(SHAPES[shape], tuning, case[0]))


@given(
    cases(),
    weights,
    tunings,
    devices,
    st.integers(1, 3),
    st.booleans(),
    st.sampled_from(METHODS),
    st.sampled_from(TARGETS),
)
def test_a_saved_store_matches_brute_force(
    tmp_path_factory, shape, case, weights, tuning, devices, shards, with_floor, method, target
):
    baskets, min_count, drawn = weighed(weights, *case)
    folder = tmp_path_factory.mktemp("store")
    (folder / "in.dat").write_text(fimi_text(baskets))
    how = {
        "store": [folder / str(shard) for shard in range(shards)],
        "devices": devices,
        "tuning": tuned(shape, tuning, baskets),
    }
    oclfim.build(folder / "in.dat", keep_empty=True, min_count=min_count if with_floor else None, weights=drawn, **how)
    check(baskets, min_count, {"target": target}, method=method, weights=drawn, **how)


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
@pytest.mark.parametrize("launch_work", [0, 2000])
def test_dense_data_whose_rows_are_squeezed(shape, target, launch_work):
    rng = random.Random(5)
    kinds = [[item for item in range(13) if rng.random() < 0.8] for _ in range(60)]
    baskets = [list(range(13))] * 1500 + rng.choices(kinds, k=1500) + [[item] for item in range(13)] * 100
    check(baskets, 1560, {"target": target}, method="deep", tuning=Tuning(**shape, launch_work=launch_work))


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
def test_nodes_with_many_columns_and_perfect_extensions_stay_within_their_bounds(shape, target):
    rng = random.Random(3)
    always_with = {100: [7, 60], 101: [100, 7, 60], 102: []}
    baskets = [[rare, *always_with[rare], *rng.sample(range(90), 3)] for rare in always_with for _ in range(150)]
    baskets += [rng.sample(range(90), 5) for _ in range(7000)]
    checked = target == "closed" and shape["profile"] == "gpu"  # each such build takes seconds
    check(baskets, 3, {"target": target}, method="deep", tuning=Tuning(**shape, checked=checked, launch_work=20_000))


@pytest.mark.parametrize("pairs", ["product", "tally", "walk"])
def test_more_items_than_one_block_of_pairs(shape, pairs):
    rng = random.Random(1)
    baskets = [rng.sample(range(1300), 5) for _ in range(3000)]
    check(baskets, 2, {}, tuning=Tuning(**shape, pairs=pairs, work_bytes=1 << 20, chunk_width=1024))


@pytest.mark.parametrize("pairs", ["product", "tally", "walk"])
@pytest.mark.parametrize("size", [65535, 65536, 65537])
def test_items_in_every_transaction_of_a_full_chunk(pairs, size):
    baskets = [[100, 101, *basket] for basket in make_baskets(size, size, 12, longest=4)]
    check(baskets, 50, {}, devices=0, tuning=Tuning(pairs=pairs))


@pytest.mark.parametrize("kernel", ["tiles", "sparse"])
@pytest.mark.parametrize("shape", ["cpu", "gpu"])
@given(cases(), weights, tunings)
def test_each_kernel_for_bitmaps_matches_brute_force(monkeypatch, shape, kernel, case, weights, tuning):
    monkeypatch.setattr(CostModel, "bitmaps", lambda *_: {kernel: 0.0})
    check_case(case, weights, {}, method="levelwise", devices=0, tuning=tuned(SHAPES[shape], tuning, case[0]))


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
@pytest.mark.parametrize("method", ["levelwise", "tid"])
def test_rare_itemsets_in_every_part_of_a_wide_chunk(monkeypatch, shape, method):
    monkeypatch.setattr(CostModel, "bitmaps", lambda *_: {"sparse": 0.0})
    rng = random.Random(2)
    kinds = [[0, *rng.sample(range(1, 120), 3)] for _ in range(300)] + [[0], [], [], []] * 900
    check(rng.choices(kinds, k=30_000), 6, {}, method=method, devices=0, tuning=Tuning(**SHAPES[shape]))


@pytest.mark.parametrize("levels", [0, 1, 2])
@given(case=cases(), weights=weights, query=queries)
def test_auto_may_switch_from_levels_to_depth_after_any_level(monkeypatch, levels, case, weights, query):
    monkeypatch.setattr(Search, "_allowance", lambda *_: levels + 0.5)
    monkeypatch.setattr(Search, "_level_method", lambda *_: ("levelwise", 1.0))
    check_case(case, weights, query | {"target": "all"})


def test_auto_counts_long_families_once_after_a_switch(monkeypatch):
    monkeypatch.setattr(Search, "_allowance", lambda *_: 0.5)
    monkeypatch.setattr(Search, "_level_method", lambda *_: ("levelwise", 1.0))
    assert oclfim.mine([range(100)], min_count=1, count=True) == {k: math.comb(100, k) for k in range(1, 101)}


def test_top_k_steps_back_from_a_threshold_with_more_itemsets_than_a_float_holds():
    baskets = [list(range(100, 1200)), *[[0]] * 9, *[[1]] * 6, *[[2]] * 4, *[[3]] * 2]
    assert list(oclfim.mine(baskets, top_k=4)) == [((0,), 9), ((1,), 6), ((2,), 4), ((3,), 2)]
    assert oclfim.mine(baskets, top_k=5, count=True).total == 2**1100 + 3
