"""A file is what its name says, tells no more than it should, and is not begun if it cannot be ended."""

import gzip
import json
import os
import re
import shutil

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

import oclfim
from oclfim import cli
from oclfim.core.sizes import MIB
from oclfim.core.tuning import Tuning
from oclfim.write import room, workbook
from tests.write.test_formats import AWKWARD, TEA

READERS = {
    "out.tsv": lambda path: pd.read_csv(path, sep="\t"),
    "out.json": pd.read_json,
    "out.xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
    "OUT.CSV.GZ": pd.read_csv,
    "out.jsonl.gz": lambda path: pd.read_json(path, lines=True),
}
SMALL_BLOCKS = Tuning(block_bytes=1 << 16)


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("function", [oclfim.mine, oclfim.rules])
def test_pandas_reads_each_file_as_its_name_says(tmp_path, name, function):
    function(TEA, min_count=2, sort=True, output=tmp_path / name)
    assert READERS[name](tmp_path / name)["count"].tolist() == function(TEA, min_count=2).to_pandas()["count"].tolist()
    counts = function(TEA, min_count=2, count=True, output=tmp_path / name)
    assert READERS[name](tmp_path / name).to_numpy().tolist() == list(map(list, counts.items()))


def test_compressed_text_without_a_format_follows_the_input_and_may_be_empty(tmp_path):
    (tmp_path / "in.dat").write_text("1\n")
    for count, text in ((1, b"1 (1)\n"), (2, b"")):
        assert cli.run(["mine", f"{tmp_path}/in.dat", "--min-count", str(count), "-o", f"{tmp_path}/out.gz"]) == 0
        assert (tmp_path / "out.gz").stat().st_size
        assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == text


@pytest.mark.parametrize("name", ["o.html", "o.xls", "o.PDF", "o.csv.bz2", "o.parquet.gz", "o.feather", "o.xml.gz"])
@pytest.mark.parametrize("command", ["mine", "rules"])
def test_a_name_that_cannot_be_honoured_is_refused_before_any_reading(tmp_path, capsys, command, name):
    (tmp_path / "in.dat").write_bytes(b"\xff")
    assert cli.run([command, f"{tmp_path}/in.dat", "--min-count", "1", "-o", f"{tmp_path}/{name}"]) == 2
    assert f"{name}: " in capsys.readouterr().err
    assert os.listdir(tmp_path) == ["in.dat"]


def test_every_label_in_a_workbook_is_a_text_cell(tmp_path):
    oclfim.rules([[*AWKWARD, "<r><t>x</t></r>", "http://a.b"]], min_count=1, max_length=2, output=tmp_path / "r.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "r.xlsx").active.iter_rows(max_col=2)
    assert {(cell.data_type, cell.hyperlink) for row in rows for cell in row} == {("s", None)}
    assert {"=1+1", "007", "whole milk", '"salt, fine"', "<r><t>x</t></r>"} <= {row[0].value for row in rows}


def test_more_rows_than_a_sheet_holds_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 3)
    oclfim.mine(TEA, min_count=2, output=tmp_path / "full.xlsx")
    with pytest.raises(oclfim.LimitError, match="a sheet holds 3 rows"):
        oclfim.mine(TEA, min_count=1, output=tmp_path / "over.xlsx")
    with pytest.raises(oclfim.LimitError, match="a sheet holds 3 rows"):
        oclfim.rules([["tea", "jam", "oat"]], min_count=1, output=tmp_path / "over.xlsx")
    assert os.listdir(tmp_path) == ["full.xlsx"]


@pytest.mark.parametrize(("options", "by"), [({}, "lift"), ({"sort": True}, None), ({"by": "support"}, "support")])
def test_a_workbook_has_the_rules_by_lift_unless_told_otherwise(tmp_path, options, by):
    baskets = [["a", "b"]] * 3 + [["a", "c"], ["b"], ["y", "z"]]
    oclfim.rules(baskets, min_count=1, output=tmp_path / "r.xlsx", **options)
    assert list(oclfim.load(tmp_path / "r.xlsx")) == list(oclfim.rules(baskets, min_count=1, by=by))


