"""Find the OpenCL devices, and open those that a job asks for."""

import dataclasses
import functools
import os
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from oclfim.core.errors import DeviceError, UsageError
from oclfim.core.options import one_of
from oclfim.core.tuning import Tuning
from oclfim.device import hardware, tuned
from oclfim.device.device import Device
from oclfim.device.opencl import cl
from oclfim.device.shape import GROUPS, SHAPES, Shape, host_instructions
from oclfim.device.verdicts import Verdict, saved_verdict, verdict_on

_lock = threading.Lock()
_opened: dict[Any, Device] = {}


@dataclass(frozen=True)
class DeviceReport:
    index: int
    kind: str  # "gpu", "cpu", or "other" for an accelerator, which is used only when its index is given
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
        verdict = _verdict(index, again=True)
        about = handle.name.strip(), handle.platform.name, handle.max_compute_units, handle.global_mem_size
        rate = 0.0 if verdict.problem else verdict.rates.words * 64e-12
        reports.append(DeviceReport(index, hardware.kind(handle), *about, verdict.problem, rate))
    return reports


def open_devices(choice: Any = None, tuning: Tuning | None = None) -> list[Device]:
    """The devices that `--devices` names. By default: every working GPU, else the CPU."""
    if isinstance(choice, Iterable) and not isinstance(choice, str):
        choice = ",".join(map(str, choice))
    name = None if choice is None else str(choice).strip().lower()
    # A device that once failed may have been busy, or its disk full. It gets another chance if no other works.
    failed_before = {index for index in range(len(_handles())) if _has_failed(index)}
    indices = _chosen(name)
    if name not in (None, "all", "gpu", "cpu") or not indices:
        for index in failed_before.intersection(_named(name)):
            _verdict(index, again=True)
        indices = _chosen(name)
    problems = [_problem(index) for index in (indices or _named(name)) if _verdict(index).problem]
    if indices and problems:
        raise DeviceError(problems[0])
    if not indices:
        wanted = f"{name.upper()} " if name in ("gpu", "cpu") else ""
        others = wanted and any(hardware.kind(handle) != name for handle in _handles())
        remedy = ["Leave --devices out to use another kind of device."] if others else []
        lines = [f"no working OpenCL {wanted}device was found.", *problems, *remedy, install_advice()]
        raise DeviceError("\n".join(lines))
    return [_open(index, tuning or Tuning()) for index in indices]


def known_cpu() -> Device | None:
    """The CPU that jobs start on by default, if it is known to work. This examines no device."""
    for index in _named("cpu")[:1]:
        if (verdict := saved_verdict(_handles()[index], _instructions(index))) and not verdict.problem:
            return _open(index, Tuning())
    return None


def is_listed(kind: str) -> bool:
    """Whether there is a device of this kind, working or not. This opens none."""
    return bool(_named(kind))


def working_speed(kind: str) -> float:
    """Words per second of all the working devices of a kind, or 0. This opens none that has been examined."""
    return sum(_verdict(index).rates.words for index in _working(kind))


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


def _named(name: str | None) -> list[int]:
    """The devices that a choice covers, whether they work or not."""
    if name not in (None, "all", "gpu", "cpu"):
        return _indices(str(name))
    kinds = [name] if name in ("gpu", "cpu") else ["gpu", "cpu"]
    return [index for index, handle in enumerate(_handles()) if hardware.kind(handle) in kinds]


def _chosen(name: str | None) -> list[int]:
    if name is None:
        return _working("gpu") or _working("cpu")
    if name == "all":
        return _working("gpu") + _working("cpu")
    return _working(name) if name in ("gpu", "cpu") else _indices(name)


def _working(kind: str) -> list[int]:
    """The working devices of a kind. Two runtimes may expose the same hardware, and then the first serves."""
    handles, working = _handles(), list[int]()
    for index in _named(kind):
        if not any(hardware.same(handles[index], handles[other]) for other in working) and not _verdict(index).problem:
            working.append(index)
    return working


def _verdict(index: int, again: bool = False) -> Verdict:
    return verdict_on(index, _handles()[index], _instructions(index), again)


def _has_failed(index: int) -> bool:
    saved = saved_verdict(_handles()[index], _instructions(index))
    return bool(saved and saved.problem)


def _instructions(index: int) -> tuple[str, ...]:
    handle = _handles()[index]
    return host_instructions(handle.platform.version) if hardware.kind(handle) == "cpu" else ()


def _problem(index: int) -> str:
    return f"device {index} ({_handles()[index].name.strip()}) does not work: {_verdict(index).problem}"


def _open(index: int, tuning: Tuning) -> Device:
    """Devices stay open, so that a process pays for each context and each build once."""
    handle, verdict = _handles()[index], _verdict(index)
    key = index, tuning.profile, tuning.native, tuning.copy, tuning.tuned, tuning.group, tuning.units
    with _lock:
        if key not in _opened:
            shape = _shape(handle, tuning)
            if shape.name == "cpu" and tuning.native:
                shape = dataclasses.replace(shape, instructions=verdict.instructions)
            _opened[key] = Device(index, handle, shape, verdict, hardware.kind(handle) == "cpu" and not tuning.copy)
        return _opened[key]


def _shape(handle: cl.Device, tuning: Tuning) -> Shape:
    one_of("tuning profile", tuning.profile or "cpu", SHAPES)
    shape = SHAPES[tuning.profile or ("cpu" if hardware.kind(handle) == "cpu" else "gpu")]
    shape = dataclasses.replace(shape, units=tuning.units)
    shape = tuned.applied(handle, shape) if tuning.tuned else shape
    if tuning.group and shape.group > 1:
        one_of("tuning group", str(tuning.group), list(map(str, GROUPS)))
        return dataclasses.replace(shape, group=tuning.group)
    return shape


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
    return os.getpid(), list(dict.fromkeys(handles))  # a runtime that is named twice is listed twice
