"""`unfiltered` gives what brute force gives."""

import numpy as np
import pandas as pd
import pytest

import oclfim
from tests.discovery.oracle import check_best, every_subgroup, make_table, masks_of
from tests.oracle import make_baskets

pytestmark = pytest.mark.filterwarnings("ignore::oclfim.NoteWarning")

QUALITIES = ["binomial", "wracc", "lift", "chi_squared"]
DIRECTIONS = ["high", "low", "both"]
TUNINGS = [
    "",
    "chunk_width=512,resident=0,work_bytes=70000,block_bytes=4096",
    "profile=gpu,copy=1,chunk_width=1024,tile_lanes=8",
]


def outcomes_for(table, seed, numeric):
    random = np.random.default_rng(seed)
    raised = ((table["a"] == "v0") & (table["b"] != "v1")).to_numpy(bool)
    if numeric:
        return random.lognormal(raised * 0.4, 1.0) - 0.5
    return (random.random(len(table)) < 0.2 + 0.2 * raised).astype(float)


def ask(kind, folder):
    """The arguments of a question about one kind of outcome, and the truth."""
    table = make_table(1, 300, blanks=0.05)
    outcomes = outcomes_for(table, 2, kind in ("column", "numbers"))
    if kind not in ("against", "groups", "basket"):
        outcomes[::17] = np.nan
    status = pd.Series(outcomes).map({1.0: "error", 0.0: "ok"})
    truth = every_subgroup(masks_of(table), outcomes)
    if kind in ("flags", "numbers"):
        return {"source": table, "outcome": outcomes}, truth
    if kind == "basket":
        masks = masks_of(table) | {"error": outcomes == 1}
        return {
            "source": [[item for item in masks if masks[item][row]] for row in range(300)],
            "outcome": "error",
        }, truth
    if kind == "against":
        for name, side in (("new.csv", 1), ("old.csv", 0)):
            table[outcomes == side].to_csv(folder / name, index=False)
        return {"source": folder / "new.csv", "against": folder / "old.csv"}, truth
    path = folder / "table.csv"
    table.assign(y={"column": outcomes, "condition": 200 + 300 * outcomes}.get(kind, status)).to_csv(path, index=False)
    if kind in ("store", "groups"):
        oclfim.build(
            path, store=folder / "store", layout="categorical", **{"group_by": "y"} if kind == "groups" else {}
        )
        return {
            "store": folder / "store",
            **({"group": "error"} if kind == "groups" else {"outcome": "y=error"}),
        }, truth
    named = {"item": {"outcome": "y=error"}, "column": {"outcome": "y"}, "condition": {"outcome_where": "y >= 500"}}
    return {"source": path, **named[kind]}, truth


@pytest.mark.parametrize(
    "kind", ["item", "condition", "column", "flags", "numbers", "basket", "against", "store", "groups"]
)
def test_every_measure_and_direction_for_each_kind_of_outcome(kind, tmp_path):
    arguments, truth = ask(kind, tmp_path)
    for number, by in enumerate(QUALITIES):
        for direction in DIRECTIONS:
            asked = {
                "by": by,
                "direction": direction,
                "best": [20, 3, 7, 40][number],
                "min_count": [1, 1, 4, 9][number],
            }
            check_best(oclfim.subgroups(**arguments, **asked, unfiltered=True), truth, **asked)


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize("numeric", [False, True])
def test_weights_ranges_and_rare_items_in_every_shape_of_job(numeric, tuning):
    random = np.random.default_rng(3)
    table = make_table(4, 2500, (2, 3, 4))
    table["age"] = np.where(random.random(2500) < 0.1, np.nan, random.integers(18, 80, 2500))
    table["user"] = np.where(random.random(2500) < 0.02, "u" + random.integers(0, 30, 2500).astype(str), "guest")
    table["shop"] = np.where((table["user"] != "guest"), "s" + table["user"].str[:2], "web")
    outcomes, weights = outcomes_for(table, 5, numeric), random.choice([0, 1, 1, 1, 2, 5], 2500)
    edges = {"age": [30, 45, 60]}
    truth = every_subgroup(masks_of(table, edges), outcomes, weights, 3)
    options = {"outcome": outcomes, "weights": weights, "bins": edges, "max_length": 3, "tuning": tuning}
    for asked in ({"best": 10_000, "direction": "both"}, {"by": "wracc"}, {"by": "chi_squared", "direction": "low"}):
        result = oclfim.subgroups(table, **options, **asked, unfiltered=True, devices="all")
        check_best(result, truth, **asked)


