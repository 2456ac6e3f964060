"""Check that a device computes known answers, and measure its rates. A listed device may do neither."""

import time
from collections.abc import Callable

import numpy as np

from oclfim.core.errors import DeviceError
from oclfim.device.device import Device
from oclfim.device.queue import Queue
from oclfim.device.verdicts import Rates

TILE = 4
WIDTH = 488  # 64-bit words in a row; not a power of two, so that rows do not share cache sets
TABLE = 1 << 16  # counters for each compute unit, that the scattered writes fall on
LONG_LOOP = 1 << 20  # turns; more than any work-item of a GPU takes in one launch
SHORT_LOOP = 256  # repeats that a driver which cuts loops short still allows
TRIAL_SECONDS = 0.002
Work = Callable[[int], None]  # queues so many repeats


def cuts_loops(device: Device, turns: int = LONG_LOOP) -> bool:
    """Whether the driver ends a long loop early; see cl/common/watch.h."""
    queue = Queue(device)
    done = queue.zeros(1, np.uint32)
    queue.run(device.kernel("device/probe", "loop"), 1, turns, done)
    return bool(queue.get(done)[0] != turns)


def self_test(device: Device) -> Rates:
    """Return the device's rates, or raise an error that says what went wrong."""
    queue, count, scatter = check_answers(device, TABLE // device.shape.teams_per_unit)
    payload = np.zeros(1 << 22, np.uint8)

    def copy(repeats: int) -> None:
        for _ in range(repeats):
            queue.put(payload)

    return Rates(
        words=_per_second(queue, count) * device.teams * TILE * TILE * WIDTH,
        touches=_per_second(queue, scatter) * device.workers,
        copy=_per_second(queue, copy) * payload.size,
    )


def check_answers(device: Device, table_size: int) -> tuple[Queue, Work, Work]:
    """Run the kernels of cl/device/probe.cl once, and return them for timing."""
    queue = Queue(device)
    rows = np.random.default_rng(0).integers(0, 1 << 64, (2 * TILE, WIDTH), np.uint64)
    rows_on_device = queue.put(rows)
    counts = queue.empty(device.teams * TILE * TILE, np.uint32)
    table = queue.zeros(table_size * device.teams, np.uint32)

    def count(repeats: int) -> None:
        queue.run(device.kernel("device/probe", "count_rows"), device.teams, rows_on_device, WIDTH, repeats, counts)

    def scatter(repeats: int) -> None:
        queue.run(device.kernel("device/probe", "scatter"), device.teams, table, table_size, repeats)

    count(1)
    if (queue.get(counts).reshape(-1, TILE, TILE) != np.bitwise_count(rows[:TILE, None] & rows[TILE:]).sum(2)).any():
        raise DeviceError("it miscounted bits")
    scatter(100)
    if queue.get(table).sum() != 100 * device.workers:
        raise DeviceError("it lost updates to memory")
    return queue, count, scatter


def _per_second(queue: Queue, work: Work) -> float:
    """Repeats per second: the best of a few trials that are long enough to hide the launch."""
    repeats, rates = 1, list[float]()
    while len(rates) < 4:
        start = time.perf_counter()
        work(repeats)
        queue.finish()
        seconds = time.perf_counter() - start
        if seconds < TRIAL_SECONDS and not (queue.device.cuts_loops and repeats >= SHORT_LOOP):
            repeats *= 4
        else:
            rates.append(repeats / seconds)
            repeats = repeats if seconds > 2 * TRIAL_SECONDS or queue.device.cuts_loops else 2 * repeats
    return max(rates)
