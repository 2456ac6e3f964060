"""Mesa's rusticl is a real GPU driver stack, and through llvmpipe it runs here. It also cuts long loops short."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import ROOT, python

VENDORS = Path(sys.prefix, "rusticl", "vendors")  # where tools/test puts the driver
pytestmark = pytest.mark.skipif(not (VENDORS / "rusticl.icd").exists(), reason="rusticl is not installed")
RUSTICL = {"OCL_ICD_VENDORS": VENDORS, "LP_CL": 1, "RUSTICL_ENABLE": "llvmpipe", "RUSTICL_DEVICE_TYPE": "gpu"}
ORACLE_TESTS = "all_itemsets_match or (targets_and_constraints and deep)"

CUT_SHORT = """
import oclfim
from oclfim.device import Queue, open_devices
[device] = open_devices()
queue = Queue(device)
done = queue.zeros(1, "u4")
for turns in (1000, 100_000):
    queue.run(device.kernel("device/probe", "loop"), 1, turns, done)
    try:
        print(queue.get(done)[0])
    except oclfim.DeviceError as error:
        print(error)
"""


def test_the_oracle_tests_pass(request):
    """llvmpipe takes seconds to load each variant of a kernel, so the default is a few cases of each method."""
    chosen = [] if request.config.getoption("--thorough") else ["-k", ORACLE_TESTS, "--hypothesis-profile=few"]
    command = [sys.executable, "-m", "pytest", "-q", "-x", "--on-gpus", "tests/search/test_oracle.py", *chosen]
    environment = os.environ | {name: str(value) for name, value in RUSTICL.items()}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]


def test_a_kernel_that_is_cut_short_gives_an_error_and_no_result():
    with python(CUT_SHORT, env=RUSTICL) as child:
        whole, cut = child.communicate()[0].decode().splitlines()
    assert whole == "1000"
    assert "cut a kernel's loops short" in cut


@pytest.mark.parametrize(
    "job",
    [
        "mine chess.dat --min-count 2800 --count",
        "mine chess.dat --min-count 2500",
        "mine retail.dat --min-support 0.1%",
        "rules chess.dat --min-count 3000 --min-confidence 0.99 --format csv",
    ],
)
def test_public_data_gives_what_it_gives_on_the_cpu(shell, datasets, job):
    command, name, *options = job.split()
    here, there = (shell(command, datasets / name, *options, env=env).stdout.splitlines() for env in ({}, RUSTICL))
    assert len(here) > 5
    assert sorted(there) == sorted(here)
