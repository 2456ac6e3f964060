"""The results of groups, where they meet the other commands."""

import pandas as pd
import pytest

import oclfim
from oclfim import cli
from oclfim.api.sources import Source
from oclfim.runtime.memory import resident

LONG = {"id_column": "receipt", "item_column": "item", "group_by": "shop"}


def sales(**baskets):
    rows = [(shop, shop, item) for shop, basket in baskets.items() for item in basket]
    return pd.DataFrame(rows, columns=["receipt", "shop", "item"])


SALES = sales(Ely=["tea", "jam"], Rye=["tea", "gin"], York=["tea", "oat"])
WILD = sales(Ely=["tea"], Rye=list(map(str, range(70))))


@pytest.mark.parametrize("name", ["rules.xlsx", "rules.csv"])
def test_group_chooses_among_the_groups_of_saved_results(tmp_path, name):
    oclfim.rules(SALES, min_count=1, output=(path := tmp_path / name), **LONG)
    assert list(oclfim.recommend([["tea"]], path, group="Rye")) == [[("gin", 1.0)]]
    assert oclfim.evaluate([["tea", "gin"]], path, group="Rye").hit_rate == 1
    assert oclfim.match([["tea"]], rules=path, group="York").itemsets == [("oat",), ("tea",)]
    assert oclfim.match([["tea"]], path, group="York").itemsets == [("oat", "tea")]
    for group, message in [(None, "'Ely', 'Rye', 'York'.*--group"), ("Hull", "'York'"), (["Ely", "Rye"], "only one")]:
        with pytest.raises(oclfim.Error, match=message):
            oclfim.recommend([["tea"]], path, group=group)


def test_the_results_of_groups_are_not_taken_for_baskets():
    found = oclfim.mine(SALES, min_count=1, **LONG)
    for function in (oclfim.support, oclfim.match, oclfim.recommend):
        with pytest.raises(oclfim.UsageError, match=r"found\['Ely'\]"):
            function([["tea"]], found)
    with pytest.raises(oclfim.UsageError, match="Leave it out"):
        oclfim.match([["tea"]], found["Ely"], group="Ely")


@pytest.mark.parametrize("function", [oclfim.rules, oclfim.report])
def test_a_refusal_names_its_group_and_first_what_helps_a_small_one(function):
    with pytest.raises(oclfim.LimitError, match=r"group 'Rye'.*first pass --max-length 3, or 2 .*; or replace --min-s"):
        function(WILD, min_support=0.5, memory=resident() + (1 << 30), **LONG)


@pytest.mark.parametrize(("name", "read"), [("n.xlsx", pd.read_excel), ("n.parquet", pd.read_parquet)])
def test_a_count_past_63_bits_makes_text_of_those_of_every_group(tmp_path, name, read):
    counts = oclfim.mine(WILD, min_count=1, count=True, output=tmp_path / name, **LONG)
    counts.save(tmp_path / f"saved.{name}")
    for path in (tmp_path / name, tmp_path / f"saved.{name}"):
        written = read(path, **({"dtype": str, "engine": "openpyxl"} if name.endswith("xlsx") else {}))["count"]
        assert list(map(int, written)) == [*counts["Ely"].values(), *counts["Rye"].values()]


def test_with_a_store_against_names_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "2026.csv").touch()
    assert Source(None, {"store": "store", "against": "2026*"}).paths == []


@pytest.mark.parametrize("command", ["recommend", "evaluate", "match"])
def test_help_offers_only_the_formats_that_hold_a_table(capsys, command):
    assert cli.run([command, "--help"]) == 0
    assert "--format {csv,tsv,jsonl,json,parquet,xlsx}" in (text := capsys.readouterr().out)
    assert "fimi for FIMI" not in text
