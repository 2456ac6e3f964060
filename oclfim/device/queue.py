"""A command queue, and arrays on its device. Drivers use nothing else of OpenCL."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from oclfim.core.arrays import Vector, ceil_div, page_aligned
from oclfim.core.errors import DeviceError
from oclfim.core.monitor import Launches, Monitor, Phase, Traffic
from oclfim.core.records import record
from oclfim.device.device import Device, DeviceFull, Kernel
from oclfim.device.opencl import cl

FLAGS = cl.mem_flags
SMALLEST_BUFFER = 8  # OpenCL has no empty buffers
WATCH = np.array([3, 0], np.uint32)  # the Watch of cl/common/watch.h
Method = TypeVar("Method", bound=Callable[..., Any])


@record
class Array:
    """A flat array on a device. One that is handed to another queue must be finished, or waited for with `mark`."""

    buffer: cl.Buffer
    size: int
    dtype: np.dtype
    device: Device
    monitor: Monitor | None = None  # which counts its way back to the host
    host: Vector | None = None  # the same memory, where the device shares the host's

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def as_data(self) -> "Data":
        """NumPy's own array where memory is shared, and else this one."""
        return self if self.host is None else self.host

    def first(self, size: int) -> "Array":
        """The first values, in the same memory."""
        return dataclasses.replace(self, size=int(size), host=None if self.host is None else self.host[:size])


Data = Array | Vector  # values that stay where they were made, until something needs them elsewhere


def on_host(data: Data) -> Vector:
    return Queue(data.device, data.monitor).get(data) if isinstance(data, Array) else data


