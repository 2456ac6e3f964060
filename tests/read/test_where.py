"""--where and --max-transaction-size, against the same filter in pandas."""

import io
import random

import pandas as pd
import polars as pl
import pytest

import oclfim
from oclfim import InputError, UsageError
from oclfim.read import ID, Condition, Key
from tests.read.reading import read_all
from tests.read.test_tables import as_parquet, bag, stream

_rng = random.Random(5)
SALES = pd.DataFrame(
    {
        "Invoice": [f"{'C' * (n > 60 and n % 7 == 0)}{500 + n // 3}" for n in range(90)],
        "Code": _rng.choices(["007", "7", "12", "POST"], [4, 4, 4, 1], k=90),
        "Quantity": _rng.choices([-2, 1, 9, 10], k=90),
        "Unit Price": _rng.choices([2.55, 10.0, None], k=90),
        "Day": pd.date_range("2027-01-05 08:00", periods=90, freq="11h"),
        "Paid": _rng.choices([True, False], k=90),
        "Land": _rng.choices(["Peru", "Côte d'Ivoire", None], k=90),
    }
)
LONG = {"id_column": "Invoice", "item_column": "Code"}
SOURCES = {
    "csv": lambda: stream(SALES.to_csv(index=False)),
    "german": lambda: stream(SALES.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")),
    "american": lambda: stream(SALES.to_csv(date_format="%m/%d/%y %I:%M %p")),
    "jsonl": lambda: stream(SALES.to_json(orient="records", lines=True, date_format="iso")),
    "parquet": lambda: stream(as_parquet(SALES)),
    "pandas": lambda: SALES,
    "polars": lambda: pl.from_pandas(SALES),
}
FILTERS = {
    "quantity > 2 AND Land = 'Peru'": (SALES.Quantity > 2) & (SALES.Land == "Peru"),
    "Invoice NOT LIKE 'C%' AND Invoice > 510": pd.to_numeric(SALES.Invoice, errors="coerce") > 510,
    "Code = '007' OR \"Unit Price\" = 2.55": (SALES.Code == "007") | (SALES["Unit Price"] == 2.55),
    'Quantity * 2 > "Unit Price" OR Land IS NULL': (SALES.Quantity * 2 > SALES["Unit Price"]) | SALES.Land.isna(),
    "Day >= '2027-01-10 13:00' AND month(Day) = 1": (SALES.Day >= "2027-01-10 13:00") & (SALES.Day.dt.month == 1),
    "NOT Paid AND length(Code) < 3 AND Land IN ('Côte d''Ivoire', '')": ~SALES.Paid
    & (SALES.Code.str.len() < 3)
    & (SALES.Land != "Peru"),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_condition_keeps_the_rows_that_pandas_keeps(name):
    for where, wanted in FILTERS.items():
        found = read_all(SOURCES[name](), where=where, **LONG)
        assert bag(found.baskets) == bag(SALES[wanted].groupby("Invoice").Code.agg(set)), where
        assert f"kept {wanted.sum()} of the 90 rows" in found.notes


def test_rows_that_are_left_out_keep_their_positions_and_cut_no_bins():
    text = "age,sex\n" + "".join(f"{age},{'mf'[age % 2]}\n" for age in (9, 20, 31, 40, 51, 60))
    found = read_all(stream(text), {ID: Key()}, bins=2, where="sex = 'm'", tuning="block_bytes=16")
    assert (found.facts[ID], found.settings.edges) == ([1, 3, 5], {"age": (40,)})
    found = read_all(stream("n,nut,rye\n5,1,0\n0,?,1\n"), layout="onehot", ignore_column="n", where="n > 0")
    assert found.baskets == [{"nut"}]


def test_a_condition_is_a_fact_whose_columns_give_no_items():
    found = read_all(
        stream("os,status\nios,500\nweb,\nweb,200\n"), {"bad": Condition("status >= 500")}, layout="categorical"
    )
    assert (found.baskets, found.facts["bad"]) == ([{"os=ios"}, {"os=web"}, {"os=web"}], [1, -1, 0])


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("Qty > 0", "no column Qty"),
        ('Land = "Peru"', "no column Peru"),
        ("Quantity >", "syntax error"),
        ("Quantity > 0; SELECT 1", "one condition"),
        ("Quantity > 0 LIMIT 1", "one condition"),
        ("Quantity > avg(Quantity)", "aggregate"),
        ("Code IN (SELECT * FROM read_csv('sales.csv'))", "one row"),
        ("Land::INT > 0", "Peru|Ivoire"),
    ],
)
def test_a_bad_condition_gets_its_cause_and_the_columns(where, cause):
    with pytest.raises(UsageError, match=f"(?:{cause}).*Its columns are: Invoice, Code"):
        read_all(SOURCES["csv"](), where=where, **LONG)


