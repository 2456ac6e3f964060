"""The public data sets give the answers on which LCM and Borgelt's programs agree."""

import csv
import itertools
import math
import os
from pathlib import Path

import pytest

import oclfim

FOLDER = os.environ.get("OCLFIM_DATASETS")
ROWS = list(csv.DictReader(Path(FOLDER, "expected.tsv").read_text().splitlines(), delimiter="\t")) if FOLDER else []
LEVEL_BY_LEVEL = [row for row in ROWS if int(row["itemsets"]) <= 5_000_000 and int(row["min_count"]) >= 10]


def cases(rows, slow):
    marked = [pytest.param(row, marks=[pytest.mark.thorough] * (int(row["itemsets"]) > slow)) for row in rows]
    return pytest.mark.parametrize("row", marked, ids=lambda row: f"{row['file']}-{row['min_count']}-{row['kind']}")


def check(row, source=None, **how):
    options = {"min_count": int(row["min_count"]), "target": row["kind"], **how}
    if row["support_sum"] == "-":
        assert oclfim.mine(source, count=True, **options).total == int(row["itemsets"])
        return
    found = oclfim.mine(source, **options)
    assert len(found) == int(row["itemsets"])
    assert sum(int(counts.sum()) for _, counts in found.tables.values()) == int(row["support_sum"])


@pytest.fixture(scope="module")
def stores(datasets, tmp_path_factory):
    """Each file as a store of two shards that keeps every item."""
    folders = {row["file"]: [tmp_path_factory.mktemp("shard") for _ in range(2)] for row in ROWS}
    for name, store in folders.items():
        oclfim.build(datasets / name, store=store, devices="all")
    return folders


@cases(ROWS, slow=math.inf)
def test_the_default_method(datasets, stores, row):
    check(row, datasets / row["file"], devices=0)
    options = {"min_count": int(row["min_count"]), "target": row["kind"], "method": "deep", "devices": "all"}
    assert oclfim.mine(store=stores[row["file"]], count=True, **options).total == int(row["itemsets"])


@cases([row for row in LEVEL_BY_LEVEL if row["kind"] == "all"], slow=200_000)
@pytest.mark.parametrize("method", ["levelwise", "tid"])
def test_the_papers_methods(datasets, stores, method, row):
    for from_store, devices in itertools.product([False, True], ["0", "all"]):
        where = {"store": stores[row["file"]]} if from_store else {"source": datasets / row["file"]}
        check(row, method=method, devices=devices, **where)