@pytest.mark.parametrize("seed", range(6))
def test_baskets_of_any_length(seed):
    baskets = make_baskets(seed, 150, 10, longest=7)
    random = np.random.default_rng(seed)
    outcomes = random.integers(-3, 9, 150) if seed % 2 else random.random(150) < 0.3
    asked = {"by": QUALITIES[seed % 4], "direction": DIRECTIONS[seed % 3], "min_count": 1 + seed // 2}
    result = oclfim.subgroups(baskets, outcome=outcomes, unfiltered=True, **asked)
    check_best(result, every_subgroup(masks_of(baskets), outcomes), **asked)


@pytest.mark.parametrize("scale, offset", [(1e-60, 0), (1e60, 0), (1, 1e6), (-1, 0)])
def test_numbers_of_any_size_keep_their_digits(scale, offset):
    table = make_table(6, 200)
    outcomes = offset + scale * np.round(outcomes_for(table, 7, True) * 64) / 64
    subgroups, _ = every_subgroup(masks_of(table), outcomes)
    for found in oclfim.subgroups(table, outcome=outcomes, unfiltered=True):
        assert found.mean == pytest.approx(subgroups[frozenset(found.items)][1], rel=1e-14, abs=0)


def test_huge_weights_are_counted_exactly():
    table = make_table(8, 100)
    weights = np.random.default_rng(9).integers(1, 1 << 36, 100)
    for outcomes in (outcomes_for(table, 9, False), np.round(outcomes_for(table, 9, True))):
        result = oclfim.subgroups(table, outcome=outcomes, weights=weights, unfiltered=True)
        check_best(result, every_subgroup(masks_of(table), outcomes, weights))


def test_of_equal_subgroups_the_shorter_and_then_the_larger_comes_first():
    baskets = [["a", "b", "hit"]] * 2 + [["c", "hit"]] * 3 + [["d"]] * 5
    found = oclfim.subgroups(baskets, outcome="hit", by="lift", unfiltered=True)
    assert [own.items for own in found] == [("c",), ("a",), ("b",), ("a", "b"), ("d",)]


# The qualities of the best ten that pysubgroup 0.9.0 gives on the mushrooms, whose columns are called 1 to 23.
PYSUBGROUP = [
    (
        {"outcome": "1=p", "max_length": 3},  # StandardQF(0.5)
        "0.301837716 0.300859844 0.276280303 0.276280303 0.27627799 0.271255437 0.271255437 0.271255437 0.271255437 "
        "0.27015748",
    ),
    (
        {"outcome": "1=p", "max_length": 3, "by": "wracc"},  # WRAccQF
        "0.19376765 0.192620003 0.182375542 0.182375542 0.18102959 0.152530412 0.152530412 0.150636091 0.150126025 "
        "0.146834358",
    ),
    (
        {"outcome": "1=p", "max_length": 2, "by": "chi_squared", "direction": "both"},  # ChiSquaredQF
        "5013.31396 5013.31396 4683.81094 4590.35595 4539.18301 4510.70681 4401.65989 4101.56416 3975.43547 3773.5973",
    ),
    ({"outcome": "22=y", "max_length": 2, "by": "lift", "min_count": 1200}, "0.289266371 " * 10),  # LiftQF
    (
        {"outcome": "rings", "max_length": 3},  # StandardQFNumeric(0.5), divided by the root of the total
        "0.237237798 0.237237798 0.226197365 0.226197365 0.226197365 0.226197365 0.225597425 0.225597425 0.225597425 "
        "0.225597425",
    ),
    (
        {"outcome": "rings", "max_length": 3, "by": "wracc"},  # StandardQFNumeric(1), divided by the total
        "0.0670871797 0.0667453583 0.066676994 0.0650362513 0.0650362513 0.0604805718 0.0604805718 0.0600703861 "
        "0.0600703861 0.0600703861",
    ),
]


@pytest.mark.parametrize("asked, qualities", PYSUBGROUP)
def test_mushrooms_give_what_pysubgroup_gives(asked, qualities, datasets):
    table = pd.read_csv(datasets / "agaricus-lepiota.data", names=[str(column) for column in range(1, 24)])
    if asked["outcome"] == "rings":
        table["rings"] = table.pop("19").map({"n": 0, "o": 1, "t": 2})
    result = oclfim.subgroups(table, unfiltered=True, best=10, **asked)
    own = [found.rate - result.summary.overall if asked.get("by") == "lift" else found.quality for found in result]
    assert own == pytest.approx(list(map(float, qualities.split())), rel=1e-8)
