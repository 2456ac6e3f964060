"""`oclfim devices` and `oclfim tune`."""

import platform
from collections.abc import Mapping, Sequence

import oclfim
from oclfim.cli.parser import Parser
from oclfim.core.errors import DeviceError
from oclfim.core.sizes import format_size
from oclfim.core.tuning import Tuning
from oclfim.device import DeviceReport, device_errors, list_devices, open_devices, programs
from oclfim.device.discover import install_advice
from oclfim.device.opencl import cl

SELF_TEST = "device/"  # whose kernels have run in a child process


def devices(name: str, arguments: Sequence[str]) -> None:
    parser = Parser(name)
    parser.usual.add_argument(
        "--check", action="store_true", help="run every kernel against known answers, on each device"
    )
    parser.usual.add_argument("--compile", action="store_true", help="build every kernel now, so that no job has to")
    options = parser.options(arguments)
    reports = list_devices()
    for report in reports:
        verdict = f"FAILED: {report.problem}" if report.problem else f"ok, {report.terabits_per_second:.2f} Tbit/s"
        size = f"{report.compute_units} compute units, {format_size(report.memory)}"
        about = f"{report.index}  {report.kind}  {report.name} ({report.platform}; {size})"
        print(f"{about}  self-test {verdict}", flush=True)  # a failing command's buffered output is dropped
    if all(report.problem for report in reports):
        raise DeviceError(f"no working OpenCL device was found.\n{install_advice()}")
    if options["compile"]:
        _compile()
    if options["check"]:
        _check(reports)


def _compile() -> None:
    from oclfim.diagnostics.variants import compile_all

    with device_errors():
        for device in open_devices("all"):
            print(f"device {device.index}: {len(list(compile_all(device)))} programs are compiled", flush=True)


def _check(reports: Sequence[DeviceReport]) -> None:
    from oclfim.diagnostics.check import checks  # imports the whole miner

    print(f"\noclfim {oclfim.__version__}, pyopencl {cl.VERSION_TEXT}, Python {platform.python_version()}")
    print(platform.platform(), flush=True)
    failed = [report.index for report in reports if report.problem]
    for index in [report.index for report in reports if not report.problem]:
        [device] = open_devices(index)
        print(f"\ndevice {index}: {device.description}", flush=True)
        for check in checks():
            problem = check.problem(index, Tuning())
            print(f"  {check.name:<40}{f'FAILED: {problem}' if problem else 'ok'}", flush=True)
            failed += [index] if problem else []
        kernels = {name for name in programs.kernel_names(device.shape.name) if not name.startswith(SELF_TEST)}
        print(f"  {len(kernels & device.kernels_built)} of {len(kernels)} kernels ran", flush=True)
        for program in sorted(device.fell_back):
            print(f"  {program} did not build with the CPU's own instructions, and ran without them", flush=True)
    if failed:
        raise DeviceError(
            f"device {', '.join(map(str, sorted(set(failed))))} failed. "
            "Choose another with --devices, and paste the report above into a bug."
        )


def tune(name: str, arguments: Sequence[str]) -> None:
    from oclfim.diagnostics.tune import Tuner

    parser = Parser(name)
    parser.usual.add_argument(
        "--devices", metavar="LIST", help="as for `oclfim mine` (default: every GPU, else the CPU)"
    )
    parser.usual.add_argument("--reset", action="store_true", help="go back to the default sizes, and time nothing")
    options = parser.options(arguments)
    with device_errors():
        for device in open_devices(options.get("devices"), Tuning(tuned=False)):
            tuner = Tuner(device.index, Tuning())
            print(f"device {device.index}: {device.name}\n  defaults: {_listed(tuner.defaults)}", flush=True)
            for trial in () if options["reset"] else tuner.trials():
                outcome = f"FAILED: {trial.problem}" if trial.problem else f"{trial.ratio:.2f} of the time"
                print(f"  {trial.name}={trial.value}: {outcome}{', clearly faster' * trial.wins}", flush=True)
            changed = tuner.save()
            print(f"  later jobs use {_listed(changed) or 'the defaults'}", flush=True)


def _listed(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in sizes.items())
