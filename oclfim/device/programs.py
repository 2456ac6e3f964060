"""Kernel sources, what they declare, and their builds."""

import contextlib
import functools
import importlib
import re
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from oclfim.device import cache, children, pocl
from oclfim.device.opencl import cl

KERNELS = Path(importlib.import_module("oclfim.cl").__path__[0])  # by name, as cl/ lies outside the package
INCLUDE = re.compile(r'#include "(.+)"')
FIELD_TYPES = {"uint": np.uint32, "ulong": np.uint64}


@functools.cache
def source_of(path: Path) -> str:
    """A kernel file with its headers pasted in, as drivers mishandle include paths and cache without them."""
    included: set[str] = set()

    def include(line: re.Match[str]) -> str:
        if line[1] in included:
            return ""
        included.add(line[1])
        return INCLUDE.sub(include, _header_text(line[1]))

    return INCLUDE.sub(include, path.read_text("utf-8"))


@functools.cache
def _header_text(name: str) -> str:
    return (KERNELS / name).read_text("utf-8")


def names() -> list[str]:
    """Every program in cl/, as `stage/file`."""
    return [f"{path.parent.name}/{path.stem}" for path in sorted(KERNELS.glob("*/*.cl"))]


def path_of(program: str | Path) -> Path:
    return program if isinstance(program, Path) else KERNELS / f"{program}.cl"


def kernel_names(profile: str) -> set[str]:
    """Every kernel in cl/ that the cpu or the gpu profile uses, as `program.kernel`."""
    kernel = re.compile(rf"^(?:{profile.upper()}_)?KERNEL (\w+)", re.MULTILINE)
    return {f"{program}.{name}" for program in names() for name in kernel.findall(source_of(path_of(program)))}


class Header:
    """The numbers and the structs that a header of cl/ declares, so that the host need not declare them again."""

    def __init__(self, name: str) -> None:
        text = re.sub(r"//.*", "", _header_text(name))
        self._numbers = dict(re.findall(r"#define (\w+) (\d+)u? *\n", text))
        self._structs = {name: body for body, name in re.findall(r"typedef struct \{([^}]*)\} (\w+);", text)}

    def number(self, name: str) -> int:
        return int(self._numbers[name])

    def struct(self, name: str) -> np.dtype:
        """Its fields must be of type uint or ulong."""
        lines = (line.replace(",", " ").split() for line in self._structs[name].split(";")[:-1])
        return np.dtype([(field, FIELD_TYPES[kind]) for kind, *fields in lines for field in fields], align=True)


def identity(device: cl.Device) -> str:
    """Text that changes whenever a build or a verdict for this device may be out of date."""
    return "|".join((device.platform.version, device.name, device.version, device.driver_version))


def _recipe(device: cl.Device, path: Path, defines: Mapping[str, int], watched: bool) -> tuple[str, list[str], str]:
    """A build's source, its options, and its key in the cache."""
    source = _with_watch(source_of(path)) if watched else source_of(path)
    options = ["-cl-std=CL1.2", "-w", *(f"-D{name}={value}" for name, value in sorted(defines.items()))]
    return source, options, "\n".join((identity(device), *options, source))


def is_cached(device: cl.Device, path: Path, defines: Mapping[str, int], watched: bool) -> bool:
    return cache.load(_recipe(device, path, defines, watched)[2]) is not None


def build(context: cl.Context, path: Path, defines: Mapping[str, int], watched: bool = False) -> cl.Program:
    """Build a program, or load the cached binary: that takes 2 ms, and PoCL's own cache takes 25."""
    [device] = context.devices
    source, options, key = _recipe(device, path, defines, watched)
    binary = cache.load(key)
    if not binary and children.must_compile():  # if the child fails, a build in this process shows why
        place = cl.get_platforms().index(device.platform), device.platform.get_devices().index(device)
        if binary := children.ask(__name__, [*place, source, options])[0]:
            cache.save(key, binary)
    if binary:
        pocl.remove_damaged_files(device, binary)
        with contextlib.suppress(cl.Error), warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            return cl.Program(context, [device], [binary]).build(options)
    program = _compiled(context, source, options)
    cache.save(key, program.binaries[0])
    return program


def answer(platform: int, number: int, source: str, options: list[str]) -> bytes:
    """The binary, for a parent process; see children.py."""
    return _compiled(cl.Context([cl.get_platforms()[platform].get_devices()[number]]), source, options).binaries[0]


def _compiled(context: cl.Context, source: str, options: list[str]) -> cl.Program:
    pocl.remove_damaged_files(context.devices[0])
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        return cl.Program(context, source).build(options)


def _with_watch(source: str) -> str:
    """Give every kernel a first parameter, and on each way out the last loop of cl/common/watch.h."""

    def watched(kernel: re.Match[str]) -> str:
        rest = kernel[2].replace("return;", "{ run_last_loop(watch); return; }")
        return f"{kernel[1]}volatile __global Watch *watch, {rest}    run_last_loop(watch);\n}}"

    kernels = re.compile(r"^((?:GPU_|CPU_)?KERNEL \w+\()(.*?)^\}", re.MULTILINE | re.DOTALL)
    return source_of(KERNELS / "common/watch.h") + kernels.sub(watched, source)
