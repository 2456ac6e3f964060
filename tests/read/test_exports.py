"""Files as other programs write them: each gives the right transactions, or a message that names the cause."""

import io
import itertools
import json
import random
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.feather
import pytest
import xlsxwriter

import oclfim
from oclfim import InputError
from tests.read.reading import read_all, saved
from tests.read.test_tables import as_parquet, bag, stream

FIVE = [["nut", "rye"], ["nut", "soy, dark", "rye"], ["nut"], ["it's", "rye"], ["nut", "rye"]]
PLAIN = [["nut", "rye"], ["nut", "oat milk", "rye"], ["nut"], ["fig", "rye"], ["nut", "rye"]]
NUMBERS = [[11, 12], [12, 11, 13], [11], [13, 11], [12, 13, 11]]
_rng = random.Random(4)
MANY = [_rng.sample(["nut", "rye", "fig", "soy", "ham", "egg"], _rng.randint(1, 4)) for _ in range(60)]


def lines(rows, form):
    return "".join(form(row) + "\n" for row in rows)


def read_text(text, **options):
    whole, pieces = (read_all(stream(text), tuning=tuning, **options) for tuning in (None, "block_bytes=300"))
    assert bag(whole.baskets) == bag(pieces.baskets)
    return whole


def padded(rows):
    return pd.DataFrame([[*row, None, None][:3] for row in rows])


def r_csv(rows, index):
    names = ['""'] * index + [f'"V{n}"' for n in range(1, 5)]
    cells = [[f'"{n}"'] * index + [*map('"{}"'.format, row), "NA", "NA", "NA"][:4] for n, row in enumerate(rows, 1)]
    return lines([names, *cells], ",".join)


