"""Saved itemsets and rules load again from every format, whole or in pieces."""

import random

import numpy as np
import pytest

import oclfim
from oclfim.core.sizes import MIB
from oclfim.runtime.budget import Budget
from oclfim.runtime.job import Resources, open_job
from oclfim.write.formats import FORMATS
from oclfim.write.loading import SavedItemsets, SavedTable, itemsets_in, rules_in, saved_kind, tables
from oclfim.write.output import Destination
from tests.write.test_formats import AWKWARD, TEA

NAMES = [*(f"saved.{format}" for format in FORMATS), "saved.csv.gz", "saved.json.zst", "saved.fimi.zst"]
rng = random.Random(4)
BASKETS = [rng.sample([*AWKWARD[:12], "->", "==>", "<r>x</r>", "_x0041_"], 5) for _ in range(37)]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(tables, "LARGEST_PIECE", 600)


@pytest.fixture(scope="module")
def rules():
    return oclfim.rules(BASKETS, min_count=2, measures="support,confidence,lift,conviction,p_value,adjusted_p_value")


@pytest.fixture
def job():
    with open_job(Resources()) as job:
        yield job


def streamed(saved):
    rows = []
    for block in saved.blocks():
        lists = np.split(saved.labels[block.items >> 1], block.offsets[1:-1])
        rows += zip(map(tuple, lists), block.counts.tolist(), strict=True)
    return rows


@pytest.mark.parametrize("name", [name for name in NAMES if "fimi" not in name and "spmf" not in name])
def test_rules_load_with_every_measure(tmp_path, rules, name):
    rules.save(tmp_path / name)
    loaded = oclfim.load(tmp_path / name)
    assert isinstance(loaded, oclfim.Rules)
    assert loaded.to_arrow().equals(rules.to_arrow())
    assert loaded.transactions == len(BASKETS)


@pytest.mark.parametrize("name", ["saved.fimi", "saved.spmf"])
def test_rules_in_the_formats_of_other_miners_have_their_confidence_and_no_made_up_measure(tmp_path, rules, name):
    rules.save(tmp_path / name)
    loaded = oclfim.load(tmp_path / name)
    assert [(*rule[:3], rule.confidence) for rule in loaded] == [(*rule[:3], rule.confidence) for rule in rules]
    assert loaded.measures == ("confidence",)
    with pytest.raises(oclfim.UsageError, match="lift"):
        loaded.sorted("lift")


@pytest.mark.parametrize("first", ["fimi", "csv"])
def test_rules_with_only_their_confidence_are_saved_again_with_nothing_made_up(tmp_path, first):
    oclfim.rules(TEA, min_count=1, measures="confidence", sort=True, output=tmp_path / f"first.{first}")
    loaded = oclfim.load(tmp_path / f"first.{first}")
    assert ("consequent_count" in loaded.columns()) == (first == "csv")
    for name in ("again.parquet", "again.xlsx", "again.csv", "again.json", "again.fimi"):
        loaded.save(tmp_path / name)
        again = oclfim.load(tmp_path / name)
        assert [(*rule[:3], rule.confidence) for rule in again] == [(*rule[:3], rule.confidence) for rule in loaded]
        assert np.isnan(again.measure("lift")).all()
    with pytest.raises(oclfim.UsageError, match="spmf shows the lift"):
        loaded.save(tmp_path / "again.spmf")


def test_the_total_is_given_or_worked_out_from_the_lift(tmp_path, rules):
    rules.save(tmp_path / "saved.spmf")
    assert list(oclfim.load(tmp_path / "saved.spmf", transactions=len(BASKETS))) == list(rules)
    oclfim.rules(BASKETS, min_count=2, measures="lift", output=tmp_path / "saved.csv", sort=True)
    assert list(oclfim.load(tmp_path / "saved.csv")) == list(rules)


@pytest.mark.parametrize("name", NAMES)
def test_no_rules_load_as_none(tmp_path, rules, name):
    rules[:0].save(tmp_path / name)
    assert len(rules_in(SavedTable(tmp_path / name, "rules", None, None))) == 0


@pytest.mark.parametrize("name", NAMES)
def test_itemsets_stream_in_pieces(tmp_path, job, name):
    itemsets = oclfim.mine(BASKETS, min_count=2)
    oclfim.mine(BASKETS, min_count=2, output=tmp_path / name)
    saved = SavedItemsets(tmp_path / name, job, len(BASKETS) if "fimi" in name or "spmf" in name else None)
    assert sorted(streamed(saved)) == sorted(itemsets)
    assert len(list(saved.blocks())) > 1
    assert (len(saved), saved.transactions) == (len(itemsets), len(BASKETS))
    assert saved.complete == name.endswith(("parquet", "xlsx"))


def test_an_itemset_that_is_listed_twice_streams_once(tmp_path, job):
    (tmp_path / "saved").write_text("b a (2)\na (3)\n\na b (2)\n")
    assert streamed(SavedItemsets(tmp_path / "saved", job, 3)) == [(("a",), 3), (("a", "b"), 2)]
    (tmp_path / "saved").write_text("b a (2)\na b (1)\n")
    with pytest.raises(oclfim.InputError, match="another count"):
        SavedItemsets(tmp_path / "saved", job, 3)


