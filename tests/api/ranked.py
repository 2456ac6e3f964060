"""Run by every rank of test_ranks.py: rules, and outputs in parts, are those of one process."""

import sys
from pathlib import Path

from mpi4py import MPI

import oclfim
from oclfim.association import sourcing
from oclfim.core.tuning import Tuning
from tests.harness import FIRST

folder, comm = Path(sys.argv[1]), MPI.COMM_WORLD
source, tuning = folder / "in.dat", Tuning(block_bytes=4000)
sourcing.QUICKLY_TABLED = 0


def lines(*names):
    comm.barrier()
    found = sorted(line for name in names for line in (folder / name).read_text().splitlines())
    comm.barrier()
    return found


for function, options in [
    (oclfim.mine, {}),
    (oclfim.rules, {"min_confidence": 0.2}),
    (oclfim.rules, {"target": "closed", "drop_redundant": True}),
    (oclfim.rules, {"consequent": FIRST[0][0], "max_fdr": 0.9}),
]:
    options |= {"min_count": 8, "tuning": tuning}
    alone = function(source, **options)
    assert list(function(source, mpi=True, **options)) == list(alone)
    assert function(source, mpi=True, count=True, **options).total == len(alone)
    alone.save(folder / f"alone{comm.rank}.dat")
    function(source, mpi=True, output=folder / "whole.dat", **options)
    summary = function(source, mpi=True, output=folder / "part{rank}.dat", **options)
    assert getattr(summary, "rules", summary.itemsets) == len(alone)
    assert lines("part0.dat", "part1.dat") == lines("whole.dat") == lines("alone0.dat")
print("agreed")
