"""Every measure, threshold and filter of rules gives what brute force gives."""

import collections
import io
import math
import random
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oclfim
from oclfim.association import MEASURES, pruning, sourcing, table
from oclfim.association.measures import Evidence
from oclfim.association.options import RANGES
from oclfim.association.plan import least_fraction
from oclfim.core.tuning import Tuning
from tests.oracle import frequent, make_baskets
from tests.rule_oracle import as_rule_dict, expected_rules, fimi_lines, measure

SHAPES = {"cpu": {"profile": "cpu"}, "gpu": {"profile": "gpu", "copy": True}}

baskets_of = st.builds(
    make_baskets, st.integers(0, 1 << 30), st.sampled_from([1, 6, 20, 70]), st.sampled_from([3, 6, 9]), st.just(6)
)
weighings = st.sampled_from([(), (1, 2), (3, 0, 1, 5)])  # weights, which repeat
some_items = st.lists(st.integers(0, 8), max_size=2)
filters = st.lists(
    st.one_of(
        st.tuples(st.just("min_confidence"), st.sampled_from([0, 0.3, 2 / 3, Fraction(2, 3), Fraction(9, 10), 1])),
        st.tuples(st.sampled_from(["min_antecedent", "min_consequent"]), st.integers(1, 2)),
        st.tuples(st.sampled_from(["max_antecedent", "max_consequent"]), st.integers(2, 3)),
        st.tuples(st.sampled_from(["antecedent", "consequent"]), st.lists(st.integers(0, 8), min_size=3, unique=True)),
        st.tuples(st.sampled_from(["antecedent_has", "consequent_has"]), st.lists(st.integers(0, 3), max_size=1)),
        st.tuples(st.sampled_from(["antecedent_lacks", "consequent_lacks"]), some_items),
        st.tuples(st.sampled_from(["antecedent", "consequent"]), st.lists(st.integers(0, 5), min_size=1, max_size=2)),
        st.tuples(st.just("drop_redundant"), st.just(True)),
        st.tuples(st.just("min_lift"), st.sampled_from([1, Fraction(3, 2), 2.0])),
        st.tuples(st.just("min_improvement"), st.sampled_from([0, 0.1, Fraction(1, 6)])),
        st.tuples(st.just("max_fdr"), st.sampled_from([Fraction(1, 20), Fraction(1, 2)])),
    ),
    max_size=4,
).map(dict)
queries = st.fixed_dictionaries(
    {"target": st.sampled_from(["all", "closed", "maximal", "generators"])},
    optional={
        "min_length": st.integers(1, 3),
        "max_length": st.integers(3, 5),
        "top_k": st.sampled_from([8, 40]),
        "require": st.lists(st.integers(0, 2), max_size=1),
        "exclude": st.lists(st.integers(3, 7), max_size=1),
    },
)


@pytest.fixture(params=list(SHAPES))
def shape(request):
    return SHAPES[request.param]


def weights_for(baskets, weighing):
    return [weighing[place % len(weighing)] for place in range(len(baskets))] if weighing else None


def check(baskets, min_count, query, options, tuning=None, weighing=()):
    """Collected, counted, written and made from collected itemsets, the rules are the oracle's."""
    weights = weights_for(baskets, weighing)
    expected, tests = expected_rules(baskets, min_count, query, weights, **options)
    how = {"devices": 0, "tuning": tuning}
    every = {"min_count": min_count, "weights": weights, **query, **options, **how}
    rules = oclfim.rules(baskets, **every)
    assert as_rule_dict(rules) == expected
    assert rules.summary.tests == tests
    assert oclfim.rules(baskets, count=True, **every) == collections.Counter(len(a | c) for a, c in expected)
    text = io.BytesIO()
    assert oclfim.rules(baskets, output=text, format="fimi", **every).rules == len(expected)
    assert sorted(text.getvalue().decode().splitlines()) == fimi_lines(expected)
    itemsets = oclfim.mine(baskets, min_count=min_count, weights=weights, **query, **how)
    assert list(itemsets.rules(**options, **how)) == list(rules)


def scaled_itemsets(baskets, weights):
    counts = frequent(baskets, 1, weights)
    return oclfim.Itemsets.from_lists(counts, list(counts.values()), sum(weights))


@given(baskets_of, weighings, st.integers(1, 3), filters, st.booleans(), st.sampled_from([0, 0, 3000]))
def test_filters_match_brute_force(shape, baskets, weighing, min_count, options, single, block_bytes):
    options = options | ({"min_consequent": 1, "max_consequent": 1} if single else {})
    check(baskets, min_count, {}, options, Tuning(**shape, block_bytes=block_bytes), weighing)


@given(baskets_of, weighings, st.integers(1, 3), queries, filters, st.sampled_from([0, 0, 3000]))
def test_rules_under_targets_and_constraints_match_brute_force(
    shape, baskets, weighing, min_count, query, options, block_bytes
):
    check(baskets, min_count, query, options, Tuning(**shape, block_bytes=block_bytes), weighing)


