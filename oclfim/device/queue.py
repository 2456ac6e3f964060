"""A command queue, and arrays on its device. Drivers use nothing else of OpenCL."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from oclfim.core.arrays import Vector, ceil_div, page_aligned
from oclfim.core.monitor import Launches, Monitor, Phase, Traffic
from oclfim.device.device import Device
from oclfim.device.opencl import cl

FLAGS = cl.mem_flags
SMALLEST_BUFFER = 8  # OpenCL has no empty buffers


@dataclass(frozen=True)
class Array:
    """A flat array on a device."""

    buffer: cl.Buffer
    size: int
    dtype: np.dtype
    host: Vector | None = None  # the same memory, where the device shares the host's


class Queue:
    """Commands run in order and in the background. One thread uses a queue at a time."""

    def __init__(self, device: Device, monitor: Monitor | None = None) -> None:
        self.device = device
        self._monitor = monitor if monitor and monitor.profiling else None
        properties: Any = cl.command_queue_properties.PROFILING_ENABLE if self._monitor else 0
        self._queue = cl.CommandQueue(device.context, properties=properties)
        self._in_flight: list[Any] = []  # memory that commands still use, and events whose loss would block
        self._timed: list[tuple[Phase, Launches | None, cl.Event]] = []
        self._scratch: dict[str, Array] = {}

    def empty(self, size: int, dtype: DTypeLike) -> Array:
        size, dtype = int(size), np.dtype(dtype)
        if self.device.shares_memory and size:
            return self._wrap(page_aligned(size, dtype), FLAGS.READ_WRITE)
        nbytes = max(size * dtype.itemsize, SMALLEST_BUFFER)
        return Array(cl.Buffer(self.device.context, FLAGS.READ_WRITE, nbytes), size, dtype)

    def zeros(self, size: int, dtype: DTypeLike) -> Array:
        if self.device.shares_memory and size:  # the system zeroes pages as they are first touched
            return self._wrap(page_aligned(int(size), dtype, zeroed=True), FLAGS.READ_WRITE)
        return self.clear(self.empty(size, dtype))

    def scratch(self, name: str, size: int, dtype: DTypeLike) -> Array:
        """An array of at least this size, reused by the next call with the same name."""
        held = self._scratch.get(name)
        if held is None or held.size < size or held.dtype != dtype:
            self._scratch[name] = self.empty(size + (size // 8 if held else 0), dtype)
        return self._scratch[name]

    def drop_scratch(self) -> None:
        self._scratch.clear()

    def put(self, values: Any, dtype: DTypeLike | None = None) -> Array:
        """Lend values to the device for reading. They must not change until the queue has finished."""
        flat = np.ascontiguousarray(values, dtype).reshape(-1)
        if self.device.shares_memory and flat.size:
            return self._wrap(flat, FLAGS.READ_ONLY)
        return self.write(self.empty(flat.size, flat.dtype), flat)

    def write(self, array: Array, values: Vector, start: int = 0) -> Array:
        if values.size:
            offset = start * array.dtype.itemsize
            event = cl.enqueue_copy(self._queue, array.buffer, values, dst_offset=offset, is_blocking=False)
            self._track(event, "", array, values)
            self._traffic().sent += values.nbytes
        return array

    def clear(self, array: Array, size: int | None = None) -> Array:
        nbytes = (array.size if size is None else int(size)) * array.dtype.itemsize
        if nbytes:
            pattern = np.zeros(min(64, nbytes & -nbytes), np.uint8)
            self._track(cl.enqueue_fill_buffer(self._queue, array.buffer, pattern, 0, nbytes), "clear", array)
        return array

    def get(self, array: Array, size: int | None = None) -> Vector:
        """Wait for the queue, and return the first values. They may change when the array next does."""
        size = array.size if size is None else int(size)
        if array.host is not None and size:
            # Mapping is what makes the host's memory current. It copies nothing.
            self._map(array.buffer, cl.map_flags.READ, size * array.dtype.itemsize, False).base.release(self._queue)
            values = array.host[:size]
        else:
            values = np.empty(size, array.dtype)
            if size:
                self._track(cl.enqueue_copy(self._queue, values, array.buffer, is_blocking=False), "", values)
                self._traffic().received += values.nbytes
        self._traffic().waits += 1
        self.finish()
        return values

    def pinned(self, nbytes: int) -> Vector:
        """A mapped buffer: host memory that the device can copy from at full speed."""
        buffer = cl.Buffer(self.device.context, FLAGS.READ_ONLY | FLAGS.ALLOC_HOST_PTR, max(nbytes, SMALLEST_BUFFER))
        return self._map(buffer, cl.map_flags.READ | cl.map_flags.WRITE, buffer.size, True)

    def run(self, kernel: cl.Kernel, teams: int, *arguments: Any) -> None:
        """Launch work-groups. A Python int is passed as `uint`, and a NumPy scalar as itself."""
        if teams <= 0:
            return
        group = self.device.shape.group
        with self.device.launch_lock:
            for index, argument in enumerate(arguments):
                kernel.set_arg(index, _kernel_argument(argument))
            event = cl.enqueue_nd_range_kernel(self._queue, kernel, (int(teams) * group,), (group,))
        self._track(event, kernel.function_name, arguments, work_items=int(teams) * group)

    def run_each(self, kernel: cl.Kernel, tasks: int, *arguments: Any) -> None:
        """Launch a work-item per task. The kernel's first argument is the number of tasks."""
        self.run(kernel, ceil_div(tasks, self.device.shape.group), int(tasks), *arguments)

    def mark(self) -> cl.Event:
        """An event that completes when all that is now queued has."""
        event = cl.enqueue_marker(self._queue)
        self._queue.flush()
        return event

    def wait_for(self, event: cl.Event) -> None:
        """Hold later commands back until an event of another queue on this device completes."""
        cl.enqueue_barrier(self._queue, wait_for=[event])

    def finish(self) -> None:
        self._queue.finish()
        self._in_flight.clear()
        while self._timed:
            phase, launches, event = self._timed.pop()
            seconds = (event.profile.end - event.profile.start) * 1e-9
            if launches:
                launches.seconds += seconds
                phase.kernel_seconds += seconds
            else:
                phase.copy_seconds += seconds

    def _map(self, buffer: cl.Buffer, flags: Any, nbytes: int, wait: bool) -> Any:
        return cl.enqueue_map_buffer(self._queue, buffer, flags, 0, (nbytes,), np.dtype(np.uint8), is_blocking=wait)[0]

    def _wrap(self, values: Vector, access: int) -> Array:
        buffer = cl.Buffer(self.device.context, access | FLAGS.USE_HOST_PTR, hostbuf=values)
        return Array(buffer, values.size, values.dtype, values)

    def _track(self, event: cl.Event, kernel: str, *used: Any, work_items: int = 0) -> None:
        """Keep what a command uses until it has run, and note it in the profile. A copy has no `kernel`."""
        self._in_flight.append((event, used))
        if self._monitor:
            phase = self._monitor.current
            launches = phase.kernels.setdefault(kernel, Launches()) if kernel else None
            if launches:
                launches.number, launches.widest = launches.number + 1, max(launches.widest, work_items)
            self._timed.append((phase, launches, event))

    def _traffic(self) -> Traffic:
        return self._monitor.current.traffic.setdefault(self.device.index, Traffic()) if self._monitor else Traffic()


def _kernel_argument(argument: Any) -> Any:
    if isinstance(argument, Array):
        return argument.buffer
    return np.uint32(argument) if isinstance(argument, int) else argument
