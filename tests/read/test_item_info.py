"""--item-info, --show and --level."""

import json

import numpy as np
import pandas as pd
import pytest

import oclfim
from oclfim import InputError, UsageError
from oclfim.read import ReadOptions, ReadSettings, read
from oclfim.runtime.job import Resources, open_job
from tests.read.reading import read_all, saved
from tests.read.test_tables import stream

INFO = "Sku,Name,Aisle,Dept\n1,tea,hot,drink\n2,tea,hot,drink\n3,cola,other,drink\n4,rye,other,food\n5,,,food\n"
BASKETS = [[1, 2], [3, 4, 9], [5]]


@pytest.mark.parametrize("is_file", [True, False])
def test_names_and_levels_take_the_place_of_labels(is_file, tmp_path):
    info = saved(tmp_path, INFO, "info.csv") if is_file else pd.read_csv(stream(INFO))
    nine = "9" if is_file else 9

    def baskets(**options):
        return read_all(
            stream("1 2\n3 4 9\n5\n") if is_file else BASKETS, item_info=info, tuning="block_bytes=4", **options
        )

    shown = baskets(show="name")
    assert shown.baskets == [{"tea (1)", "tea (2)"}, {"cola", "rye", nine}, {"5"}]
    assert "lacks 1 of the 6 labels" in shown.notes
    assert baskets(level="Aisle").baskets == [{"Aisle=hot"}, {"Aisle=other", nine}, set()]
    assert baskets(level="Sku,Dept", show="Name").baskets[1] == {"cola", "rye", "Dept=drink", "Dept=food", nine}


def test_a_long_table_is_mined_at_several_levels(tmp_path):
    text = "order,sku\n" + "".join(f"{number},{sku}\n" for number, skus in enumerate([[1, 4], [2, 4]]) for sku in skus)
    found = oclfim.mine(stream(text), layout="long", item_info=saved(tmp_path, INFO), level="Sku,Dept", min_count=2)
    assert {frozenset(items) for items, _ in found} == set(
        map(frozenset, [["4"], ["Dept=drink"], ["Dept=food"], ["4", "Dept=drink"], ["Dept=drink", "Dept=food"]])
    )


def test_an_ancestor_is_what_every_row_of_an_item_has(tmp_path):
    labels = np.array(["1", "3", "9", "Aisle=hot", "Aisle=other", "Dept=drink", "Dept=food"], object)
    with open_job(Resources()) as job:
        kin = read(BASKETS, ReadOptions(item_info=saved(tmp_path, INFO), level=["Sku", "Aisle", "Dept"]), job).kin
        assert sorted(map(tuple, labels[kin(labels)].tolist())) == [
            ("1", "Aisle=hot"),
            ("1", "Dept=drink"),
            ("3", "Aisle=other"),
            ("3", "Dept=drink"),
            ("Aisle=hot", "Dept=drink"),
        ]


def test_other_data_is_described_alike_and_no_absolute_path_is_saved(tmp_path):
    settings = read_all(BASKETS, item_info=saved(tmp_path, INFO, "a/info.csv"), show="Name").settings
    assert read_all([[4, "cola", "3"]], like=settings).baskets == [{"rye", "cola"}]
    assert str(tmp_path) not in json.dumps(settings.to_json(tmp_path / "b"))
    assert ReadSettings.from_json(settings.to_json(tmp_path / "b"), tmp_path / "b") == settings
    with pytest.raises(UsageError, match=r"info\.csv.*--item-info"):
        read_all([[4]], like=ReadSettings.from_json(settings.to_json(tmp_path / "b"), tmp_path))


@pytest.mark.parametrize(
    ("info", "options", "message"),
    [
        (INFO + "1,gin,hot,drink\n", {"show": "Name"}, "'1' has two rows"),
        (INFO, {"level": "Shelf"}, "no column Shelf.*Aisle"),
        (INFO, {}, "--show or --level"),
        (None, {"show": "Name"}, "--item-info"),
    ],
)
def test_what_does_not_fit_is_refused(info, options, message):
    with pytest.raises((InputError, UsageError), match=message):
        read_all(BASKETS, item_info=info and stream(info), **options)


def test_the_table_may_be_another_sheet_of_the_workbook(tmp_path):
    def baskets(*others):
        with pd.ExcelWriter(path := tmp_path / "shop.xlsx", engine="openpyxl") as book:
            pd.DataFrame({"Order": [1], "Sku": [3], "Name": ["Ann"]}).to_excel(book, sheet_name="Sales", index=False)
            for number, text in enumerate(others):
                pd.read_csv(stream(text)).to_excel(book, sheet_name=f"Other{number}", index=False)
        return read_all(path, sheet="sales", id_column="Order", item_column="Sku", item_info=path, show="Name").baskets

    assert baskets(INFO) == baskets("Shop,Town\n1,Ely\n", INFO) == [{"cola"}]
    with pytest.raises(InputError, match="which sheet --item-info means, of: Other0, Other1"):
        baskets(INFO, INFO)
