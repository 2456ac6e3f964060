"""Each group's answer is that of its transactions alone."""

import csv
import datetime
import json
import math
from fractions import Fraction

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oclfim
from oclfim import cli
from oclfim.core.tuning import Tuning
from oclfim.device import Queue
from oclfim.search import groups as group_search
from oclfim.store.groups import bundles
from tests.oracle import answer, as_dict, by_length, frequent
from tests.rule_oracle import as_rule_dict
from tests.store.shops import LONG, as_frame, by_shop, make_sales, reading

SHOPS = ["", "7", "north", "shop 2", "shop 10"]
SEEDS = st.integers(0, 1 << 30)
FILTERS = [
    {},
    {"min_length": 2},
    {"max_length": 2},
    {"top_k": 4},
    {"top_k": 30, "min_length": 2},
    {"require": ["i3"]},
    {"require": ["i3", "i4"], "max_length": 3},
    {"require": ["i4"], "top_k": 2},
    {"exclude": ["i3", "i5"]},
]
# Bundles of every shop, of a few, of a few that are sorted again, and of none.
TUNINGS = [Tuning(), Tuning(chunk_width=64), Tuning(chunk_width=64, work_bytes=1 << 15, resident=False)]
SALES = "receipt,day,shop,item\n" + "".join(
    f"{receipt},{day},{shop},{item}\n"
    for receipt, (day, shop, basket) in enumerate(
        [
            ("2027-01-02", "Ely", "tea jam"),
            ("2027-01-30", '"Rye, east"', "tea oat"),
            ("2027-02-01", "Ely", "tea jam"),
            ("2027-02-01", "", "gin"),
            ("2027-02-07", "Ely", "tea"),
        ]
    )
    for item in basket.split()
)


