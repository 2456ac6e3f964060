"""Nothing counts twice or gets mixed, and no file becomes more readable than its neighbours."""

import io
import os
import shutil
import stat

import pandas as pd
import pytest

import oclfim
from oclfim import cli
from oclfim.core.tuning import Tuning
from tests.harness import FIRST, LATER, built, names_in
from tests.oracle import fimi_text

LONG = {"id_column": "receipt", "item_column": "sku"}
MONDAY = "receipt,sku,dept\n1,tea,drinks\n1,jam,spreads\n2,tea,drinks\n"
TUESDAY = "receipt,sku,dept\n3,tea,drinks\n3,jam,spreads\n4,tea,drinks\n"  # the same baskets under other ids
TWICE = r"would count twice.*--force"


@pytest.fixture(autouse=True)
def days(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "monday.csv").write_text(MONDAY)
    (tmp_path / "tuesday.csv").write_text(TUESDAY)


def append(source, **options):
    return oclfim.build(source, store="store", append=True, **options).transactions


def counts():
    return {item: count for (item,), count in oclfim.mine(store="store", min_count=1, max_length=1)}


def test_a_retried_append_is_refused_until_it_is_forced(tmp_path, capfd):
    command = ["build", "monday.csv", "--id-column", "receipt", "--item-column", "sku", "--append", "--store", "store"]
    assert cli.run(command) == 0
    files = names_in(tmp_path / "store")
    assert cli.run(command) == 2
    assert "monday.csv: this input was added on" in capfd.readouterr().err
    assert names_in(tmp_path / "store") == files
    assert cli.run([*command, "--force"]) == 0
    assert counts() == {"tea": 4, "jam": 2}


def test_a_file_is_known_by_its_content(tmp_path):
    oclfim.build("monday.csv", store="store", **LONG)
    for source in (shutil.copy("monday.csv", "renamed.csv"), ["tuesday.csv", "monday.csv"]):
        with pytest.raises(oclfim.StoreError, match=TWICE):
            append(source, group="another day", **LONG)
    (tmp_path / "monday.csv").write_text(TUESDAY)
    assert append("monday.csv", **LONG) == 4


def test_other_rows_of_a_file_are_another_input(tmp_path):
    with pd.ExcelWriter("week.xlsx") as workbook:
        for sheet in ("monday", "tuesday"):
            pd.read_csv("monday.csv").to_excel(workbook, sheet_name=sheet, index=False)
    assert [append("week.xlsx", sheet=sheet, **LONG) for sheet in ("monday", "tuesday")] == [2, 4]
    for day in ("day=1", "day=2"):
        (tmp_path / "hive" / day).mkdir(parents=True)
        append(shutil.copy("tuesday.csv", f"hive/{day}/part.csv"), **LONG)
    assert oclfim.info("store").history[-1].inputs == ("day=2/part.csv",)


def test_a_shop_that_is_closed_on_two_days_is_no_repeat(tmp_path):
    (tmp_path / "closed.csv").write_text("receipt,sku,dept\n")
    append(["monday.csv", "closed.csv"], **LONG)
    assert append(["tuesday.csv", "closed.csv"], **LONG) == 4


def test_a_pipe_or_a_frame_is_known_by_its_transactions():
    frame = pd.DataFrame({"receipt": [1, 1, 2, 2], "sku": ["a", "b", "c", "d"]})
    append(frame, **LONG)
    append(io.BytesIO(MONDAY.encode()), **LONG)
    for again in (frame.copy(), frame.iloc[[1, 0, 3, 2]], io.BytesIO(MONDAY.encode()), "monday.csv"):
        with pytest.raises(oclfim.StoreError, match=TWICE):
            append(again, **LONG)
    assert append(frame.assign(sku=["a", "c", "b", "d"]), **LONG) == 6  # the same totals, in other baskets
    assert append(frame, group="elsewhere", **LONG) == 8


def test_a_long_pipe_is_known_whatever_its_batches_and_differs_by_its_last_line():
    text = fimi_text(FIRST * 30)
    append(io.BytesIO(text.encode()))
    with pytest.raises(oclfim.StoreError, match=TWICE):
        append(io.BytesIO(text.encode()), tuning=Tuning(block_bytes=1 << 15))
    append(io.BytesIO((text[:-1] + " 999\n").encode()))


def test_an_input_may_come_again_once_its_group_is_gone():
    append("monday.csv", group="monday", **LONG)
    append("tuesday.csv", group="tuesday", **LONG)
    assert append("monday.csv", group="monday", replace=True, **LONG) == 4
    with pytest.raises(oclfim.StoreError, match=TWICE):
        append("monday.csv", group="tuesday", replace=True, **LONG)
    oclfim.drop("store", "monday")
    assert append("monday.csv", group="monday", **LONG) == 4


@pytest.mark.parametrize(
    ("other_way", "named"),
    [
        (LONG | {"item_column": "dept"}, "--item-column"),
        ({"layout": "baskets"}, "--layout"),
        (LONG | {"ignore_case": True}, "--ignore-case"),
        (LONG | {"missing": "jam"}, "--missing"),
        (LONG | {"where": "receipt = 3"}, "--where"),
    ],
)
def test_an_append_that_is_read_in_another_way_is_refused_until_it_is_forced(other_way, named):
    append("monday.csv", **LONG)
    with pytest.raises(oclfim.UsageError, match=f"read in another way.*{named}.*--force"):
        append("tuesday.csv", **other_way)
    assert append("tuesday.csv", force=True, **other_way) > 2


