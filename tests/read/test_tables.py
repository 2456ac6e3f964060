"""Tables in files: each layout, saved in many ways, and the questions asked where a file leaves doubt."""

import collections
import csv
import io
import json
import random
import re
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.read import ReadOptions, read
from oclfim.read.layouts import categorical
from oclfim.runtime.job import Resources, open_job
from tests.oracle import as_dict


def mined(source, **options):
    return as_dict(oclfim.mine(source, **({} if "min_support" in options else {"min_count": 1}) | options))


def counts(found):
    """From `{"tea+jam": 2}` to the oracle's form."""
    return {frozenset(items.split("+")): count for items, count in found.items()}


Read = collections.namedtuple("Read", "baskets layout skipped notes")


def reading(source, tuning=None, **options):
    """What the reader makes of a source. Its baskets are a bag, in which each counts by its weight."""
    with open_job(Resources(tuning=tuning)) as job:
        result, baskets = read(source, ReadOptions(**options), job), collections.Counter()
        coded = [
            (batch.codes[first:end].tolist(), 1 if batch.weights is None else int(batch.weights[row]))
            for batch in result.batches
            for row, (first, end) in enumerate(zip(batch.offsets[:-1], batch.offsets[1:], strict=True))
        ]
        codes = sorted({code for basket, _ in coded for code in basket})
        labels = dict(zip(codes, result.labels(np.array(codes, np.int64)).tolist(), strict=True))
        for basket, weight in coded:
            baskets[frozenset(map(labels.get, basket))] += weight
        return Read(baskets, result.layout, result.skipped, " ".join(job.notes))


def bag(baskets):
    return collections.Counter(map(frozenset, baskets))


def stream(text, name=None):
    file = io.BytesIO(text.encode() if isinstance(text, str) else text)
    if name:
        file.name = name
    return file


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def as_xlsx(*sheets):
    """The least that makes a workbook. Digits become numbers, as in a spreadsheet."""

    def cell(text):
        return f"<c><v>{text}</v></c>" if text.isdigit() else f'<c t="inlineStr"><is><t>{escape(text)}</t></is></c>'

    file, numbers = io.BytesIO(), range(1, len(sheets) + 1)
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(file, "w") as book:
        tabs = "".join(f'<sheet name="Tab{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{tabs}</sheets></workbook>')
        links = "".join(
            f'<Relationship Id="r{n}" Type="{kind}/worksheet" Target="worksheets/{n}.xml"/>' for n in numbers
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        link = f'<Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{link}</Relationships>")
        for n, rows in zip(numbers, sheets, strict=True):
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(f"xl/worksheets/{n}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>")
    return file.getvalue()


def as_parquet(table):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(table), file, row_group_size=7)
    return file.getvalue()


ITEMS = ["tea", "whole milk", "salt, fine", "NA", "1e3", "crème", '12" pizza', "jam"]
_rng = random.Random(1)
BASKETS = [_rng.sample(ITEMS, _rng.randint(1, 5)) for _ in range(30)]
LONG = [[f"T{number}", item, "2"] for number, basket in enumerate(BASKETS) for item in basket]
_rng.shuffle(LONG)
PEOPLE = [[_rng.choice(["red", "light blue"]), _rng.choice(["S", "M", ""]), _rng.choice("01")] for _ in range(30)]
TRAITS = ["colour", "size", "member"]
ONEHOT = [[str(int(item in basket)) for item in ITEMS] for basket in BASKETS]

