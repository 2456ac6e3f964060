"""`oclfim devices`."""

from collections.abc import Sequence

from oclfim.cli.parser import Parser
from oclfim.device import list_devices
from oclfim.device.discover import install_advice
from oclfim.errors import DeviceError
from oclfim.memory import format_size


def devices(arguments: Sequence[str]) -> None:
    Parser("devices", "[options]").options(arguments)
    reports = list_devices()
    for report in reports:
        verdict = f"FAILED: {report.problem}" if report.problem else f"ok, {report.terabits_per_second:.2f} Tbit/s"
        size = f"{report.compute_units} compute units, {format_size(report.memory)}"
        about = f"{report.index}  {report.kind}  {report.name} ({report.platform}; {size})"
        print(f"{about}  self-test {verdict}", flush=True)  # a failing command's buffered output is dropped
    if all(report.problem for report in reports):
        raise DeviceError(f"no working OpenCL device was found.\n{install_advice()}")