EXPORTS = {
    "a frame of items": (padded(FIVE).to_csv(), FIVE),
    "without its index": (padded(FIVE).to_csv(index=False), FIVE),
    "of whole numbers": (padded(NUMBERS).to_csv(), NUMBERS),
    "of whole numbers alone": (padded(NUMBERS).to_csv(index=False, header=False), NUMBERS),
    "a Series of lists": (pd.Series(FIVE).to_csv(), FIVE),
    "a column of lists": (pd.DataFrame({"Kunde": list("abcde"), "Waren": FIVE}).to_csv(index=False), FIVE),
    **{
        f"cells of {kind.__name__}": (pd.DataFrame({"order": range(5), "items": map(kind, FIVE)}).to_csv(), FIVE)
        for kind in (list, tuple, set, frozenset, np.array)
    },
    "cells of NumPy numbers": (pd.Series(map(np.array, NUMBERS)).to_csv(), NUMBERS),
    "cells of JSON": (pd.Series(map(json.dumps, FIVE), name="items").to_csv(index=False), FIVE),
    "printed lists": (lines([[], *FIVE], repr), [[], *FIVE]),
    "printed tuples": (lines(map(tuple, FIVE), repr), FIVE),
    "printed scalars": (lines(map(list, map(np.array, FIVE)), repr), FIVE),
    "lines in braces": (lines(PLAIN, lambda row: "{" + ",".join(row) + "}"), PLAIN),
    "arules": ('"","items"\n' + lines(enumerate(PLAIN, 1), lambda row: f'"{row[0]}","{{{",".join(row[1])}}}"'), PLAIN),
    "R's padding": (r_csv(MANY, index=False), MANY),
    "R's padding and index": (r_csv(MANY, index=True), MANY),
    "R's write.table": (r_csv(MANY, index=True)[3:].replace(",", " "), MANY),
    "R's item list": (
        ",itemList\n" + lines(enumerate(MANY, 1), lambda row: ",".join(map(str, [row[0], *row[1]]))),
        MANY,
    ),
    "a count of items": (
        "Size,Item 1,Item 2,Item 3,Item 4\n" + lines(MANY, lambda row: ",".join([str(len(row)), *row, "", "", ""][:5])),
        MANY,
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_baskets(name):
    text, baskets = EXPORTS[name]
    for options in (
        [{"layout": "baskets", "header": True}] if name == "a count of items" else [{}, {"layout": "baskets"}]
    ):
        assert bag(read_text(text, **options).baskets) == bag(map(str, basket) for basket in baskets)


def test_lists_in_cells_are_not_cut_at_their_commas():
    options = {"id_column": "order", "item_column": "items", "item_separator": ","}
    assert bag(read_text(EXPORTS["cells of list"][0], **options).baskets) == bag(FIVE)


def test_what_is_left_out_of_an_export_is_said_and_can_be_kept():
    assert "NA fills up" in read_text(r_csv(MANY, False)).notes
    assert any("NA" in basket for basket in read_text(r_csv(MANY, False), layout="baskets", keep_labels=True).baskets)


PACKED = 'Bill,Day,Goods\n1,Mon,"nut,rye"\n2,Mon,nut\n3,Tue,"rye,nut"\n4,Tue,"nut,fig,rye"\n'
STOPS = {
    "packed cells": (PACKED, {"id_column": "Bill", "item_column": "Goods"}, "--item-separator ','"),
    "cut lists": (lines(enumerate(PLAIN), lambda row: f"T{row[0]},{row[1]}"), {"layout": "baskets"}, "brackets"),
    "floats in any column": ("1,2.0\n2.0,1.0,3\n1\n3,2,1.0\n2\n", {}, "would be two items"),
    "quantities": ("2\t0\t0\t1\n0\t0\t3\t1\n0\t1\t0\t0\n1\t0\t0\t1\n", {}, "--layout onehot"),
    "answers": (lines(MANY, lambda row: " ".join("yn"[item in row] for item in PLAIN[1] + PLAIN[3])), {}, "several"),
    "a long table with spaces": ("7 nut\n7 rye\n8 nut\n9 fig\n", {}, "a key and an item"),
    "and with numbers": (lines(range(40), lambda n: f"{n // 3} {100 + n % 7}"), {}, "a key and an item"),
    "a running number": (lines(enumerate(MANY), lambda row: f"{row[0]} {' '.join(row[1])}"), {}, "running number"),
    "a count": (lines(MANY, lambda row: f"{len(row)} {' '.join(row)}"), {}, "counts the others"),
    "a late separator": ("nut\nrye\nfig\n" * 6000 + lines(MANY, ",".join), {}, "--separator ','"),
    "utilities and times": ("4 5:9:4 5:1\n4:7:7:2\n", {}, "SPMF's format for utilities"),
    "timestamps": ("4 5|1\n4|2\n5 6|3\n", {}, "SPMF's format for timestamps"),
    "libsvm": ("-1 2:0.5 7:1\n+1 1:1\n", {}, "LIBSVM"),
    "orange": ("hue\tfit\tbuy\ndiscrete\tc\td\n\t\tclass\nred\t1\tno\n", {"layout": "categorical"}, "Orange"),
    "matrix market": ("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", {}, "Matrix Market"),
    "utf-16": ("nut,rye\nnut\n".encode("utf-16"), {}, "--encoding utf-16"),
    "utf-16 with no mark": ("nut,rye\nnut\n".encode("utf-16-le"), {}, "--encoding utf-16"),
    "baskets under their keys": (json.dumps(dict(enumerate(FIVE))), {}, "one JSON object"),
    "a key with a colon": ("T1:nut,rye\nT2:rye,nut\nT3:nut,fig\nT4:fig,rye,nut\n", {}, "starts with a key"),
    "IBM's triples": (lines(range(40), lambda n: f"{n // 3} {n // 3} {n % 7}"), {}, "a key and an item"),
    "some lists": ('id,items\n1,"c(""a"", ""b"")"\n2,a\n', {"id_column": "id", "item_column": "items"}, "are lists"),
    "a JSON object": (json.dumps({"baskets": FIVE}, indent=1), {}, "spans several lines"),
    "an index that repeats": (pd.Series(FIVE, name="item").explode().to_csv(), {}, "one item per row"),
    "a list that is none": ("['nut', 'rye']\n" * 1300 + "nut\n", {}, "line 1301.*not a list"),
}


@pytest.mark.parametrize("name", STOPS)
def test_what_would_be_misread_stops_with_its_cause(name):
    text, options, message = STOPS[name]
    with pytest.raises(InputError, match=f"(?s){message}"):
        read_all(stream(text), **options)


@pytest.mark.parametrize(
    ("name", "options", "first"),
    [
        ("packed cells", {"item_separator": ","}, {"nut", "rye"}),
        ("packed cells", {"keep_labels": True}, {"nut,rye"}),
        ("quantities", {"layout": "fimi"}, {0, 1, 2}),
        ("a long table with spaces", {"id_column": 1, "item_column": 2}, {"nut", "rye"}),
        ("a running number", {"layout": "baskets", "id_column": 1}, set(MANY[0])),
        ("a count", {"layout": "baskets", "ignore_column": 1}, set(MANY[0])),
        ("a key with a colon", {"separator": ":", "item_separator": ",", "id_column": 1}, {"nut", "rye"}),
        ("utf-16 with no mark", {"encoding": "utf-16"}, {"nut", "rye"}),
    ],
)
def test_the_option_that_a_message_names_settles_it(name, options, first):
    text, given, _ = STOPS[name]
    assert read_all(stream(text), **given | options).baskets[0] == first


def test_odd_labels_pass_the_check():
    odd = ['FRAME 7" SINGLE', 'PIZZA 12"', "salt, fine", "salt, coarse", "salt", "age=[1,5)", "x=(0,5]", "1) tea", ":("]
    rows = [(number, item) for number in range(40) for item in _rng.sample(odd, 4)]
    found = read_text(pd.DataFrame(rows, columns=["order", "item"]).to_csv(index=False), layout="long")
    assert (set().union(*found.baskets), found.notes) == (set(odd), "")


@pytest.mark.parametrize("options", [{}, {"layout": "long"}])
def test_a_question_shows_the_columns_and_offers_none(options):
    text = "Order_ID,Customer_Name,Product\n1,Ann,nut\n1,Ann,rye\n2,Bob,nut\n"
    with pytest.raises(InputError, match=r"Customer_Name +2 values: 'Ann', 'Bob'") as asked:
        read_all(stream(text), **options)
    assert not any(f"-column {name}" in str(asked.value) for name in ("Order_ID", "Customer_Name", "Product"))


def test_columns_can_be_listed_with_commas():
    text = 'shop,bill,"a,b",item\nn,1,x,nut\ns,1,y,rye\nn,1,z,fig\n'
    assert bag(read_text(text, id_column="shop, BILL", item_column="item").baskets) == bag([["nut", "fig"], ["rye"]])
    assert bag(read_text(text, id_column="1,2", item_column="a,b").baskets) == bag(["xz", "y"])


def test_two_columns_that_hold_one_value_are_a_question():
    text, columns = "bill,sku,dept\n1,20,5\n2,7,20\n", {"id_column": "bill", "item_column": ["sku", "dept"]}
    for source in (stream(text), pd.read_csv(stream(text))):
        with pytest.raises(InputError, match=r"sku and dept both hold '20'.*--prefix-columns"):
            read_all(source, **columns)
    assert read_text(text, prefix_columns=True, **columns).baskets[0] == {"sku=20", "dept=5"}
    assert read_text(text, prefix_columns=False, **columns).baskets[1] == {"7", "20"}
    assert read_text(text.replace("sku,dept", "item1,item2"), id_column=1, item_column="2,3").baskets[1] == {"7", "20"}


def test_a_row_id_that_repeats_further_down_is_not_left_out():
    text = "store_id,hue\n" + lines(range(6000), lambda n: f"{n % 1500},red")
    with pytest.raises(InputError, match="1,500 values in 6,000 rows"):
        read_all(stream(text), layout="categorical")


@pytest.mark.parametrize("mark", [" ", ",", None])
def test_an_accent_is_one_item_however_it_is_stored(mark):
    baskets = [["cafe\u0301", "nut"], ["caf\xe9"], ["nut", "cafe\u0301", "caf\xe9"], ["the\u0301"]]
    source = stream(lines(baskets, mark.join)) if mark else baskets
    found = oclfim.mine(source, min_count=1, max_length=1)
    labels = ["caf\xe9", "nut", "th\xe9"] if mark else ["cafe\u0301", "nut", "the\u0301"]
    assert ({items[0]: count for items, count in found}, found.summary.notes) == (
        dict(zip(labels, [3, 2, 1], strict=True)),
        (),
    )


def test_a_very_long_label_is_read():
    label = "x" * 200_000
    assert read_all(stream(f'"{label}, 2"" wide",nut\nnut\n')).baskets == [{f'{label}, 2" wide', "nut"}, {"nut"}]


@pytest.mark.parametrize("content", ["", "\n,,\n", "order,item\n", " \n"])
def test_an_input_without_rows_has_no_transactions(content):
    assert read_all(stream(content, "day.csv"), id_column="order", item_column="item").baskets == []


ARFF = "@relation r\n@attribute hue {red,blue}\n@attribute 'n 1' numeric\n@attribute note string\n@data\n"


@pytest.mark.parametrize(
    ("rows", "baskets"),
    [
        ("red\t1\tx\nblue 2  y\n", ["hue=red|n 1=1|note=x", "hue=blue|n 1=2|note=y"]),
        ("blue,1,x\n{2 y}\n{0 blue, 1 ?}\n", ["hue=blue|n 1=1|note=x", "hue=red|n 1=0|note=y", "hue=blue"]),
        ("?,?,'x\\ty'\n?,?,xty\n?,?,'?'\n?,?,? % none\n", ["note=x\ty", "note=xty", "note=?", ""]),
    ],
)
def test_arff_is_read_as_weka_defines_it(rows, baskets):
    assert read_text(ARFF + rows).baskets == [set(filter(None, basket.split("|"))) for basket in baskets]


def test_arff_rows_may_have_weights_and_flags_beside_a_class():
    found = oclfim.mine(stream(ARFF + "red,1,x,{5}\nblue,1,x\n{1 1}, {2}\n"), min_count=7)
    assert dict(found) == {("hue=red",): 7, ("n 1=1",): 8, ("hue=red", "n 1=1"): 7}
    flags = "@relation r\n" + lines("abc", "@attribute {} {{0,1}}".format) + "@attribute k {x,y}\n@data\n1,0,1,x\n"
    assert read_text(flags).baskets == [{"a=1", "b=0", "c=1", "k=x"}]


def test_feather_and_bytes_are_read():
    for write in (
        pyarrow.feather.write_feather,
        lambda table, file: pa.ipc.new_stream(file, table.schema).write(table),
    ):
        write(pa.table({"items": FIVE}), file := io.BytesIO())
        assert bag(read_all(stream(file.getvalue())).baskets) == bag(FIVE)
    assert read_all(stream(as_parquet({"items": [[b"nut", "é".encode()]]}))).baskets == [{"nut", "é"}]


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_merged_cell_holds_its_value_in_every_row():
    rows = [[None, "Sales report"], [], [None, "bill", "item"], [None, 1, "nut"], [None, None, "rye"], [None, 2, "nut"]]
    assert bag(read_text(workbook(rows, "B1:C1", "B4:B5"), layout="long").baskets) == bag([["nut", "rye"], ["nut"]])


def test_a_merged_cell_of_an_open_document_does_too():
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'

    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    rows = row(cell("A", 'table:number-rows-spanned="2"'), cell("nut")) + row(
        "<table:covered-table-cell/>", cell("rye")
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>'
        book.writestr("content.xml", f"<office:document-content {spaces}>{table}</office:document-content>")
    assert read_all(stream(file.getvalue()), layout="long", header=False).baskets == [{"nut", "rye"}]


def test_errors_and_unsaved_formulas_in_a_workbook_are_named():
    content = workbook([["bill", "item", "sum"], [1, "nut", "=1+1"], [1, "#N/A", "#DIV/0!"]])
    columns = {"id_column": "bill", "item_column": "item"}
    with pytest.raises(InputError, match=r"cell B3: it holds the error #N/A"):
        read_all(stream(content), **columns)
    assert read_all(stream(content), missing="#N/A", **columns).baskets == [{"nut"}]
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["bill", "item", "sum"])
        sheet.write_row(1, 0, [1, "nut", "=1+1"])
    for unsaved in (content, file.getvalue()):
        with pytest.raises(InputError, match=r"cell C2: its formula was saved without a value"):
            read_all(stream(unsaved), id_column="bill", item_column="sum")


@pytest.fixture
def hive(tmp_path):
    for shop, item in (("north%20end", "nut"), ("south", "rye")):
        saved(tmp_path, as_parquet({"bill": [1, 1], "item": [item, "fig"]}), f"sales/shop={shop}/part-0.parquet")
    saved(tmp_path, "", "sales/_SUCCESS")
    return tmp_path / "sales"


def test_hive_partitions_are_columns(hive):
    dataset = pyarrow.dataset.dataset(hive, partitioning="hive")
    for source in (hive, f"{hive}/*/*.parquet", f"{hive}/**", sorted(hive.glob("*/*")), dataset):
        found = read_all(source, id_column=["shop", "bill"], item_column="item")
        assert bag(found.baskets) == bag([["nut", "fig"], ["rye", "fig"]])
    assert "add --id-column shop" in read_all(hive, id_column="bill", item_column="item").notes
    assert read_all(hive, layout="categorical").baskets[0] == {"bill=1", "item=nut", "shop=north end"}
    assert read_all(hive, layout="long", where="shop = 'south'").baskets == [{"rye", "fig"}]


def test_a_folder_with_other_files_or_a_log_is_refused(hive):
    saved(hive, "read me", "README.md")
    with pytest.raises(InputError, match=r"several kinds.*README\.md"):
        read_all(hive)
    saved(hive, "{}", "_delta_log/0.json")
    with pytest.raises(InputError, match="Delta Lake"):
        read_all(hive)


def test_frames_may_come_one_after_another():
    frames = [
        pd.DataFrame({"bill": [1, 2], "item": ["nut", "rye"]}),
        pd.DataFrame({"bill": [1, None], "item": ["fig", None]}),
    ]
    for source in (frames, iter(frames), map(pa.table, frames)):
        assert bag(read_all(source, id_column="bill", item_column="item").baskets) == bag([["nut", "fig"], ["rye"]])
    with pytest.raises(InputError, match="frame 1 has other columns"):
        read_all([frames[0], frames[0][["item", "bill"]]], layout="long")


@pytest.mark.parametrize(
    "options", [{}, {"layout": "categorical"}, {"layout": "categorical", "item_column": "os,FAULT"}]
)
def test_a_key_may_first_appear_late(options):
    found = read_text('{"os":"web"}\n' * 1100 + '{"os":"ios","fault":"disk"}\n', **options)
    assert (found.baskets[0], found.baskets[-1]) == ({"os=web"}, {"os=ios", "fault=disk"})


def test_a_key_that_never_appears_is_an_error():
    with pytest.raises(InputError, match=r"no column fault.*os"):
        read_all(stream('{"os":"web"}\n'), layout="categorical", item_column=["os", "fault"])


def test_keys_may_nest_and_tags_may_stand_beside_other_columns():
    records = [{"http": {"status": 500}, "os": "ios", "tags": ["a", "b"]}, {"http": None, "os": "web", "tags": []}]
    expected = [{"http.status=500", "os=ios", "tags=a", "tags=b"}, {"os=web"}]
    for content in (lines(records, json.dumps), as_parquet(pa.Table.from_pylist(records))):
        assert read_text(content).baskets == read_text(content, layout="categorical").baskets == expected
        assert read_text(content, where="http.status = 500 AND 'b' IN tags").baskets == expected[:1]
    orders = [{"id": 1, "lines": [{"sku": "nut", "n": 2}, {"sku": "rye"}]}, {"id": 2, "lines": [{"sku": "fig"}]}]
    for content in (lines(orders, json.dumps), as_parquet(pa.Table.from_pylist(orders))):
        assert read_text(content, item_column="lines.sku").baskets == [{"nut", "rye"}, {"fig"}]
    assert read_text(lines(records, json.dumps), layout="categorical", item_column="http").baskets == [
        {"http.status=500"},
        set(),
    ]


@pytest.mark.parametrize("top", ["hue,mass\n,kg\n", "Looks,Measures\nhue,mass\n"])
def test_a_second_row_of_headings_is_no_transaction(top):
    found = read_text(top + lines(range(6), "red,{}".format), layout="categorical")
    assert (found.baskets[0], len(found.baskets), "--skip-rows 0" in found.notes) == ({"hue=red", "mass=0"}, 6, True)


def test_one_json_list_is_read_a_few_elements_at_a_time():
    text = json.dumps([["é]", 1.5, "a,b"], ["nut"]] * 40, indent=1, ensure_ascii=False)
    assert read_text(text).baskets == [{"é]", "1.5", "a,b"}, {"nut"}] * 40
    for damaged in (text[:-1], text + "x", text.replace('"nut"', "nut")):
        with pytest.raises(InputError, match=r"line \d+: this is not valid JSON"):
            read_all(stream(damaged), tuning="block_bytes=300")


def test_many_cells_of_one_byte_keep_their_values():
    cells = np.random.default_rng(0).integers(0, 2, (500, 70))
    for width in (70, 2):  # Arrow parses the narrow table, and leaves no separator in a cell
        matrix = cells.reshape(-1, width)
        found = read_all(stream(pd.DataFrame(matrix).add_prefix("c").to_csv(index=False)))
        assert found.baskets == [{f"c{at}" for at in np.flatnonzero(row)} for row in matrix]


def test_generated_baskets_pass_the_check():
    rng = np.random.default_rng(1)
    drawn = [
        np.minimum(rng.zipf(1.3, (50, 8)), 30) - 1,
        rng.integers(0, 10, (50, 10)),
        itertools.combinations(range(9), 2),
    ]
    for baskets in map(list, drawn):
        assert read_all(stream(lines(baskets, lambda row: " ".join(map(str, row))))).baskets == list(map(set, baskets))