def test_the_engine_can_open_no_file(tmp_path):
    import duckdb

    from oclfim.read.cells.sql import Engine

    (tmp_path / "own.csv").write_text("a\n1\n")
    for statement in (f"SELECT * FROM read_csv('{tmp_path / 'own.csv'}')", "SET enable_external_access = true"):
        with pytest.raises(duckdb.Error):
            Engine(1 << 25)._connection.execute(statement).fetchall()


def test_a_cell_that_cannot_be_compared_is_named():
    with pytest.raises(InputError, match=r"line 65, column Invoice: 'C521' is not a number"):
        read_all(SOURCES["csv"](), where="Invoice > 510", **LONG)
    with pytest.raises(InputError, match="--date-order"):
        read_all(stream("a,b,c\n1,x,01/02/2027\n"), id_column="a", item_column="b", where="c > '2027-01-15'")


def test_a_condition_needs_a_table_and_some_rows_that_meet_it():
    with pytest.raises(UsageError, match="--where is for a table"):
        read_all(io.BytesIO(b"1 2\n"), layout="fimi", where="a > 0")
    with pytest.raises(InputError, match="none meets --where"):
        oclfim.mine(SALES, where="Quantity > 99", min_count=1, **LONG)


@pytest.mark.parametrize("make", [list, lambda rows: stream("\n".join(map(" ".join, rows)))])
def test_long_transactions_are_left_out_by_their_distinct_items(make):
    found = read_all(make([["a", "b", "c"], ["a", "b", "a", "b"], ["c"]]), max_transaction_size=2, weights=[1, 2, 3])
    assert (found.baskets, found.weights) == ([{"a", "b"}, {"c"}], [2, 3])
    assert "left out 1 of" in found.notes


def test_a_raw_export_gives_the_answer_of_the_same_filter_in_pandas(datasets):
    raw = pd.read_csv(
        datasets / "online_retail.csv.gz", usecols=["InvoiceNo", "StockCode", "Quantity"], dtype={"InvoiceNo": str}
    )
    options = {"id_column": "InvoiceNo", "item_column": "StockCode", "min_support": 0.02}
    found = oclfim.mine(datasets / "online_retail.csv.gz", where="Quantity > 0 AND InvoiceNo NOT LIKE 'C%'", **options)
    assert dict(found) == dict(oclfim.mine(raw[(raw.Quantity > 0) & ~raw.InvoiceNo.str.startswith("C")], **options))


ZONED = "ts,n\n2027-01-01T23:30:00-08:00,a\n2027-01-02T07:30:00Z,b\n2027-01-02 09:30:00+0200,c\n2027-01-02T06:59Z,d\n"


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("ts >= '2027-01-02T07:00:00Z'", "abc"),
        ("ts = '2027-01-02 13:00+05:30'", "abc"),
        ("ts < TIMESTAMP '2027-01-02 02:00:00-05'", "d"),
        ("ts >= '2027-01-02T07:00:00'", "bc"),
        ("ts LIKE '2027-01-02T07:30:00Z'", "b"),
    ],
)
def test_a_constant_with_a_zone_compares_instants(where, kept):
    for text in (ZONED, ZONED.replace("2027-01-02 ", "2 Jan 2027 ")):
        got = read_all(stream(text), where=where, item_column="n", layout="baskets")
        assert got.baskets == [{name} for name in kept]


def test_a_column_with_a_zone_compares_as_instants_or_as_written():
    frame = pd.DataFrame({"ts": pd.to_datetime(["2027-01-02 09:30+02:00", None]), "n": ["a", "b"]})
    for where in ("ts = '2027-01-02T07:30:00Z'", "ts = '2027-01-02 09:30:00'"):
        assert read_all(frame, where=where, item_column="n", layout="baskets").baskets == [{"a"}]


def test_a_damaged_time_is_refused_even_where_every_cell_starts_with_a_day(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,item,day\n1,tea,2027-01-03 08:00\n2,jam,2027-03-04 0x:00\n")
    with pytest.raises(oclfim.InputError, match=r"line 3.*is not a date"):
        oclfim.mine(path, id_column="id", item_column="item", where="day > '2027-02-01'", min_count=1)
