"""Building, describing, appending to and moving stores."""

import resource
import shutil
import threading

import numpy as np
import pytest

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.store.disk import changing
from tests.harness import FIRST, LATER, built, expected, mined, names_in, nothing_leaks, shards_in
from tests.oracle import as_dict, fimi_text, frequent


def test_info_describes_the_store(tmp_path):
    folders = built(tmp_path)
    info = oclfim.info(folders, verify=True)
    items = len({item for basket in FIRST for item in basket})
    assert (info.transactions, info.items, info.dropped_items, info.min_count) == (len(FIRST), items, 0, 1)
    assert (info.format_version, info.chunks, info.appends, info.verified) == (2, 3, 0, True)
    assert info.files == {str(path): path.stat().st_size for path in tmp_path.glob("*/*.h5")}


def test_a_store_refuses_whatever_needs_a_dropped_item(tmp_path):
    info = oclfim.build([["tea", "jam"]] * 5 + [["oat"]] * 2, store=tmp_path, min_count=3)
    assert (info.items, info.dropped_items, info.min_count) == (2, 1, 3)
    assert len(oclfim.mine(store=tmp_path, min_count=3)) == 3
    for question in ({"min_count": 2}, {"min_support": "10%"}, {"top_k": 4}):
        with pytest.raises(oclfim.StoreError, match="--min-count 3 or more, or build it again"):
            oclfim.mine(store=tmp_path, **question)
    with pytest.raises(oclfim.StoreError, match="Build it again without --min-support"):
        oclfim.build([["oat"]], store=tmp_path, append=True)


@pytest.mark.parametrize(("baskets", "floor"), [([[1], [2]], 2), ([[], []], None)], ids=["all dropped", "all empty"])
def test_a_store_may_hold_no_item(tmp_path, baskets, floor):
    oclfim.build(baskets, store=[tmp_path / "a", tmp_path / "b"], min_count=floor)
    assert oclfim.info([tmp_path / "a", tmp_path / "b"], verify=True).items == 0
    assert len(oclfim.mine(store=[tmp_path / "a", tmp_path / "b"], min_count=2)) == 0


@pytest.mark.parametrize(
    "labels",
    [[0, -5, 2**63 - 1], ["007", "7", "1e3"], ["crème brûlée", "茶", "a,b\n\0c"], list(np.array(["x", "y"]))],
    ids=["integers", "numerals", "any text", "NumPy strings"],
)
def test_labels_from_python_come_back(tmp_path, labels):
    oclfim.build([labels, labels[:1]], store=tmp_path)
    assert as_dict(oclfim.mine(store=tmp_path, min_count=1)) == frequent([labels, labels[:1]], 1)


@pytest.mark.parametrize("labels", [[3, 262145, 2**63 - 1], ["tea", "007", "7", "été"], [str(2**63), "1"]])
def test_labels_from_a_file_come_back(tmp_path, labels):
    (tmp_path / "in.dat").write_text(fimi_text([labels]), "utf-8")
    oclfim.build(tmp_path / "in.dat", store=tmp_path)
    assert as_dict(oclfim.mine(store=tmp_path, min_count=1)) == frequent([labels], 1)


@pytest.mark.parametrize("labels", [[1, "1"], [1.5], [True], [(1, 2)], [2**63], ["\udc80"]], ids=ascii)
def test_labels_that_would_come_back_changed_are_refused(tmp_path, labels):
    with pytest.raises(oclfim.InputError, match="label"):
        oclfim.build([labels], store=tmp_path)
    assert names_in(tmp_path) == []


def test_a_store_must_be_named_by_distinct_folders(tmp_path):
    (tmp_path / "file").touch()
    for store in (None, [], "", 3, tmp_path / "file", [tmp_path, tmp_path / "a" / ".."]):
        with pytest.raises(oclfim.UsageError, match="--store"):
            oclfim.build(FIRST, store=store)


def test_an_absent_store_is_named_and_not_created(tmp_path):
    for use in (oclfim.info, mined, lambda store: oclfim.drop(store, "a")):
        with pytest.raises(oclfim.StoreError, match="absent: there is no store here"):
            use(tmp_path / "absent")
    assert names_in(tmp_path) == []