# Per sample: its rows, its options, its layout and its baskets.
SAMPLES = {
    "baskets": (BASKETS, {}, "baskets", BASKETS),
    "padded": ([[f"Item {n}" for n in range(1, 6)], *([*b, *[""] * 4][:5] for b in BASKETS)], {}, "baskets", BASKETS),
    "long": ([["Order", "Product", "Qty"], *LONG], {"id_column": "order", "item_column": "PRODUCT"}, "long", BASKETS),
    "onehot": ([ITEMS, *ONEHOT], {}, "onehot", BASKETS),
    "onehot with ids": ([["id", *ITEMS], *([str(n), *row] for n, row in enumerate(ONEHOT))], {}, "onehot", BASKETS),
    "categorical": (
        [TRAITS, *PEOPLE],
        {"layout": "categorical"},
        "categorical",
        [[f"{name}={value}" for name, value in zip(TRAITS, row, strict=True) if value] for row in PEOPLE],
    ),
}
SAVED = {
    "plain": as_csv,
    "semicolons": lambda rows: as_csv(rows, delimiter=";"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "bars": lambda rows: as_csv(rows, delimiter="|"),
    "windows": lambda rows: "\ufeff" + as_csv(rows, lineterminator="\r\n"),
    "old mac": lambda rows: as_csv(rows, lineterminator="\r"),
    "no final newline": lambda rows: as_csv(rows).rstrip("\n"),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "spaced": lambda rows: re.sub(r",(?! )", ", ", as_csv(rows)),
    "padded cells": lambda rows: as_csv([[f"\xa0{text} " for text in row] for row in rows]),
    "trailing separator": lambda rows: as_csv([[*row, ""] for row in rows]),
    "blank rows": lambda rows: as_csv([[], *rows[:4], [], [" "], [""] * len(rows[0]), *rows[4:], [], []]),
    "title": lambda rows: as_csv([["Sales report", *[""] * (len(rows[0]) - 1)], [], *rows]),
    "comments": lambda rows: "# Exported: today\n# By: the till\n" + as_csv(rows),
    "stated separator": lambda rows: "sep=;\n" + as_csv(rows, delimiter=";"),
    "xlsx": as_xlsx,
    "xlsx with title": lambda rows: as_xlsx([["Sales report"], [], *rows]),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_reads_the_same_however_it_is_saved(name, saved):
    rows, options, layout, baskets = SAMPLES[name]
    for tuning in (None, Tuning(block_bytes=200)):
        assert reading(stream(SAVED[saved](rows)), tuning, **options)[:2] == (bag(baskets), layout)


@pytest.mark.parametrize("name", list(SAMPLES)[1:])
def test_a_sample_reads_the_same_as_parquet_and_as_json(name):
    (names, *rows), options, layout, baskets = SAMPLES[name]
    records = [dict(zip(names, [text or None for text in row], strict=True)) for row in rows]
    lines = "\n".join(map(json.dumps, records))
    for content in (as_parquet(pa.Table.from_pylist(records)), lines, json.dumps(records, indent=1)):
        assert reading(stream(content), Tuning(block_bytes=800), **options)[:2] == (bag(baskets), layout)


@pytest.mark.parametrize("name", ["sales.xls", "sales.ods"])
def test_older_and_open_workbooks_are_read(name):
    found = reading(Path(__file__).parent / "workbooks" / name, layout="long")
    assert found.baskets == bag([["tea", "crème"], ["tea"]])


def test_a_cell_may_hold_a_whole_basket():
    baskets = [*BASKETS, []]
    ids = list(range(len(baskets)))
    for content in (
        "\n".join(map(json.dumps, baskets)),
        "\n\n".join(json.dumps({"id": n, "items": basket}) for n, basket in enumerate(baskets)),
        json.dumps(baskets),
        as_parquet({"id": ids, "items": baskets}),
    ):
        assert reading(stream(content))[:2] == (bag(baskets), "baskets")
    packed = as_csv([["id", "items"], *zip(ids, map("|".join, baskets), strict=True)])
    assert reading(stream(packed), id_column="id", item_column="items", item_separator="|").baskets == bag(baskets)
    assert reading(stream('"tea,jam"\n"tea"\n'), item_separator=",").baskets == bag([["tea", "jam"], ["tea"]])


def test_numbers_in_json_keep_their_spelling():
    assert reading(stream("[1e3, 7, 1.50, null]\n[7]\n")).baskets == bag([["1e3", "7", "1.50"], ["7"]])


@given(st.lists(st.lists(st.text('ab,"\n\r é', max_size=4), min_size=2, max_size=2)), st.integers(2, 60))
def test_quoting_survives_any_block_size(rows, block_bytes):
    rows = [["x", "y"], *rows]
    text, tuning = as_csv(rows, lineterminator="\r\n"), Tuning(block_bytes=block_bytes)
    trimmed = [[cell.strip() for cell in row] for row in rows]
    options = {"header": False, "separator": ",", "skip_rows": 0, "keep_empty": True, "keep_labels": True}
    assert reading(stream(text), tuning, layout="baskets", **options).baskets == bag(filter(None, r) for r in trimmed)
    named = [[f"{n}={cell}" for n, cell in enumerate(row, 1) if cell] for row in trimmed]
    assert reading(stream(text), tuning, layout="categorical", **options).baskets == bag(named)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "Order,Product\n1,tea\n1,jam\n2,tea\n",
            {},
            "line 1: this could be one basket per row.*Order +2 values: '1', '2'.*Product",
        ),
        ("A,tea\nA,jam\nB,tea\n", {}, "one item per row"),
        ("A,tea\nA,jam\nB,\nC,tea\n", {}, "one item per row"),
        ("1,2\n1,3\n2,3\n", {}, "one item per row"),
        ("1\t2\n1\t3\n2\t3\n", {}, "one item per row"),
        ("order,item,note\n1,tea,gift\n1,jam\n2,tea\n", {}, "one item per row"),
        ("1,tea,jam\n2,tea\n3,jam,oat,tea\n4,oat\n", {}, "one item per row"),
        ("erste,zweite,dritte\ntea,jam\ntea\njam,oat,tea\noat\n", {}, "line 1: .* --header or --no-header"),
        ("Kunde,Ware\nann,tea\nbob,jam\n", {"layout": "long"}, "--header or --no-header"),
        ("Corner shop\n\n" + "tea,jam\ntea\n" * 3, {}, "line 1: 'Corner shop' could be a title.*--skip-rows 2"),
        ("Groceries\n" + "tea,jam\ntea\n" * 5, {}, "line 1: 'Groceries' could be a title.*--skip-rows 1"),
        ("Sales in 2024\nBy: me\n" + "1 2\n3\n" * 3, {}, "line 1: 'Sales in 2024' could be a title.*--skip-rows 2"),
        ("Groceries\r\n\r\n" + "tea jam\r\n" * 5, {}, "line 1: 'Groceries' could be a title.*--skip-rows 2"),
        ("order item\n1 tea\n1 jam\n", {}, "one item per row.*order .*item "),
        ("tea,jam\nyes,no\nno,yes\n", {}, "--layout onehot"),
        ("2,3\n1,0\n0,1\n", {"layout": "onehot"}, "--header or --no-header"),
        ("```\ntea,jam\n```\n", {}, "code fence"),
        ('["\\ud800"]\n', {}, "half a Unicode character"),
        ("x\n" * 2000 + "a,b\n1,0\n1,?\n0,0\n", {"skip_rows": 2000}, "line 2003, column b"),
        ('"tea,jam"\n"tea,oat"\n', {}, "--item-separator ','"),
        ("a b\n" * 9 + "a, b\n", {}, "--layout fimi"),
        ("Order,Product\n1,tea\n", {"id_column": "Order", "item_column": "Item"}, "no column Item.*Order, Product"),
        ("order,item,qty\n1,tea,2\n", {"layout": "long"}, "which column is the key.*qty +1 value"),
        ('order,item\n1,"a\nb"\n\n1,salt, fine\n', {"layout": "long"}, "line 5: the row has more than"),
        ('tea,jam\ntea\n"oat,tea\njam\n', {}, "line 3: a quote opens"),
        ('tea,jam\ntea\noat, "tea\njam\n', {}, "line 3: a quote opens"),
        (b"tea,jam\ntea\ncr\xe8me\n", {}, "line 3: byte 0xe8.*--encoding"),
        ("tea,jam\n1,0\n0,1\n1,2\n", {}, "line 4, column jam: '2'.*--layout onehot"),
        ("tea,jam\n1,0\n-1,3\n", {"layout": "onehot"}, "line 3, column tea: '-1'"),
        ('["tea"]\n["jam"\n', {}, "line 2: this is not valid JSON"),
        ('["tea"]\n{"a": 1}\n', {}, "line 2: this is not a list"),
        ("age,sex\n3,m\nold,f\n", {"bins": "age=2"}, "line 3, column age: 'old' is not a number"),
        (as_parquet({"a": [1]})[:-9], {}, "cut short"),
        (as_xlsx([["tea"]], [["jam"]]), {}, "--sheet with one of: Tab1, Tab2"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_doubt_and_damage_get_a_message_that_names_the_cause(text, options, message):
    with pytest.raises(oclfim.InputError, match=f"(?s){message}"):
        reading(stream(text), **options)


@pytest.mark.parametrize(
    ("text", "options", "baskets"),
    [
        ("A,tea\nA,jam\nB,tea\n", {"layout": "baskets"}, ["A tea", "A jam", "B tea"]),
        ("A,tea\nA,jam\nB,\n", {"layout": "long"}, ["tea jam", ""]),
        ("tea,1\njam,1\ntea,2\n", {"id_column": 2, "item_column": 1}, ["tea jam", "tea"]),
        ("1 tea\n1 jam\n2 tea\n", {"layout": "long"}, ["tea jam", "tea"]),
        ("order,item\n1,tea\norder,item\n1,jam\n", {"layout": "long"}, ["tea jam"]),
        ("a,b,c\n1,23,x\n12,3,y\n1,23,z\n", {"id_column": ["a", "b"], "item_column": "c"}, ["x z", "y"]),
        ("order,item\n007,tea\n7,jam\n 7 ,oat\n", {"layout": "long"}, ["tea", "jam oat"]),
        ("1,tea,jam\n2,tea\n3\n", {"layout": "baskets", "id_column": 1}, ["tea jam", "tea", ""]),
        ("id,items\n1,tea,jam\n2,tea\n", {}, ["tea jam", "tea"]),
        ("0,1,2\ntea,jam,oat\njam,tea,\ntea,,\n", {}, ["tea jam oat", "jam tea", "tea"]),
        ("x,y\ntea,jam\ntea\n", {"header": True, "layout": "baskets"}, ["tea jam", "tea"]),
        ("order,item\ntea\n", {"header": False}, ["order item", "tea"]),
        ("tea,jam\n\n,\ntea\n", {"keep_empty": True}, ["tea jam", "", "", "tea"]),
        ("tea,jam,-\n-\ntea\n", {"missing": "-"}, ["tea jam", "", "tea"]),
        ("tea,jam\nTRUE,false\nFalse,FALSE\n,\n", {}, ["tea", ""]),
        ("tea,jam\nyes,no\nx,\n", {"layout": "onehot"}, ["tea", "tea"]),
        ("oat\n" + "tea,jam\ntea\n" * 5, {"skip_rows": 0}, ["oat"] + ["tea jam", "tea"] * 5),
        ("oat\n" + "x 2\n3\n" * 3, {}, ["oat"] + ["x 2", "3"] * 3),
        ("hue,fit\n" + "red,S\nblue,M\n" * 3, {"layout": "categorical"}, ["hue=red fit=S", "hue=blue fit=M"] * 3),
        ("hue,n\nred,1\nTotal,1\n", {"layout": "categorical", "keep_totals": True}, ["hue=red n=1", "hue=Total n=1"]),
        ("sex,n\n" + "Total,1\nm,1\nTotal,1\n", {"layout": "categorical"}, ["sex=m n=1"] + ["sex=Total n=1"] * 2),
        ("tea,jam,oat\n", {}, ["tea jam oat"]),
        ("\n" * 2000 + "tea,jam\ntea\n", {}, ["tea jam", "tea"]),
        ('"tea" "jam"\n"tea"\n', {}, ["tea jam", "tea"]),
        ("tea\tjam oat\njam\noat\n", {}, ["tea jam oat", "jam", "oat"]),
        ("Look,,Shop\nhue,size,class\nred,S,1\n", {"layout": "categorical"}, ["hue=red size=S class=1"]),
        ("10,20,30\n1,0,1\n0,0,1\n", {}, ["10 30", "30"]),
        (as_xlsx([["oat"], ["tea", "jam"], ["tea"]]), {"skip_rows": 1}, ["tea jam", "tea"]),
        ("1,0,1\n0,0,1\n", {}, ["1 3", "3"]),
        ("1,0\n1,1\n", {"column_names": "tea,jam"}, ["tea", "tea jam"]),
        ("who,tea,jam\nann,1,0\nbob,1,1\n", {}, ["tea", "tea jam"]),
        (",tea,jam\n0,1,0\n1,1,1\n2,0,0\n", {}, ["tea", "tea jam", ""]),
        ("tea,jam,total\n1,0,5\n1,1,9\n", {"ignore_column": "total"}, ["tea", "tea jam"]),
        ("tea,jam,n\n1,0,2\n1,1,1.0\n", {"weight_column": "n"}, ["tea", "tea", "tea jam"]),
        ("2,tea,jam\n\n1,tea\n", {"layout": "baskets", "weight_column": 1}, ["tea jam", "tea jam", "tea"]),
        ("id,item,n\n1,tea,2\n2,oat,1\n1,jam,2\n", {"layout": "long", "weight_column": "n"}, ["tea jam"] * 2 + ["oat"]),
        ("age,sex\n9,m\n18,f\n,f\n", {"bins": "age=18,65"}, ["age=[-inf,18) sex=m", "age=[18,65) sex=f", "sex=f"]),
        ("age\n1\n2\n2.5\n1\n", {"bins": 2}, ["age=[-inf,2)"] * 2 + ["age=[2,inf)"] * 2),
        (as_xlsx([["tea"]], [["jam"]]), {"sheet": "tab2"}, ["jam"]),
        ("tea,crème\ntea\n".encode("cp1252"), {"encoding": "cp1252"}, ["tea crème", "tea"]),
        ("tea\tcrème\r\ntea\r\n".encode("utf-16"), {"encoding": "utf-16"}, ["tea crème", "tea"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_options_and_clear_cases_settle_the_reading(text, options, baskets):
    assert reading(stream(text), **options).baskets == bag(map(str.split, baskets))


@pytest.mark.parametrize(
    "saved", ["plain", "windows", "no final newline", "all quoted", "blank rows", "xlsx with title"]
)
@pytest.mark.parametrize("name", ["long", "onehot with ids", "categorical"])
def test_a_last_row_of_totals_is_skipped_with_a_note(name, saved):
    rows, options, _, baskets = SAMPLES[name]
    content = SAVED[saved]([*rows, ["Total", *[""] * (len(rows[0]) - 2), "1,204"]])
    for tuning in (None, Tuning(block_bytes=200)):
        found = reading(stream(content), tuning, **options)
        assert (found.baskets, found.notes.count("--keep-totals")) == (bag(baskets), 1)


def test_what_is_left_out_is_reported():
    assert "column id looks like a row id" in reading(stream(as_csv(SAMPLES["onehot with ids"][0]))).notes
    assert "taken for a title" in reading(stream(SAVED["title"](BASKETS))).notes
    assert reading(stream("tea,jam\n\n,\ntea\n")).skipped == 2


def test_the_rows_of_a_transaction_must_agree_on_its_weight():
    with pytest.raises(oclfim.InputError, match="transaction 1 have the weights 2 and 3"):
        reading(stream("id,item,n\n1,tea,2\n1,jam,3\n"), layout="long", weight_column="n")


def test_a_long_table_is_grouped_across_files_and_through_the_disk():
    rng = random.Random(2)
    baskets = {f"{'k' * rng.choice([0, 5, 120])}{n}": rng.sample(ITEMS, rng.randint(1, 4)) for n in range(600)}
    rows = [[key, item] for key, basket in baskets.items() for item in basket]
    rng.shuffle(rows)
    files = [
        stream(as_csv([["order", "item"], *rows[:700]])),
        stream(as_csv([["ITEM", "ORDER"], *map(reversed, rows[700:])])),
    ]
    found = reading(files, Tuning(block_bytes=1000), id_column="order", item_column="item")
    assert found.baskets == bag(baskets.values())


def test_bins_hold_equal_shares_whatever_the_block_size():
    text = as_csv([["price", "kind"], *([n * 37 % 400, "a"] for n in range(400))])
    expected = {
        frozenset([f"price={bin}", "kind=a"]): 100 for bin in ("[-inf,100)", "[100,200)", "[200,300)", "[300,inf)")
    }
    for tuning in (None, Tuning(block_bytes=300)):
        assert reading(stream(text), tuning, bins=4).baskets == expected
    assert "--bins price=4" in reading(stream(text), layout="categorical").notes


ARFF = "% shop\n@RELATION shop\n@attribute 'whole milk' {t}\n@ATTRIBUTE kind {'a, b', 'it\\'s'} % why\n\n@DATA\n"


@pytest.mark.parametrize("rows", ["t,'a, b'\n% no row\n?, 'it\\'s'\n?,?\n", '{}\n% no row\n{0 ?, 1 "it\'s"}\n?\t?\n'])
def test_arff_is_read_dense_or_sparse(rows):
    assert reading(stream(ARFF + rows)).baskets == bag([["whole milk=t", "kind=a, b"], ["kind=it's"], []])


@pytest.mark.parametrize("mark", [" ", ",", None])
def test_labels_that_differ_in_case_stay_apart_with_a_note_or_are_merged(mark):
    baskets = [["Tea", "jam"], ["tea"], ["tea", "TEA", "jam"], ["7"]]

    def source():
        return stream("\n".join(map(mark.join, baskets))) if mark else baskets

    apart = reading(source())
    assert (apart.baskets, "--ignore-case" in apart.notes) == (bag(baskets), True)
    for tuning in (None, Tuning(block_bytes=8)):
        merged = reading(source(), tuning, ignore_case=True)
        assert (merged.baskets, merged.notes) == (bag([["tea", "jam"], ["tea"], ["tea", "jam"], ["7"]]), "")


@pytest.mark.parametrize("options", [{}, {"bins": 3}, {"missing": "b"}])
def test_a_wide_table_in_many_blocks_gives_the_items_of_one_block(monkeypatch, tmp_path, options):
    """Column 0 gets more values, and is cut, only far down. Column 1 has none at first."""
    rng, path = random.Random(2), tmp_path / "wide.csv"
    rows = [
        [rng.randint(0, 1 + row // 60), "x" * (row > 200), *rng.choices(["a", "b", ""], k=40)] for row in range(300)
    ]
    rows = [[f"c{column}" for column in range(82)], *([*row, *rng.choices([1, 2], k=40)] for row in rows)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    options = {"min_count": 1, "max_length": 2, "layout": "categorical", **options}
    whole, calls, real = list(oclfim.mine(path, **options)), [], categorical.named_values
    monkeypatch.setattr(categorical, "named_values", lambda *arguments: calls.append(1) or real(*arguments))
    assert list(oclfim.mine(path, tuning="block_bytes=4096", **options)) == whole
    assert len(calls) < 3 * 82


def test_a_blank_line_among_objects_with_listed_objects_is_no_transaction(tmp_path):
    (path := tmp_path / "t.jsonl").write_text('{"a": 1, "lines": [{"sku": "tea"}]}\n\n{"a": 2, "lines": []}\n')
    assert oclfim.mine(path, layout="categorical", min_count=1).summary.transactions == 2
