"""The drop-in module, against the real mlxtend."""

import gc
import importlib
import inspect
import io

import numpy as np
import pandas as pd
import pytest
from mlxtend import frequent_patterns as theirs
from mlxtend.preprocessing import TransactionEncoder as TheirEncoder

import oclfim
from oclfim import mlxtend as ours
from oclfim.mlxtend.frequent_patterns.association_rules import METRICS
from oclfim.mlxtend.supports import as_counts

MINERS = ["apriori", "fpgrowth", "fpmax", "hmine"]
BASKETS = [["tea", "jam", "tea"], [], ["oat", "tea"], ["jam"]]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:mlxtend")  # it divides by zero


def random_frame(seed):
    random = np.random.default_rng(seed)
    rows, width = random.integers(20, 120), random.integers(4, 8)
    cells = random.random((rows, width)) < random.uniform(0.3, 0.9, width)
    cells[:, 0] |= cells[:, 1]  # for rules that always hold
    cells[:, 2] |= seed % 3 == 0  # for an item in every basket
    return pd.DataFrame(cells, columns=[f"item {number}" for number in random.permutation(width)])


def between_counts(frame):
    """mlxtend is not exact on a threshold."""
    return (len(frame) // 5 + 0.5) / len(frame)


def encoded(baskets):
    return ours.TransactionEncoder().set_output(transform="pandas").fit_transform(baskets)


def supports(frame):
    assert list(frame.columns) == ["support", "itemsets"] and frame.index.equals(pd.RangeIndex(len(frame)))
    assert frame["itemsets"].is_unique
    return dict(zip(frame["itemsets"], frame["support"], strict=True))


def assert_same_rules(found, expected):
    def spans(rules):
        return [(left | right, len(left)) for left, right in rules[["antecedents", "consequents"]].values]

    def by_sides(rules):
        keys = [(sorted(left), sorted(right)) for left, right in rules[["antecedents", "consequents"]].values]
        return rules.iloc[sorted(range(len(keys)), key=keys.__getitem__)].reset_index(drop=True)

    assert spans(found) == spans(expected)  # within these, mlxtend's order changes with the hash seed
    pd.testing.assert_frame_equal(by_sides(found), by_sides(expected), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", [*MINERS, "association_rules"])
def test_the_parameters_are_mlxtends(name):
    def parameters(module):
        return [
            (one.name, one.kind, one.default) for one in inspect.signature(getattr(module, name)).parameters.values()
        ]

    assert parameters(ours) == parameters(ours.frequent_patterns) == parameters(theirs)


@pytest.mark.parametrize("name", [*MINERS, "association_rules", "TransactionEncoder"])
def test_each_name_is_imported_from_the_module_that_mlxtend_has_it_in(name):
    module = getattr(theirs, name, TheirEncoder).__module__
    assert getattr(importlib.import_module(f"oclfim.{module}"), name) is getattr(ours, name)


@pytest.mark.parametrize(
    "call",
    [
        lambda module, _: module.fpgrowth(encoded(BASKETS), -0.5),
        lambda module, _: module.hmine(encoded(BASKETS), 30),
        lambda module, _: module.apriori(pd.DataFrame({"tea": [1, 0], "jam": [0, 7]})),
        lambda module, _: module.fpmax(pd.DataFrame({"tea": [1, 0.5]})),
        lambda module, _: module.fpgrowth(pd.DataFrame({"tea": [1, None]})),
        lambda _, encoder: encoder().transform(BASKETS),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_error_has_mlxtends_type_and_begins_with_its_words(call):
    with pytest.raises((ValueError, AttributeError)) as expected:
        call(theirs, TheirEncoder)
    with pytest.raises(expected.type) as found:
        call(ours, ours.TransactionEncoder)
    assert str(found.value).startswith(str(expected.value))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", MINERS)
def test_the_itemsets_are_mlxtends(name, seed):
    frame = random_frame(seed)
    options = {
        "min_support": between_counts(frame),
        "use_colnames": seed % 2 == 0,
        "max_len": [None, 2, 0, 3][seed % 4],
    }
    assert supports(getattr(ours, name)(frame, **options)) == pytest.approx(
        supports(getattr(theirs, name)(frame, **options))
    )


@pytest.mark.parametrize("kind", [bool, int, float, object, "boolean", "Int8", "Sparse[bool]", "Sparse[int]"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_apriori_gives_mlxtends_very_frame_from_any_type_of_column(kind):
    frame = random_frame(1)
    expected = theirs.apriori(frame, 0.2, True)
    pd.testing.assert_frame_equal(ours.apriori(frame.astype(int).astype(kind), 0.2, True), expected)


@pytest.mark.parametrize(("seed", "metric"), list(enumerate(METRICS)))
def test_the_rules_are_mlxtends(seed, metric):
    frame = random_frame(seed)
    itemsets = theirs.fpgrowth(frame, between_counts(frame), use_colnames=True)
    everything = theirs.association_rules(itemsets, metric="support", min_threshold=0)
    threshold = everything[metric].replace(np.inf, 9).median() - 1e-7
    options = {"metric": metric, "min_threshold": threshold}
    expected = theirs.association_rules(itemsets, len(frame), **options)
    assert len(expected)
    assert_same_rules(ours.association_rules(itemsets, [1, len(frame), len(itemsets)][seed % 3], **options), expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_threshold": -1},
        {"min_threshold": 80},
        {"metric": "conviction", "min_threshold": np.inf},
        {"return_metrics": ["lift", "support"]},
        {"support_only": True},
        {"support_only": True, "min_threshold": 0.3, "metric": "anything"},
    ],
)
def test_each_option_of_the_rules_means_what_it_does_in_mlxtend(options):
    itemsets = ours.apriori(random_frame(1), 0.2)
    assert_same_rules(ours.association_rules(itemsets, **options), theirs.association_rules(itemsets, **options))


@pytest.mark.parametrize(
    "edit",
    [
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: pd.concat([frame, frame[:5]]),
        lambda frame: frame.assign(support=frame["support"].round(3)),
        lambda frame: frame.assign(support=frame["support"] ** 1.1),
        lambda frame: frame.assign(itemsets=frame["itemsets"].map(tuple), length=frame["itemsets"].map(len)),
    ],
    ids=["shuffled", "repeated", "rounded", "not quotients", "tuples"],
)
def test_an_edited_frame_of_itemsets_gives_mlxtends_rules(edit):
    itemsets = edit(ours.apriori(random_frame(2), 0.2, True))
    options = {"min_threshold": 0.6123}
    assert_same_rules(ours.association_rules(itemsets, **options), theirs.association_rules(itemsets, **options))


def test_maximal_itemsets_give_rules_only_by_support():
    maximal = ours.fpmax(random_frame(2), 0.2, use_colnames=True)
    with pytest.raises(KeyError, match="support_only=True"):
        ours.association_rules(maximal)
    options = {"support_only": True, "min_threshold": 0.1}
    assert_same_rules(ours.association_rules(maximal, **options), theirs.association_rules(maximal, **options))


@pytest.mark.parametrize("name", ["apriori", "fpgrowth", "hmine"])
def test_an_itemset_exactly_on_the_threshold_is_frequent(name):
    frame = encoded([["tea", "jam"]] * 7 + [["tea"]] * 3 + [["oat"]] * 90)
    assert supports(getattr(ours, name)(frame, 0.07, use_colnames=True))[frozenset({"tea", "jam"})] == 0.07


def test_a_rule_exactly_on_the_threshold_is_kept():
    itemsets = ours.apriori(encoded([["tea", "jam"]] * 3 + [["tea"], ["oat"]]), 0.2)
    assert sorted(ours.association_rules(itemsets, min_threshold=0.75)["confidence"]) == [0.75, 1]
    itemsets = ours.apriori(encoded([["tea", "jam"]] * 3 + [["tea"]] + [["jam"]] * 12 + [["oat"]] * 4), 0.05)
    assert list(ours.association_rules(itemsets, metric="lift", min_threshold=1)["lift"]) == [1, 1]


@pytest.mark.parametrize("transactions", [1, 7, 88_162, 60_000_011, 5_000_000_029])
def test_counts_are_found_again_from_supports_that_went_through_csv(transactions):
    counts = np.append(np.random.default_rng(0).integers(1, transactions + 1, 50), 1)
    text = pd.DataFrame({"support": counts / transactions}).to_csv()
    shares = pd.read_csv(io.StringIO(text))["support"].to_numpy()
    found, whole = as_counts(shares, transactions)
    assert (found.tolist(), whole) == (counts.tolist(), transactions)


@pytest.mark.parametrize("labels", [["007", "7"], [1.25, 1.75], [7, "7"], ["", " "], [("a", 1), ("a", 2)], [10, 20]])
@pytest.mark.parametrize("kind", [bool, "Sparse[bool]"])
def test_labels_come_back_as_they_went_in(labels, kind):
    frame = pd.DataFrame([[True, True], [True, True], [True, False]], columns=labels).astype(kind)
    rules = ours.association_rules(ours.fpgrowth(frame, use_colnames=True), min_threshold=1)
    assert rules[["antecedents", "consequents"]].values.tolist() == [[{labels[1]}, {labels[0]}]]


@pytest.mark.parametrize("frame", [encoded([["tea"], ["jam"]]), encoded([[], []]), encoded([["tea"]])[:0]])
def test_no_itemsets_give_no_rules(frame):
    itemsets = ours.apriori(frame, 1)
    rules = ours.association_rules(itemsets)
    assert (supports(itemsets), len(rules), list(rules)) == ({}, 0, ["antecedents", "consequents", *METRICS])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ours.apriori(encoded(BASKETS), 0), "must be a positive number"),
        (lambda: ours.hmine(encoded(BASKETS), 5), "pass 0.05"),
        (lambda: ours.apriori(pd.DataFrame({"tea": [1, 2]})), "value 2 in column 'tea'"),
        (lambda: ours.apriori(pd.DataFrame({"tea": [0, 2]}, dtype="Sparse[int]")), "value 2 in column 'tea'"),
        (lambda: ours.apriori(pd.DataFrame({"tea": ["yes"]})), "value yes in column 'tea'"),
        (lambda: ours.fpgrowth(pd.DataFrame({"tea": [1, None]})), "fillna"),
        (lambda: ours.fpmax(encoded(BASKETS), null_values=True), "null_values"),
        (lambda: ours.association_rules(ours.apriori(encoded(BASKETS)), null_values=True), "null_values"),
        (lambda: ours.association_rules(ours.apriori(encoded(BASKETS)), metric="zhang"), "zhangs_metric"),
        (lambda: ours.association_rules(ours.apriori(encoded(BASKETS)).astype({"itemsets": str})), "holds text"),
        (lambda: ours.association_rules(ours.apriori(encoded(BASKETS)).assign(support=2)), "from 0 to 1"),
        (lambda: ours.association_rules(encoded(BASKETS)), "'support' and 'itemsets'"),
        (lambda: ours.TransactionEncoder().transform(BASKETS), "Call fit"),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_bad_input_is_a_value_error_with_a_remedy(call, message):
    with pytest.raises(ValueError, match=message) as caught:
        call()
    assert isinstance(caught.value, oclfim.Error)


def test_numbers_instead_of_booleans_warn_at_the_callers_line():
    with pytest.warns(DeprecationWarning) as caught:
        ours.apriori(encoded(BASKETS).astype(int))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("enabled", [True, False])
def test_the_garbage_collector_is_left_as_it_was(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        assert len(ours.apriori(pd.DataFrame(np.ones((1, 15), bool)))) == 2**15 - 1
        assert (gc.isenabled(), gc.get_freeze_count()) == (enabled, 0)
    finally:
        gc.enable()


def test_the_encoder_is_mlxtends():
    encoder, real = ours.preprocessing.TransactionEncoder().fit(BASKETS), TheirEncoder().fit(BASKETS)
    assert (encoder.columns_, encoder.columns_mapping_) == (real.columns_, real.columns_mapping_)
    array, matrix = real.transform(BASKETS), encoder.transform(BASKETS, sparse=True)
    for found in (encoder.transform(BASKETS), matrix.toarray(), encoder.fit_transform(map(iter, BASKETS))):
        np.testing.assert_array_equal(found, array, strict=True)
    assert encoder.inverse_transform(array) == encoder.inverse_transform(matrix) == real.inverse_transform(array)
    assert encoder.transform([["jam"]], sparse=True).shape == (1, 3)
    with pytest.raises(KeyError, match="fig"):
        encoder.transform([["fig"]])
    series = pd.Series(BASKETS, index=list("abcd"))
    pd.testing.assert_frame_equal(encoded(series), real.set_output(transform="pandas").fit_transform(series))
    assert encoder.set_output(transform="polars").transform(BASKETS).to_numpy().tolist() == array.tolist()
