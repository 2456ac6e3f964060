"""The command and the function, as users meet them: outcomes, outputs and errors."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

import oclfim
from oclfim import cli
from oclfim.discovery.ranges import choose_edges
from tests.discovery.oracle import check_best, every_subgroup, masks_of

pytestmark = pytest.mark.filterwarnings("ignore::oclfim.NoteWarning")

CAUSE = ["os=ios", "version=4.2"]
MEASURES = ["items", "count", "support", "positives", "rate", "lift", "quality", "p_value", "adjusted_p_value"]


def requests(rows=4000, seed=0):
    """Half of the requests of one version on one system fail, and those are slow."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"r{row}" for row in range(rows)],
            "os": random.choice(["ios", "android", "web"], rows),
            "version": random.choice(["4.1", "4.2", "5.1"], rows),
            "age": random.integers(18, 80, rows),
        }
    )
    is_cause = (table["os"] == "ios") & (table["version"] == "4.2")
    table["status"] = np.where(random.random(rows) < np.where(is_cause, 0.5, 0.02), 500, 200)
    table["latency"] = np.round(random.lognormal(4 + is_cause, 0.5), 1)
    return table


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run `oclfim subgroups` beside requests.csv, and return what it printed."""
    monkeypatch.chdir(tmp_path)
    requests().to_csv("requests.csv", index=False)

    def run(*arguments, status=0):
        capfd.readouterr()
        ended, printed = cli.run(["subgroups", *arguments]), capfd.readouterr()
        assert ended == status, printed.err
        return printed

    return run


def rows_of(printed):
    return list(map(json.loads, printed.out.splitlines()))


FAILURES = "requests.csv", "--outcome", "status=500", "--ignore-column", "latency"


def test_the_terminal_shows_the_cause_beside_the_overall_rate(run):
    table, printed = requests(), run(*FAILURES)
    failed = table["status"] == 500
    inside = failed[(table["os"] == "ios") & (table["version"] == "4.2")]
    headline, _, heads, row, _, caution = printed.out.splitlines()
    assert headline == f"status=500: the rate is {failed.mean():.2%} in all 4,000 transactions."
    assert heads.split() == ["subgroup", "size", "share", "rate", "overall", "lift", "p-value"]
    assert row.split()[:4] == ["os=ios", "and", "version=4.2", str(len(inside))]
    assert row.split()[5:7] == [f"{inside.mean():.1%}", f"{failed.mean():.2%}"]
    assert "need not be causes" in caution and "oclfim: 1 subgroup from every description" in printed.err


def test_an_item_and_a_condition_give_the_same_rows_and_a_number_a_mean(run):
    (row,) = rows_of(run(*FAILURES, "--format", "jsonl"))
    assert list(row) == MEASURES and row["items"] == CAUSE
    by_condition = "--outcome-where", "status >= 500", "--ignore-column", "latency", "--format", "jsonl"
    assert rows_of(run("requests.csv", *by_condition)) == [row]
    (row,) = rows_of(run("requests.csv", "--outcome", "latency", "--ignore-column", "status", "--format", "jsonl"))
    assert list(row) == [*MEASURES[:3], "mean", *MEASURES[5:]] and row["items"] == CAUSE


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.jsonl", "a.json", "a.parquet", "a.xlsx"])
def test_every_format_holds_the_columns_of_the_frame(run, name):
    run(*FAILURES, "--unfiltered", "--max-length", "2", "-o", name)
    readers = {
        "tsv": pd.read_table,
        "json": pd.read_json,
        "parquet": pd.read_parquet,
    }
    readers["xlsx"] = lambda path: pd.read_excel(path, engine="openpyxl")
    readers["jsonl"] = lambda path: pd.read_json(path, lines=True)
    saved = readers.get(name.rpartition(".")[2], pd.read_csv)(name)
    result = oclfim.subgroups(
        "requests.csv", outcome="status=500", ignore_column="latency", unfiltered=True, max_length=2
    )
    assert list(saved) == list(result.to_pandas()) == result.to_polars().columns == MEASURES
    assert saved[MEASURES[1:]].to_numpy() == pytest.approx(result.to_pandas()[MEASURES[1:]].to_numpy(), rel=1e-3)
    assert all(item in str(saved["items"][0]) for item in CAUSE)


def test_a_result_is_a_sequence_that_can_be_saved():
    result = oclfim.subgroups(requests().drop(columns="latency"), outcome="status=500")
    assert isinstance(result, oclfim.Subgroups) and list(result[0].items) == CAUSE and result[:1] == list(result)
    assert "version=4.2" in result._repr_html_() and repr(result) == "<1 subgroup for status=500>"
    result.save(file := io.BytesIO())
    assert int(next(csv.DictReader(io.StringIO(file.getvalue().decode())))["count"]) == result[0].count


def test_an_empty_list_says_so_in_every_form(run):
    noise = "requests.csv", "--outcome-where", "age % 2 = 0"
    assert "No subgroup has a significantly higher rate" in run(*noise).out
    printed = run(*noise, "--format", "csv")
    assert printed.out.split() == [",".join(MEASURES)] and "nothing stands out from chance" in printed.err


def test_rows_with_no_outcome_are_left_out_and_counted(run):
    table = requests().drop(columns="latency").astype({"status": str}).assign(times=2)
    table.loc[:99, "status"], table.loc[100:149, "status"] = "", "n/a"
    table.to_csv("gaps.csv", index=False)
    table[150:].to_csv("whole.csv", index=False)
    options = "--outcome", "status=500", "--weight-column", "times", "--bins", "age=50", "--format", "jsonl"
    printed = run("gaps.csv", *options, "--missing", "n/a")
    assert printed.out == run("whole.csv", *options).out
    assert "left out 300 transactions with no outcome" in printed.err


def test_arrays_of_every_library_serve_as_outcomes():
    import polars as pl
    import pyarrow as pa

    table = requests(600)
    flags = [None, None, *(table["status"][2:] == 500).tolist()]
    table = table[["os", "version"]]
    masked = np.ma.masked_invalid(np.array(flags, float))
    forms = flags, iter(flags), pd.Series(flags, dtype="boolean"), pl.Series(flags), pa.array(flags), masked
    for outcome in (*forms, pd.Series(flags, dtype="Int64"), pd.Series([pd.NA, *flags[1:]], dtype=object)):
        result = oclfim.subgroups(table, outcome=outcome)
        assert (list(result[0].items), result[0].positives is None, result.summary.left_out) == (CAUSE, False, 2)


def test_a_series_is_aligned_with_the_frame_and_its_own_column_describes_nothing():
    table = requests(600)[["os", "version", "status"]]
    failed, shuffled = table["status"] >= 500, table.sort_values("os")
    relabelled = table.set_axis(table.index + 1000)
    for frame in (table, shuffled, relabelled):
        (found,) = result = oclfim.subgroups(frame, outcome=failed)
        assert list(found.items) == CAUSE and "column status is left out" in result.summary.notes[0]
    for frame, outcome in ((relabelled, failed[::-1]), (table.set_axis(table.index // 2), failed)):
        with pytest.raises(oclfim.UsageError, match="cannot be aligned"):
            oclfim.subgroups(frame, outcome=outcome)


def test_a_star_in_an_outcome_is_any_text():
    table = pd.DataFrame({"os": ["ios", "ios", "web", "web"] * 20, "status": [500, 503, 200, 404] * 20})
    baskets = [["ios", "e1", "e2"], ["ios", "e2"], ["web"], ["web"]] * 20
    for source, outcome, item in ((table, "status=5*", "os=ios"), (baskets, "e*", "ios")):
        (found,) = result = oclfim.subgroups(source, outcome=outcome)
        assert (found.items, found.positives, result.summary.overall) == ((item,), 40, 0.5)


def log(day, rows=1440):
    times = pd.date_range(day, periods=rows, freq="min")
    return pd.DataFrame({"ts": times, "host": ["a", "b"] * (rows // 2), "status": np.where(times.hour == 14, 500, 200)})


@pytest.mark.parametrize("form, zone", [(None, ""), ("%Y-%m-%dT%H:%M:%SZ", "Z"), ("%d.%m.%Y %H:%M", "")])
def test_times_are_cut_into_ranges(form, zone):
    table = log("2027-01-13", 1200)
    source = io.BytesIO(table.to_csv(index=False, date_format=form).encode()) if form else table
    (found,) = oclfim.subgroups(source, outcome="status=500")
    assert (set(found.items), found.rate) == ({f"ts>=2027-01-13T14:00{zone}", f"ts<2027-01-13T15:00{zone}"}, 1)


def test_two_inputs_show_their_shares_and_are_not_told_apart_by_their_times():
    old, new = (log(day).assign(epoch=lambda own: own["ts"].astype(int)) for day in ("2027-01-01", "2027-01-02"))
    new.loc[:143, "host"] = old.loc[:1, "host"] = "c"
    result = oclfim.subgroups(new, against=old, ignore_column="status")
    assert [note.split()[1] for note in result.summary.notes if "do not overlap" in note] == ["ts", "epoch"]
    assert str(result).splitlines()[3].split()[:5] == ["host=c", "144", "10.0%", "2", "0.14%"]


def test_a_long_table_takes_its_outcome_from_a_column_or_an_item():
    orders = [(order, item, order % 4 == 0) for order in range(200) for item in ("tea", f"size{order % 4}")]
    table = pd.DataFrame(orders, columns=["order", "product", "returned"])
    for outcome in ("returned", "returned=true"):
        (found,) = oclfim.subgroups(table, id_column="order", item_column="product", outcome=outcome)
        assert (found.items, found.count, found.rate) == (("size0",), 50, 1)
    result = oclfim.subgroups(table, id_column="order", item_column="product", outcome="size0", direction="low")
    assert [own.items for own in result] == [("size1",), ("size2",), ("size3",)]


def test_whole_number_labels_stay_numbers():
    baskets = [[1, 2, 9]] * 30 + [[1, 3], [2, 3]] * 30
    assert oclfim.subgroups(baskets, outcome=9)[0].items == (1, 2)
    assert oclfim.subgroups([basket[:2] for basket in baskets], outcome=[5.5] * 30 + [1] * 60)[0].items == (1, 2)


def test_two_inputs_share_their_bins_and_are_compared_both_ways(run):
    old, new = requests(6000, 1), requests(6000, 2)
    new = new[(new["os"] != "web") | (new["age"] < 50)]
    for name, table in (("old.csv", old), ("new.csv", new)):
        table[["os", "version", "age"]].to_csv(name, index=False)
    (row,) = rows_of(run("new.csv", "--against", "old.csv", "--format", "jsonl"))
    assert (row["items"], row["positives"]) == (["age>=50", "os=web"], 0)
    assert row["count"] == ((old["os"] == "web") & (old["age"] >= 50)).sum()


def test_groups_of_a_store_are_compared_with_the_rest_or_with_others(run):
    table = requests(900)[["os", "version", "age", "status"]].assign(month=["2026-11", "2026-12", "2027-01"] * 300)
    edges = {"age": [30, 60]}
    oclfim.build(table, store="store", group_by="month", layout="categorical", bins=edges)
    masks, month = masks_of(table.drop(columns="month"), edges), table["month"]
    for asked, outcomes in (
        ({"group": "2026-*"}, month < "2027"),
        ({"group": "2027-01", "against": "2026-12"}, month.map({"2027-01": 1, "2026-12": 0})),
    ):
        check_best(
            oclfim.subgroups(store="store", unfiltered=True, **asked), every_subgroup(masks, outcomes), direction="both"
        )
    result = oclfim.subgroups(store="store", group="2026-12", outcome="status=500")
    assert (result.summary.transactions, list(result[0].items)) == (300, CAUSE)
    assert "no other group" in run("--store", "store", "--group", "*", status=2).err
    assert "such as status=200" in run("--store", "store", "--outcome", "status", status=2).err
    assert "holds only items" in run("--store", "store", "--outcome-where", "status > 1", status=2).err


def test_a_store_with_a_threshold_describes_no_smaller_subgroup(run):
    oclfim.build(requests()[["age", "os", "version", "status"]], store="store", layout="categorical", min_count=100)
    printed = run("--store", "store", "--outcome", "status=500")
    assert "os=ios and version=4.2" in printed.out and "count below 100" in printed.err
    assert (
        "--min-count 100"
        in run(
            "--store", "store", "--outcome", "status=500", "--min-count", "9", status=oclfim.StoreError.exit_status
        ).err
    )


def test_items_can_be_excluded_and_codes_kept_as_items(run):
    rows = rows_of(run(*FAILURES, "--exclude", "os=*", "--format", "jsonl"))
    assert [row["items"] for row in rows] == [["version=4.2"]]
    table = requests()
    result = oclfim.subgroups(table[["os", "age"]], outcome=table["age"].to_numpy() == 44, category_column="age")
    assert [found.items for found in result] == [("age=44",)]


def test_min_support_is_a_share_of_the_rows_that_have_an_outcome():
    baskets, outcome = [["a"]] * 2 + [["b"]] * 8 + [["c"]] * 10, [1, 1, 1] + [0] * 7 + [None] * 10
    for share, items in (("20%", ["a", "b"]), ("21%", ["b"])):
        assert [
            own.items[0] for own in oclfim.subgroups(baskets, outcome=outcome, min_support=share, unfiltered=True)
        ] == items


def test_a_label_cannot_command_the_terminal():
    result = oclfim.subgroups([["a\x1b[2J\nb"]] * 40 + [["c"]] * 40, outcome=[1] * 40 + [0] * 40)
    assert r"a\x1b[2J\nb" in str(result) and "\x1b" not in str(result)


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("", "say what to explain"),
        ("--outcome status=500 --against requests.csv", "only one of"),
        ("--outcome status=404", "status=404 holds for none of the transactions"),
        ("--outcome stats", "is no column"),
        ("--outcome status>=500", "--outcome-where 'status>=500'"),
        ("--outcome os", "COLUMN=VALUE"),
        ("--outcome-where age>0", "holds for all of the transactions"),
        ("--outcome status --where status=200", "status is 200 in every transaction"),
        ("--outcome status=500 --best 0", "--best"),
        ("--outcome status=500 --alpha 1", "--alpha"),
        ("--outcome status=500 -o a.dat", "Name it .csv"),
        ("--outcome status=500 -o requests.csv --format html", "requests.csv"),
        ("--group a", "--store"),
    ],
)
def test_a_wrong_question_is_refused_with_its_remedy(run, arguments, words):
    assert words in run("requests.csv", *arguments.split(), status=2).err


@pytest.mark.parametrize(
    "options, words",
    [
        ({"outcome": [1, 0]}, "2 outcomes for the 3 transactions"),
        ({"outcome": ["a", "b", "a"]}, "must hold numbers"),
        ({"outcome": np.ones((3, 1))}, "one dimension"),
        ({"outcome": [None] * 3}, "no value in any transaction"),
        ({"outcome": [1, 2, -np.inf]}, "an outcome is -inf"),
        ({"outcome": [1, -2, -3], "by": "lift"}, "a lift needs one above 0"),
        ({"outcome": [1, 2, 3], "weights": [1 << 50] * 3}, "less than 2\\^46"),
    ],
)
def test_a_wrong_array_is_refused(options, words):
    with pytest.raises(oclfim.Error, match=words):
        oclfim.subgroups([["a"], ["a", "b"], ["b"]], **options)


def test_a_search_of_every_length_that_could_not_end_asks_for_a_length(monkeypatch):
    monkeypatch.setattr("oclfim.discovery.search.MOST_WORK", 1e5)
    table = requests()[["os", "version", "age"]]
    with pytest.raises(oclfim.LimitError, match="Pass --max-length 1 "):
        oclfim.subgroups(table, outcome=np.arange(4000) % 2, unfiltered=True)


def test_edges_are_round_and_set_a_common_value_apart():
    random = np.random.default_rng(0)
    sample = {
        "share": random.random(9000),
        "debt": np.where(random.random(9000) < 0.97, 0, random.integers(7, 900, 9000)),
    }
    edges = choose_edges({name: np.sort(values) for name, values in sample.items()})
    assert edges["share"] == [round(0.05 * step, 2) for step in range(1, 20)]
    assert edges["debt"] == [sample["debt"][sample["debt"] > 0].min()]
