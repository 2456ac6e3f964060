"""Check, test and time the devices that oclfim chooses by default."""

import collections
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from oclfim.device import list_devices, open_devices
from tools.bench import results
from tools.bench.process import BenchmarkError
from tools.bench.results import Figures, Row

ROOT = Path(__file__).parents[2]
# The others test the host, or need PoCL's two devices.
TESTS = (
    "tests/search/test_oracle.py",
    "tests/association/test_rules.py",
    "tests/write/test_formats.py",
    "tests/search/test_public_data.py",
)
CASES = ("pairs", "Q-Scale 10000")


def trial(allow_cpu: bool, size: float, tests: Sequence[str]) -> tuple[Row, bool]:
    """The row for the docs, and whether every step passed. A step that fails shows in the row."""
    devices, listed = open_devices(), list_devices()
    reports = [listed[device.index] for device in devices]
    if not (on_gpus := reports[0].kind == "gpu") and not allow_cpu:
        raise BenchmarkError("no GPU works here; see `oclfim devices`. Pass --cpu to let the CPU stand in.")
    passed = {
        "checks": _passes("oclfim", "devices", "--check"),
        "tests": _passes("pytest", *["--on-gpus"] * on_gpus, *(tests or TESTS)),
    }
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "results.json")
        choice = ["--no-written", *(f"--cases={case}" for case in CASES)] + ["--devices=gpu"] * on_gpus
        passed["benchmark"] = _passes(
            "tools.bench", "run", "kernels", "main", *choice, f"--size={size}", f"--results={saved}"
        )
        rows = results.load(saved) if saved.exists() else []

    names = collections.Counter(report.name for report in reports)
    title = ", ".join(name if number == 1 else f"{number} x {name}" for name, number in names.items())
    figures: Figures = {"driver": f"{reports[0].platform} {devices[0].context.devices[0].driver_version}"}
    figures |= {step: "passed" if good else "FAILED" for step, good in passed.items()}
    figures["conditions"] = "; ".join(
        [results.machine(), *[f"size {size:g}"] * (size != 1), *["chosen tests"] * bool(tests)]
    )
    popcount = statistics.mean(report.terabits_per_second for report in reports)
    return Row(title, figures | _speeds(rows, popcount)), all(passed.values())


def _passes(module: str, *arguments: str) -> bool:
    return subprocess.run([sys.executable, "-m", module, *arguments], cwd=ROOT, stdout=sys.stderr).returncode == 0


def _speeds(rows: Sequence[Row], popcount: float) -> Figures:
    """Kernel times add up over devices, so both rates are those of one device."""
    pairs, job = (next((row.figures for row in rows if row.task == case), {}) for case in CASES)
    kernel = pairs.get("kernel Tbit/s")
    return {
        "popcount Tbit/s": popcount,
        "pairs Tbit/s": kernel,
        "pairs / popcount": float(kernel) / popcount if kernel else None,
        "Q-Scale s": job.get("oclfim s"),
        "fastest peer": job.get("fastest peer"),
        "peer / oclfim": job.get("ratio"),
    }
