"""Small inputs that other miners read wrongly, through the shell and through Python."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import oclfim
from tests.oracle import as_dict
from tests.read.test_tables import bag, counts, mined, reading


def printed(done):
    """The output of `--format spmf`, in the form of `counts`."""
    lines = [line.split(" #SUP: ") for line in done.stdout.splitlines()]
    return {frozenset(items.split()): int(count) for items, count in lines}


SHELL_CASES = {
    "repeated items": ("tea tea jam\ntea jam jam jam\ntea\noat oat oat\n", {"min_support": 0.5}, (3, 2, 2)),
    "padded rows": ("tea,jam,oat\ntea,jam,\ntea,,\n", {"min_support": 0.6}, (3, 2, 2)),
    "quantities": ("tea,jam\n2,3\n1,0\n0,1\n", {"min_support": 0.3, "layout": "onehot"}, (2, 2, 1)),
    "a blank one-hot cell": ("tea,jam\n1,1\n1,\n0,0\n", {"min_count": 1}, (2, 1, 1)),
}


@pytest.mark.parametrize("case", SHELL_CASES)
def test_a_file_gives_the_right_counts_from_the_shell_and_from_python(case, shell, tmp_path):
    text, options, (tea, jam, both) = SHELL_CASES[case]
    expected = counts({"tea": tea, "jam": jam, "tea+jam": both})
    (tmp_path / "input").write_text(text)
    assert mined(tmp_path / "input", **options) == expected
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert printed(shell("mine", "input", "--format", "spmf", *flags)) == expected


def test_an_item_repeated_in_a_list_counts_once():
    baskets = [["tea", "tea", "jam"], ["tea", "jam", "jam", "jam"], ["tea"], ["oat"] * 3]
    assert mined(baskets, min_support=0.5) == counts({"tea": 3, "jam": 2, "tea+jam": 2})


def test_a_positive_quantity_in_a_frame_means_present_once_the_layout_is_named():
    frame = pd.DataFrame({"tea": [2, 1, 0], "jam": [3, 0, 1]})
    assert mined(frame, min_support=0.3, layout="onehot") == counts({"tea": 2, "jam": 2, "tea+jam": 1})
    with pytest.raises(oclfim.InputError, match="--layout onehot"):
        mined(frame)


def test_labels_that_look_like_numbers_stay_text(shell):
    expected = counts({"007": 3, "7": 2, "007+7": 2})
    baskets = [["007", "7"], ["007", "7"], ["007"], ["12"]]
    padded = np.array([[*basket, ""][:2] for basket in baskets])
    for source in (baskets, list(map(np.array, baskets)), padded):
        assert mined(source, min_support=0.5) == expected
    for mark in " ,":
        text = "\n".join(map(mark.join, baskets)).encode()
        assert printed(shell("mine", "-", "--min-support", 0.5, "--format", "spmf", stdin=text)) == expected


def test_a_number_and_its_text_are_two_items():
    found = mined([[7, "tea"], [7, "tea"], ["7"]], min_support=0.3)
    assert found == {frozenset([7]): 2, frozenset(["tea"]): 2, frozenset([7, "tea"]): 2, frozenset(["7"]): 1}


def test_empty_lists_are_transactions():
    found = oclfim.mine([["tea", "jam"], [], ["tea"], []], min_support=0.5)
    assert (as_dict(found), found.summary.transactions) == (counts({"tea": 2}), 4)


def test_a_missing_key_is_an_error_that_names_the_line_and_the_way_out(shell):
    text, arguments = b"A,tea\nA,jam\n,oat\nB,tea\n", ("mine", "-", "--min-count", 2, "--layout", "long")
    message = shell(*arguments, stdin=text, status=2).stderr
    assert "line 3" in message
    assert "--skip-missing-keys" in message
    done = shell(*arguments, "--skip-missing-keys", "--format", "spmf", stdin=text)
    assert printed(done) == counts({"tea": 2})
    assert "long: 2 transactions, 2 items, 1 row skipped" in done.stderr


@pytest.mark.parametrize("keys", [["A", "A", None, "B"], [1, 1, np.nan, 2], pd.array([1, 1, None, 2], "Int64")])
def test_a_missing_key_in_a_frame_is_an_error_too(keys):
    frame = pd.DataFrame({"order": keys, "item": ["tea", "jam", "oat", "tea"]})
    with pytest.raises(oclfim.InputError, match=r"row 2.*--skip-missing-keys"):
        mined(frame, id_column="order", item_column="item")
    assert mined(frame, layout="long", skip_missing_keys=True) == counts({"tea": 2, "jam": 1, "tea+jam": 1})


def test_a_sparse_frame_may_have_integer_labels():
    frame = pd.DataFrame([[1, 1, 0], [1, 1, 0], [1, 0, 1]], columns=[10, 20, 30]).astype(pd.SparseDtype(bool, False))
    assert mined(frame, min_support=0.6) == {frozenset([10]): 3, frozenset([20]): 2, frozenset([10, 20]): 2}


@pytest.mark.parametrize("padding", [None, float("nan"), np.float32("nan"), pd.NA, "", " "])
def test_padding_is_never_an_item(padding):
    rows = [["tea", "jam", "oat"], ["tea", "jam", padding], ["tea", padding, padding]]
    for source in (rows, np.array(rows, object), pd.DataFrame(rows), pd.Series(rows)):
        assert mined(source, min_support=0.6) == counts({"tea": 3, "jam": 2, "tea+jam": 2})


def test_an_unknown_one_hot_cell_is_named(shell):
    for text, place in (("1,1\n1,?\n0,0\n", "line 2, column 2"), ("tea,jam\n1,1\n1,?\n0,0\n", "line 3, column jam")):
        assert f"{place}: '?'" in shell("mine", "-", "--min-count", 1, stdin=text.encode(), status=2).stderr
    frame = pd.DataFrame({"tea": [1, 1, 0], "jam": [1, "?", 0]})
    with pytest.raises(oclfim.InputError, match=r"row 1, column jam: '\?'"):
        mined(frame)
    assert mined(frame, missing="?") == counts({"tea": 2, "jam": 1, "tea+jam": 1})


def test_memory_follows_the_filled_cells_of_a_wide_catalogue(shell):
    baskets = [["tea", "jam", f"u{number}"] for number in range(10_000)]
    expected = counts({"tea": 10_000, "jam": 10_000, "tea+jam": 10_000})
    columns = np.array([[0, 1, 2 + number] for number in range(10_000)]).ravel()
    matrix = scipy.sparse.csr_array((np.ones(30_000, bool), columns, np.arange(0, 30_001, 3)))
    names = ["tea", "jam", *(basket[2] for basket in baskets)]
    assert mined(baskets, min_support=0.5) == expected
    assert mined(matrix, min_support=0.5, column_names=names) == expected
    tracemalloc.start()
    try:
        assert reading(matrix, column_names=names).baskets == bag(baskets)
        assert tracemalloc.get_traced_memory()[1] < 10_000 * 10_000 // 4
    finally:
        tracemalloc.stop()
    text = "\n".join(map(" ".join, baskets)).encode()
    assert printed(shell("mine", "-", "--min-support", 0.5, "--format", "spmf", stdin=text)) == expected


def test_a_quoted_comma_is_part_of_its_label(tmp_path):
    expected = counts({"tea": 3, "salt, fine": 2, "tea+salt, fine": 2})
    (tmp_path / "shop.csv").write_text('"salt, fine",tea\n"salt, fine",tea\ntea\n')
    assert mined(tmp_path / "shop.csv", min_support=0.6) == expected
    once = (iter(basket) for basket in [["salt, fine", "tea"], ["salt, fine", "tea"], ["tea"]])
    assert mined(once, min_support=0.6) == expected


@pytest.mark.parametrize("wrap", [list, iter, np.array, pd.Series, pa.array, lambda lines: lines[:1]])
def test_strings_passed_as_baskets_are_refused_with_the_advice_to_split(wrap):
    with pytest.raises(oclfim.InputError, match="split"):
        mined(wrap(["tea,jam", "tea"]))


def test_progress_changes_neither_the_result_nor_standard_output(shell, capsys, monkeypatch):
    monkeypatch.setattr("oclfim.core.monitor.BAR_DELAY", 0)
    baskets = [[10, 20], [10, 20], [10]]
    assert mined(baskets, min_support=0.6, progress=True) == mined(baskets, min_support=0.6, progress=False)
    shown = capsys.readouterr()
    assert (shown.out, "reading" in shown.err) == ("", True)
    done = shell("mine", "-", "--min-support", 0.6, "--progress", "--format", "spmf", stdin=b"10 20\n10 20\n10\n")
    assert printed(done) == counts({"10": 3, "20": 2, "10+20": 2})
