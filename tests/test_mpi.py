"""Under a real MPI, ranks give the answer of one process, and fail together."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest

from tests.harness import FIRST, MIN_COUNT, ROOT, expected
from tests.oracle import fimi_text, parse_fimi

pytestmark = pytest.mark.skipif(
    not (shutil.which("mpiexec") and importlib.util.find_spec("mpi4py")), reason="needs mpiexec and mpi4py"
)
# For Open MPI: more ranks than cores, as any user, on this machine alone.
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^tcp,openib,ofi,uct",
    "PYTHONPATH": str(ROOT),
}


@pytest.fixture
def mpiexec(tmp_path):
    def run(ranks, *arguments, stdin=""):
        command = ["mpiexec", "-n", str(ranks), sys.executable, "-m", *map(str, arguments)]
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, cwd=tmp_path, env=os.environ | SETTINGS, timeout=300
        )

    return run


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_every_input_and_search_gives_the_answer_of_one_process(mpiexec, tmp_path, ranks):
    done = mpiexec(ranks, "tests.ranked", tmp_path)
    assert (done.returncode, done.stdout.count("agreed")) == (0, ranks), done.stderr


def test_a_pipe_gives_one_output_and_one_summary(mpiexec):
    done = mpiexec(2, "oclfim", "mine", "--mpi", "-", "--min-count", MIN_COUNT, stdin=fimi_text(FIRST))
    assert done.returncode == 0, done.stderr
    assert parse_fimi(done.stdout) == expected(FIRST)
    assert done.stderr.count(f"{len(FIRST):,} transactions") == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("bad.dat", "bad.dat, line 40001: byte 0xff"),  # in the last rank's part
        ("lone{rank}.dat", "lone1.dat: there is no such file"),
        ("part{rank}.dat", "part2.dat: no rank would read this part"),
    ],
)
def test_a_failed_rank_ends_the_job_and_leaves_the_older_output(mpiexec, tmp_path, source, message):
    (tmp_path / "bad.dat").write_bytes(b"1 2\n" * 40_000 + b"\xff\n")
    for name in ("lone0.dat", "part0.dat", "part1.dat", "part2.dat", "out.dat"):
        (tmp_path / name).write_text("1 2\n")
    before = sorted(tmp_path.iterdir())
    done = mpiexec(2, "oclfim", "mine", "--mpi", source, "--min-count", 1, "-o", "out.dat")
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert sorted(tmp_path.iterdir()) == before
    assert (tmp_path / "out.dat").read_text() == "1 2\n"
