"""The default list: planted causes are found with little else, and noise is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import oclfim
from tests.discovery.oracle import make_table

pytestmark = pytest.mark.filterwarnings("ignore::oclfim.NoteWarning")

SIZES = (2, 3, 4, 5, 3, 2, 4, 6)
NOISES = {
    "rare": lambda random, rows: random.random(rows) < 0.01,
    "even": lambda random, rows: random.random(rows) < 0.5,
    "normal": lambda random, rows: random.normal(size=rows),
    "long tail": lambda random, rows: random.pareto(1.2, rows),
    "mostly zero": lambda random, rows: random.lognormal(size=rows) * (random.random(rows) < 0.03),
}


def even_table(seed, rows, sizes=SIZES):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {name: random.integers(0, size, rows) for name, size in zip("abcdefghijkl", sizes, strict=False)}
    )


def meeting(table, *items):
    return np.all([table[item[0]] == int(item[2:]) for item in items], axis=0)


def planted(table, seed, numeric, *causes, base=0.03, rise=0.25):
    """Each cause adds to the rate, or to the mean of a skewed number."""
    random, held = np.random.default_rng(seed + 100), sum(meeting(table, *cause) for cause in causes)
    return (
        random.lognormal(0, 0.6, len(table)) + 3 * rise * held
        if numeric
        else random.random(len(table)) < base + rise * held
    )


def listed(table, outcome, **options):
    return [found.items for found in oclfim.subgroups(table, outcome=outcome, **options)]


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize(
    "causes",
    [
        [("b=1",)],
        [("a=0", "b=1", "c=2")],
        [("a=0", "c=2"), ("d=1", "h=3")],
        [("b=1", "c=2"), ("e=0", "g=1"), ("a=1", "d=4", "f=0")],
        [("b=0", "c=2"), ("b=0", "d=1"), ("b=0", "g=3")],  # b=0 has a higher quality than any of them
    ],
)
def test_planted_causes_are_all_that_is_listed(causes, numeric):
    table = even_table(0, 12_000)
    assert sorted(listed(table, planted(table, 0, numeric, *causes))) == sorted(causes)


@pytest.mark.parametrize("by", ["wracc", "lift", "chi_squared"])
def test_every_quality_finds_the_cause(by):
    table = even_table(3, 12_000)
    assert listed(table, planted(table, 3, False, ("b=1", "c=2")), by=by) == [("b=1", "c=2")]


def test_a_fall_is_found_only_in_its_direction():
    table = even_table(4, 12_000)
    outcome = planted(table, 4, False, ("c=1", "d=2"), base=0.5, rise=-0.3)
    assert listed(table, outcome, direction="low") == listed(table, outcome, direction="both") == [("c=1", "d=2")]
    assert ("c=1", "d=2") not in listed(table, outcome)


def test_a_copy_or_a_near_copy_of_a_cause_is_explained_by_it():
    table = even_table(5, 12_000)
    outcome = planted(table, 5, False, ("b=1", "c=2"))
    table["x"], table["y"] = table["c"], np.where(np.arange(12_000) % 10, table["b"], table["e"])
    assert listed(table, outcome) == [("b=1", "c=2")]


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("start, found", [(35, ["age>=35"]), (37, ["age>=36", "age>=38", "age>=35"])])
def test_a_numeric_column_becomes_an_open_ended_range(start, found, numeric):
    table = even_table(6, 20_000, SIZES[:5])
    table["age"] = np.random.default_rng(7).integers(18, 80, 20_000)
    outcome = planted(table.assign(z=1 * (table["age"] >= start)), 6, numeric, ("z=1", "c=2"))
    ((age, other),) = listed(table, outcome)
    assert age in found and other == "c=2"


def test_a_range_with_two_ends_takes_two_items():
    table = even_table(8, 20_000, SIZES[:4])
    table["hour"] = np.random.default_rng(8).random(20_000) * 100
    outcome = planted(table.assign(z=1 * table["hour"].between(40, 60)), 8, False, ("z=1",))
    assert listed(table, outcome) == [("hour<60", "hour>=40")]


def test_a_cause_that_is_longer_than_the_full_search_is_reached_by_refining():
    table = even_table(9, 30_000, (2, 2, 2, 2, 2, *[12] * 7))
    cause = ("a=0", "b=1", "c=0", "d=1", "e=1")
    result = oclfim.subgroups(table, outcome=planted(table, 9, False, cause, rise=0.5))
    assert result.summary.max_length < 5 and [found.items for found in result] == [cause]


def test_a_pool_that_runs_out_is_searched_again(monkeypatch):
    table = even_table(10, 6000, SIZES[:5])
    table = table.assign(**{f"copy{number}": table["bc"[number % 2]] for number in range(30)})
    outcome = planted(table, 10, False, ("b=1", "c=2"), rise=0.6) | planted(table, 11, False, ("a=0", "d=3"), rise=0.2)
    monkeypatch.setattr("oclfim.discovery.shortlist.POOL_SIZES", (1, 1))
    assert listed(table, outcome, max_length=2) == [("b=1", "c=2"), ("a=0", "d=3")]


@pytest.mark.parametrize(
    "noise, runs",
    [("rare", 20), ("long tail", 20), *(pytest.param(noise, 200, marks=pytest.mark.thorough) for noise in NOISES)],
)
def test_shuffled_outcomes_give_nothing(noise, runs):
    random, table = np.random.default_rng(12), make_table(12, 1500, (2, 3, 8, 20))
    table["size"] = random.lognormal(size=1500)
    outcome, lists = NOISES[noise](random, 1500), 0
    for run in range(runs):
        direction = ["high", "low", "both"][run % 3]
        result = oclfim.subgroups(table, outcome=random.permutation(outcome), direction=direction, max_length=3)
        lists += bool(len(result))
        assert len(result) or "nothing stands out from chance" in str(result)
    assert lists <= 0.05 * runs


def test_the_p_value_of_a_rate_is_fishers_and_is_adjusted_for_its_length():
    table = even_table(13, 400, (2, 3, 4))
    outcome = planted(table, 13, False, ("a=0", "b=1"), base=0.2)
    descriptions = {1: 9, 2: 9 + 26, 3: 9 + 26 + 24}  # of up to each length
    for direction, side in (("high", "greater"), ("low", "less")):
        for found in oclfim.subgroups(table, outcome=outcome, unfiltered=True, direction=direction, best=59):
            inside = [found.positives, found.count - found.positives]
            outside = [outcome.sum() - inside[0], (~outcome).sum() - inside[1]]
            assert found.p_value == pytest.approx(stats.fisher_exact([inside, outside], side).pvalue)
            length = len(found.items)
            assert found.adjusted_p_value == pytest.approx(
                min(1, found.p_value * length * (length + 1) * descriptions[length])
            )
            assert found.interval == pytest.approx(
                stats.binomtest(found.positives, found.count).proportion_ci(method="wilson"), abs=1e-6
            )


@pytest.mark.parametrize("noise", ["normal", "long tail", "mostly zero"])
def test_the_p_value_of_a_mean_is_no_lower_than_shuffling_gives(noise):
    random, table = np.random.default_rng(14), make_table(14, 300)
    outcome = NOISES[noise](random, 300)
    sums = np.cumsum(random.permuted(np.tile(outcome, (4000, 1)), axis=1), axis=1)
    for found in oclfim.subgroups(table, outcome=outcome, unfiltered=True):
        as_high = np.count_nonzero(sums[:, found.count - 1] >= found.mean * found.count * (1 - 1e-12))
        assert stats.binomtest(as_high, 4000, found.p_value, "greater").pvalue > 1e-4
        assert found.p_value < 1 and found.interval[0] < found.mean < found.interval[1]


@pytest.mark.parametrize("numeric", [False, True])
def test_weights_and_the_shape_of_the_job_change_nothing(numeric):
    table = even_table(15, 3000, SIZES[:6])
    outcome = planted(table, 15, numeric, ("a=0", "c=2"), ("b=1", "d=3"))
    weights = np.random.default_rng(15).integers(0, 4, 3000)
    repeated = oclfim.subgroups(table.loc[table.index.repeat(weights)], outcome=outcome.repeat(weights))
    assert len(repeated) >= 2
    for tuning in ("", "chunk_width=512,resident=0,block_bytes=8192", "profile=gpu,copy=1"):
        assert list(oclfim.subgroups(table, outcome=outcome, weights=weights, tuning=tuning, devices="all")) == list(
            repeated
        )


@pytest.mark.parametrize("numeric", [False, True])
def test_a_weak_cause_is_not_hidden_behind_mixtures_of_it_with_a_strong_one(numeric):
    table = even_table(16, 60_000, (3, 3, 3, 3, 2))
    random, strong, weak = np.random.default_rng(16), meeting(table, "a=0", "b=0"), meeting(table, "c=0", "d=0")
    outcome = 0.02 + 0.6 * strong + 0.15 * weak
    outcome = random.normal(outcome, 0.2) if numeric else random.random(60_000) < outcome
    assert listed(table, outcome) == [("a=0", "b=0"), ("c=0", "d=0")]


@pytest.mark.parametrize("numeric", [False, True])
def test_a_search_with_coarse_ranges_still_ends_at_the_fine_edge(numeric, monkeypatch):
    monkeypatch.setattr("oclfim.discovery.reach.QUICK_WORK", 1e6)
    table = even_table(17, 20_000, SIZES[:4])
    table["share"] = np.random.default_rng(17).random(20_000)
    outcome = planted(table.assign(z=1 * (table["share"] >= 0.6)), 17, numeric, ("a=0", "b=1", "z=1"))
    result = oclfim.subgroups(table, outcome=outcome)
    assert [found.items for found in result] == [("a=0", "b=1", "share>=0.6")]
    assert "up to 3 items, with coarse ranges beyond 2," in str(result.summary)
