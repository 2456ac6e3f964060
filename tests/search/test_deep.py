"""The deep search where its rows change form: squeezed by weight, merged, and searched for witnesses."""

import itertools
import random

import pytest

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.search.deep import merge
from oclfim.search.deep.gather import Projections
from oclfim.search.merging import base
from oclfim.search.query import TARGETS
from tests.oracle import answer, as_dict, fimi_text
from tests.search.test_oracle import SHAPES, check

WEIGHTS = {"none": [1], "few": [1] * 200 + [2], "many": [0, 1, 2, 5, 77, 1000], "wide": [1, 3, 1 << 31, 1 << 40]}


def dense_case(weights, seed=5):
    """Thirteen items whose frames are squeezed and end in leaves. Some imply others, and two exclude each other."""
    rng = random.Random(seed)
    kinds = [{item for item in range(12) if rng.random() < 0.8} for _ in range(60)]
    kinds = [kind | ({3} if {1, 2} <= kind else set()) | (set() if 4 in kind else {12}) for kind in kinds]
    baskets = [list(range(12))] * 900 + rng.choices(list(map(sorted, kinds)), k=3000) + [[0], [5], [12]] * 100
    rng.shuffle(baskets)
    drawn = rng.choices(WEIGHTS[weights], k=len(baskets))
    return baskets, drawn, sum(drawn)


@pytest.fixture
def replaced(monkeypatch):
    """The old and the new width of each projection whose rows are replaced. Stores are not merged before them."""
    monkeypatch.setattr(base, "SLAB_BYTES", 0)
    widths, replace = [], Projections.replace

    def noting(batch, projection, rows, shifts):
        widths.append((int(batch.widths[projection]), len(shifts)))
        replace(batch, projection, rows, shifts)

    monkeypatch.setattr(Projections, "replace", noting)
    return widths


def builds(shapes, weights):
    """Every shape, kind of weights and target, with and without checks. Each build takes seconds, so few always run."""
    for case in itertools.product(shapes, weights, TARGETS, (False, True)):
        shape, weight, target, checked = case
        is_rare = weight == "wide" and (shape, target) not in (("cpu", "closed"), ("gpu", "all"))
        yield pytest.param(*case, marks=[pytest.mark.thorough] * (checked or is_rare))


