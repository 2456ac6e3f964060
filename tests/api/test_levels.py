"""Names and levels from --item-info, against plain pandas."""

import itertools

import pandas as pd
import pytest

import oclfim
from tests.harness import ROOT
from tests.oracle import as_dict, frequent

SALES = pd.read_csv(ROOT / "data/export.csv").query("Receipt <= 150")
PRODUCTS = pd.read_csv(ROOT / "data/products.csv").assign(Kind=lambda table: table.Department.str[0])
COLUMNS = {"id_column": "Receipt", "item_column": "Sku"}
LEVELS = {"item_info": PRODUCTS, "level": ["Sku", "Department", "Kind"], "show": "Name"}


def expected_at_levels(min_count, longest):
    named = PRODUCTS.assign(Department="Department=" + PRODUCTS.Department, Kind="Kind=" + PRODUCTS.Kind)
    extended = SALES.merge(named).melt("Receipt", ["Name", "Department", "Kind"]).groupby("Receipt")["value"].agg(set)
    rows = named[["Name", "Department", "Kind"]].to_numpy()
    kin = {frozenset(pair) for row in rows for pair in itertools.combinations(row, 2)}
    counts = pd.Series(
        [
            frozenset(items)
            for basket in extended
            for size in range(1, longest + 1)
            for items in itertools.combinations(basket, size)
        ]
    ).value_counts()
    return {
        items: count for items, count in counts[counts >= min_count].items() if not any(pair <= items for pair in kin)
    }


@pytest.mark.parametrize("source", ["frame", "store", "groups"])
def test_no_itemset_holds_an_item_with_its_ancestor(tmp_path, source):
    options = {"min_count": 8, "max_length": 3, **LEVELS}
    if source == "store":
        oclfim.build(SALES, store=tmp_path, **COLUMNS)
        found = oclfim.mine(store=tmp_path, **options)
    elif source == "groups":
        found = oclfim.mine(SALES.assign(shop="all"), group_by="shop", **COLUMNS, **options)["all"]
    else:
        found = oclfim.mine(SALES, **COLUMNS, **options)
    assert as_dict(found) == expected_at_levels(8, 3)


def test_rules_by_name_apply_to_codes_in_a_file_or_a_store(tmp_path):
    names = {"item_info": ROOT / "data/products.csv", "show": "Name"}
    oclfim.rules(SALES, min_count=5, min_confidence=0.5, output=tmp_path / "rules.parquet", **COLUMNS, **names)
    oclfim.build([["P502"], ["P202"]], store=tmp_path / "store")
    for source in ({"source": [["P502"], ["P202"]]}, {"store": tmp_path / "store"}):
        suggested = oclfim.recommend(rules=tmp_path / "rules.parquet", k=1, **source)
        assert [[item for item, _ in own] for own in suggested] == [["tomato sauce"], []]


def test_a_store_that_dropped_items_can_be_named_but_not_summed_by_level(tmp_path):
    oclfim.build(SALES, store=tmp_path, min_count=10, **COLUMNS)
    by_name = SALES.merge(PRODUCTS).groupby("Receipt")["Name"].agg(list)
    assert as_dict(oclfim.mine(store=tmp_path, min_count=10, item_info=PRODUCTS, show="Name")) == frequent(
        list(by_name), 10
    )
    with pytest.raises(oclfim.StoreError, match="dropped"):
        oclfim.mine(store=tmp_path, min_count=10, **LEVELS)


@pytest.mark.parametrize("options", [{"each_group": True, **LEVELS}, {"weights": SALES.Quantity.to_numpy()}])
def test_a_frame_or_an_array_that_a_store_cannot_take_is_refused(tmp_path, options):
    with pytest.raises(oclfim.UsageError, match="already read"):
        oclfim.mine(store=tmp_path, min_count=2, **options)
