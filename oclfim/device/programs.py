"""Kernel sources, and their builds."""

import contextlib
import functools
import importlib
import re
import sys
import threading
import warnings
from collections.abc import Mapping
from pathlib import Path

from oclfim.device import cache
from oclfim.device.opencl import cl

KERNELS = Path(importlib.import_module("oclfim.cl").__path__[0])  # by name, as cl/ lies outside the package
apart = threading.Event()  # once set, programs are built in another process; see compiler.py


@functools.cache
def source_of(path: Path) -> str:
    """A kernel file with its headers pasted in, as drivers mishandle include paths and cache without them."""
    included: set[str] = set()

    def paste(text: str) -> str:
        return re.sub(r'^#include "(.+)"$', include, text, flags=re.MULTILINE)

    def include(line: re.Match[str]) -> str:
        if line[1] in included:
            return ""
        included.add(line[1])
        return paste((KERNELS / line[1]).read_text("utf-8"))

    return paste(path.read_text("utf-8"))


def names() -> list[str]:
    """Every program in cl/, as `stage/file`."""
    return [f"{path.parent.name}/{path.stem}" for path in sorted(KERNELS.glob("*/*.cl"))]


def path_of(program: str | Path) -> Path:
    return program if isinstance(program, Path) else KERNELS / f"{program}.cl"


def kernel_names() -> set[str]:
    """Every kernel in cl/, as `program.kernel`."""
    kernel = re.compile(r"^KERNEL (\w+)", re.MULTILINE)
    return {f"{program}.{name}" for program in names() for name in kernel.findall(source_of(path_of(program)))}


def identity(device: cl.Device) -> str:
    """Text that changes whenever a build or a verdict for this device may be out of date."""
    return "|".join((device.platform.version, device.name, device.version, device.driver_version))


def build(context: cl.Context, path: Path, defines: Mapping[str, int]) -> cl.Program:
    """Build a program, or load the cached binary: that takes 1 ms, and PoCL's own cache takes 25."""
    [device] = context.devices
    source = source_of(path)
    options = ["-cl-std=CL1.2", "-w", *(f"-D{name}={value}" for name, value in defines.items())]
    key = "\n".join((identity(device), *options, source))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        if binary := cache.load(key) or (_build_apart(device, source, options, key) if apart.is_set() else None):
            with contextlib.suppress(cl.Error):
                return cl.Program(context, [device], [binary]).build(options)
        program = cl.Program(context, source).build(options)
    cache.save(key, program.binaries[0])
    return program


def _build_apart(device: cl.Device, source: str, options: list[str], key: str) -> bytes | None:
    """None if that fails, in which case a build in this process shows why."""
    import json
    import subprocess

    place = cl.get_platforms().index(device.platform), device.platform.get_devices().index(device)
    request = json.dumps([*place, source, options]).encode()
    done = subprocess.run([sys.executable, "-P", "-m", "oclfim.device.compiler"], input=request, capture_output=True)
    if done.returncode or not done.stdout:
        return None
    cache.save(key, done.stdout)
    return done.stdout
