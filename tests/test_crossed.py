"""The features hold together: groups, weights, merging, filters, levels, targets, budgets, devices and stores."""

import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.search.query import METHODS, TARGETS
from tests import oracle
from tests.store.shops import as_frame, make_sales, reading

ITEMS = pd.DataFrame({"item": [f"i{number}" for number in range(50)], "aisle": [f"a{n // 3}" for n in range(50)]})
ANCESTOR = {item: f"aisle={aisle}" for item, aisle in ITEMS.to_numpy()}
LEVELS = {"item_info": ITEMS, "level": ["item", "aisle"]}
WHERE = "item <> 'i3' AND receipt % 7 > 0"

tunings = st.builds(
    Tuning,
    merge=st.sampled_from(["", "always", "head"]),
    merge_by=st.sampled_from(["", "lists"]),
    chunk_width=st.sampled_from([0, 64]),
    resident=st.booleans(),
    work_bytes=st.sampled_from([0, 1 << 15]),
)


def right_answer(rows, levels, min_count, target):
    receipts = rows.groupby("receipt").agg(basket=("item", set), weight=("weight", "first"))
    baskets, weights = list(receipts.basket), list(receipts.weight)
    if not levels:
        return oracle.answer(baskets, min_count, weights, target)
    extended = [basket | {ANCESTOR[item] for item in basket} for basket in baskets]
    return oracle.answer(extended, min_count, weights, target, apart=list(map(set, ANCESTOR.items())))


def mined(frame, source, read, search, folder):
    if source == "file":
        frame.to_csv(frame := folder / "sales.csv", index=False)
    if source != "store":
        return oclfim.mine(frame, **read, **search)
    if "group_by" in read:  # each group's levels are recorded by the build
        read |= {name: search.pop(name) for name in LEVELS if name in search}
    for night in (frame[frame.receipt < 40], frame[frame.receipt >= 40]):
        oclfim.build(night, store=folder / "store", append=True, tuning=search["tuning"], **read)
    return oclfim.mine(store=folder / "store", each_group="group_by" in read, **search)


@pytest.mark.parametrize("source", ["frame", "file", "store"])
@given(st.integers(0, 1 << 30), st.sampled_from(TARGETS), st.sampled_from(METHODS), tunings, st.data())
def test_any_features_together_give_the_answer_of_brute_force(source, seed, target, method, tuning, data):
    grouped, weighted, filtered, levels = (data.draw(st.booleans()) for _ in range(4))
    sales = make_sales(seed, ["north", "south", "west"], weighted)
    frame, min_count = as_frame(sales), data.draw(st.sampled_from([1, 2, 6]))
    read = reading(sales) | ({"group_by": "shop"} if grouped else {}) | ({"where": WHERE} if filtered else {})
    search = {"min_count": min_count, "target": target, "method": method, "tuning": tuning}
    search |= {"devices": data.draw(st.sampled_from(["0", "all"])), "device_memory": "64M"}
    search |= LEVELS if levels else {}
    kept = frame[(frame["item"] != "i3") & (frame.receipt % 7 > 0)] if filtered else frame
    assume(len(kept))
    with tempfile.TemporaryDirectory() as folder:
        found = mined(frame, source, read, search, Path(folder))
    parts, found = (dict(list(kept.groupby("shop"))), dict(found)) if grouped else ({"": kept}, {"": found})
    assert {shop: oracle.as_dict(own) for shop, own in found.items()} == {
        shop: right_answer(rows, levels, min_count, target) for shop, rows in parts.items()
    }
