"""Counting given itemsets, and previews of thresholds."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oclfim
from tests.oracle import answer, as_dict, cases, fimi_text, make_baskets, parse_fimi

MAY, JUNE = [[1, 2, 3], [1, 2], [1, 2, 3], [4]], [[1, 2], [2, 3], [2], [5]]
IN_JUNE = {(1,): 1, (2,): 3, (3,): 1, (1, 2): 1, (1, 3): 0, (2, 3): 1, (1, 2, 3): 0}


@given(cases(), st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=4), max_size=8))
def test_given_itemsets_get_their_true_counts(case, itemsets):
    expected = {frozenset(items): sum(set(items) <= set(basket) for basket in case[0]) for items in itemsets}
    assert as_dict(oclfim.support(case[0], itemsets)) == expected


@pytest.mark.parametrize("name", ["may.fimi", "may.spmf", "may.csv", "may.jsonl", "may.parquet"])
def test_saved_itemsets_are_counted_in_another_period(tmp_path, name):
    oclfim.mine(MAY, min_count=2).save(tmp_path / name)
    counted = oclfim.support(JUNE, tmp_path / name)
    assert {tuple(map(int, items)): count for items, count in counted} == IN_JUNE
    assert (counted.count_of(3, 2), counted.count_of(1, 9)) == (1, None)


def test_the_shell_counts_a_plain_list_in_a_store(shell, tmp_path):
    (tmp_path / "list.dat").write_text("2 1\n9\n")
    oclfim.build(JUNE, store=tmp_path / "store")
    done = shell("support", "--store", "store", "--itemsets", "list.dat", "--format", "fimi")
    assert parse_fimi(done.stdout) == {frozenset([1, 2]): 1, frozenset([9]): 0}
    assert "no transaction holds 1 of the items" in done.stderr


def test_a_lookup_that_needs_a_dropped_item_is_refused(tmp_path):
    oclfim.build(MAY, store=tmp_path, min_count=2)
    assert list(oclfim.support(store=tmp_path, itemsets=[[1, 3]])) == [((1, 3), 2)]
    with pytest.raises(oclfim.StoreError, match="dropped"):
        oclfim.support(store=tmp_path, itemsets=[[1, 4]])


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from(["all", "closed", "maximal"]))
def test_a_preview_with_time_enough_is_exact(seed, target):
    baskets = make_baskets(seed, 60, 10, 6)
    steps = oclfim.preview(baskets, target=target, seconds=1000).steps
    assert steps[-1].min_count == 1
    for step in steps:
        expected = answer(baskets, step.min_count, target=target)
        assert (step.itemsets, step.longest, step.exact) == (len(expected), max(map(len, expected), default=0), True)


def test_a_preview_out_of_time_marks_its_lower_bounds(tmp_path):
    baskets = make_baskets(1, 200, 12)
    (tmp_path / "in.dat").write_text(fimi_text(baskets))
    preview = oclfim.preview(tmp_path / "in.dat", min_count=3, seconds=0)
    assert (preview.steps[-1].min_count, preview.steps[-1].exact) == (3, False)
    assert all(step.itemsets <= len(answer(baskets, step.min_count)) for step in preview.steps)
    assert ">= marks a lower bound" in str(preview)


def test_rules_stand_for_their_itemsets(tmp_path):
    rules = oclfim.rules(MAY, min_count=2)
    rules.save(tmp_path / "rules.parquet")
    expected = [(items, count) for items, count in IN_JUNE.items() if len(items) > 1]
    assert list(oclfim.support(JUNE, rules)) == list(oclfim.support(JUNE, tmp_path / "rules.parquet")) == expected