def _reporting_full(method: Method) -> Method:
    """Buffers are allocated lazily, so any command may find that the device is full."""

    @functools.wraps(method)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return method(*arguments, **keywords)
        except cl.Error as error:
            if full := DeviceFull.of(error):
                raise full from error
            raise

    return cast(Method, call)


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
        self._watch: Array | None = None  # for the kernels since the last wait, if the driver cuts loops short

    @_reporting_full
    def empty(self, size: int, dtype: DTypeLike) -> Array:
        size, dtype = int(size), np.dtype(dtype)
        if self.device.shares_memory and size:
            return self._wrap(page_aligned(size, dtype), FLAGS.READ_WRITE)
        buffer = cl.Buffer(self.device.context, FLAGS.READ_WRITE, max(size * dtype.itemsize, SMALLEST_BUFFER))
        return Array(buffer, size, dtype, self.device, self._monitor)

    def zeros(self, size: int, dtype: DTypeLike) -> Array:
        if self.device.shares_memory and size:  # the system zeroes pages as they are first touched
            return self._wrap(page_aligned(int(size), dtype, zeroed=True), FLAGS.READ_WRITE)
        return self.clear(self.empty(size, dtype))

    def scratch(self, name: str, size: int, dtype: DTypeLike) -> Array:
        """An array of at least this size, reused by the next call with the same name."""
        held = self._scratch.get(name)
        if held is None or held.size < size or held.dtype != dtype:
            self._scratch[name] = self.empty(size + (0 if held is None else size // 8), dtype)
        return self._scratch[name]

    def drop_scratch(self) -> None:
        self._scratch.clear()

    def put(self, values: Any, dtype: DTypeLike | None = None, for_good: bool = False) -> Array:
        """Lend values to the device for reading, unless they are there. They must not change until it has finished.

        Values that it is given `for_good` it may write to, and the host must not use them again.
        """
        if isinstance(values, Array):
            return values if values.device is self.device else self.put(on_host(values), for_good=for_good)
        flat = np.ascontiguousarray(values, dtype).reshape(-1)
        if self.device.shares_memory and flat.size:
            return self._wrap(flat, FLAGS.READ_WRITE if for_good else FLAGS.READ_ONLY)
        return self.write(self.empty(flat.size, flat.dtype), flat)

    @_reporting_full
    def write(self, array: Array, values: Vector, start: int = 0) -> Array:
        if values.size:
            offset = start * array.dtype.itemsize
            event = cl.enqueue_copy(self._queue, array.buffer, values, dst_offset=offset, is_blocking=False)
            self._track(event, "", array, values)
            self._traffic().sent += values.nbytes
        return array

    @_reporting_full
    def clear(self, array: Array, size: int | None = None) -> Array:
        nbytes = (array.size if size is None else int(size)) * array.dtype.itemsize
        if nbytes:
            pattern = np.zeros(min(64, nbytes & -nbytes), np.uint8)
            self._track(cl.enqueue_fill_buffer(self._queue, array.buffer, pattern, 0, nbytes), "clear", array)
        return array

    def kept(self, array: Array, size: int | None = None) -> Data:
        """Like `fetch`, but the values stay where they are: on the device, or as NumPy's own if memory is shared."""
        if self.device.shares_memory:
            return self.fetch(array, size)
        return array if size is None else array.first(size)

    def get(self, array: Array, size: int | None = None, start: int = 0) -> Vector:
        """Wait for the queue, and return some values, by default all. They may change when the array next does."""
        values = self.fetch(array, size, start)
        self.finish()
        return values

    @_reporting_full
    def fetch(self, array: Array, size: int | None = None, start: int = 0) -> Vector:
        """Like `get`, but the values are there only after the next `get` or `finish`. So several share one wait."""
        size = array.size - start if size is None else int(size)
        if array.host is not None and size:
            # Mapping is what makes the host's memory current. It copies nothing.
            nbytes = (start + size) * array.dtype.itemsize
            self._map(array.buffer, cl.map_flags.READ, nbytes, False).base.release(self._queue)
            self._in_flight.append(array)
            return array.host[start : start + size]
        values = np.empty(size, array.dtype)
        if size:
            offset = start * array.dtype.itemsize
            event = cl.enqueue_copy(self._queue, values, array.buffer, src_offset=offset, is_blocking=False)
            self._track(event, "", array, values)
            self._traffic().received += values.nbytes
        return values

    @_reporting_full
    def pinned(self, nbytes: int) -> Vector:
        """A mapped buffer: host memory that the device can copy from at full speed."""
        buffer = cl.Buffer(self.device.context, FLAGS.READ_ONLY | FLAGS.ALLOC_HOST_PTR, max(nbytes, SMALLEST_BUFFER))
        return self._map(buffer, cl.map_flags.READ | cl.map_flags.WRITE, buffer.size, True)

    @_reporting_full
    def run(self, kernel: Kernel, teams: int, *arguments: Any) -> None:
        """Launch work-groups. A Python int is passed as `uint`, and a NumPy scalar as itself."""
        if teams <= 0:
            return
        if self.device.cuts_loops:
            if self._watch is None:
                self._watch = self.write(self.empty(len(WATCH), WATCH.dtype), WATCH)
            arguments = self._watch, *arguments
        work_items = int(teams) * kernel.group
        with self.device.launch_lock:
            _set_arguments(kernel.handle, arguments)
            event = cl.enqueue_nd_range_kernel(self._queue, kernel.handle, (work_items,), (kernel.group,))
        self._track(event, kernel.name, arguments, work_items=work_items)

    def run_each(self, kernel: Kernel, tasks: int, *arguments: Any) -> None:
        """Launch a work-item per task. The kernel's first argument is the number of tasks."""
        self.run(kernel, ceil_div(tasks, kernel.group), int(tasks), *arguments)

    def mark(self) -> cl.Event:
        """An event that completes when all that is now queued has."""
        event = cl.enqueue_marker(self._queue)
        self._queue.flush()
        self._in_flight.append(event)
        return event

    def wait_for(self, event: cl.Event) -> None:
        """Hold later commands back until an event of another queue on this device completes."""
        cl.enqueue_barrier(self._queue, wait_for=[event])

    @_reporting_full
    def finish(self) -> None:
        """Wait for every command. No result of a kernel that was cut short gets past this."""
        if not self._in_flight:
            return
        self._traffic().waits += 1
        watch, self._watch = self._watch, None
        seen = WATCH if watch is None else self.fetch(watch)
        try:
            self.mark().wait()  # not clFinish: after a flush, Mesa 22's returns at once
        finally:
            self._in_flight.clear()
        self._add_times()
        if seen[1]:
            raise DeviceError(
                f"device {self.device.index} ({self.device.name}): its driver cut a kernel's loops short, so this job "
                "cannot run there. Choose another device with --devices."
            )

    def __del__(self) -> None:
        """A kernel must not outlive the memory that it uses."""
        if getattr(self, "_in_flight", None):
            with contextlib.suppress(cl.Error, MemoryError, DeviceError):  # nobody is left to use its results
                self.finish()

    def _add_times(self) -> None:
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
        return Array(buffer, values.size, values.dtype, self.device, self._monitor, values)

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


def _set_arguments(kernel: cl.Kernel, arguments: tuple[Any, ...]) -> None:
    # `set_arg` learns that a value is a number by catching five C++ exceptions, which takes longer than a launch.
    set_number = getattr(kernel, "_set_arg_buf", kernel.set_arg)
    for index, argument in enumerate(arguments):
        if isinstance(argument, Array):
            kernel.set_arg(index, argument.buffer)
        else:
            set_number(index, np.uint32(argument) if isinstance(argument, int) else argument)
