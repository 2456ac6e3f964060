"""Saved stores under a real MPI."""

import pandas as pd
import pytest

import oclfim
from oclfim.core.tuning import Tuning
from tests.harness import FIRST, LATER, MIN_COUNT, expected
from tests.oracle import parse_fimi
from tests.runtime.test_mpi import mpiexec, pytestmark  # noqa: F401

MINE = "oclfim", "mine", "--mpi", "--min-count", MIN_COUNT, "--format", "fimi", "--store"


def test_stores_whose_bins_have_other_edges_are_not_mined_as_one(mpiexec, tmp_path):  # noqa: F811
    for rank, ages in enumerate((range(20, 60), range(40, 80))):
        oclfim.build(pd.DataFrame({"age": ages}), layout="categorical", bins=2, store=tmp_path / f"store{rank}")
    done = mpiexec(2, *MINE, "store{rank}")
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert "the --bins edges of age are" in done.stderr


@pytest.mark.thorough
def test_ranks_mine_some_groups_of_their_stores_after_a_drop(mpiexec, tmp_path):  # noqa: F811
    rare = [[1000 + number] for number in range(9)]
    days = [{"gone": rare, "mon": FIRST, "wed": rare[:2]}, {"gone": rare, "tue": LATER}, {"wed": rare}]
    for rank, own in enumerate(days):
        for day, baskets in own.items():
            oclfim.build(
                baskets, store=tmp_path / f"store{rank}", append=True, group=day, tuning=Tuning(chunk_width=512)
            )
        oclfim.drop(tmp_path / f"store{rank}", "gone*")
    for store, ranks, right in (("store{rank}", 3, FIRST + LATER), ("store0", 2, FIRST)):
        done = mpiexec(ranks, *MINE, store, "--group", "mon..tue")
        assert done.returncode == 0, done.stderr
        assert parse_fimi(done.stdout) == expected(right)
