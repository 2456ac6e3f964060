"""--memory holds for each reader. A run that does not fit is refused before it passes the budget."""

import json
import sys

import numpy as np
import pytest

import oclfim
from oclfim.read import ReadOptions, read
from oclfim.runtime.budget import Budget
from oclfim.runtime.job import Resources, open_job
from tests.harness import python
from tests.read.reading import saved
from tests.read.test_tables import as_xlsx, stream

BUDGET_MIB = 256
WITH_PEAK = """
import sys
from oclfim import cli
status = cli.run(sys.argv[1:])
print(status, int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) >> 10)
"""


def wide(columns, rows):
    text = np.full((rows, columns, 2), ord(","), np.uint8)
    text[:, :, 0], text[:, -1, 1] = ord("0") + (np.random.default_rng(0).random((rows, columns)) < 0.01), ord("\n")
    return ",".join(map("c{}".format, range(columns))).encode() + b"\n" + text.tobytes()


LONG = ["--id-column", "order", "--item-column", "item"]
INPUTS = {
    "1,000 columns": (lambda: wide(1000, 4000), []),
    "a condition": (
        lambda: "order,item,n\n" + "".join(f"{n % 9000},{n % 70},{n % 5}\n" for n in range(200_000)),
        [*LONG, "--where", "n > 0"],
    ),
    "50,000 columns": (lambda: wide(50_000, 100), []),
    "one JSON list": (lambda: json.dumps([{"order": n % 9000, "item": n % 70} for n in range(500_000)]), LONG),
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "name", [*list(INPUTS)[:2], *(pytest.param(name, marks=pytest.mark.thorough) for name in list(INPUTS)[2:])]
)
@pytest.mark.usefixtures("compiled")
def test_a_table_is_read_within_the_budget(name, tmp_path):
    make, options = INPUTS[name]
    question = ["--min-support", "3%", "--max-length", 1, "--count"]
    child = python(WITH_PEAK, "mine", saved(tmp_path, make()), *options, *question, "--memory", f"{BUDGET_MIB}M")
    output, errors = child.communicate()
    status, peak = map(int, output.split()[-2:])
    assert (status, peak <= BUDGET_MIB) == (0, True), (peak, errors)


def test_a_sheet_that_does_not_fit_is_refused_before_it_is_loaded():
    content = as_xlsx([[str(number), "nut"] for number in range(5000)])
    with open_job(Resources()) as job, pytest.raises(oclfim.LimitError, match=r"read whole.*save the sheet as CSV"):
        job.budget = Budget(2 << 20)
        list(read(stream(content), ReadOptions(layout="long"), job).batches)