@pytest.fixture
def sales(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_text(SALES)
    return "sales.csv"


def least(share, weights):
    return max(1, math.ceil(Fraction(share) * sum(weights)))


def check_itemsets(sales, share, query, **how):
    options = reading(sales) | query | how | {"group_by": "shop", "min_support": share}
    found, shops = oclfim.mine(as_frame(sales), **options), by_shop(sales)
    right = {
        shop: answer(baskets, least(share, weights), weights, **query) for shop, (baskets, weights) in shops.items()
    }
    assert {shop: as_dict(own) for shop, own in found.items()} == right
    for shop, (baskets, weights) in shops.items():
        assert (found[shop].transactions, found[shop].summary.items) == (sum(weights), len(set().union(*baskets)))
    return options, right


@pytest.mark.parametrize("target", ["all", "closed", "maximal", "generators"])
@given(SEEDS, st.sampled_from(FILTERS), st.sampled_from(["1/50", "1/8", "1/2"]), st.booleans(), st.data())
def test_each_group_has_the_itemsets_of_its_transactions_alone(target, seed, query, share, weighted, data):
    sales, tuning = make_sales(seed, SHOPS, weighted), data.draw(st.sampled_from(TUNINGS))
    method = data.draw(st.sampled_from(["auto", "auto", "levelwise", "tid", "deep"]))
    options, right = check_itemsets(sales, share, query | {"target": target}, tuning=tuning, method=method)
    if data.draw(st.booleans()):
        counts = oclfim.mine(as_frame(sales), count=True, **options)
        assert {shop: dict(own) for shop, own in counts.items()} == {s: by_length(own) for s, own in right.items()}


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(bundles, "LARGE_GROUP", 100), (bundles, "CELLS_PER_RUN", 0), (group_search, "MOST_HELD", 0)],
    ids=["some groups are large", "cells are sorted", "the itemsets are too many to hold"],
)
def test_every_way_to_search_groups_gives_the_same_answer(monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    for seed, query in enumerate([{}, {"target": "closed", "top_k": 5}, {"require": ["i3"]}]):
        check_itemsets(make_sales(seed, SHOPS, weighted=seed == 1, most=700), "1/10", query)


def test_groups_are_cut_from_chunks_that_lie_on_a_device(monkeypatch):
    monkeypatch.setattr(bundles, "LARGE_GROUP", 400)
    check_itemsets(make_sales(0, SHOPS, most=300), "1/10", {}, tuning=Tuning(profile="gpu", copy=True))


def test_top_k_needs_no_threshold_in_groups():
    sales = make_sales(3, SHOPS)
    found = oclfim.mine(as_frame(sales), group_by="shop", top_k=12, **LONG)
    for shop, (baskets, _) in by_shop(sales).items():
        assert as_dict(found[shop]) == answer(baskets, 1, top_k=12)
        assert found[shop].summary.min_count == oclfim.mine(baskets, top_k=12).summary.min_count


def test_many_small_groups_cost_no_launch_each(monkeypatch):
    launched, run = [], Queue.run
    monkeypatch.setattr(Queue, "run", lambda *arguments: (launched.append(1), run(*arguments))[1])

    def launches(shops):
        launched.clear()
        frame = pd.DataFrame(
            [(n, n % shops, item) for n in range(1200) for item in "abc"], columns=["receipt", "shop", "item"]
        )
        found = oclfim.mine(frame, group_by="shop", min_support=0.5, **LONG)
        assert found.total == 7 * shops
        return len(launched)

    assert 0 < launches(400) < 2 * launches(4) + 20


RULE_FILTERS = [
    {"min_confidence": "0.6"},
    {"min_lift": "1.1", "max_consequent": 1, "max_antecedent": 2},
    {"best": 3, "by": "leverage"},
    {"consequent": ["i3", "i4*"], "drop_redundant": True},
    {"max_p_value": "0.5", "consequent_has": ["i4"], "min_confidence": "0.2"},
    {"target": "closed", "min_confidence": "0.5"},
    {"target": "maximal", "antecedent_lacks": ["i5"]},
    {"min_length": 3, "top_k": 6},
    {"max_fdr": "0.9", "min_confidence": "0.7"},
    {"min_improvement": "0.01", "drop_redundant": True, "target": "generators"},
    {"target": "maximal", "top_k": 2},
    {"require": ["i3"], "exclude": ["i4"]},
]


@pytest.mark.parametrize("wanted", RULE_FILTERS, ids=" ".join)
def test_each_group_has_the_rules_of_its_transactions_alone(wanted):
    seed = (0, 3)[RULE_FILTERS.index(wanted) % 2]
    sales, options = make_sales(seed, SHOPS, weighted=seed % 2), wanted | {"min_support": "1/8", "measures": "all"}
    found = oclfim.rules(as_frame(sales), group_by="shop", **reading(sales), **options)
    assert found.total == found.summary.rules > 0
    counts = oclfim.rules(as_frame(sales), group_by="shop", count=True, **reading(sales), **options)
    for shop, (baskets, weights) in by_shop(sales).items():
        assert counts[shop].total == len(found[shop])
        alone = oclfim.rules(baskets, weights=weights, **options)
        assert as_rule_dict(found[shop]) == as_rule_dict(alone)
        assert found[shop].to_pandas().equals(alone.to_pandas())


@given(SEEDS, st.booleans(), st.sampled_from(TUNINGS))
def test_support_counts_each_itemset_in_every_group(seed, weighted, tuning):
    sales = make_sales(seed, SHOPS, weighted)
    wanted = {frozenset(sale.basket[:size]) for sale in sales[::7] for size in (1, 2, 3)} | {
        frozenset(["i3", "nowhere"])
    }
    trend = oclfim.support(as_frame(sales), list(map(list, wanted)), group_by="shop", tuning=tuning, **reading(sales))
    for shop, (baskets, weights) in by_shop(sales).items():
        counts = frequent(baskets, 1, weights)
        assert as_dict(trend[shop]) == {itemset: counts.get(itemset, 0) for itemset in wanted}


def test_results_are_indexed_by_group_in_natural_order():
    found = oclfim.mine(as_frame(make_sales(1, SHOPS[::-1])), group_by="shop", min_count=1, **LONG)
    assert list(found) == SHOPS
    assert found[7] is found["7"]
    assert "south" not in found
    with pytest.raises(KeyError, match="there is no group 'south'"):
        found["south"]
    rows = [(shop, items, count, count / own.transactions) for shop, own in found.items() for items, count in own]
    assert list(found.to_pandas().itertuples(index=False, name=None)) == rows
    assert found.to_arrow().column_names == ["group", "items", "count", "support"]
    assert "<td>group</td>" in found._repr_html_().replace("th>", "td>")


def test_dates_are_grouped_by_period(sales):
    months = oclfim.mine(sales, group_by="day:month", min_support="100%", **LONG)
    assert {month: list(own) for month, own in months.items()} == {"2027-01": [(("tea",), 2)], "2027-02": []}
    days = oclfim.mine(sales, group_by="day:day", min_count=1, **LONG)
    assert days[datetime.date(2027, 2, 1)].transactions == 2
    assert list(oclfim.mine(sales, group_by="day:week", group="2027-*", min_count=1, **LONG)) == [
        "2027-W04",
        "2027-W05",
    ]


def test_a_group_of_closed_itemsets_finds_its_transactions_again_for_rules(sales):
    oclfim.build(sales, store="store", group_by="shop", **LONG)
    closed = {"target": "closed", "min_count": 2}
    right = as_rule_dict(oclfim.rules([["tea", "jam"], ["tea", "jam"], ["tea"]], **closed))
    of_input = oclfim.mine(sales, group_by="shop", **closed, **LONG)
    assert as_rule_dict(of_input["Ely"].rules()) == right
    assert as_rule_dict(oclfim.mine(store="store", each_group=True, **closed).rules()["Ely"]) == right
    assert as_rule_dict(oclfim.mine(store="store", group="Ely", **closed).rules()) == right


@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "fimi", "spmf", "csv.gz"])
def test_every_format_keeps_the_groups_apart(sales, format):
    options = LONG | {"group_by": "shop", "min_support": "60%"}
    itemsets, rules = oclfim.mine(sales, **options), oclfim.rules(sales, **options)
    summary = oclfim.mine(sales, output=f"streamed.{format}", **options)
    assert (summary.groups, summary.itemsets, summary.transactions) == (3, 7, 5)
    itemsets.save(f"saved.{format}")
    oclfim.rules(sales, output=f"rules.{format}", **options)
    for shop, own in itemsets.items():
        total = {"transactions": own.transactions} if format in ("fimi", "spmf") else {}
        for name in ("streamed", "saved"):
            loaded = oclfim.load(f"{name}.{format}", group=shop, **total)
            assert (list(loaded), loaded.transactions) == (list(own), own.transactions)
    if format not in ("fimi", "spmf"):
        assert sorted(oclfim.load(f"rules.{format}", group="Ely")) == sorted(rules["Ely"])


