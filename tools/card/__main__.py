"""Write one of the tables in docs/devices.md. The exit status is 1 if any step failed."""

import argparse
import dataclasses
import sys
from pathlib import Path

from oclfim.core.errors import DeviceError
from oclfim.device.shape import GPU
from oclfim.diagnostics.variants import variants
from tools.bench.process import BenchmarkError
from tools.bench.results import Row
from tools.card import compilers, page
from tools.card.trial import ROOT, trial

AMD = ("AMD vector registers", "scalar registers", "spills", "scratch bytes", "local bytes")
COLUMNS = (*AMD, "NVIDIA registers", "spilled bytes", "widest load, bits", "Intel spilled bytes")


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/gpu", description="Check, test and time oclfim on this machine's GPUs, and add the row to the docs."
    )
    add = parser.add_argument
    add("tests", nargs="*", metavar="TEST", help="arguments for pytest, after -- (default: the tests of kernels)")
    add("--cpu", action="store_true", help="let the CPU stand in if there is no GPU")
    add(
        "--size",
        type=float,
        default=1.0,
        metavar="N",
        help="multiply the benchmark's inputs by this, for a quick trial",
    )
    add("--page", type=Path, default=ROOT / "docs" / "devices.md", metavar="FILE", help="default: docs/devices.md")
    add("--registers", action="store_true", help="instead, write what each kernel needs of each maker's GPU")
    options = parser.parse_args(arguments)
    if not options.size > 0:
        parser.error("--size must be above 0")
    return options


def register_rows() -> list[Row]:
    """The most that each kernel needs, over its variants."""
    most: dict[str, tuple[int, ...]] = {}
    for variant in variants(GPU):
        nvidia, intel = compilers.nvidia_needs(variant), compilers.intel_spills(variant)
        for kernel, needs in compilers.amd_needs(variant).items():
            name = f"{variant.program}.{kernel}"
            figures = *dataclasses.astuple(needs), *nvidia[kernel], intel.get(kernel, 0)
            most[name] = tuple(map(max, figures, most.get(name, figures)))
    return [Row(name, dict(zip(COLUMNS, figures, strict=True))) for name, figures in most.items()]


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    try:
        if options.registers:
            print(page.write(options.page, "registers", "kernel", register_rows(), keep_others=False), end="")
            return 0
        page.place(options.page, "trials")  # fail now, and not after the trial
        row, passed = trial(options.cpu, options.size, options.tests)
        print(page.write(options.page, "trials", "device", [row], keep_others=True), end="")
        return int(not passed)
    except KeyboardInterrupt:
        return 130
    except (BenchmarkError, compilers.CompilerError, DeviceError, OSError) as error:
        print(f"gpu: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