@pytest.mark.parametrize(
    ("function", "kind", "loader"), [(oclfim.mine, "itemsets", itemsets_in), (oclfim.rules, "rules", rules_in)]
)
def test_a_file_too_large_for_the_budget_is_refused(tmp_path, function, kind, loader):
    function([list(range(14))], min_count=1, max_length=5, output=tmp_path / "saved.csv")
    with pytest.raises(oclfim.LimitError, match="--memory"):
        loader(SavedTable(tmp_path / "saved.csv", kind, None, Budget(MIB)))


@pytest.mark.parametrize("name", NAMES)
def test_groups_are_never_mixed(tmp_path, job, name):
    groups = {"": oclfim.mine(TEA, min_count=1), "a\tb": oclfim.mine(BASKETS, min_count=9)}
    destination = Destination(tmp_path / name)
    with destination.open() as file, destination.writer(file, job) as writer:
        for group, own in groups.items():
            writer.itemsets(own.blocks(), own.labels, own.transactions, group)
    for group, own in groups.items():
        total = own.transactions if "fimi" in name or "spmf" in name else None
        loaded = oclfim.load(tmp_path / name, transactions=total, group=group)
        assert (list(loaded), loaded.transactions) == (list(own), own.transactions)
    with pytest.raises(oclfim.InputError, match="several groups"):
        SavedItemsets(tmp_path / name, job, 99)


def test_a_fimi_result_that_starts_like_parquet_loads(tmp_path):
    oclfim.mine([["PAR1"]], min_count=1, output=tmp_path / "saved.fimi")
    assert list(oclfim.load(tmp_path / "saved.fimi", transactions=1)) == [(("PAR1",), 1)]


@pytest.mark.parametrize("format", FORMATS)
def test_a_very_long_label_loads_or_its_limit_is_named(tmp_path, format):
    itemsets, path = oclfim.mine([["é x" * 900_000]], min_count=1), tmp_path / f"saved.{format}"
    if format == "xlsx":
        with pytest.raises(oclfim.LimitError, match="32,767 characters"):
            itemsets.save(path)
    else:
        itemsets.save(path)
        assert list(oclfim.load(path, transactions=1)) == list(itemsets)


@pytest.mark.parametrize("format", FORMATS)
def test_half_a_surrogate_pair_is_saved_or_refused_clearly(tmp_path, format):
    itemsets, path = oclfim.mine([["\ud800", "tea"]], min_count=1), tmp_path / f"saved.{format}"
    if format == "parquet":
        itemsets.save(path)
        assert list(oclfim.load(path)) == list(itemsets)
    else:
        with pytest.raises(oclfim.UsageError, match=r"ud800.*surrogate"):
            itemsets.save(path)


def test_one_kind_is_not_taken_for_the_other(tmp_path, rules):
    rules.save(tmp_path / "rules.spmf")
    (tmp_path / "in.dat").write_text("PAR1 2\n")
    assert (saved_kind(tmp_path / "rules.spmf"), saved_kind(tmp_path / "in.dat")) == ("rules", None)
    with pytest.raises(oclfim.InputError, match="holds rules, and no itemsets"):
        oclfim.rules(itemsets=tmp_path / "rules.spmf")


@pytest.mark.parametrize("name", ["saved.csv.gz", "saved.csv.zst", "saved.parquet", "saved.xlsx"])
def test_a_file_that_was_cut_short_is_refused(tmp_path, rules, name):
    rules.save(tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-50])
    with pytest.raises(oclfim.InputError, match=name):
        oclfim.load(tmp_path / name)


@pytest.mark.parametrize("name", ["saved.csv", "saved.fimi", "saved.parquet"])
def test_the_bins_of_saved_itemsets_are_applied_to_other_data(tmp_path, name):
    (tmp_path / "old.csv").write_text("age,kind\n-1.5,a\n2,a\n8,b\n8,b\n30,a\n1e30,b\n")
    (tmp_path / "new.csv").write_text("age,kind\n0,a\n9,b\n9,b\n10,b\n100,a\n")
    options = {"layout": "categorical", "bins": {"age": 3}}
    mined = oclfim.mine(tmp_path / "old.csv", min_count=2, **options)
    mined.save(tmp_path / name)
    counted = oclfim.support(tmp_path / "new.csv", tmp_path / name, **options)
    assert list(counted) == list(oclfim.support(tmp_path / "new.csv", mined, **options))
    assert counted.count_of("age=[8,30)") == 3


@pytest.mark.parametrize("name", ["saved.csv", "saved.json", "saved.parquet", "saved.xlsx"])
@pytest.mark.parametrize("function", [oclfim.mine, oclfim.rules])
def test_the_results_of_groups_load_as_groups(tmp_path, function, name):
    (tmp_path / "in.csv").write_text("shop,size,kind\n" + "7,S,a\n7,S,b\n=x,L,a\n=x,L,a\n=x,S,a\n")
    found = function(tmp_path / "in.csv", layout="categorical", group_by="shop", min_count=1)
    found.save(tmp_path / name)
    loaded = oclfim.load(tmp_path / name)
    assert {group: (own.transactions, list(own)) for group, own in loaded.items()} == {
        group: (own.transactions, list(own)) for group, own in found.items()
    }
    assert len(loaded) == 2