@pytest.mark.parametrize("name", ["closed.parquet", "closed.xlsx"])
def test_a_saved_file_names_its_inputs_by_relative_paths(tmp_path, name):
    old, new = tmp_path / "ann", tmp_path / "bob"
    (old / "out").mkdir(parents=True)
    (old / "in.dat").write_text("1 2 3\n1 2 3\n1\n")
    (old / "weights").write_text("1\n2\n1\n")
    options = {"weights": old / "weights", "min_count": 1, "target": "closed"}
    oclfim.mine(old / "in.dat", **options, output=old / "out" / name)
    expected = [rule[2:] for rule in oclfim.rules(old / "in.dat", **options)]
    if name.endswith("parquet"):
        note = pq.read_metadata(old / "out" / name).metadata[b"oclfim"]
        assert json.loads(note)["origin"]["source"] == ["../in.dat"]
        assert b"ann" not in note
    shutil.move(old, new)
    assert [rule[2:] for rule in oclfim.load(new / "out" / name).rules()] == expected


@pytest.mark.parametrize("name", ["saved.parquet", "saved.xlsx"])
@pytest.mark.parametrize("function", [oclfim.mine, oclfim.rules])
def test_a_saved_result_keeps_how_its_input_was_read(tmp_path, function, name):
    frame, options = pd.DataFrame({"age": [1, 2, 8, 8], "kind": list("aaBB")}), {"bins": {"age": 2}, "min_count": 1}
    function(frame, layout="categorical", **options, output=tmp_path / name)
    settings = oclfim.load(tmp_path / name).summary.settings
    assert settings == json.loads(json.dumps(function(frame, layout="categorical", **options).summary.settings))
    assert settings["edges"]


@pytest.mark.parametrize("way", ["nameless", "named", "copied"])
def test_a_new_file_is_at_no_moment_more_readable_than_the_one_that_it_replaces(tmp_path, monkeypatch, way):
    path, modes, opener = tmp_path / "out.csv", [], os.open
    path.touch(0o600)

    def spying(name, flags, *arguments, **keywords):
        descriptor = opener(name, flags, *arguments, **keywords)
        if os.fspath(name).startswith(str(tmp_path)):
            modes.append(os.fstat(descriptor).st_mode & 0o777)
        return descriptor

    def forbidden(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "open", spying)
    if way == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    elif way == "copied":
        monkeypatch.setattr(os, "link", forbidden)
    oclfim.mine(TEA, min_count=2, output=path)
    assert {*modes, path.stat().st_mode & 0o777} == {0o600}
    assert modes
    assert len(oclfim.load(path)) == 3


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
def test_a_new_file_keeps_the_group_of_the_one_that_it_replaces(tmp_path):
    (tmp_path / "out.csv").touch(0o640)
    os.chown(tmp_path / "out.csv", 7, 8)
    oclfim.mine(TEA, min_count=2, output=tmp_path / "out.csv")
    status = (tmp_path / "out.csv").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (7, 8, 0o640)


@pytest.fixture
def disk_of(monkeypatch):
    """A disk with so much room, on which counting is never cut short by the clock."""

    def pretend(size):
        monkeypatch.setattr(room, "free_bytes", lambda file: size - file.tell())
        monkeypatch.setattr(room, "LEAST_COUNTING", 60)

    return pretend


@pytest.mark.parametrize("name", ["out.fimi", "out.csv.zst", "out.parquet", "resumable.csv"])
def test_itemsets_that_cannot_fit_their_disk_are_refused_with_the_cause(tmp_path, disk_of, name):
    disk_of(2 * MIB)
    resumable = {"checkpoint": tmp_path / "state"} if name.startswith("resumable") else {}
    with pytest.raises(oclfim.LimitError) as refusal:
        oclfim.mine([[0], range(50), range(50)], min_count=2, output=tmp_path / name, tuning=SMALL_BLOCKS, **resumable)
    assert re.search(r"[\d,]{9} itemsets.*would take.*room for 2.*number 2 has 50.*--max-length", str(refusal.value))
    assert set(os.listdir(tmp_path)) <= {"state"}


def test_itemsets_that_only_just_fit_are_written(tmp_path, disk_of):
    options = {"min_count": 1, "output": tmp_path / "out.csv", "tuning": SMALL_BLOCKS}
    oclfim.mine([range(15), range(8, 20)], **options)
    size = (tmp_path / "out.csv").stat().st_size
    disk_of(size)
    oclfim.mine([range(15), range(8, 20)], **options)
    assert (tmp_path / "out.csv").stat().st_size == size


def test_progress_shows_itemsets_and_bytes(tmp_path, monkeypatch):
    remarks = []
    monkeypatch.setattr("oclfim.core.monitor.Monitor.remark", lambda _, text: remarks.append(text))
    oclfim.mine([range(15)], min_count=1, output=tmp_path / "out.csv", tuning=SMALL_BLOCKS)
    assert re.fullmatch(r"32,767 itemsets, [\d.]+ ?[KM]\w*", remarks[-1])
