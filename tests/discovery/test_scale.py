"""Data that is larger than memory, and ranks, give the answer of a plain run."""

import json
import sys

import pytest

import oclfim
from tests.discovery.test_command import requests
from tests.runtime import test_mpi
from tests.runtime.test_memory import MIB, peak_of
from tests.runtime.test_mpi import mpiexec  # noqa: F401

QUESTIONS = [
    {"source": "all.csv", "outcome": "status=500"},
    {"source": "all.csv", "outcome": "latency", "direction": "both"},
    {"source": "part{rank}.csv", "outcome": "latency", "unfiltered": True, "max_length": 2},
    {"source": "part{rank}.csv", "outcome_where": "status >= 500"},
    {"source": "failed.csv", "against": "all.csv"},
    {"source": "baskets.dat", "outcome": "9"},
    {"store": "store", "group": "500"},
]


def answers(mpi):
    for question in QUESTIONS:
        whole = {name: "all.csv" if "{rank}" in str(value) and not mpi else value for name, value in question.items()}
        yield [[*own.items, own.count, own.level, own.p_value] for own in oclfim.subgroups(**whole, mpi=mpi)]


@test_mpi.pytestmark
def test_ranks_give_the_answer_of_one_process(mpiexec, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    table = requests()
    for name, part in {
        "all": table,
        "part0": table[:900],
        "part1": table[900:],
        "failed": table.query("status > 200"),
    }.items():
        part.to_csv(f"{name}.csv", index=False)
    (tmp_path / "baskets.dat").write_text("1 2 9\n1 3\n2 3\n" * 40)
    oclfim.build(
        table[["os", "version", "status"]],
        store="store",
        group_by="status",
        tuning="chunk_width=512",
        layout="categorical",
    )
    alone = list(answers(mpi=False))
    done = mpiexec(2, "tests.discovery.test_scale")
    assert done.returncode == 0, done.stderr
    assert all(alone) and [json.loads((tmp_path / name).read_text()) for name in ("0.json", "1.json")] == [alone] * 2


@pytest.mark.thorough
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("outcome", ["status=500", "latency"])
def test_a_table_larger_than_the_budget_is_searched_within_it(outcome, tmp_path):
    path, block = tmp_path / "large.csv", requests(100_000).drop(columns="id")
    block = block.assign(
        **{f"copy{number}": block["os"].sample(frac=1, random_state=number).to_numpy() for number in range(8)}
    )
    path.write_text(block.to_csv(index=False) + block.to_csv(index=False, header=False) * 59)
    question = "subgroups", path, "--outcome", outcome, "--max-length", "2", "--format", "csv", "--devices", "0"
    _, plain = peak_of(*question)
    peak, printed = peak_of(*question, "--memory", "320M", "--temp-dir", tmp_path)
    assert printed == plain and "version=4.2" in printed
    assert peak < 320 * MIB < path.stat().st_size


if __name__ == "__main__":
    from mpi4py import MPI

    with open(f"{MPI.COMM_WORLD.rank}.json", "w") as file:
        json.dump(list(answers(mpi=True)), file)
