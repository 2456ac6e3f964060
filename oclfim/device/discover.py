"""Find the OpenCL devices, and open those that a job asks for."""

import dataclasses
import functools
import json
import os
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from oclfim.core.errors import DeviceError, UsageError
from oclfim.core.options import one_of
from oclfim.core.tuning import Tuning
from oclfim.device import cache, programs, tuned
from oclfim.device.device import Device, Rates
from oclfim.device.opencl import cl
from oclfim.device.selftest import self_test
from oclfim.device.shape import GROUPS, SHAPES, Shape, host_instructions

_lock = threading.Lock()
_opened: dict[Any, Device] = {}


@dataclass(frozen=True)
class DeviceReport:
    index: int
    kind: str  # "gpu" or "cpu"
    name: str
    platform: str
    compute_units: int
    memory: int
    problem: str  # empty if the self-test passed
    terabits_per_second: float  # of AND and popcount


def list_devices() -> list[DeviceReport]:
    """Every OpenCL device on this machine, each with the result of a fresh self-test."""
    reports = []
    for index, handle in enumerate(_handles()):
        try:
            problem, rate = "", _open_tested(index, Tuning(), retest=True).rates.words * 64e-12
        except DeviceError as error:
            problem, rate = str(error), 0.0
        about = handle.name.strip(), handle.platform.name, handle.max_compute_units, handle.global_mem_size
        reports.append(DeviceReport(index, _kind(handle), *about, problem, rate))
    return reports


def open_devices(choice: Any = None, tuning: Tuning | None = None) -> list[Device]:
    """The devices that `--devices` names. By default: every working GPU, else the CPU."""
    tuning = tuning or Tuning()
    if isinstance(choice, Iterable) and not isinstance(choice, str):
        choice = ",".join(map(str, choice))
    name = None if choice is None else str(choice).strip().lower()
    problems: list[str] = []
    if name is None:
        devices = _working("gpu", tuning, problems) or _working("cpu", tuning, problems)
    elif name == "all":
        devices = _working("gpu", tuning, problems) + _working("cpu", tuning, problems)
    elif name in ("gpu", "cpu"):
        devices = _working(name, tuning, problems)
    else:
        devices = [_open(index, tuning) for index in _indices(name)]
    if not devices:
        wanted = f"{name.upper()} " if name in ("gpu", "cpu") else ""
        others = wanted and any(_kind(handle) != name for handle in _handles())
        remedy = ["Leave --devices out to use another kind of device."] if others else []
        lines = [f"no working OpenCL {wanted}device was found.", *problems, *remedy, install_advice()]
        raise DeviceError("\n".join(lines))
    return devices


def forget_opened() -> None:
    """Make later jobs open their devices anew, with the sizes that are now saved."""
    with _lock:
        _opened.clear()


def install_advice() -> str:
    import platform

    command = "micromamba install -c conda-forge pocl ocl-icd-system"
    if sys.platform == "linux":
        try:
            release = platform.freedesktop_os_release()
        except OSError:
            release = {}
        family = f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split()
        by_family = {
            "debian": "sudo apt-get install pocl-opencl-icd",
            "fedora": "sudo dnf install pocl",
            "arch": "sudo pacman -S pocl",
            "suse": "sudo zypper install pocl",
        }
        command = next((by_family[name] for name in family if name in by_family), command)
    return (
        f"To run on the CPU, install PoCL: {command}\n"
        "To run on a GPU, install its maker's OpenCL driver: NVIDIA's display driver, AMD's ROCm OpenCL runtime, "
        "or Intel's compute runtime."
    )


def _indices(choice: str) -> list[int]:
    known = [str(index) for index in range(len(_handles()))]
    wanted = [part.strip() for part in choice.split(",")]
    if known and not set(wanted) <= set(known):
        raise UsageError(
            f"--devices {choice} names no device here. Pass gpu, cpu, all, or some of these indices: "
            f"{', '.join(known)}. `oclfim devices` lists them."
        )
    return [int(part) for part in dict.fromkeys(wanted) if part in known]


def _working(kind: str, tuning: Tuning, problems: list[str]) -> list[Device]:
    """The working devices of a kind. Two runtimes may expose the same hardware, and then the first serves."""
    devices: list[Device] = []
    served: dict[str, cl.Platform] = {}
    for index, handle in enumerate(_handles()):
        hardware = "cpu" if kind == "cpu" else handle.name.strip()
        if _kind(handle) == kind and served.get(hardware, handle.platform) == handle.platform:
            try:
                devices.append(_open(index, tuning))
                served[hardware] = handle.platform
            except DeviceError as error:
                problems.append(str(error))
    return devices


def _open(index: int, tuning: Tuning) -> Device:
    """Devices stay open, so that a process pays for each context and each build once."""
    handle = _handles()[index]
    key = index, tuning.profile, tuning.native, tuning.copy, tuning.tuned, tuning.group
    with _lock:
        if key not in _opened:
            try:
                _opened[key] = _open_tested(index, tuning)
            except DeviceError as error:
                raise DeviceError(f"device {index} ({handle.name.strip()}) does not work: {error}") from error
        return _opened[key]


def _shape(handle: cl.Device, tuning: Tuning) -> Shape:
    one_of("tuning profile", tuning.profile or "cpu", SHAPES)
    shape = SHAPES[tuning.profile or _kind(handle)]
    shape = tuned.applied(handle, shape) if tuning.tuned else shape
    if tuning.group and shape.group > 1:
        one_of("tuning group", str(tuning.group), list(map(str, GROUPS)))
        return dataclasses.replace(shape, group=tuning.group)
    return shape


def _open_tested(index: int, tuning: Tuning, retest: bool = False) -> Device:
    """Open a device with the CPU's own instructions if its compiler takes them, and without them if not."""
    handle = _handles()[index]
    is_cpu, portable = _kind(handle) == "cpu", _shape(handle, tuning)
    shapes = [portable]
    if is_cpu and portable.name == "cpu" and tuning.native and (native := host_instructions(handle.platform.version)):
        shapes.insert(0, dataclasses.replace(portable, instructions=native))
    key = f"self-test {programs.identity(handle)} {handle.max_compute_units} {shapes} {Rates()}"
    verdict = None if retest else cache.load(key)
    passed, rates = json.loads(verdict) if verdict else (0, None)
    problem = ""
    for number, shape in list(enumerate(shapes))[passed:]:
        try:
            device = Device(index, handle, shape, shares_memory=is_cpu and not tuning.copy)
            device.rates = Rates(*rates) if rates else self_test(device)
        except (cl.Error, DeviceError) as error:
            problem = " ".join(str(error).split())[:400]
            continue
        if not rates:  # a failure is not remembered: it may come from a busy card or a full disk
            cache.save(key, json.dumps([number, dataclasses.astuple(device.rates)]).encode())
        return device
    raise DeviceError(problem)


def _kind(handle: cl.Device) -> str:
    return "cpu" if handle.type & cl.device_type.CPU and not handle.type & cl.device_type.GPU else "gpu"


def _handles() -> list[cl.Device]:
    owner, handles = _discovered()
    if owner != os.getpid():
        raise DeviceError(
            "this process is a fork of one that has used OpenCL, and would hang. "
            'Start workers with multiprocessing.get_context("spawn").'
        )
    return handles


@functools.cache
def _discovered() -> tuple[int, list[cl.Device]]:
    handles: list[cl.Device] = []
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    for platform in platforms:
        try:
            handles += platform.get_devices()
        except cl.Error:
            continue  # a driver whose hardware is absent
    return os.getpid(), handles
