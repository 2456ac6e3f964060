"""Any table, in any format and on either kind of device, holds what plain Python would write."""

import csv
import gzip
import io
import json
import math
import random

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oclfim
from oclfim.core.arrays import offsets_of
from oclfim.core.columns import Coded
from oclfim.core.labels import as_objects
from oclfim.core.ragged import ItemLists
from oclfim.core.tuning import Tuning
from oclfim.runtime.job import Resources, open_job
from oclfim.write.output import Destination

LABELS = as_objects(["tea", "oat milk", "é", "x" * 70, "7"])
PROFILES = [Tuning(block_bytes=3000), Tuning("gpu", copy=True, block_bytes=3000)]
FLOATS = [0.0, -1.5, 1 / 3, 1e22, -1.2345678901234567e-308, 5e-324, math.inf, -math.inf]


def random_rows(number, seed):
    rng = random.Random(seed)
    return [
        {
            "id": rng.choice(["ann", "bob, jr", "", "c" * 40]),
            "rank": rng.choice([0, -7, 12345678, 10**17, -(1 << 63), (1 << 63) - 1]),
            "item": rng.choice(LABELS),
            "score": rng.choice([*FLOATS, rng.random()]),
            "items": rng.sample(LABELS.tolist(), rng.randrange(4)),
        }
        for _ in range(number)
    ]


def as_columns(rows):
    def places(labels):
        return np.array([LABELS.tolist().index(label) for label in labels], np.uint32)

    lists = [row["items"] for row in rows]
    return {
        "id": as_objects(row["id"] for row in rows),
        "rank": np.array([row["rank"] for row in rows], np.int64),
        "item": Coded(places(row["item"] for row in rows), LABELS),
        "score": np.array([row["score"] for row in rows], np.float64),
        "items": ItemLists(offsets_of(list(map(len, lists))), places(label for own in lists for label in own)),
    }


def write(path, groups, tuning=PROFILES[0]):
    destination = Destination(path)
    with open_job(Resources(tuning=tuning)) as job, destination.open() as file, destination.writer(file, job) as writer:
        for group, rows in groups.items():
            parts = [as_columns(rows[:3]), as_columns([]), as_columns(rows[3:])]
            assert writer.table(as_columns([]), parts, LABELS, group) == len(rows)


@pytest.mark.parametrize("tuning", PROFILES)
@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.jsonl", "t.json", "t.parquet", "t.csv.gz", "t.json.zst"])
@pytest.mark.parametrize("sizes", [{None: 150}, {None: 0}, {"none": 0, 'a,"b"': 40, "2027-01": 1}])
def test_a_table_is_read_by_other_programs(tmp_path, name, sizes, tuning):
    groups = {group: random_rows(size, size) for group, size in sizes.items()}
    write(tmp_path / name, groups, tuning)
    rows = [({} if group is None else {"group": group}) | row for group, own in groups.items() for row in own]
    if name.endswith("parquet"):
        assert pq.read_table(tmp_path / name).to_pylist() == rows
        return
    data = (tmp_path / name).read_bytes()
    text = (gzip.decompress(data) if name.endswith("gz") else pa.input_stream(tmp_path / name).read()).decode()
    if "json" in name:
        found = list(map(json.loads, text.splitlines())) if "jsonl" in name else json.loads(text)
        assert found == [row | {"score": row["score"] if math.isfinite(row["score"]) else None} for row in rows]
    else:
        found = list(csv.DictReader(io.StringIO(text), delimiter="\t" if "tsv" in name else ","))
        texts = [{key: str(value) for key, value in row.items()} for row in rows]
        assert found == [
            text | {"items": f"{{{','.join(row['items'])}}}"} for text, row in zip(texts, rows, strict=True)
        ]


@pytest.mark.parametrize("format", ["fimi", "spmf", "csv", "json"])
@pytest.mark.parametrize("function", [oclfim.mine, oclfim.rules])
def test_both_profiles_write_the_same_lines(function, format):
    rng = random.Random(5)
    labels = ["a", "bb", "c c", "d" * 17, "e" * 500, "f", "g", "h"]
    baskets = [[*labels[:3], *rng.sample(labels[3:], 3)] for _ in range(12)]
    weights = [rng.choice([1, 10**9, 10**16]) for _ in baskets]
    texts = []
    for tuning in PROFILES:
        file = io.BytesIO()
        function(baskets, weights=weights, min_count=2, max_length=5, output=file, format=format, tuning=tuning)
        texts.append(sorted(line.rstrip(b",") for line in file.getvalue().splitlines()))
    assert texts[0] == texts[1]
    assert len(texts[0]) > 100


@pytest.mark.parametrize("name", ["t.csv", "t.tsv"])
def test_no_cell_of_text_is_a_formula(tmp_path, name):
    ids = ["=1+1", "+1", "-x", "@A1", " =2", "\t=3", '"', "-2"]
    write(tmp_path / name, {"=g": [random_rows(1, 0)[0] | {"id": text} for text in ids]})
    rows = list(csv.DictReader(io.StringIO((tmp_path / name).read_text()), delimiter="\t" if "tsv" in name else ","))
    assert [row["id"] for row in rows] == [*map(json.dumps, ids[:-1]), "-2"]
    assert rows[0]["group"] == '"=g"'


def test_a_workbook_holds_plain_words_and_rounded_numbers(tmp_path):
    row = {"id": "=1+1", "rank": 10**17, "item": "7", "score": 1 / 3, "items": ["tea", "oat milk"]}
    write(tmp_path / "t.xlsx", {"007": [row, row | {"rank": 2, "score": math.inf}]})
    header, first, second = openpyxl.load_workbook(tmp_path / "t.xlsx").active.iter_rows()
    assert [cell.value for cell in header] == ["group", *row]
    assert [cell.value for cell in first] == ["007", "=1+1", str(10**17), "7", 0.3333, "tea, oat milk"]
    assert [cell.data_type for cell in first] == list("ssssns")
    assert [cell.value for cell in second[2:5]] == [2, "7", "inf"]


def test_the_formats_of_other_miners_refuse_other_tables(tmp_path):
    with pytest.raises(oclfim.UsageError, match="only itemsets and rules"):
        write(tmp_path / "t.fimi", {None: []})


@pytest.mark.parametrize("name", ["t.csv", "t.json", "t.spmf", "t.parquet"])
def test_rules_of_small_and_large_groups_keep_their_order_and_their_own_labels(tmp_path, name):
    sizes = [1, 2, 3, 2, 7, 3, 1, 2]
    groups = {f"g{k}": oclfim.rules([range(k, k + size), [k]], min_count=1) for k, size in enumerate(sizes)}
    destination, resources = Destination(tmp_path / name), Resources(tuning=Tuning(block_bytes=1 << 16))
    with open_job(resources) as job, destination.open() as file, destination.writer(file, job) as writer:
        for group, own in groups.items():
            assert writer.rules(own.blocks(), own.labels, own.measures, 2, 1, group) == len(own)
    loaded = oclfim.load(tmp_path / name, transactions=2)

    def rows(results):
        return [
            (group, *(list(map(int, side)) for side in rule[:2]), rule[2:])
            for group in results
            for rule in results[group]
        ]

    assert rows(loaded) == rows(groups)
