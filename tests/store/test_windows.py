"""A store of groups, through appends, replacements and drops, is a fresh build of what is left."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oclfim
from oclfim import cli
from oclfim.core.tuning import Tuning
from oclfim.store import DiskChunk
from oclfim.store.disk import changing
from oclfim.store.groups import bundles, sorting
from oclfim.store.groups.names import in_order, matching
from tests.harness import FIRST, LATER, expected, mined, names_in, shards_in
from tests.oracle import as_dict, frequent
from tests.store.shops import LONG, as_frame, by_shop, make_sales

SHOPS = ["", "a", "b", "c", "d"]
SOME_SHOPS = st.lists(st.sampled_from(SHOPS), min_size=1, max_size=4, unique=True)
STEPS = st.tuples(st.sampled_from(["append", "append", "replace", "drop"]), SOME_SHOPS, st.integers(0, 1 << 30))


def check_equals_fresh_build(folders, sales, chosen):
    shops, info = by_shop(sales), oclfim.info(folders, verify=True)
    assert info.transactions == sum(append.transactions for append in info.history) == sum(s.weight for s in sales)
    assert info.items == len({item for sale in sales for item in sale.basket})
    assert (info.groups or {"": info.transactions}) == ({s: sum(own) for s, (_, own) in shops.items()} or {"": 0})
    assert names_in(*folders) == sorted(
        [*map(os.path.basename, info.files), *[f"oclfim-{info.build}.done"] * len(folders)]
    )
    if not sales:
        with pytest.raises(oclfim.InputError, match="no transactions"):
            oclfim.mine(store=folders, min_count=2)
        return
    each = oclfim.mine(store=folders, each_group=True, min_count=2)
    assert {shop: as_dict(own) for shop, own in each.items()} == {s: frequent(b, 2, w) for s, (b, w) in shops.items()}
    for names in (None, [shop for shop in chosen if shop in shops] or None):
        own = [sale for sale in sales if names is None or sale.shop in names]
        found = oclfim.mine(store=folders, group=names, min_count=2)
        assert as_dict(found) == frequent([sale.basket for sale in own], 2, [sale.weight for sale in own])
        assert found.summary.items == len({item for sale in own for item in sale.basket})
        assert found.transactions == sum(sale.weight for sale in own)


@settings(max_examples=settings().max_examples // 2)
@given(
    st.lists(STEPS, min_size=3, max_size=7), st.booleans(), st.sampled_from([1, 2]), st.sampled_from([0, 64]), st.data()
)
def test_any_sequence_of_changes_leaves_what_a_fresh_build_would_hold(steps, weighted, disks, width, data):
    with tempfile.TemporaryDirectory() as parent, pytest.MonkeyPatch.context() as patch:
        patch.setattr(changing, "LAYER_BYTES", data.draw(st.sampled_from([1, 1 << 25])))
        folders, sales = [Path(parent, str(disk)) for disk in range(disks)], []
        how = LONG | {"store": folders, "weight_column": "weight", "force": True, "tuning": Tuning(chunk_width=width)}
        for step, shops, seed in [("append", SHOPS, 0), *steps]:
            if step == "drop":
                oclfim.drop(folders, [shop for shop in shops if shop in by_shop(sales)] or "none*")
            new = [] if step == "drop" else make_sales(seed, shops, weighted)
            if new:
                goal = {"group": shops[0]} if len(shops) == 1 else {"group_by": "shop"}
                oclfim.build(as_frame(new), append=True, replace=step == "replace", **goal, **how)
            sales = [sale for sale in sales if step == "append" or sale.shop not in shops] + new
            if data.draw(st.integers(0, 3)) == 0:
                check_equals_fresh_build(folders, sales, data.draw(SOME_SHOPS))
        check_equals_fresh_build(folders, sales, data.draw(SOME_SHOPS))


def test_a_full_chunk_of_bitmaps_and_lists_is_cut_exactly(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((70_000, 12)) < np.geomspace(0.9, 0.01, 12), columns=list("abcdefghijkl"))
    table["shop"] = rng.choice(["x", "y", "z"], len(table), p=[0.02, 0.5, 0.48])
    oclfim.build(table, store=tmp_path, group_by="shop", layout="onehot")
    oclfim.drop(tmp_path, "y")
    for shop, found in oclfim.mine(store=tmp_path, each_group=True, min_count=1, max_length=2).items():
        own = table[table.shop == shop]
        assert list(found) == list(oclfim.mine(own.drop(columns="shop"), min_count=1, max_length=2))
        assert found.transactions == len(own)


@pytest.mark.parametrize("spools", [2, 32])
def test_an_input_beyond_the_budget_is_sorted_by_group_in_steps(tmp_path, monkeypatch, spools):
    monkeypatch.setattr(sorting, "MOST_SPOOLS", spools)
    monkeypatch.setattr(sorting, "MOST_SORTED", 2000)
    sales = make_sales(0, "abcdefghijkl", weighted=True)
    oclfim.build(as_frame(sales), store=tmp_path, group_by="shop", weight_column="weight", **LONG)
    check_equals_fresh_build([tmp_path], sales, ["c", "d"])


def test_groups_that_are_spread_over_every_append_are_sorted_once(tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "MOST_ENTRIES", 200)
    shops, sales = list("abcdefghijkl"), []
    for night in range(3):
        sales += (new := make_sales(night, shops, weighted=night == 1, most=20))
        oclfim.build(as_frame(new), store=tmp_path, append=True, group_by="shop", weight_column="weight", **LONG)
    loads, load = [], DiskChunk.load
    monkeypatch.setattr(DiskChunk, "load", lambda chunk, *rest: (loads.append(chunk), load(chunk, *rest))[1])
    each = oclfim.mine(store=tmp_path, each_group=True, group="b..", min_count=2)
    assert len(loads) == len(set(loads))
    right = {shop: frequent(baskets, 2, weights) for shop, (baskets, weights) in by_shop(sales).items() if shop != "a"}
    assert {shop: as_dict(own) for shop, own in each.items()} == right


@pytest.mark.parametrize(
    ("pattern", "chosen"),
    [
        ("2027-01-*", ["2027-01-02", "2027-01-31"]),
        ("2027-01-31..2027-02-01", ["2027-01-31", "2027-02-01"]),
        ("2027-01..2027-02", ["2027-01-02", "2027-01-31", "2027-02-01"]),
        ("..2026", ["9", "10", "2026-12-31"]),
        ("shop 2..", ["shop 2", "shop 10", "x*", "xy"]),
        ("9..10", ["9", "10"]),
        ("x*", ["x*"]),
        ("x?", []),
        ("", [""]),
    ],
)
def test_a_group_is_chosen_by_name_pattern_or_range(pattern, chosen):
    names = in_order(
        ["2027-01-31", "2027-02-01", "2026-12-31", "2027-01-02", "", "10", "9", "shop 10", "shop 2", "x*", "xy"]
    )
    assert [names[place] for place in matching(names, pattern)] == chosen


def test_mining_a_group_reads_only_its_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(changing, "SMALL_LAYER", (0, 0))
    oclfim.build(FIRST, store=tmp_path, group="first")
    [first] = shards_in(tmp_path)
    oclfim.build(LATER, store=tmp_path, group="later", append=True)
    with open(first, "r+b") as file:
        file.seek(1024)
        file.write(bytes(first.stat().st_size - 1024))
    assert mined(tmp_path, group="later") == expected(LATER)
    with pytest.raises(oclfim.StoreError, match="damaged"):
        mined(tmp_path, group="first")


def test_a_drop_frees_the_space_and_leaves_no_trace_of_its_labels(tmp_path):
    frame = as_frame(make_sales(0, "abc", most=3000))
    frame.loc[frame.shop == "b", "item"] += " secret"
    before = oclfim.build(frame, store=tmp_path, group_by="shop", **LONG)
    after = oclfim.drop(tmp_path, "b")
    fresh = oclfim.build(frame[frame.shop != "b"], store=tmp_path / "fresh", group_by="shop", **LONG)
    assert (after.removed, after.items, after.groups) == (("b",), fresh.items, fresh.groups)
    assert after.nbytes <= fresh.nbytes + 4096 and after.items < before.items
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.glob("*.h5"))


def test_labels_are_integers_again_when_the_last_words_are_dropped(tmp_path):
    oclfim.build([[1, 2]], store=tmp_path, group="numbers")
    oclfim.build([["2", "tea"]], store=tmp_path, group="words", append=True)
    assert oclfim.mine(store=tmp_path, min_count=2).labels.tolist() == ["2"]
    oclfim.drop(tmp_path, "words")
    assert as_dict(oclfim.mine(store=tmp_path, min_count=1)) == frequent([[1, 2]], 1)


def test_a_sliding_window_stays_as_small_as_a_fresh_store(tmp_path):
    days = [[[item + 3 * day for item in basket] for basket in FIRST[:300]] for day in range(30)]
    for day, baskets in enumerate(days):
        oclfim.build(baskets, store=tmp_path, group=day, append=True)
        info = oclfim.drop(tmp_path, f"..{day - 20}" if day >= 20 else "none*")
        assert info.chunks <= 7
    assert list(info.groups) == list(map(str, range(10, 30)))
    assert (len(info.history), info.items) == (20, len({item for day in days[10:] for own in day for item in own}))
    assert mined(tmp_path, group="25..27") == expected(days[25] + days[26] + days[27])


def test_a_day_with_no_transactions_is_no_error(tmp_path):
    (tmp_path / "closed.csv").write_text("receipt,item\n")
    (tmp_path / "nothing.dat").touch()
    store = tmp_path / "store"
    oclfim.build(tmp_path / "closed.csv", store=store, group="sun", append=True, **LONG)
    oclfim.build([["tea"]], store=store, group="mon", append=True)
    for source in ([], tmp_path / "nothing.dat", tmp_path / "nothing.dat"):
        assert oclfim.build(source, store=store, group="tue", append=True).groups == {"mon": 1, "sun": 0, "tue": 0}
    with pytest.warns(oclfim.NoteWarning, match="no transactions, and get no answer: 'sun', 'tue'"):
        assert list(oclfim.mine(store=store, each_group=True, min_count=1)) == ["mon"]
    assert oclfim.build([], store=store, group="mon", replace=True).transactions == 0
    assert oclfim.drop(store, "sun").groups == {"mon": 0, "tue": 0}


def test_a_name_must_exist_but_a_drop_of_a_range_may_find_nothing(tmp_path):
    oclfim.build([["tea"]], store=tmp_path, group="2027-01-02")
    for use in (lambda name: oclfim.drop(tmp_path, name), lambda name: mined(tmp_path, group=name)):
        with pytest.raises(oclfim.StoreError, match=r"there is no group '2027-01-01'\. Choose among '2027-01-02'"):
            use(["2027-01-02", "2027-01-01"])
    with pytest.warns(oclfim.NoteWarning, match="nothing was dropped"):
        assert oclfim.drop(tmp_path, "..2026").transactions == 1


def test_a_threshold_of_a_build_serves_its_smallest_group(tmp_path):
    sales = make_sales(5, "abc", most=900)
    oclfim.build(as_frame(sales), store=tmp_path, group_by="shop", min_support="1/2", **LONG)
    each = oclfim.mine(store=tmp_path, each_group=True, min_support="1/2")
    for shop, (baskets, _) in by_shop(sales).items():
        assert as_dict(each[shop]) == frequent(baskets, (len(baskets) + 1) // 2)


def test_a_nightly_job_in_the_shell(tmp_path, monkeypatch, capfd):
    def run(command, status=0):
        assert cli.run([*command.split(), "--store", str(tmp_path / "window")]) == status
        return capfd.readouterr()

    monkeypatch.chdir(tmp_path)
    for day, text in enumerate(["1 2\n1\n", "1 2\n2 3\n", "3\n"], 1):
        (tmp_path / f"day{day}.dat").write_text(text)
        run(f"build {tmp_path}/day{day}.dat --append --group 2027-01-0{day}")
    assert "dropped 1 group;" in run("drop --group ..2027-01-01").err
    assert "--replace takes the place of groups" in run("build day1.dat --append --replace", 2).err
    assert "goes into one --group" in run("build day1.dat --append --group a --group b", 2).err
    assert "pass --group '2027-01*'" in run("drop --group 2027-01", 2).err
    run("build day1.dat --append --replace --group 2027-01-03")
    assert run("mine --min-count 2 --sort").out == "1 (3)\n2 (3)\n1 2 (2)\n"
    assert "--each-group here" in run("mine --min-count 2 --group-by day", 2).err
    (tmp_path / "pair.dat").write_text("2 3\n")
    assert run("support --itemsets pair.dat --each-group --format csv").out.splitlines()[1:] == [
        '2027-01-02,"{2,3}",1,0.5',
        '2027-01-03,"{2,3}",0,0.0',
    ]
    about = json.loads(run("info --format json").out)
    assert about["groups"] == [{"group": f"2027-01-0{day}", "transactions": 2} for day in (2, 3)]
    assert [append["inputs"] for append in about["history"]] == [["day2.dat"], ["day1.dat"]]
    assert "2 transactions to '2027-01-02' from 'day2.dat' on 20" in run("info").out
    assert not any(os.fsencode(tmp_path.name) in path.read_bytes() for path in (tmp_path / "window").iterdir())
