"""Nodes of 6 to 16 members, which a CPU finishes in a cube of their subsets, against brute force."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import oclfim
from oclfim.core.tuning import Tuning
from tests.oracle import as_dict
from tests.search.test_oracle import SHAPES, check

pytestmark = pytest.mark.parametrize("shape", ["cpu", "portable"])


def table(seed, items, kinds, density):
    """Rows of a few kinds, so that items imply each other in some of them."""
    rng = random.Random(seed)
    rows = [[item for item in range(items) if rng.random() < density] for _ in range(kinds)]
    return [*rng.choices(rows, k=1500), *([item] for item in range(items))]


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
@given(
    baskets=st.builds(table, st.integers(0, 999), st.integers(8, 13), st.sampled_from([5, 20, 60]), st.just(0.75)),
    share=st.sampled_from([0.002, 0.05, 0.2]),
    weights=st.sampled_from([None, [1, 2, 7, 1000]]),
    lengths=st.sampled_from([{}, {}, {"min_length": 3}, {"min_length": 8}, {"max_length": 9}]),
    tuning=st.sampled_from([{}, {"launch_work": 100}, {"block_bytes": 200_000}, {"sort_items": False}]),
)
def test_a_cube_gives_what_brute_force_does(shape, target, baskets, share, weights, lengths, tuning):
    drawn = weights and random.Random(0).choices(weights, k=len(baskets))
    min_count = max(1, int(share * (sum(drawn) if drawn else len(baskets))))
    how = {"method": "deep", "weights": drawn, "tuning": Tuning(**SHAPES[shape], **tuning)}
    check(baskets, min_count, {"target": target, **lengths}, **how)


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
def test_the_largest_cubes_lie_below_frames_that_were_squeezed(shape, target):
    """Too large for brute force, so the level-wise search is the oracle. The items' twins become guards."""
    baskets = [[*row, *(30 + item for item in row[:2] if item < 2)] for row in table(3, 21, 400, 0.8)]
    baskets += [list(range(21))] * 700
    options = {"min_count": 830, "target": target, "min_length": 1 if target == "maximal" else 9}
    found = oclfim.mine(baskets, method="deep", tuning=Tuning(**SHAPES[shape]), **options)
    assert len(found) > 1000
    assert as_dict(found) == as_dict(oclfim.mine(baskets, method="levelwise", **options))
