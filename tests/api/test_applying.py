"""Rules and itemsets applied to other transactions, against plain pandas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oclfim
from oclfim import cli
from oclfim.association import holdout
from oclfim.core.ragged import ItemLists
from oclfim.core.tuning import Tuning
from tests.oracle import make_baskets

TUNINGS = [Tuning(), Tuning(block_bytes=600), Tuning(profile="gpu", copy=True, block_bytes=3000)]
SHOP = [["tea", "jam"]] * 3 + [["gin", "tonic"]] * 2 + [["tea"]]


def sales(seed, customers=60):
    """A long table. Its labels are more than the 64 bits of a signature."""
    baskets = make_baskets(seed, customers, 9, 6)
    rows = [(f"c{number}", f"p{item}") for number, basket in enumerate(baskets) for item in basket]
    rows += [(f"c{(number + twice) % customers}", f"a{number}") for number in range(70) for twice in (0, 1)]
    return pd.DataFrame(rows, columns=["customer", "product"])


def trained(seed):
    return oclfim.rules(
        sales(seed), id_column="customer", item_column="product", min_count=2, min_confidence=0.4, max_length=4
    )


def one_hot(frame, labels=()):
    held = pd.crosstab(frame["customer"], frame["product"]) > 0
    return held.reindex(columns=held.columns.union(list(labels)), fill_value=False)


def holding(held):
    """A function from items to whether each customer has them all."""
    columns = {item: column.to_numpy() for item, column in held.items()}
    return lambda items: np.all([columns[item] for item in items], axis=0)


def pandas_suggestions(held, rules, k):
    holds, customers = holding(held), held.index.to_numpy()
    rows = [
        (customer, item, rule.confidence, rule.count, rule.Index, rule.antecedent)
        for rule in rules.to_pandas().itertuples()
        for item in rule.consequent
        for customer in customers[holds(rule.antecedent) & ~holds([item])]
    ]
    offers = pd.DataFrame(rows, columns=["id", "item", "score", "count", "rule", "antecedent"])
    offers = offers.sort_values(["id", "score", "count", "rule", "item"], ascending=[True, False, False, True, True])
    return offers.drop_duplicates(["id", "item"]).groupby("id").head(k)


@settings(max_examples=4)
@given(st.integers(0, 1000), st.integers(1, 4), st.sampled_from(TUNINGS))
def test_suggestions_agree_with_pandas(seed, k, tuning):
    rules, later = trained(seed), sales(seed + 1)
    found = oclfim.recommend(later, rules, k=k, tuning=tuning).to_pandas().sort_values(["id", "rank"])
    expected, columns = (
        pandas_suggestions(one_hot(later, rules.labels), rules, k),
        ["id", "item", "score", "antecedent"],
    )
    assert found[columns].values.tolist() == expected[columns].values.tolist()


@settings(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from(TUNINGS))
def test_matches_agree_with_pandas(seed, tuning):
    rules, later = trained(seed), sales(seed + 1)
    matches, held = oclfim.match(later, rules=rules, tuning=tuning), one_hot(later, rules.labels)
    assert sorted(matches.itemsets) == sorted({rule.antecedent for rule in rules})
    expected = np.column_stack(list(map(holding(held.loc[matches.ids]), matches.itemsets)))
    assert (matches.to_sparse().toarray() == expected).all()
    rows = [[matches.ids[row], matches.itemsets[column]] for row, column in np.argwhere(expected)[:50]]
    assert matches.to_pandas().values.tolist()[:50] == rows


@settings(max_examples=4)
@given(st.integers(0, 1000), st.integers(1, 3), st.sampled_from(TUNINGS))
def test_an_evaluation_agrees_with_pandas(seed, k, tuning):
    rules, later = trained(seed), sales(seed + 1)
    weight = {customer: 1 + len(customer) % 2 * 2 for customer in later["customer"]}
    weighted = later.assign(times=later["customer"].map(weight))
    columns = {"id_column": "customer", "item_column": "product", "weight_column": "times"}
    result = oclfim.evaluate(weighted, rules, k=k, seed=seed, tuning=tuning, **columns)
    frame, held = result.to_pandas(), one_hot(later, rules.labels)
    weights = held.index.map(weight).to_numpy()

    def count(sides):
        return pd.Series([weights[holds].sum() for holds in map(holding(held), sides)])

    both, left, right = map(count, (frame.antecedent + frame.consequent, frame.antecedent, frame.consequent))
    assert frame["count"].tolist() == both.tolist()
    np.testing.assert_allclose(frame.confidence, both / left)
    np.testing.assert_allclose(frame.lift, both * weights.sum() / (left * right))
    assert frame.saved_lift.tolist() == rules.measure("lift").tolist()

    sellers = held.mul(weights, axis=0).sum().sort_values(ascending=False, kind="stable").index
    rest, weights = held[held.sum(axis=1) > 1].copy(), weights[held.sum(axis=1) > 1]
    lists = ItemLists(np.append(0, rest.sum(axis=1).cumsum()), np.nonzero(rest.to_numpy())[1].astype(np.uint32))
    hashes = holdout.value_hashes(rest.columns.to_numpy(object))
    hidden = rest.columns[holdout.hidden_items(lists, hashes, rest.index.to_numpy(object), seed)]
    for customer, item in zip(rest.index, hidden, strict=True):
        rest.loc[customer, item] = False
    offered = set(pandas_suggestions(rest, rules, k)[["id", "item"]].itertuples(index=False, name=None))
    pairs = list(zip(rest.index, hidden, strict=True))
    assert result.hit_rate == np.average([pair in offered for pair in pairs], weights=weights)
    sold = [item in sellers[~rest.loc[customer, sellers]][:k] for customer, item in pairs]
    assert result.best_seller_hit_rate == np.average(sold, weights=weights)


def test_each_item_of_a_basket_is_hidden_as_often():
    rules = oclfim.rules(SHOP, min_count=2, antecedent="tea")
    rates = [rules.evaluate([["tea", "jam", "oat", "oat"]] * 3000, seed=seed).hit_rate for seed in (0, 1)]
    assert rates[0] != rates[1]
    assert rates == pytest.approx([1 / 3] * 2, abs=0.03)


def test_a_blank_basket_keeps_its_place_and_results_carry_the_ids():
    rules = oclfim.rules(SHOP, min_count=2)
    suggested = rules.recommend(pd.Series({"ann": ["tea"], "bob": None, "cy": ["gin"]}))
    assert list(suggested) == [[("jam", 0.75)], [], [("tonic", 1)]]
    assert suggested.to_pandas()[["basket", "id"]].values.tolist() == [[0, "ann"], [2, "cy"]]
    assert rules.match([["tea"], None, ["gin"]]).to_sparse().sum(axis=1).tolist() == [[1], [0], [1]]


@pytest.mark.parametrize("mined_from", ["file", "frame"])
def test_nothing_held_is_offered_where_a_file_meets_a_frame(tmp_path, mined_from):
    frame = pd.DataFrame({"order": [1, 1, 2, 2, 3, 3, 4], "item": ["tea ", "jam", "tea ", "jam", "tea", "jam", "jam"]})
    frame.to_csv(path := tmp_path / "sales.csv", index=False)
    first, second = (path, frame) if mined_from == "file" else (frame, path)
    rules = oclfim.rules(first, id_column="order", item_column="item", min_count=1)
    offered = rules.recommend(second).to_pandas()
    assert [(int(order), item.strip()) for order, item in offered[["id", "item"]].values] == [(4, "tea")]


def test_other_data_gets_the_saved_edges_and_letter_case(tmp_path):
    people = pd.DataFrame({"age": [20, 25, 30, 35, 60, 65, 70, 75], "drink": ["Gin"] * 4 + ["Tea"] * 4})
    later = pd.DataFrame({"age": [21, 22, 23, 24], "drink": ["GIN", "gin", "tea", None]})
    reading = {"layout": "categorical", "bins": 2, "ignore_case": True, "min_count": 4}
    itemsets = oclfim.mine(people, **reading)
    assert sorted(count for _, count in oclfim.support(later, itemsets, bins=2)) == [0, 0, 1, 2, 2, 4]
    itemsets.rules().save(path := tmp_path / "rules.parquet")
    assert [[item for item, _ in own] for own in oclfim.recommend(later, path)][::3] == [[], ["drink=Gin"]]
    assert sorted(oclfim.evaluate(later, path).counts) == [0, 0, 2, 2]


def test_the_shell_applies_saved_rules_to_a_file_and_to_a_store(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        assert cli.run(line.split()) == 0
        return capsys.readouterr()

    oclfim.rules(SHOP, min_count=2, output="rules.csv")
    (tmp_path / "new.csv").write_text("who,what\nann,tea\nbob,gin\nbob,tonic\n")
    columns = "new.csv --id-column who --item-column what"
    run(f"build {columns} --store store")
    for source, ann, bob in ((columns, "ann", "bob"), ("--store store", "0", "1")):
        assert run(f"recommend {source} --rules rules.csv -k 2").out.splitlines() == [
            "id,rank,item,score,antecedent",
            f'{ann},1,jam,0.75,"{{tea}}"',
        ]
        matched = run(f"match {source} --rules rules.csv").out.splitlines()
        assert matched == ["id,items", f'{ann},"{{tea}}"', f'{bob},"{{gin}}"', f'{bob},"{{tonic}}"']
        shown = run(f"evaluate {source} --rules rules.csv -k 1 -o measured.parquet")
        assert "hit rate 100.0% in the best 1" in shown.err
        assert shown.err.count("no transaction holds 1 of the items") == 1
        measured = pd.read_parquet("measured.parquet").sort_values("saved_confidence").iloc[0]
        assert (measured.saved_confidence, measured.confidence) == (0.75, 0)


def test_no_rules_or_no_baskets_give_empty_results(tmp_path):
    rules = oclfim.rules(SHOP, min_count=2)
    assert list(rules[:0].recommend(SHOP)) == [[]] * len(SHOP)
    assert (len(rules[:0].match(SHOP)), len(rules[:0].evaluate(SHOP).to_pandas())) == (0, 0)
    assert (len(rules.recommend([])), len(rules.match([]))) == (0, 0)
    assert rules.recommend([], output=tmp_path / "none.csv").rows == 0
    assert (tmp_path / "none.csv").read_text() == "id,rank,item,score,antecedent\n"


def test_a_store_that_cannot_answer_is_refused(tmp_path):
    rules = oclfim.rules(SHOP, min_count=2)
    oclfim.build(SHOP, store=tmp_path, min_count=3)
    with pytest.raises(oclfim.StoreError, match="dropped"):
        rules.recommend(store=tmp_path)
    oclfim.build(SHOP, store=tmp_path, weights=[2, 1, 1, 1, 1, 0])
    with pytest.raises(oclfim.StoreError, match="weights"):
        rules.match(store=tmp_path)


def test_labels_that_never_meet_get_a_note():
    with pytest.warns(oclfim.NoteWarning, match="share no item") as caught:
        oclfim.rules(SHOP, min_count=2).recommend([["sku1"]])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("name", ["rules.csv", "rules.parquet"])
def test_saved_rules_count_every_spelling_that_their_file_would_have_merged(tmp_path, name):
    (tmp_path / "in.csv").write_text("tea,jam\ntea,jam\n")
    oclfim.rules(tmp_path / "in.csv", layout="baskets", header=False, min_count=1, output=tmp_path / name)
    later = [["tea ", "jam"], ["tea", "jam"], [" jam"]]
    assert list(oclfim.support(later, tmp_path / name)) == [(("jam", "tea"), 2)]
    assert sorted(oclfim.evaluate(later, tmp_path / name).antecedent_counts) == [2, 3]
