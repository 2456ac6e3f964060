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