@pytest.mark.parametrize(("shape", "weights", "target", "checked"), list(builds(SHAPES, WEIGHTS)))
def test_squeezed_rows_keep_their_weights(shape, weights, checked, target):
    baskets, drawn, total = dense_case(weights)
    tuning = Tuning(**SHAPES[shape], checked=checked, launch_work=3000)
    check(baskets, total * 3 // 10, {"target": target}, method="deep", weights=drawn, tuning=tuning)


@pytest.mark.parametrize(("shape", "weights", "target", "checked"), list(builds(["cpu"], ["none", "many", "wide"])))
def test_merged_transactions_give_the_same_answer(replaced, shape, weights, target, checked):
    baskets, drawn, total = dense_case(weights, seed=6)
    tuning = Tuning(**SHAPES[shape], checked=checked, merge="always", chunk_width=1024, launch_work=3000)
    check(baskets, total // 20, {"target": target}, method="deep", weights=drawn, devices="all", tuning=tuning)
    assert any(2 * new < old for old, new in replaced)


@pytest.mark.parametrize("target", ["all", "closed"])
def test_transactions_that_differ_only_past_the_64th_row_stay_apart(replaced, target):
    rng = random.Random(2)
    kinds = [[0, *rng.sample(range(1, 150), 3)] for _ in range(300)]
    baskets = rng.choices(kinds, k=9000) + [[item] for item in range(1, 150)]
    weights = [1] * 9000 + [10_000] * 149  # item 0 is the rarest, so the others are its members
    check(baskets, 10, {"target": target}, method="deep", weights=weights, tuning=Tuning(profile="cpu", merge="always"))
    assert any(2 * new < old for old, new in replaced)


@pytest.mark.parametrize("repeats", [True, False])
def test_a_search_merges_between_launches_and_only_what_repeats(monkeypatch, replaced, repeats):
    monkeypatch.setattr(merge, "TOUCHES_PER_TRANSACTION", 0)
    monkeypatch.setattr(merge, "TOUCHES_PER_PART", 1e-3)
    rng = random.Random(3)
    kinds = [[item for item in range(40) if rng.random() < 0.5] for _ in range(100 if repeats else 20_000)]
    baskets = rng.choices(kinds, k=20_000) if repeats else kinds
    options = {"min_count": 2400, "method": "deep", "count": True}
    unmerged = oclfim.mine(baskets, tuning=Tuning(profile="cpu", merge="never"), **options)
    assert not replaced
    assert oclfim.mine(baskets, tuning=Tuning(profile="cpu", launch_work=3000), **options) == unmerged
    assert len(replaced) > 30 if repeats else len(replaced) < 15  # projections with few members repeat in any data


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
def test_appends_may_bring_light_transactions_after_heavy_ones(tmp_path, replaced, shape):
    baskets, drawn, total = dense_case("many")
    for first in range(0, len(baskets), 1400):
        (tmp_path / "day.dat").write_text(fimi_text(baskets[first : first + 1400]))
        oclfim.build(tmp_path / "day.dat", store=tmp_path / "s", weights=drawn[first : first + 1400], append=first > 0)
    how = {"store": tmp_path / "s", "weights": drawn, "tuning": Tuning(**SHAPES[shape], merge="never")}
    check(baskets, total * 3 // 10, {}, method="deep", **how)
    assert replaced


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
def test_a_generator_needs_its_rarest_item_too(shape):
    """Only transactions outside item 0's projection show that 1 and 2 together imply it, and 1 and 3 do not."""
    baskets = [[0, 1, 2, 3], [0, 1, 2], [0, 1, 3], [0, 2, 3], [0]] * 2 + [[1], [2], [3]] * 400 + [[1, 3]]
    options = {"min_count": 2, "target": "generators", "method": "deep"}
    found = oclfim.mine(baskets, tuning=Tuning(**SHAPES[shape], chunk_width=512), **options)
    assert as_dict(found) == answer(baskets, 2, target="generators")
    assert frozenset({0, 1, 3}) in as_dict(found)
    assert frozenset({0, 1, 2}) not in as_dict(found)


def test_generators_may_be_longer_than_64_items():
    """Each transaction lacks one of 70 items, so every itemset has a count of its own."""
    baskets = [[item for item in range(70) if item != lacking] for lacking in range(70)] + [list(range(70))]
    counted = oclfim.mine(baskets, min_count=1, target="generators", min_length=68, method="deep", count=True)
    assert counted == {68: 2415, 69: 70, 70: 1}


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
@pytest.mark.parametrize("target", ["closed", "maximal", "generators"])
def test_a_wide_frame_of_perfect_extensions(shape, target):
    baskets, tuning = [range(70)] * 3 + [range(69), [70]], Tuning(**SHAPES[shape])
    closed = {frozenset(range(69)): 4, frozenset(range(70)): 3}
    singles = {frozenset([item]): 3 if item == 69 else 4 for item in range(70)}
    expected = {"closed": closed, "maximal": {frozenset(range(70)): 3}, "generators": singles}[target]
    assert as_dict(oclfim.mine(baskets, min_count=3, target=target, method="deep", tuning=tuning)) == expected


@pytest.mark.parametrize(("shape", "weights", "target", "checked"), list(builds(["cpu"], ["none", "many", "wide"])))
def test_wide_frames_of_sparse_data(shape, weights, checked, target):
    """Unsorted, the item in every transaction is the last prefix. Two members share more than a byte can count."""
    rng = random.Random(8)
    baskets = [[0, *rng.sample(range(3, 150), 4), *[1, 2] * (rng.random() < 0.1)] for _ in range(3000)]
    drawn = rng.choices(WEIGHTS[weights], k=len(baskets))
    tuning = Tuning(**SHAPES[shape], checked=checked, launch_work=20_000, sort_items=False)
    baskets = [[150 - item for item in basket] for basket in baskets]
    check(baskets, 2 * max(drawn), {"target": target}, method="deep", weights=drawn, tuning=tuning)


@pytest.mark.parametrize("weights", ["none", "wide"])
@pytest.mark.parametrize(("target", "min_count"), [("closed", 2), ("maximal", 2), ("maximal", 40)])
def test_the_commonest_items_lose_only_guards_that_cover_nothing(weights, target, min_count):
    """Item 9 is in exactly the transactions that hold the four commonest, so it is as rare as a guard may be."""
    rng = random.Random(4)
    baskets = [[item for item in range(4) if rng.random() < 0.4] + [rng.randrange(10, 200)] for _ in range(900)]
    baskets = [basket + [9] * (len(basket) == 5) for basket in baskets]
    drawn = rng.choices(WEIGHTS[weights], k=len(baskets))
    check(baskets, min_count * max(drawn), {"target": target}, weights=drawn, tuning=Tuning(block_bytes=5000))
