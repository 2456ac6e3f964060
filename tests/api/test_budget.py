"""Every command keeps to a small --memory on inputs of awkward shapes: it ends within it, or is refused before."""

import re
import subprocess
import sys

import numpy as np
import pytest

from oclfim import cli
from tests.runtime.test_memory import MIB, WITH_PEAK

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
BUDGET = 256 * MIB


def many_labels(random):
    rows = (random.random((200_000, 6)) ** 3 * 400_000).astype(int)
    return (" ".join(f"word{item}" for item in row) for row in rows.tolist()), "in.dat --layout fimi", "--min-count 2"


def wide(random):
    rows = np.where(random.random((1500, 4000)) < 0.02, "1", "0").tolist()
    return map(",".join, [[f"c{column}" for column in range(4000)], *rows]), "in.csv", "--min-count 3"


def dense(random):
    rows = random.random((3000, 60)) < np.linspace(0.3, 0.95, 60)
    return (" ".join(map(str, np.flatnonzero(row))) for row in rows), "in.dat", "--min-support 25%"


def long_transactions(random):
    rows = [*random.integers(0, 200, (1000, 5)).tolist(), range(1500), range(1500)]
    return (" ".join(map(str, row)) for row in rows), "in.dat", "--min-count 2 --max-length 2"


def shuffled_long_table(random):
    rows = zip(
        random.integers(0, 400_000, 1_200_000).tolist(), (random.zipf(1.3, 1_200_000) % 5000).tolist(), strict=True
    )
    lines = ["order,product", *(f"customer-{order},sku-{product}" for order, product in rows)]
    return lines, "in.csv --id-column order --item-column product", "--min-count 5"


SHAPES = {shape.__name__: shape for shape in (many_labels, wide, dense, long_transactions, shuffled_long_table)}
JOBS = {
    "mine": "mine {input} {threshold} -o out.parquet",
    "mine sorted": "mine {input} {threshold} --sort -o out.csv",
    "rules": "rules {input} {threshold} --min-confidence 0.97 --max-consequent 1 -o out.csv",
    "best rules": "rules {input} {threshold} --max-consequent 1 --best 10 --by leverage -o out.xlsx",
    "rules of saved itemsets": "rules --itemsets itemsets.parquet --min-confidence 0.97 --max-consequent 1 --count",
    "report": "report {input} {threshold} --min-confidence 0.97 --max-consequent 1 -o out.html",
    "preview": "preview {input} {threshold} --seconds 0.5",
    "support": "support {input} --itemsets itemsets.parquet -o /dev/null",
    "recommend": "recommend {input} --rules rules.parquet -o out.parquet",
    "evaluate": "evaluate {input} --rules rules.parquet -o out.csv",
    "match": "match {input} --rules rules.parquet -o /dev/null",
    "build": "build {input} --store store",
    "subgroups": "subgroups {input} --against {file} --max-length 1",
}
HOLD_RESULTS = {"mine sorted", "best rules", "report"}  # these may be refused, as may any job that holds many labels
IN_EVERY_RUN = {("dense", "rules of saved itemsets"), ("dense", "match"), ("wide", "evaluate"), ("wide", "recommend")}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """For a shape: a folder with the input, its itemsets and some of its rules; and the words that name them."""
    made = {}

    def prepare(shape):
        if shape not in made:
            folder = tmp_path_factory.mktemp(shape)
            lines, source, threshold = SHAPES[shape](np.random.default_rng(1))
            file, *how_to_read = source.split()
            (folder / file).write_text("\n".join(lines) + "\n")
            mining = [str(folder / file), *how_to_read, *threshold.split()]
            assert cli.run(["mine", *mining, "-o", str(folder / "itemsets.parquet")]) == 0
            best = ["--max-consequent", "1", "--best", "5000", "--by", "support"]
            assert cli.run(["rules", *mining, *best, "-o", str(folder / "rules.parquet")]) == 0
            made[shape] = folder, {"input": source, "file": file, "threshold": threshold}
        return made[shape]

    return prepare


def test_every_command_that_reads_transactions_is_tried():
    assert {job.split()[0] for job in JOBS.values()} >= set(cli.COMMANDS) - {"info", "drop", "devices", "tune"}


@pytest.mark.parametrize(
    ("shape", "job"),
    [
        pytest.param(shape, job, marks=[] if (shape, job) in IN_EVERY_RUN else pytest.mark.thorough)
        for shape in SHAPES
        for job in JOBS
    ],
)
@pytest.mark.usefixtures("compiled")
def test_a_command_keeps_to_the_budget(prepared, shape, job):
    folder, words = prepared(shape)
    arguments = [*JOBS[job].format(**words).split(), "--devices", "0", "--memory", str(BUDGET)]
    command = [sys.executable, "-c", WITH_PEAK, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    refused = done.returncode == 2 and re.search(r"Raise (--memory|the threshold|a threshold)", done.stderr)
    assert done.returncode == 0 or (refused and (job in HOLD_RESULTS or shape == "many_labels")), done.stderr
    assert int(re.search(r"VmHWM:\s+(\d+)", done.stderr)[1]) * 1024 <= BUDGET