@given(baskets_of, weighings, queries, filters)
def test_subsets_may_come_from_a_table_of_all_frequent_itemsets(monkeypatch, baskets, weighing, query, options):
    monkeypatch.setattr(sourcing, "LOOKUPS_WORTH_A_TABLE", 1)
    check(baskets, 1, query | {"target": "closed"}, options, weighing=weighing)


@given(
    baskets_of,
    weighings,
    st.sampled_from(["antecedent", "consequent", "antecedent_has", "consequent_has"]),
    st.lists(st.integers(0, 8), min_size=1, max_size=3, unique=True),
    st.one_of(st.just({}), queries),
    filters,
    st.sampled_from([1, 1 << 30]),
)
def test_item_filters_that_prune_the_search_lose_no_rule(
    monkeypatch, baskets, weighing, side, items, query, options, lookups
):
    monkeypatch.setattr(sourcing, "QUICKLY_TABLED", 0)
    monkeypatch.setattr(sourcing, "LOOKUPS_WORTH_A_TABLE", lookups)
    check(baskets, 1, query, options | {side: items}, weighing=weighing)


@given(baskets_of, weighings)
def test_every_measure_has_its_textbook_value(baskets, weighing):
    rules = oclfim.rules(baskets, min_count=1, weights=weights_for(baskets, weighing), devices=0)
    counts = list(as_rule_dict(rules).values())
    for name in MEASURES:
        exact = [float(measure(name, *own, rules.transactions, len(rules))) for own in counts]
        assert rules.measure(name).tolist() == pytest.approx(exact, rel=1e-11, abs=0)


