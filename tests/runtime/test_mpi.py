"""Under a real MPI, ranks give the answer of one process, and fail together."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest

import oclfim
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
        program = [sys.executable, "-m", *map(str, arguments)]
        # The last rank stands for a node with an older CPU, on which NumPy sorts in another way.
        older = ["-n", "1", "env", "NPY_DISABLE_CPU_FEATURES=X86_V3 X86_V4 AVX512_ICL AVX512_SPR", *program]
        command = ["mpiexec", *(["-n", str(ranks - 1), *program, ":"] if ranks > 1 else []), *older]
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, cwd=tmp_path, env=os.environ | SETTINGS, timeout=300
        )

    return run


@pytest.mark.parametrize("ranks", [2, *(pytest.param(ranks, marks=pytest.mark.thorough) for ranks in (1, 3))])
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
        ("own{rank}.dat", "own0.dat: the output would replace this input"),
    ],
)
def test_a_failed_rank_ends_the_job_and_leaves_the_older_output(mpiexec, tmp_path, source, message):
    (tmp_path / "bad.dat").write_bytes(b"1 2\n" * 40_000 + b"\xff\n")
    for name in ("lone0.dat", "part0.dat", "part1.dat", "part2.dat", "own0.dat", "own1.dat"):
        (tmp_path / name).write_text("1 2\n")
    before = sorted(tmp_path.iterdir())
    done = mpiexec(2, "oclfim", "mine", "--mpi", source, "--min-count", 1, "-o", "own0.dat")
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert sorted(tmp_path.iterdir()) == before
    assert (tmp_path / "own0.dat").read_text() == "1 2\n"


def test_a_failed_rank_removes_a_partial_file_that_has_a_name(mpiexec, tmp_path):
    (tmp_path / "lone0.dat").write_text("1 2\n")
    (tmp_path / ".out.dat.0123abcd.part").write_text("as the first rank leaves it on NFS")
    assert mpiexec(2, "oclfim", "mine", "--mpi", "lone{rank}.dat", "--min-count", 1, "-o", "out.dat").returncode == 2
    assert [path.name for path in tmp_path.iterdir()] == ["lone0.dat"]


def test_stores_that_chose_their_own_spellings_are_refused(mpiexec, tmp_path):
    for rank, label in enumerate(["Tea", "tea"]):
        oclfim.build([[label]], store=tmp_path / f"store{rank}", ignore_case=True)
    done = mpiexec(2, "oclfim", "mine", "--mpi", "--store", "store{rank}", "--min-count", 2)
    assert (done.returncode, done.stdout) == (2, "")
    assert "built with --ignore-case" in done.stderr
