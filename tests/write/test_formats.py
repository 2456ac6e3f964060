"""What is written is unambiguous, reads well in other programs, and loads back."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.write.formats import FORMATS

AWKWARD = [
    *("=1+1", "@SUM(A1)", "-2", "007", "7", "NA", "1e3", "2026-01-01", "salt, fine", "whole milk", 'a "b"', '"', "'"),
    *(
        "{x}",
        "back\\",
        "two\nlines",
        "tab\t",
        " ",
        "",
        "(3)",
        "->",
        "==>",
        "#SUP:",
        "<b>",
        "naïve 🍵",
        "a\u2028b",
        "\x00",
    ),
]
TEA = [["tea", "jam"]] * 3 + [["tea"], ["oat"]]


def written(function, source, format, **options):
    file = io.BytesIO()
    function(source, output=file, format=format, sort=True, **options)
    return file.getvalue().decode()


def round_trip(itemsets, folder, format):
    itemsets.save(folder / f"saved.{format}", devices=0)
    needs_total = format in ("fimi", "spmf")
    loaded = oclfim.load(folder / f"saved.{format}", transactions=itemsets.transactions if needs_total else None)
    assert list(loaded) == list(itemsets)
    assert loaded.transactions == itemsets.transactions
    return loaded


@pytest.mark.parametrize(
    ("format", "itemset", "rule"),
    [
        ("fimi", "jam tea (3)", "tea -> jam (3, 0.7500)"),
        ("spmf", "jam tea #SUP: 3", "tea ==> jam #SUP: 3 #CONF: 0.75 #LIFT: 1.25"),
        ("csv", '"{jam,tea}",3,0.6', '"{tea}","{jam}",3,0.6,0.75,4,3'),
        (
            "jsonl",
            '{"items": ["jam", "tea"], "count": 3, "support": 0.6}',
            '{"antecedent": ["tea"], "consequent": ["jam"], "count": 3, "support": 0.6, "confidence": 0.75, '
            '"antecedent_count": 4, "consequent_count": 3}',
        ),
    ],
)
def test_lines_are_as_documented(format, itemset, rule):
    itemsets = written(oclfim.mine, TEA, format, min_count=2).splitlines()
    rules = written(oclfim.rules, TEA, format, min_count=2, measures="support,confidence").splitlines()
    assert (itemsets[-1], rules[-1]) == (itemset, rule)
    assert (len(itemsets), len(rules)) == ((4, 3) if format == "csv" else (3, 2))


@pytest.mark.parametrize(
    ("fimi_input", "name", "start"),
    [(True, "out.txt", b"1 ("), (False, "out", b"items,"), (True, "OUT.JSONL", b"{"), (True, "out.parquet", b"PAR1")],
)
def test_the_default_format_follows_the_extension_and_then_the_input(tmp_path, fimi_input, name, start):
    (tmp_path / "in.dat").write_text("1\n")
    oclfim.mine(tmp_path / "in.dat" if fimi_input else [["tea"]], min_count=1, output=tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("format", FORMATS)
def test_awkward_labels_load_back_unchanged(tmp_path, format):
    itemsets = oclfim.mine([AWKWARD, AWKWARD[::2], []], min_count=1, max_length=2)
    loaded = round_trip(itemsets, tmp_path, format)
    assert list(loaded.rules()) == list(itemsets.rules())


@given(st.lists(st.text(max_size=4) | st.sampled_from(AWKWARD), min_size=1, max_size=4), st.sampled_from(FORMATS))
def test_any_text_loads_back_unchanged(tmp_path_factory, labels, format):
    itemsets = oclfim.Itemsets.from_lists([labels, labels[:1]], [2, 2], 3)
    round_trip(itemsets, tmp_path_factory.mktemp("saved"), format)


@pytest.mark.parametrize("labels", [[7, "7", (1, "a"), 2.5], [1.25, 1.75], [3, -4], [1 << 70, 1], np.array([5, 6])])
def test_parquet_keeps_the_types_of_labels(tmp_path, labels):
    round_trip(oclfim.mine([labels], min_count=1), tmp_path, "parquet")


def test_labels_that_a_format_cannot_keep_apart_are_refused(tmp_path):
    with pytest.raises(oclfim.UsageError, match=r"same as text.*Parquet"):
        oclfim.mine([[7, "7"]], min_count=1).save(tmp_path / "saved.csv")
    with pytest.raises(oclfim.UsageError, match="can be saved"):
        oclfim.mine([[object()]], min_count=1).save(tmp_path / "saved.parquet")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("function", [oclfim.mine, oclfim.rules])
def test_other_programs_read_what_is_written(tmp_path, function):
    options = {"min_count": 1, "max_length": 2, "tuning": Tuning(block_bytes=20_000)}
    data = [AWKWARD, AWKWARD[::2], AWKWARD[:5]]
    result = function(data, **options)
    table, sides = result.to_arrow(), 1 if function is oclfim.mine else 2

    text = written(function, data, "csv", **options)
    assert all(cell[0] == "{" for row in list(csv.reader(io.StringIO(text)))[1:] for cell in row[:sides])
    frame = pd.read_csv(io.StringIO(text))
    pd.testing.assert_frame_equal(frame.iloc[:, sides:], result.to_pandas().iloc[:, sides:], check_dtype=False)

    rows = [json.loads(line) for line in written(function, data, "jsonl", **options).splitlines()]
    assert [
        {key: np.inf if value is None else value for key, value in row.items()} for row in rows
    ] == table.to_pylist()
    assert all(len(written(function, data, name, **options).splitlines()) == len(result) for name in ("fimi", "spmf"))

    function(data, output=tmp_path / "streamed.parquet", **options)
    assert sorted(map(str, pq.read_table(tmp_path / "streamed.parquet").to_pylist())) == sorted(
        map(str, table.to_pylist())
    )
    assert result.to_polars().to_dicts() == table.to_pylist()


def test_pandas_gets_the_objects_that_went_in():
    frame = oclfim.mine([[7, "7"], [7]], min_count=1).to_pandas()
    assert frame.to_dict("list") == {"items": [(7,), ("7",), (7, "7")], "count": [2, 1, 1], "support": [1, 0.5, 0.5]}


def test_a_notebook_shows_labels_as_text():
    data = [["<script>", "$5 & $6", *"abcd"], ["<script>"]]
    rules = oclfim.rules(data, min_count=1)
    for result in (oclfim.mine(data, min_count=1), rules, rules.recommend([["a"]] * 9)):
        page = result._repr_html_()
        assert "&lt;script&gt;" in page
        assert "<script>" not in page
        assert page.count("<tr>") == 21


def test_rules_can_be_sliced_sorted_and_saved(tmp_path):
    rules = oclfim.rules(TEA, min_count=1)
    assert list(rules[rules.measure("confidence") < 1]) == list(rules.sorted("confidence")[1:]) == list(rules[-1])
    rules.save(tmp_path / "rules.fimi")
    assert (tmp_path / "rules.fimi").read_text() == "jam -> tea (3, 1.0000)\ntea -> jam (3, 0.7500)\n"
    suggested = rules.recommend([["jam"], [], ["tea"]]).to_arrow().to_pydict()
    expected = {"basket": [0, 2], "rank": [1, 1], "item": ["tea", "jam"], "score": [1, 0.75], "rule": [0, 1]}
    assert {name: suggested[name] for name in expected} == expected


def test_no_itemsets_load_back_from_parquet(tmp_path):
    assert len(round_trip(oclfim.mine(TEA, min_count=9), tmp_path, "parquet").rules()) == 0


def test_a_parquet_file_that_has_lost_rows_is_no_longer_trusted(tmp_path):
    oclfim.mine(TEA, min_count=2).save(tmp_path / "saved.parquet")
    file = pq.ParquetFile(tmp_path / "saved.parquet")
    pq.write_table(file.read().slice(1).replace_schema_metadata(file.metadata.metadata), tmp_path / "cut.parquet")
    with pytest.raises(oclfim.InputError, match="subsets"):
        oclfim.load(tmp_path / "cut.parquet").rules()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1 2 3\n", "no itemsets"),
        ("", "no itemsets"),
        ("1 (3)\n", "--transactions"),
        ("1 (3)\n2\n", "line 2"),
        ('items,count,support\n"{a}",x,1\n', "cannot be read"),
        ("items,count,support\na,1,1\n", "braces"),
        ('items,count,support\n"{a}",1,0.5\n"{b}",1,0.25\n', "how many transactions"),
        ('{"items": ["a"], "count": 1, "support": 1}\n{"items": ["b"]}\n', "missing"),
        ('{"items": 3}\n', "cannot be read"),
        ("PAR1 and no more", "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_loaded_names_the_cause(tmp_path, content, cause):
    (tmp_path / "saved").write_text(content)
    with pytest.raises(oclfim.InputError, match=cause):
        oclfim.load(tmp_path / "saved")