def test_the_shell_writes_a_first_column_of_groups(sales, capfd):
    def run(command):
        assert cli.run([*command.split(), "--id-column=receipt", "--item-column=item", "--group-by=shop"]) == 0
        return capfd.readouterr()

    out, err = run("mine sales.csv --min-support 100% --sort")
    assert list(csv.reader(out.splitlines()))[:3] == [
        ["group", "items", "count", "support"],
        ["", "{gin}", "1", "1.0"],
        ["Ely", "{tea}", "3", "1.0"],
    ]
    assert "5 itemsets in 3 groups at min count 1 to 3" in err
    out, err = run("rules sales.csv --min-count 2 --min-confidence 1 --format jsonl --consequent tea")
    [rule] = map(json.loads, out.splitlines())
    assert (rule["group"], rule["antecedent"], rule["support"]) == ("Ely", ["jam"], 2 / 3)
    assert "nothing is frequent in 2 of the groups: '', 'Rye, east'" in err
    assert "--consequent" not in err
    assert "Ely,2,1" in run("mine sales.csv --min-count 2 --count --format csv").out.splitlines()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "Ely"}, "name their column with --group-by"),
        ({"each_group": True}, "name their column with --group-by"),
        ({"group_by": "shop", "checkpoint": "progress", "output": "out.csv"}, "--checkpoint resumes one search"),
        ({"group_by": "shop", "mpi": True}, "--mpi shares one search"),
        ({"group_by": "town"}, "town"),
        ({"group_by": "shop", "group": "York"}, "there is no group 'York'"),
        ({"group_by": "item"}, "two|both|differ"),
    ],
)
def test_a_request_for_groups_that_cannot_be_met_says_why(sales, options, message):
    with pytest.raises(oclfim.Error, match=message):
        oclfim.mine(sales, min_count=1, **LONG, **options)


def test_an_error_in_one_group_names_it():
    rows = [(0, "calm", "tea"), *((receipt, "wild", item) for receipt in (1, 2) for item in map(str, range(70)))]
    with pytest.raises(oclfim.LimitError, match="in the group 'wild', whose min count is 1: there are at least"):
        frame = pd.DataFrame(rows, columns=["receipt", "shop", "item"])
        oclfim.mine(frame, group_by="shop", min_count=1, tuning=Tuning(work_bytes=1 << 22), **LONG)
