"""A hash of the itemsets or rules that a miner listed, with their counts. It shares no code with oclfim.

Listings run to gigabytes, so a kernel reads them.
"""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

BLOCK_BYTES, SPAN_BYTES = 1 << 26, 1 << 12


@functools.cache
def _kernel() -> tuple[Any, Any]:
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    context = cl.Context([max(devices, key=lambda device: device.type & cl.device_type.CPU)])
    program = cl.Program(context, Path(__file__).with_suffix(".cl").read_text()).build()
    return cl.CommandQueue(context), program.digest


def digest(paths: Iterable[Path], skipped_count: int = 0) -> int:
    """The hash of all these files' lines, but for those with `skipped_count`."""
    queue, kernel = _kernel()
    total = 0
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                block = b"".join((block, file.readline(), b"\n"))
                sums = np.empty(len(block) // SPAN_BYTES + 1, np.uint64)
                text = cl.Buffer(queue.context, cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR, hostbuf=block)
                result = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, sums.nbytes)
                numbers = np.uint32(len(block)), np.uint32(SPAN_BYTES), np.uint64(skipped_count)
                kernel(queue, sums.shape, (1,), text, *numbers, result)
                cl.enqueue_copy(queue, sums, result)
                total += int(sums.sum())
    return total % (1 << 64)