def test_a_rebuild_removes_the_older_store_and_nothing_else(tmp_path):
    [folder] = built(tmp_path, FIRST, LATER, shards=1)
    older = set(names_in(folder))
    (folder / "oclfim-results.h5").write_text("mine")
    oclfim.build(LATER, store=tmp_path / "disk0", force=True)
    assert mined(folder) == expected(LATER)
    assert not older & set(names_in(folder))
    assert (folder / "oclfim-results.h5").read_text() == "mine"


@pytest.mark.parametrize("shards", [1, 3])
def test_appends_answer_as_a_fresh_build_does(tmp_path, shards, method):
    folders = built(tmp_path, FIRST, LATER, [[]], FIRST[:9], shards=shards)
    everything = FIRST + LATER + [[]] + FIRST[:9]
    assert mined(folders, method=method, tuning=Tuning(resident=False)) == expected(everything)
    info = oclfim.info(folders, verify=True)
    assert (info.transactions, info.appends) == (len(everything), 3)


def test_an_append_leaves_the_older_shards_alone(tmp_path):
    folders = built(tmp_path)
    before = {path: (path.stat().st_ino, path.read_bytes()) for path in shards_in(*folders)}
    oclfim.build(LATER, store=folders[::-1], append=True)
    assert {path: (path.stat().st_ino, path.read_bytes()) for path in before} == before
    assert mined(folders) == expected(FIRST + LATER)


@pytest.mark.parametrize("texts", [("1 2\n", "2 tea 02\n", "1 3\n"), ("tea 1\n", "1 2\n"), ("1 2\n", "2 1\n")])
def test_numbers_and_words_mix_in_appends_as_in_one_input(tmp_path, texts):
    paths = [tmp_path / f"{number}.dat" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
        oclfim.build(path, store=tmp_path, append=path != paths[0])
    assert list(oclfim.mine(store=tmp_path, min_count=1)) == list(oclfim.mine(paths, min_count=1))


def test_weights_add_up_over_appends_as_far_as_a_count_can_go(tmp_path, method):
    baskets, weights = [[1, 2, 3], [1, 2], [2, 3]], [2**61, 2**32 + 5, 1]
    for basket, weight in zip(baskets, weights, strict=True):
        oclfim.build([basket], weights=[weight], store=tmp_path, append=basket is not baskets[0])
    with pytest.raises(oclfim.LimitError, match="weights would add up"):
        oclfim.build([[1]], weights=[2**61], store=tmp_path, append=True)
    assert as_dict(oclfim.mine(store=tmp_path, min_count=1, method=method)) == frequent(baskets, 1, weights)


def test_an_append_takes_no_threshold(tmp_path):
    with pytest.raises(oclfim.UsageError, match="takes no threshold"):
        oclfim.build(LATER, store=built(tmp_path), append=True, min_count=2)


def test_many_appends_need_neither_a_thread_each_nor_a_raised_file_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(changing, "SMALL_LAYER", (0, 0))  # as if they were too large to be merged
    folders = built(tmp_path, FIRST, *[[[1, 2]]] * 12)
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with open(__file__) as lowest_free:
        resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free.fileno() + 10, limits[1]))
    try:
        counts = oclfim.mine(store=folders, min_count=5, max_length=2, count=True, devices=0, method="levelwise")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert counts.total == sum(len(itemset) <= 2 for itemset in expected(FIRST + [[1, 2]] * 12))
    assert len(started) < 12


def test_shards_may_be_given_in_any_order_and_moved(tmp_path):
    folders = built(tmp_path, FIRST, LATER, shards=3)
    assert mined(folders[::-1]) == expected(FIRST + LATER)
    renamed = folders[0].rename(tmp_path / "elsewhere [1]")
    assert mined([folders[1], renamed, folders[2]]) == expected(FIRST + LATER)
    (tmp_path / "one").mkdir()
    for path in list(tmp_path.glob("*/*.h5")):
        shutil.move(path, tmp_path / "one")
    oclfim.build(FIRST, store=tmp_path / "one", append=True, force=True)
    assert mined(tmp_path / "one") == expected(FIRST + LATER + FIRST)


def test_using_a_store_leaves_no_thread_or_file_open(tmp_path):
    with nothing_leaks(tmp_path):
        folders = built(tmp_path, FIRST, LATER)
        assert oclfim.info(folders, verify=True).verified
        assert mined(folders) == expected(FIRST + LATER)
