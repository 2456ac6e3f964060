"""What a reading tells besides the items: each transaction's key and facts, and the settings that it was read with."""

import json

import numpy as np
import pandas as pd
import pytest

from oclfim import InputError, UsageError
from oclfim.read import ID, Category, Key, Number, ReadSettings
from tests.read.reading import read_all, saved

SALES = "order,shop,day,item,spent\n7,north,01/02/2027,tea,5\n8,,13/02/2027,jam,\n7,north,03/02/2027,gin,5\n"
LONG = {"id_column": "order", "item_column": "item"}


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        (pd.Series({"ann": ["tea"], "bob": None, "cy": ["gin"]}), ["ann", "cy"]),
        ({"ann": ["tea"], "bob": None, "cy": ["gin"]}, ["ann", "cy"]),
        ([["tea"], None, ["gin"]], [0, 2]),
        (pd.DataFrame({"tea": [True, False], "gin": [False, True]}, index=[5, 3]), [5, 3]),
        ("tea\n\ngin\n", [0, 2]),
        ("tea,\n,\ngin,\n", [0, 2]),
        ('["tea"]\nnull\n["gin"]\n', [0, 2]),
        ("id,tea,gin\nA,1,0\nB,0,1\n", ["A", "B"]),
    ],
)
def test_a_transaction_keeps_its_key_or_its_position(source, keys, tmp_path):
    got = read_all(saved(tmp_path, source) if isinstance(source, str) else source, {ID: Key()})
    assert (got.baskets, got.facts[ID]) == ([{"tea"}, {"gin"}], keys)


def test_a_long_table_gives_keys_groups_and_numbers(tmp_path):
    facts = {ID: Key(), "shop": Category("shop"), "month": Category("day:month"), "spent": Number("spent")}
    got = read_all(saved(tmp_path, SALES), facts, **LONG)
    assert got.baskets == [{"tea", "gin"}, {"jam"}]
    assert (got.facts[ID], got.facts["shop"], got.facts["month"]) == (["7", "8"], ["north", ""], ["2027-02"] * 2)
    np.testing.assert_equal(got.facts["spent"], [5, np.nan])
    with pytest.raises(InputError, match=r"transaction 7 have both '2027-02-01' and '2027-02-03'"):
        read_all(saved(tmp_path, SALES), {"day": Category("day:day")}, **LONG)


def test_dates_wait_for_one_that_settles_their_order(tmp_path):
    text, facts = "day,size\n" + "01/02/2027 8:26,S\n" * 200, {"group": Category("day:week")}
    options = {"layout": "categorical", "header": True, "tuning": "block_bytes=256"}
    with pytest.raises(InputError, match=r"line 2, column day.*--date-order"):
        read_all(saved(tmp_path, text), facts, **options)
    assert read_all(saved(tmp_path, text), facts, date_order="dmy", **options).facts["group"][0] == "2027-W05"
    got = read_all(saved(tmp_path, text + "01/13/2027,M\n"), facts, **options)
    assert (got.facts["group"][::200], got.baskets[0]) == (["2026-W53", "2027-W02"], {"size=S"})


def test_only_a_table_has_columns(tmp_path):
    with pytest.raises(UsageError, match="--group-by needs a table"):
        read_all(saved(tmp_path, "1 2\n3\n"), {"group": Category(1)})


def test_other_data_is_read_with_the_earlier_edges_and_labels(tmp_path):
    text = "age,drink\n" + "".join(f"{age},Tea \n" for age in (1, 4, 2, 3, 5, 6))
    settings = read_all(saved(tmp_path, text), bins=2, ignore_case=True).settings
    assert settings.edges == {"age": (4,)}
    assert ReadSettings.from_json(json.loads(json.dumps(settings.to_json()))) == settings
    other = read_all(pd.DataFrame({"age": [70, 80, 90], "drink": ["tea"] * 3}), like=settings)
    assert other.baskets == [{"age=[4,inf)", "drink=tea"}] * 3
    assert other.settings.differences(settings) == []
    assert other.settings.find(np.array(["gin", "drink=Tea"], object), ["drink=tea "]).tolist() == [1]
    alone = read_all(pd.DataFrame({"age": [70, 80, 80, 90], "drink": ["tea"] * 4}), bins=2).settings
    assert alone.differences(settings) == [
        "--ignore-case is off, and was on",
        "the --bins edges of age are '80.0', and were '4.0'",
    ]


def test_a_frame_read_like_a_file_is_trimmed(tmp_path):
    settings = read_all(saved(tmp_path, SALES), **LONG).settings
    got = read_all(pd.DataFrame({"order": [1.0, 1.0], "item": ["tea ", "tea"]}), {ID: Key()}, like=settings)
    assert (got.baskets, got.facts[ID]) == ([{"tea "}], [1.0])
    assert got.settings.find(np.array(["tea"], object), ["tea "]).tolist() == [0]


def test_a_period_goes_by_the_date_as_written_and_mixed_zones_get_a_note(tmp_path):
    text, how = "ts,a\n2027-01-01T23:30:00-08:00,x\n2027-01-02T07:30:00Z,x\n", {"layout": "categorical"}
    got = read_all(saved(tmp_path, text), {"day": Category("ts:day")}, **how)
    assert got.facts["day"] == ["2027-01-01", "2027-01-02"] and "several zone offsets" in got.notes
    assert not read_all(saved(tmp_path, text.replace("Z", "-0800")), {"day": Category("ts:day")}, **how).notes


@pytest.mark.parametrize("text", ["ts,os\n1798761600,ios\n", '{"ts": 1798761600, "os": "ios"}\n'])
def test_groups_that_cannot_be_made_get_true_advice(text, tmp_path):
    for column in ("ts:hour", "os,ts", ["os", "ts"]):
        with pytest.raises(UsageError, match="takes one column, alone or with :day"):
            read_all(saved(tmp_path, text), {"group": Category(column)}, layout="categorical", header=True)
    with pytest.raises(InputError, match="seconds since 1970"):
        read_all(saved(tmp_path, text), {"group": Category("ts:day")}, layout="categorical")


def test_a_long_table_keeps_the_earlier_columns_that_are_not_named_again():
    frame = pd.DataFrame({"order": [1, 2], "buyer": [7, 7], "sku": ["tea", "jam"], "dept": ["wet", "dry"]})
    like = read_all(frame, id_column="order", item_column="sku").settings
    assert read_all(frame.drop(columns="order"), like=like, id_column="buyer").baskets == [{"tea", "jam"}]
    assert read_all(frame.drop(columns="sku"), like=like, item_column="dept").baskets == [{"wet"}, {"dry"}]


def test_frames_of_odd_shapes_keep_their_labels_keys_and_weights():
    frame = pd.DataFrame({"read": [1, 0], "b": [0, 1]}, index=np.array([1 << 63, 1], np.uint64))
    got = read_all(frame, {ID: Key()}, item_column=frame.columns[::-1], layout="onehot", weights=frame.b[::-1] + 2)
    assert (got.baskets, got.weights) == ([{"read"}, {"b"}], [2, 3])
    assert got.facts[ID] == [1 << 63, 1]