def test_after_a_forced_append_both_ways_serve_until_one_is_dropped(tmp_path):
    for day, column in enumerate(["sku", "dept", "dept", "sku", "dept"]):
        (tmp_path / "day.csv").write_text(f"receipt,sku,dept\n{day},tea,drinks\n")
        if day == 4:
            oclfim.drop("store", "1..2")
            with pytest.raises(oclfim.UsageError, match="read in another way"):
                append("day.csv", id_column="receipt", item_column=column)
        else:
            assert append("day.csv", id_column="receipt", item_column=column, group=day, force=day == 1) == day + 1


def test_an_append_is_grouped_as_the_last_was():
    append("monday.csv", group_by="receipt", **LONG)
    with pytest.raises(oclfim.UsageError, match="--group-by is not given, and was 'receipt'"):
        append("tuesday.csv", **LONG)


@pytest.mark.parametrize("bins", [None, 2])
def test_an_append_takes_the_edges_of_the_store(bins):
    def people(ages):
        return pd.DataFrame({"age": ages, "town": "Ely"})

    oclfim.build(people([20, 21, 20, 60, 61, 60]), store="store", layout="categorical", bins=2)
    young, old = (label for label in counts() if label.startswith("age"))
    before = oclfim.mine(people([20]), layout="categorical", min_count=1, bins=oclfim.info("store").settings["edges"])
    append(people([70, 90, 90, 10]), layout="categorical", bins=bins)
    young, old = (young, old) if young in before.labels else (old, young)
    assert counts() == {young: 4, old: 6, "town=Ely": 10}


def test_an_append_takes_the_label_rule_of_the_store(tmp_path):
    (tmp_path / "first.csv").write_text("Tea,caf\u00e9\nTea,jam\n", "utf-8")
    oclfim.build("first.csv", store="store", layout="baskets", ignore_case=True)
    append([["tea ", "TEA", "cafe\u0301", " oat"]])
    assert counts() == {"Tea": 3, "caf\u00e9": 2, "jam": 1, "oat": 1}


def test_a_store_keeps_its_hierarchy_but_not_the_path_of_its_table(tmp_path):
    (tmp_path / "products.csv").write_text("sku,aisle\ntea,drinks\ngin,drinks\njam,spreads\n")
    (tmp_path / "tuesday.csv").write_text(TUESDAY.replace("4,tea", "4,gin"))
    append("monday.csv", group="monday", item_info=tmp_path / "products.csv", level=["sku", "aisle"], **LONG)
    append("tuesday.csv", group="tuesday", **LONG)
    assert not any(os.fsencode(tmp_path.name) in path.read_bytes() for path in (tmp_path / "store").iterdir())

    def pairs(itemsets):
        return {" ".join(items) for items, _ in itemsets if len(items) > 1}

    unrelated = {"aisle=drinks aisle=spreads", "aisle=drinks jam", "aisle=spreads tea", "jam tea"}
    assert pairs(oclfim.mine(store="store", min_count=1)) == unrelated
    assert list(map(pairs, oclfim.mine(store="store", each_group=True, min_count=1).values())) == [unrelated] * 2
    oclfim.drop("store", "monday")
    assert pairs(oclfim.mine(store="store", min_count=1)) == unrelated


@pytest.mark.parametrize("change", [{"append": True}, {}, {"replace": True, "group": ""}, "drop"], ids=str)
def test_no_new_file_is_more_readable_than_those_it_joins_or_replaces(tmp_path, change):
    folders = built(tmp_path, FIRST, shards=2)
    oclfim.build([[1]], store=folders, append=True, group="extra")
    for folder, mode in zip(folders, (0o640, 0o604), strict=True):
        (folder / ".oclfim.lock").unlink(missing_ok=True)
        for path in folder.iterdir():
            path.chmod(mode)
    before, umask = set(tmp_path.glob("disk?/*")), os.umask(0)
    try:
        oclfim.drop(folders, "extra") if change == "drop" else oclfim.build(LATER, store=folders, force=True, **change)
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in set(tmp_path.glob("disk?/*")) - before} == {0o600}


def test_an_append_does_not_start_a_store_over_part_of_another(tmp_path):
    folders = built(tmp_path)
    for receipt in tmp_path.glob("disk?/*.done"):
        receipt.unlink()
    for given in ([folders[1]], [folders[0], tmp_path / "mistyped"]):
        with pytest.raises(oclfim.StoreError, match="Pass every folder"):
            oclfim.build(LATER, store=given, append=True)
    assert not (tmp_path / "mistyped").exists()
    assert oclfim.info(folders, verify=True).transactions == len(FIRST)


def test_a_build_wipes_appends_or_groups_only_by_force():
    oclfim.build([["oat"]], store="store")
    oclfim.build([["tea"]], store="store", group="one")
    oclfim.build([["jam"]], store="store", group="one", append=True)
    with pytest.raises(
        oclfim.StoreError, match=r"holds 2 transactions from a build and its appends.*--append.*--force"
    ):
        oclfim.build([["rye"]], store="store")
    oclfim.build(
        pd.DataFrame({"receipt": [1, 2], "sku": "tea", "g": [1, 2]}), store="store", group_by="g", force=True, **LONG
    )
    with pytest.raises(oclfim.StoreError, match="in 2 groups"):
        oclfim.build([["rye"]], store="store")


def test_a_missing_number_stays_missing_and_a_midnight_names_its_day():
    oclfim.build([[1, -1]], store="store", missing=-1, group=pd.Timestamp("2027-01-02"))
    assert oclfim.build([[2, -1]], store="store", append=True, group="2027-01-02").groups == {"2027-01-02": 2}
    assert sorted(oclfim.mine(store="store", min_count=1)) == [((1,), 1), ((2,), 1)]
