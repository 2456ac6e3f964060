"""The equivalents that docs/migrating.md gives, against what arules 1.7.14, SPMF 2.66 and Spark 4.3 answered.

Items are single letters here, so `ab` is an itemset and `ab>c` is a rule.
"""

import pandas as pd
import pyarrow as pa
import pytest

import oclfim

BASKETS = [list(letters) for letters in ("abc", "abcd", "ac", "bcd", "ab", "cd", "acd", "b")]
THRESHOLDS = {"min_support": 0.25, "min_confidence": 0.5}
PAIRS = "a>b a>c b>a b>c c>a c>b c>d d>a d>b d>c"
TRIPLES = "ab>c ac>b ac>d ad>c bc>a bc>d bd>c cd>a cd>b"


def spelled(rules):
    return {f"{''.join(rule.antecedent)}>{''.join(rule.consequent)}" for rule in rules}


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("all", "a5 b5 c6 d4 ab3 ac4 ad2 bc3 bd2 cd4 abc2 acd2 bcd2"),
        ("closed", "a5 b5 c6 ab3 ac4 bc3 cd4 abc2 acd2 bcd2"),
        ("maximal", "abc2 acd2 bcd2"),
        ("generators", "a5 b5 c6 d4 ab3 ac4 ad2 bc3 bd2 abc2"),
    ],
)
def test_each_target_gives_the_itemsets_of_arules_and_spmf(target, expected):
    found = oclfim.mine(BASKETS, min_support=0.25, target=target)
    assert [f"{''.join(items)}{count}" for items, count in found] == expected.split()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        pytest.param({}, f"{PAIRS} {TRIPLES}", id="minlen=2, and Spark"),
        pytest.param({"min_length": 3, "max_length": 3}, TRIPLES, id="minlen=3, maxlen=3"),
        pytest.param({"consequent": ["a", "b"], "antecedent_lacks": ["a", "b"]}, "c>a c>b d>a d>b cd>a cd>b", id="rhs"),
        pytest.param({"antecedent": ["a", "b"], "consequent_lacks": ["a", "b"]}, "a>c b>c ab>c", id="lhs"),
        pytest.param({"exclude": "c"}, "a>b b>a d>a d>b", id="none"),
        pytest.param({"drop_redundant": True}, PAIRS, id="is.redundant"),
    ],
)
def test_each_option_gives_the_rules_of_arules(options, expected):
    assert spelled(oclfim.rules(BASKETS, **THRESHOLDS, max_consequent=1, **options)) == set(expected.split())


def test_the_measures_are_those_of_arules():
    expected = {"support": 0.25, "confidence": 0.666666666667, "lift": 0.888888888889, "leverage": -0.03125}
    expected |= {"conviction": 0.75, "jaccard": 0.285714285714, "certainty": -0.333333333333, "kulczynski": 0.5}
    expected |= {"chi_squared": 0.177777777778, "p_value": 0.892857142857}
    rule = oclfim.rules(BASKETS, **THRESHOLDS, antecedent_has=["a", "b"], consequent="c")
    assert {name: rule.measure(name).item() for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("layout", "text"), [("baskets", "milk,tea\ntea\n\n jam , tea\n"), ("fimi", "milk tea\ntea\n\njam tea\n")]
)
def test_a_basket_file_is_read_as_arules_reads_it(layout, text, tmp_path):
    (path := tmp_path / "baskets.txt").write_text(text)
    found = oclfim.mine(path, layout=layout, keep_empty=True, min_count=1, max_length=1)
    assert (found.transactions, dict(found)) == (4, {("jam",): 1, ("milk",): 1, ("tea",): 3})


def test_factors_logicals_and_bins_hold_the_rows_that_they_do_in_arules():
    frame = pd.DataFrame({"kind": ["x", "y", None], "member": [True, False, True]})
    found = oclfim.mine(frame, layout="categorical", missing="False", min_count=1, max_length=1)
    assert dict(found) == {("kind=x",): 1, ("kind=y",): 1, ("member=True",): 2}
    binned = oclfim.mine(pd.DataFrame({"x": [55, 1, 1, 1, 1, 2, 3, 5, 8, 13, 21, 34]}), bins=3, min_count=1)
    assert [count for _, count in binned] == [4, 4, 4]


def test_the_rules_are_those_of_spmf():
    assert spelled(oclfim.rules(BASKETS, **THRESHOLDS)) == set(f"{PAIRS} {TRIPLES} d>ac d>bc".split())
    with_lift = "a>c c>a c>d d>c ac>d ad>c bc>a bc>d bd>c d>ac d>bc"
    assert spelled(oclfim.rules(BASKETS, **THRESHOLDS, min_lift=1)) == set(with_lift.split())


def test_recommendations_are_the_predictions_of_spark():
    table = pa.table({"items": BASKETS})
    rules = oclfim.mine(table, item_column="items", min_support=0.25).rules(min_confidence=0.5, max_consequent=1)
    suggested = rules.recommend(BASKETS)
    predictions = ["".join(sorted(item for item, _ in suggested[basket])) for basket in range(len(BASKETS))]
    assert predictions == ["d", "", "bd", "a", "c", "ab", "b", "ac"]


def test_an_empty_array_is_a_transaction_and_a_null_is_not_as_in_spark():
    table = pa.table({"items": [["a"], ["a"], [], None]})
    assert [len(oclfim.mine(table, item_column="items", min_support=least)) for least in (0.6, 0.7)] == [1, 0]
