"""One opened device: its context, its shape and its kernels."""

import contextlib
import dataclasses
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oclfim.core.errors import DeviceError, LimitError
from oclfim.core.records import record
from oclfim.core.sizes import MIB, format_size
from oclfim.device import programs
from oclfim.device.opencl import cl
from oclfim.device.shape import Shape
from oclfim.device.verdicts import Verdict

LEAST_DEVICE_MEMORY = 48 * MIB
OUT_OF_MEMORY = (cl.MemoryError, MemoryError)


class DeviceFull(MemoryError):
    """An allocation failed, so the work may succeed in smaller pieces."""

    doubtful = False  # Intel's driver reports a full card and a hung one alike

    @classmethod
    def of(cls, error: cl.Error) -> "DeviceFull | None":
        code = getattr(error.args[0], "code", lambda: None)() if error.args else None
        doubtful = code in (cl.status_code.OUT_OF_HOST_MEMORY, cl.status_code.OUT_OF_RESOURCES)
        if not doubtful and not isinstance(error, cl.MemoryError):
            return None
        full = cls(str(error))
        full.doubtful = doubtful
        return full


@record
class Kernel:
    handle: cl.Kernel
    name: str
    group: int  # work-items in a team


class Device:
    """Each device has its own context, because devices of different platforms cannot share one."""

    def __init__(self, index: int, handle: cl.Device, shape: Shape, verdict: Verdict, shares_memory: bool) -> None:
        self.index = index  # as `oclfim devices` lists it
        self.name: str = handle.name.strip()
        self.context = cl.Context([handle])
        self.shape = shape
        self.shares_memory = shares_memory  # kernels work on NumPy's own memory, with no copy
        self.units: int = shape.units or handle.max_compute_units
        self.teams: int = self.units * shape.teams_per_unit
        self.max_buffer: int = min(handle.max_mem_alloc_size, (1 << 32) - 1)  # kernels index buffers in 32 bits
        self.rates, self.cuts_loops = verdict.rates, verdict.cuts_loops
        self.fell_back: set[str] = set()  # programs that had to be built without the shape's instructions
        self.launch_lock = threading.Lock()  # a kernel's arguments are shared between threads
        self._memory: int = handle.global_mem_size
        self._build_lock = threading.Lock()
        self._programs: dict[Any, cl.Program] = {}
        self._kernels: dict[Any, Kernel] = {}

    @property
    def workers(self) -> int:
        """Work-items that keep the device busy."""
        return self.teams * self.shape.group

    @property
    def description(self) -> str:
        """What a bug report needs to know."""
        [handle] = self.context.devices
        sizes = {name: getattr(self.shape, name) for name in ("tile_lanes", "tile_rows", "chunk_width")}
        shape = " ".join(f"{name}={value}" for name, value in (self.shape.defines | sizes).items())
        return (
            f"{self.name}\n  {handle.platform.version}; {handle.version}; driver {handle.driver_version}\n"
            f"  groups of up to {handle.max_work_group_size}, {format_size(handle.local_mem_size)} of local memory, "
            f"buffers of up to {format_size(self.max_buffer)}\n  {self.shape.name} profile: {shape}"
        )

    @property
    def kernels_built(self) -> set[str]:
        """Names in the form of `programs.kernel_names`."""
        return {f"{program}.{name}" for (program, *_), name in self._kernels}

    def usable_memory(self, limit: int | None) -> int:
        if limit is not None and limit < LEAST_DEVICE_MEMORY:
            raise LimitError(
                f"--device-memory {format_size(limit)} is too little to work in. "
                f"Pass --device-memory {LEAST_DEVICE_MEMORY // MIB}M or more."
            )
        return self._memory // 2 if limit is None else min(limit, self._memory)

    def kernel(self, program: str | Path, name: str, **defines: int) -> Kernel:
        """A kernel of `cl/<program>.cl`, or of the file at a path, built on first use.

        A `GROUP` among the defines takes the place of the shape's.
        """
        key = (program, *defines.items())
        with self._build_lock:
            if (key, name) not in self._kernels:
                handle = cl.Kernel(self.program(program, **defines), name)
                self._kernels[key, name] = Kernel(handle, name, defines.get("GROUP", self.shape.group))
            return self._kernels[key, name]

    def preload(self, program: str) -> None:
        """Load a program that has no options of its own, if that needs no compiler."""
        if programs.is_cached(self.context.devices[0], programs.path_of(program), self.shape.defines, self.cuts_loops):
            with self._build_lock:
                self.program(program)

    def program(self, program: str | Path, **defines: int) -> cl.Program:
        key = (program, *defines.items())
        if key not in self._programs:
            path = programs.path_of(program)
            numbers = {name: int(value) for name, value in defines.items()}
            try:
                self._programs[key] = programs.build(self.context, path, self.shape.defines | numbers, self.cuts_loops)
            except cl.Error:
                # The self-test's program uses only some of the instructions, and a compiler may lack another.
                if not self.shape.instructions or program == "device/probe":
                    raise
                portable = dataclasses.replace(self.shape, instructions=())
                self._programs[key] = programs.build(self.context, path, portable.defines | numbers, self.cuts_loops)
                self.fell_back.add(path.name)
        return self._programs[key]


@contextlib.contextmanager
def device_errors() -> Iterator[None]:
    """Report a driver's failure as our own error."""
    try:
        yield
    except (cl.MemoryError, DeviceFull) as error:
        doubt = " If that is no help, the device may have hung: run `oclfim devices`." * getattr(error, "doubtful", 0)
        raise DeviceError(f"a device ran out of memory ({error}). Pass a lower --device-memory.{doubt}") from error
    except cl.Error as error:
        raise DeviceError(
            f"a device failed: {error}\nRun `oclfim devices` to test it, or choose another with --devices."
        ) from error