@pytest.mark.parametrize("name", RANGES)
def test_a_rule_exactly_on_a_threshold_is_kept_and_one_a_hair_short_is_not(name):
    baskets = [[1, 2, 3]] * 9 + [[4, 5]] * 12 + [[1, 4], [2, 5], [1, 2], [3], [2, 3, 4]]
    weights = weights_for(baskets, (1, 2, 1))
    itemsets, (every, tests) = (
        oclfim.mine(baskets, min_count=1, weights=weights),
        expected_rules(baskets, 1, {}, weights),
    )
    values = sorted({measure(name, *own, sum(weights), tests) for own in every.values()} - {math.inf, 0, 1})
    keyword, hair = ("max_" if "p_value" in name else "min_") + name, Fraction(1, 10**40)
    for value in (values[0], values[len(values) // 2], values[-1]):
        for bound in (value, value + hair, value - hair, float(value), math.nextafter(value, 1)):
            expected, _ = expected_rules(baskets, 1, {}, weights, **{keyword: bound})
            assert as_rule_dict(itemsets.rules(devices=0, **{keyword: bound})) == expected


@given(baskets_of, weighings, st.sampled_from(MEASURES[:3] * 3 + MEASURES), st.sampled_from([1, 3, 25]), st.booleans())
def test_the_best_rules_keep_their_ties_and_come_best_first(baskets, weighing, by, best, in_small_pieces):
    weights, tuning = weights_for(baskets, weighing), Tuning(block_bytes=in_small_pieces * 1000)
    rules = oclfim.rules(baskets, min_count=1, weights=weights, best=best, by=by, devices=0, tuning=tuning)
    assert as_rule_dict(rules) == expected_rules(baskets, 1, {}, weights, best=best, by=by)[0]
    values = rules.measure(by).tolist()
    assert values == sorted(values, reverse="p_value" not in by)


@pytest.mark.parametrize("unit", [1 << 24, 1 << 30, 1 << 57])
def test_counts_near_two_to_the_62_stay_exact(shape, unit):
    rng = random.Random(unit)
    baskets = [rng.sample(range(5), rng.randint(1, 4)) for _ in range(12)]
    weights = [unit * rng.randint(1, 2) + rng.randint(0, 1) for _ in baskets]
    itemsets, (every, _) = scaled_itemsets(baskets, weights), expected_rules(baskets, 1, weights=weights)
    how = {"devices": 0, "tuning": Tuning(**shape)}
    for name in list(RANGES)[:-2]:
        values = sorted({measure(name, *own, sum(weights)) for own in every.values()})
        for bound in (values[len(values) // 2], float(values[len(values) // 3])):
            options = {f"min_{name}": bound, "drop_redundant": isinstance(bound, float)}
            assert (
                as_rule_dict(itemsets.rules(**options, **how)) == expected_rules(baskets, 1, {}, weights, **options)[0]
            )
    text = io.BytesIO()
    itemsets.rules(output=text, format="fimi", **how)
    assert sorted(text.getvalue().decode().splitlines()) == fimi_lines(every)


@pytest.mark.parametrize("n", [3000, 10**6, 10**9])
def test_p_values_of_many_transactions_match_scipy(n):
    stats = pytest.importorskip("scipy.stats")
    left, right = np.repeat([[n // 3, n // 50, 40], [n // 2, n // 7, n // 2]], 6, axis=1)
    spread = np.sqrt(left * right / n) * np.tile([-3, -0.2, 0, 0.2, 2, 4], 3)
    both = (left * right / n + spread).astype(np.int64).clip(1, left)
    ours = Evidence(both, left, right, n).values("p_value")
    assert ours == pytest.approx(stats.hypergeom.sf(both - 1, n, left, right), rel=1e-5, abs=0)


def test_p_values_beyond_summing_follow_the_normal_curve():
    half = np.array([1 << 59])
    two_deviations_up = half // 2 + 2 * (1 << 28)
    assert Evidence(two_deviations_up, half, half, 1 << 60).values("p_value")[0] == pytest.approx(0.0227501319)


@given(st.one_of(st.floats(0, 1), st.fractions(0, 1)), st.integers(1, 40))
def test_the_least_fraction_is_the_least_that_reaches_a_bound(bound, most):
    quotients = (Fraction(top, under) for under in range(1, most + 1) for top in range(under + 1))
    assert least_fraction(bound, most) == min(quotient for quotient in quotients if type(bound)(quotient) >= bound)


def test_keys_that_clash_are_replaced(monkeypatch, shape):
    item_keys = table.item_keys
    monkeypatch.setattr(table, "item_keys", lambda rows, seed: item_keys(rows, seed) * np.uint64(seed > 0))
    check(make_baskets(3, 20, 6, 5), 1, {}, {}, Tuning(**shape))


def test_itemsets_longer_than_a_mask_word_and_labels_longer_than_a_line_buffer(shape):
    long_items = [list(range(70))] * 3 + [list(range(69))]
    text = io.BytesIO()
    options = {"min_count": 3, "max_consequent": 1, "output": text, "format": "fimi", "tuning": Tuning(**shape)}
    oclfim.rules(long_items, target="maximal", **options)
    whole = frozenset(range(70))
    expected = {(whole - {item}, frozenset([item])): (3, 3 + (item == 69), 0) for item in whole}
    assert sorted(text.getvalue().decode().splitlines()) == fimi_lines(expected)
    check(
        [[letter * size for letter, size in zip("abcd", (1, 70, 200, 300), strict=True)]] * 2,
        1,
        {},
        {},
        Tuning(**shape),
    )


@pytest.mark.usefixtures("compiled")
def test_too_many_itemsets_or_rules_are_refused_with_the_ways_out():
    with pytest.raises(oclfim.LimitError, match="--max-length"):
        oclfim.rules([list(range(40))], min_count=1, device_memory="64M", count=True)
    with pytest.raises(oclfim.LimitError, match=r"too many to collect.*--output"):
        oclfim.rules([list(range(20))], min_count=1, memory=oclfim.runtime.memory.resident() + (128 << 20))


def test_limits_on_both_sides_make_a_huge_basket_easy():
    assert oclfim.rules([list(range(40))], min_count=1, max_antecedent=1, max_consequent=1, count=True) == {2: 1560}


@given(baskets_of, st.integers(1, 4), st.sampled_from(["confidence", "lift", "p_value"]))
def test_recommendations_are_the_best_items_that_a_basket_lacks(shape, baskets, k, by):
    rules = oclfim.rules(baskets, min_count=2, min_confidence=0.3, devices=0)
    shoppers, sign = [[], [99], [0, 0, 99], *(basket[::2] for basket in baskets[:12])], -1 if by == "p_value" else 1
    found = rules.recommend(shoppers, k, by, devices=0, tuning=Tuning(**shape))
    assert list(found) == [found[index] for index in range(len(shoppers))]
    scored = list(zip(rules, rules.measure(by).tolist(), strict=True))
    for basket, suggestions in zip(shoppers, found, strict=True):
        best = collections.defaultdict(lambda: -math.inf)
        for rule, score in scored:
            for item in set(rule.consequent) - set(basket) if set(rule.antecedent) <= set(basket) else ():
                best[item] = max(best[item], sign * score)
        assert [sign * score for _, score in suggestions] == sorted(best.values(), reverse=True)[:k]
        assert all(best[item] == sign * score for item, score in suggestions)
        assert len(dict(suggestions)) == len(suggestions)


@pytest.mark.parametrize("by", pruning.BOUNDED)
@pytest.mark.parametrize(
    "options", [{}, {"min_confidence": 0.9, "min_lift": 1.1}, {"min_length": 4, "measures": "all"}]
)
def test_the_best_rules_by_support_or_leverage_need_few_of_the_itemsets(monkeypatch, by, options):
    rng = random.Random(3)
    baskets = [[*rng.sample(range(4, 16), 6), *range(4 * (rng.random() < 0.5))] for _ in range(80)]
    plain = oclfim.rules(baskets, min_count=1, best=5, by=by, **options)
    thresholds, real = [], sourcing.from_search
    monkeypatch.setattr(
        sourcing, "from_search", lambda miner, own: thresholds.append(miner.min_count) or real(miner, own)
    )
    for name, value in {"LEAST_PRUNED": 0, "FIRST_TRIAL": 8, "GROWTH": 2}.items():
        monkeypatch.setattr(pruning, name, value)
    pruned = oclfim.rules(baskets, min_count=1, best=5, by=by, **options)
    assert min(thresholds) > 1
    assert list(pruned) == list(plain)
    assert (pruned.summary.tests, pruned.summary.itemsets) == (plain.summary.tests, plain.summary.itemsets)
