"""Frames, arrays, matrices and weights."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import oclfim
from oclfim.core.tuning import Tuning
from tests.oracle import frequent
from tests.read.test_tables import BASKETS, ITEMS, LONG, PEOPLE, SAMPLES, TRAITS, bag, mined, reading, stream

WITH_EMPTY = [*BASKETS, []]
MATRIX = np.array([[item in basket for item in ITEMS] for basket in WITH_EMPTY])
FRAME = pd.DataFrame(MATRIX, columns=ITEMS)
TUNINGS = [None, Tuning(block_bytes=64)]

ONEHOT = {
    "booleans": FRAME,
    "integers": FRAME.astype(np.int8),
    "floats": FRAME.astype(float).mask(~FRAME & (np.arange(8) > 0)),
    "nullable": FRAME.astype("boolean"),
    "objects": FRAME.astype(object),
    "mixed": FRAME.astype({"tea": int, "jam": "Sparse[bool]", "NA": "category", "1e3": "bool[pyarrow]"}),
    "sparse": FRAME.astype("Sparse[bool]"),
    "sparse with NaN": FRAME.astype(float).where(FRAME).astype("Sparse[float]"),
    "sparse but filled": FRAME.astype(pd.SparseDtype(bool, True)),
    "with an id": FRAME.assign(order_id=range(100, 131)),
    "polars": pl.from_pandas(FRAME),
    "lazy": pl.from_pandas(FRAME.astype(int)).lazy(),
    "arrow": pa.table(FRAME),
    "record batch": pa.record_batch(FRAME),
}


@pytest.mark.parametrize("name", ONEHOT)
def test_a_one_hot_frame_needs_no_option(name):
    for tuning in TUNINGS:
        assert reading(ONEHOT[name], tuning)[:2] == (bag(WITH_EMPTY), "onehot")


@pytest.mark.parametrize(
    "make",
    [np.array, np.asfortranarray, np.float32, scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_array],
)
def test_the_items_of_a_matrix_are_its_columns(make):
    for tuning in TUNINGS:
        assert reading(make(MATRIX), tuning).baskets == bag(map(np.flatnonzero, MATRIX))
    assert reading(make(MATRIX), column_names=ITEMS).baskets == bag(WITH_EMPTY)


def test_a_mostly_empty_frame_is_read_by_column():
    matrix = np.random.default_rng(0).random((200, 50)) < 0.02
    assert reading(pd.DataFrame(np.asfortranarray(matrix))).baskets == bag(map(np.flatnonzero, matrix))


def test_a_stored_zero_is_absent_and_a_negative_number_is_an_error():
    assert reading(scipy.sparse.csr_array(([0, 3], [0, 1], [0, 2]))).baskets == bag([[1]])
    with pytest.raises(oclfim.InputError, match="row 1, column 0: -2"):
        reading(scipy.sparse.csr_array([[1, 0], [-2, 1]]))


def test_an_array_of_other_numbers_needs_its_layout_named():
    array = np.array([[4, 9], [4, 12]])
    with pytest.raises(oclfim.InputError, match="--layout baskets"):
        reading(array)
    assert reading(array, layout="baskets").baskets == bag([[4, 9], [4, 12]])
    assert reading(array, layout="long").baskets == bag([[9, 12]])


@pytest.mark.parametrize("kind", ["str", "object", "category"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_long_frame_is_grouped_by_its_key(convert, kind):
    frame = pd.DataFrame(LONG, columns=["order", "item", "qty"]).astype(kind)
    frame["number"] = [int(row[0][1:]) for row in LONG]
    frame["day"] = pd.to_datetime(frame["number"] % 7, unit="D")
    frame["week"] = frame["number"] // 7
    for key, tuning in [("order", None), ("number", None), ("number", TUNINGS[1]), (["day", "week"], None)]:
        assert reading(convert(frame), tuning, id_column=key, item_column="item").baskets == bag(BASKETS)
    with pytest.raises(oclfim.InputError, match=r"order +30 values"):
        reading(convert(frame))


def test_the_key_of_a_long_frame_may_be_its_index():
    frame = pd.DataFrame(LONG, columns=["order", "item", "qty"]).set_index("order")
    for source in (frame, frame["item"]):
        assert reading(source, id_column="order", item_column="item").baskets == bag(BASKETS)


LISTS = {
    "series": pd.Series(WITH_EMPTY),
    "series of arrays": pd.Series(list(map(np.array, WITH_EMPTY))),
    "arrow-backed series": pd.Series(WITH_EMPTY, dtype=pd.ArrowDtype(pa.list_(pa.string()))),
    "column": pd.DataFrame({"id": range(31), "items": WITH_EMPTY}),
    "polars series": pl.Series(WITH_EMPTY),
    "polars column": pl.DataFrame({"items": WITH_EMPTY}),
    "arrow array": pa.chunked_array([BASKETS[:7], WITH_EMPTY[7:]]),
    "dict": dict(enumerate(WITH_EMPTY)),
    "sets": tuple(map(set, WITH_EMPTY)),
}


@pytest.mark.parametrize("name", LISTS)
def test_lists_may_be_held_in_anything(name):
    for tuning in TUNINGS:
        assert reading(LISTS[name], tuning)[:2] == (bag(WITH_EMPTY), "baskets")


def test_a_missing_basket_is_a_blank_row():
    for source in ([["tea"], None], pd.Series([["tea"], np.nan]), pa.array([["tea"], None])):
        assert reading(source)[::2] == (bag([["tea"]]), 1)
        assert reading(source, keep_empty=True).baskets == bag([["tea"], []])


def test_a_categorical_frame_gives_column_and_value():
    frame = pd.DataFrame(PEOPLE, columns=TRAITS).astype({"member": int, "colour": "category"})
    for source in (frame, pl.from_pandas(frame)):
        assert reading(source, layout="categorical").baskets == bag(SAMPLES["categorical"][3])


@pytest.mark.parametrize("label", [7, 1 << 70, 1.25, " Tea ", ("a", 1), datetime.date(2024, 1, 2), b"x"])
def test_labels_come_back_as_they_went_in(label):
    long = pd.DataFrame({"order": [1, 2], "item": pd.Series([label, label])})
    onehot = pd.DataFrame([[True], [True]], columns=pd.Index([label], tupleize_cols=False))
    for source, options in (([[label]] * 2, {}), (long, {"layout": "long"}), (onehot, {})):
        [((found,), count)] = oclfim.mine(source, min_count=1, **options)
        assert (found, type(found), count) == (label, type(label), 2)


@pytest.mark.parametrize(
    ("source", "message"),
    [(5, "cannot read"), ([[["tea"]]], "hashable"), ([{"tea": 0}], "DataFrame"), ([], "no trans")],
)
def test_what_is_not_transactions_is_refused(source, message):
    with pytest.raises(oclfim.InputError, match=message):
        mined(source)


WEIGHTS = [number % 5 * 1_000_003 for number in range(len(WITH_EMPTY))]


@pytest.mark.parametrize("make", [list, iter, np.array, np.float64, pd.Series, pl.Series, pa.array])
def test_weights_may_be_any_sequence(make):
    assert mined(FRAME, weights=make(WEIGHTS), tuning="block_bytes=64") == frequent(WITH_EMPTY, 1, WEIGHTS)


def test_weights_may_be_a_column():
    assert mined(FRAME.assign(n=WEIGHTS), weight_column="n") == frequent(WITH_EMPTY, 1, WEIGHTS)


def test_a_weights_file_has_a_number_for_each_transaction_and_none_for_a_skipped_line(tmp_path):
    (tmp_path / "weights").write_text("\ufeff2\r\n\r\n 3.0\r\n")
    for tuning in (None, Tuning(block_bytes=4)):
        assert reading(stream("1 2\n\n3\n"), tuning, weights=tmp_path / "weights").baskets == bag(
            [[1, 2]] * 2 + [[3]] * 3
        )
    with pytest.raises(oclfim.InputError, match=r"3 weights for the 2 transactions.*--keep-empty"):
        reading(stream("1 2\n\n3\n"), weights=[1, 1, 1])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1], "1 weights for the 2 transactions"),
        ([1, -1], r"weights\[1\].*-1"),
        (np.array([1.5, 1]), r"weights\[0\].*1\.5"),
        (np.array([1, np.nan]), "nan"),
        ([1, 1 << 64], "whole number"),
        (stream("1\n\nmany\n", "w.txt"), "w.txt, line 3.*'many'"),
        (stream(f"1\n\n{(1 << 64) + 1}\n", "w.txt"), "w.txt, line 3.*'18446744073709551617'"),
        (3, "a file, or a sequence"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(oclfim.Error, match=message):
        mined([["tea"], ["jam"]], weights=weights)


def test_a_long_table_takes_its_weights_from_a_column_only():
    with pytest.raises(oclfim.UsageError, match="--weight-column"):
        mined([(1, "tea"), (1, "jam")], layout="long", weights=[1])
