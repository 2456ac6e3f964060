"""Rules under a real MPI, and outputs that have a part for each rank."""

import pytest

import oclfim
from tests.harness import FIRST
from tests.oracle import fimi_text
from tests.runtime.test_mpi import mpiexec, pytestmark  # noqa: F401


def test_ranks_give_the_rules_of_one_process_whole_or_in_parts(mpiexec, tmp_path):  # noqa: F811
    (tmp_path / "in.dat").write_text(fimi_text(FIRST))
    done = mpiexec(2, "tests.api.ranked", tmp_path)
    assert (done.returncode, done.stdout.count("agreed")) == (0, 2), done.stderr


@pytest.mark.parametrize("function", [oclfim.mine, oclfim.rules])
def test_parts_need_ranks(tmp_path, function):
    with pytest.raises(oclfim.UsageError, match="--mpi"):
        function(FIRST, min_count=5, output=tmp_path / "part{rank}.csv")
