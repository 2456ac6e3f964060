"""What is done with results: sorting them, making Python objects of them, and spelling their numbers."""

import gc
import io
import itertools

import numpy as np
import pyarrow.parquet as pq
import pytest

import oclfim
from oclfim.association.measures import Evidence
from oclfim.core.ragged import ItemLists, row_order
from oclfim.core.subsets import SetIndex
from tests.oracle import make_baskets


@pytest.mark.parametrize(("columns", "bits"), [(1, 1), (3, 4), (9, 14), (40, 2), (3, 32), (2, 62), (300, 14)])
def test_rows_are_sorted_stably_however_wide_they_are(columns, bits):
    random = np.random.default_rng(bits)
    table = random.choice(random.integers(0, 1 << bits, 3), (500, columns))
    table[250:, :-1] = table[:250, :-1]  # rows that differ only at their ends, if at all
    assert row_order(table).tolist() == sorted(range(500), key=table.tolist().__getitem__)


def test_the_garbage_collector_runs_between_itemsets():
    itemsets = oclfim.mine([range(16)], min_count=1)
    assert all(gc.isenabled() for _ in itemsets)
    assert len(set(itemsets)) == len(itemsets.to_pandas()) == 2**16 - 1


def test_a_measure_is_written_as_python_spells_it(monkeypatch):
    random = np.random.default_rng(1)
    round_values = np.concatenate((2.0 ** np.arange(-1074, 1024), [float(f"1e{k}") for k in range(-323, 309)]))
    values = np.concatenate(
        (
            [0.0, -0.0, np.inf, np.finfo(float).max],
            *(np.nextafter(round_values, towards) for towards in (0, round_values, np.inf)),
            random.integers(0, 0x7FF << 52, 10_000).view(float),
            random.integers(-1000, 1000, 10_000) / random.integers(1, 1000, 10_000),
            random.integers(1, 1000, 10_000) * 10.0 ** random.integers(-8, 20, 10_000),
        )
    )
    given = 0

    def next_values(evidence, measure):
        nonlocal given
        given += len(evidence)
        return values.take(np.arange(given - len(evidence), given), mode="wrap")

    monkeypatch.setattr(Evidence, "values", next_values)
    file = io.BytesIO()
    oclfim.rules([range(10)], min_count=1, min_confidence=1, measures="lift", output=file, format="csv")
    written = [line.split(",")[-3] for line in file.getvalue().decode().splitlines()[1:]]
    assert written[: len(values)] == list(map(repr, values.tolist()))


def test_itemsets_are_sliced_and_sorted_like_a_list(tmp_path):
    itemsets = oclfim.mine(iter(make_baskets(2, 40, 7, 5)), min_count=2)
    listed, by_count = list(itemsets), itemsets.sorted("count")
    ranked = sorted(listed, key=lambda pair: -pair[1])
    assert list(by_count) == ranked
    assert list(by_count[20:3:-2]) == ranked[20:3:-2]
    assert list(by_count[by_count.lengths == 2]) == [pair for pair in ranked if len(pair[0]) == 2]
    assert list(itemsets[[5, 1, -1]]) == [listed[5], listed[1], listed[-1]]
    assert list(by_count.sorted()) == listed
    assert list(itemsets[:0]) == list(itemsets[[]]) == []
    some = by_count[5:25]
    assert list(zip(some.to_pandas()["items"], some.counts, strict=True)) == ranked[5:25]
    some.save(tmp_path / "some.parquet")
    assert pq.read_table(tmp_path / "some.parquet")["count"].to_pylist() == some.counts.tolist()
    kept = {frozenset(items) for items, _ in some}
    assert list(some.rules()) == [rule for rule in itemsets.rules() if frozenset(rule[0] + rule[1]) in kept]


def test_a_frame_may_be_backed_by_arrow():
    itemsets = oclfim.mine([["tea", "jam"], ["tea"]], min_count=1)
    frame = itemsets.to_pandas(dtype_backend="pyarrow")
    assert frame["items"].list.len().tolist() == [1, 1, 2]
    assert frame.to_dict("records") == itemsets.to_arrow().to_pylist()


def test_an_index_finds_its_members_and_nothing_else():
    members = np.array(list(itertools.combinations(range(12), 3)))[::2]
    index, longer = SetIndex(members, 12), np.array(list(itertools.combinations(range(12), 4)))
    assert index.find(index.hashes(ItemLists.of_table(members[:, ::-1]))).tolist() == list(range(len(members)))
    found = {(row, member) for pairs in index.subsets_of(longer) for row, member in zip(*pairs, strict=True)}
    assert found == {(i, j) for i, row in enumerate(longer) for j, own in enumerate(members) if {*own} < {*row}}


def test_the_summary_shows_the_commonest_items():
    labels = ["tea", "jam", "x" * 99, "oat"]
    summary = oclfim.mine([labels[:size] for size in (1, 2, 3, 4)], min_count=1).summary
    assert str(summary).endswith(f"4 items; commonest: 'tea', 'jam', '{'x' * 30}'...)")


def test_an_empty_list_selects_no_rules():
    assert len(oclfim.rules([["tea", "jam"]], min_count=1)[[]]) == 0


def test_a_notebook_sees_no_formula_between_the_dollar_signs_of_labels():
    assert "$" not in oclfim.mine([["$1", "$2"]], min_count=1)._repr_html_().replace("<span>$</span>", "")


def test_a_frame_that_is_made_in_parts_equals_one_that_is_made_at_once(monkeypatch):
    result = oclfim.mine([list("abcde"), list("abc"), list("cdf")], min_count=1)
    table, frame = result.to_arrow(), result.to_pandas()
    monkeypatch.setattr("oclfim.results.itemsets.ROWS_PER_BLOCK", 4)
    assert len(frame) == 35
    assert result.to_arrow().equals(table)
    assert result.to_pandas().equals(frame)
