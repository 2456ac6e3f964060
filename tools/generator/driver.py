"""Run a model's kernel, and hand its text over in order."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from oclfim.core.arrays import ceil_div
from oclfim.core.errors import DeviceError
from oclfim.device import Device, Queue, device_errors, open_devices
from tools.generator.tables import Model

SOURCE = Path(__file__).with_name("generate.cl")
BLOCK_BYTES = 1 << 18  # part of the meaning of a seed: each block has its own random stream
BLOCKS_PER_WORKER = 8
MAX_BLOCKS = 256  # in one launch, which bounds the memory
SET_LEVELS = ("LEAF_WORDS", "MIDDLE_WORDS", "TOP_WORDS")


def open_device(choice: str | None) -> Device:
    """Prefer a CPU: the kernels are a few long, branching loops, which suit a GPU badly."""
    try:
        return open_devices(choice or "cpu")[0]
    except DeviceError:
        return open_devices(choice)[0]


def generate(model: Model, transactions: int, seed: int, device: Device) -> Iterator[memoryview]:
    """Yield the text of the transactions. Each piece is valid until the next one is asked for."""
    with device_errors():
        for text, lines in _blocks(model, seed, device):
            if lines >= transactions:
                yield text[: np.flatnonzero(text == ord("\n"))[transactions - 1] + 1].data
                return
            transactions -= lines
            yield text.data


def _blocks(model: Model, seed: int, device: Device) -> Iterator[tuple[np.ndarray, int]]:
    """Yield each block's text and number of lines, without end. One launch runs while the one before is written."""
    launches = [_Launcher(model, seed, device) for _ in range(2)]
    firsts = itertools.count(0, launches[0].blocks)
    try:
        launches[0].start(next(firsts))
        for current, following in itertools.cycle([launches, launches[::-1]]):
            finished = current.wait()
            following.start(next(firsts))
            yield from finished
    finally:
        for launch in launches:
            launch.queue.finish()  # a kernel must not outlive the memory that it writes


class _Launcher:
    """A queue with the buffers for one launch."""

    def __init__(self, model: Model, seed: int, device: Device) -> None:
        self._teams = ceil_div(min(device.workers * BLOCKS_PER_WORKER, MAX_BLOCKS), device.shape.group)
        self.blocks = self._teams * device.shape.group
        stride = BLOCK_BYTES + 8 * model.longest
        levels = {name: ceil_div(model.items, 64**height) for height, name in enumerate(SET_LEVELS, 1)}
        self._kernel = device.kernel(SOURCE, model.kernel, BLOCK_BYTES=BLOCK_BYTES, BLOCK_STRIDE=stride, **levels)
        self.queue = queue = Queue(device)
        self._seed = np.uint64(seed)
        self._text = queue.empty(self.blocks * stride, np.uint8)
        self._sizes = queue.empty(self.blocks * 2, np.uint32)
        self._sets = queue.zeros(self.blocks * sum(levels.values()), np.uint64)
        self._tables = [queue.put(value) if isinstance(value, np.ndarray) else value for value in model.arguments]

    def start(self, first_block: int) -> None:
        shared = self._text, self._sizes, self._sets, self._seed, np.uint64(first_block)
        self.queue.run(self._kernel, self._teams, *shared, *self._tables)
        self.queue.mark()  # sends the launch to the device now

    def wait(self) -> list[tuple[np.ndarray, int]]:
        texts = self.queue.get(self._text).reshape(self.blocks, -1)
        sizes = self.queue.get(self._sizes).reshape(self.blocks, 2).tolist()
        return [(text[:size], lines) for text, (size, lines) in zip(texts, sizes, strict=True)]
