"""Every kernel runs on Oclgrind's simulated device with no race, bad access or use of uninitialised data."""

import contextlib
import os
import re
import shutil
import subprocess
import sys

import pytest

from oclfim.device.shape import GPU
from tests.harness import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("oclgrind"), reason="oclgrind is not installed")

SMALL_GPU = ["--local-mem-size", 32 << 10, "--max-wgsize", 256, "--global-mem-size", 48 << 20]
# The source as written: Oclgrind lacks intrinsics that LLVM's optimiser and inliner produce.
AS_WRITTEN = ["--build-options", "-O0 -Dalways_inline=unused", "--num-threads", 1, "--check-api", "--max-errors", 5]
# Oclgrind's device is a GPU with its own memory, so every run takes the copy path.
RUNS = {
    "races": (["--data-races"], "gpu", GPU.group),
    "uninitialised data, in teams smaller than their work": (["--uninitialized"], "gpu", 4),
    "the bounds of the CPU profile": ([], "cpu", 1),
}
FAULTY = """
from tests.simulated import *
from pathlib import Path
adapt_to_oclgrind(64)
queue = Queue(open_devices(0)[0])
queue.run(queue.device.kernel(Path(sys.argv[1]), "faulty"), 1, queue.empty(64, "u4"))
queue.finish()
"""


def start(flags, arguments, cache):
    command = ["oclgrind", *SMALL_GPU, *AS_WRITTEN, *flags, sys.executable, *arguments]
    environment = os.environ | {"XDG_CACHE_HOME": str(cache), "PYOPENCL_NO_CACHE": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(list(map(str, command)), cwd=ROOT, env=environment, **pipes)


def output_of(child):
    """Oclgrind exits with 0 whatever it finds. Warnings are counted even when off; test_compilers.py checks them."""
    return re.sub(r"\d+ warnings? generated.\n", "", child.communicate(timeout=900)[0])


def test_every_kernel_gives_known_answers_and_draws_no_report(tmp_path):
    with contextlib.ExitStack() as stack:
        children = {}
        for name, (flags, profile, group) in RUNS.items():
            arguments = "-m", "tests.simulated", f"profile={profile},block_bytes=8192,work_bytes=200000", group
            children[name] = stack.enter_context(start(flags, arguments, tmp_path / str(group)))
            stack.callback(children[name].kill)
        for name, child in children.items():
            output = output_of(child)
            assert output == "finished\n", f"{name}:\n{output}"


@pytest.mark.parametrize(
    ("flags", "statement", "report"),
    [
        (["--data-races"], "values[WORK_ITEM] = values[0] + WORK_ITEM", "data race"),
        (["--uninitialized"], "if (values[WORK_ITEM]) values[WORK_ITEM] = 0", "uninitialized value"),
        ([], "values[WORK_ITEM + 1] = 0", "Invalid write"),
    ],
)
def test_the_same_settings_do_catch_a_fault(tmp_path, flags, statement, report):
    (tmp_path / "faulty.cl").write_text(
        f'#include "common/team.h"\nKERNEL faulty(__global uint *values) {{ {statement}; }}'
    )
    with start(flags, ["-c", FAULTY, tmp_path / "faulty.cl"], tmp_path) as child:
        assert report in output_of(child)
