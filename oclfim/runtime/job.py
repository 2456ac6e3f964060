"""What every stage of a job shares: devices, memory, temporary files and the monitor."""

import contextlib
import functools
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from oclfim.core.monitor import Monitor
from oclfim.core.options import option, settle
from oclfim.core.records import record
from oclfim.core.sizes import MIB, parse_size
from oclfim.core.tuning import Tuning
from oclfim.device import OUT_OF_MEMORY, Device, Queue, children, device_errors
from oclfim.runtime.budget import Budget
from oclfim.runtime.memory import check_room_to_compile, return_freed_memory, work_memory
from oclfim.runtime.placement import SIMILAR_SPEED, Placement
from oclfim.runtime.ranks import ALONE, Ranks
from oclfim.runtime.scratch import Scratch

LEAST_PIECE = 1 << 16  # bytes
BLOCKS_IN_FLIGHT = 32  # the room, in blocks of text, that reading or writing on one device may take
DOUBTFUL_HALVINGS = 5  # after which a device that may be full or hung is taken to be hung
Result = TypeVar("Result")


@record
class Resources:
    """What a job may use."""

    devices: Any = option(
        None,
        "indices from `oclfim devices`, or gpu, cpu or all (default: the CPU for a short job, else every GPU)",
        metavar="LIST",
    )
    memory: Any = option(
        None, "bound on the memory of the whole process, such as 512M (default: 60% of what is free)", metavar="SIZE"
    )
    device_memory: Any = option(None, "bound on the memory used on each device (default: half of it)", metavar="SIZE")
    temp_dir: str | os.PathLike[str] | None = option(
        None, "where data that does not fit in memory goes (default: $TMPDIR, else /var/tmp)", metavar="DIR"
    )
    progress: bool | None = option(None, "show a progress bar (default: on a terminal)", action="boolean")
    profile: bool = option(False, "report the time of each phase, and how far disk, copies and kernels overlapped")
    tuning: Any = option(None, "")

    def __post_init__(self) -> None:
        for name in ("memory", "device_memory"):
            if getattr(self, name) is not None:
                settle(self, **{name: parse_size(name, getattr(self, name))})
        if not isinstance(self.tuning, Tuning):
            settle(self, tuning=Tuning.parse(self.tuning or ""))


@dataclass
class Job:
    placement: Placement
    budget: Budget  # of the host
    device_budget: Budget  # of the smallest device
    tuning: Tuning
    scratch: Scratch
    monitor: Monitor
    ranks: Ranks = ALONE
    notes: list[str] = field(default_factory=list)  # remarks for the user that do not stop the job
    _agreed_bytes: int = 0
    _halvings: int = 0
    _queues: weakref.WeakSet[Queue] = field(default_factory=weakref.WeakSet)

    @property
    def devices(self) -> list[Device]:
        """Those that count and search. GPUs may take the CPU's place between passes; see `expect`."""
        return self.placement.devices

    @functools.cached_property
    def loaders(self) -> list[Device]:
        """Those that parse and build, the fastest first. They take equal turns, so a much slower one has no part.

        They stay the same once a stage has asked for them.
        """
        devices = sorted(self.devices, key=lambda device: -device.rates.words)
        alike = [device for device in devices if device.rates.words >= SIMILAR_SPEED * devices[0].rates.words]
        return alike[: max(1, self.budget.pieces // (BLOCKS_IN_FLIGHT * self.block_bytes))]

    @property
    def fastest(self) -> Device:
        """For the stages that run on one device."""
        return self.loaders[0]

    @functools.cached_property
    def host_device(self) -> Device:
        """For work whose result the host needs whole, such as text: the CPU if the job may use it."""
        return self.placement.cpu or self.fastest

    def expect(self, seconds: float) -> bool:
        """Note work that takes the devices so long, and say whether that has brought GPUs in."""
        if not self.placement.expect(seconds):
            return False
        self.device_budget.total = self.placement.device_memory
        return True

    @property
    def work_share(self) -> int:
        """Half of each device's bytes for pieces in flight. Chunks being counted and kernels' tables have the rest.

        A piece lies on every device, and each device's copy may come back to the host to be summed.
        """
        return min(self.budget.pieces // len(self.devices), self.device_budget.pieces) // 2

    @property
    def work_bytes(self) -> int:
        """The size of one piece of work: a partition of candidates, a table of pairs, a batch of projections."""
        largest = min(device.max_buffer for device in self.devices)
        return (self._agreed_bytes or self.tuning.work_bytes or min(self.work_share, largest)) >> self._halvings

    def agree(self) -> None:
        """Take the least of every rank's budgets, so that all cut their work alike."""
        budgets = self.ranks.all((self.budget.total, self.device_budget.total, self.work_bytes))
        self.budget.total, self.device_budget.total, self._agreed_bytes = map(min, zip(*budgets, strict=True))

    def shrink(self, error: BaseException) -> None:
        """After a failed allocation, make pieces of work half as large, or raise the error if they are small."""
        hung = getattr(error, "doubtful", False) and self._halvings >= DOUBTFUL_HALVINGS
        if hung or self.work_bytes < 2 * LEAST_PIECE or self.ranks.size > 1:  # the others have not failed, and go on
            raise error
        self._halvings += 1

    def shrinking(self, work: Callable[[], Result]) -> Result:
        """Do work that has no effect until it returns, again and in smaller pieces if an allocation fails."""
        while True:
            try:
                return work()
            except OUT_OF_MEMORY as error:
                self.shrink(error)

    @property
    def block_bytes(self) -> int:
        """The size of one block of text, read or written."""
        return self.tuning.block_bytes or min(
            8 * MIB, self.budget.pieces // BLOCKS_IN_FLIGHT, self.device_budget.pieces // 16
        )

    def queue(self, device: Device | None = None) -> Queue:
        """A new command queue for one thread, by default on the fastest device."""
        self._queues.add(queue := Queue(device or self.fastest, self.monitor))
        return queue

    def close(self) -> None:
        self.monitor.close()
        self.scratch.close()
        for queue in list(self._queues):
            queue.finish()


@contextlib.contextmanager
def open_job(resources: Resources, ranks: Ranks = ALONE) -> Iterator[Job]:
    progress = bool(sys.stderr and sys.stderr.isatty()) if resources.progress is None else resources.progress
    monitor = Monitor(progress and ranks.leads, resources.profile)
    scratch = Scratch(resources.temp_dir)
    with device_errors(), contextlib.ExitStack() as closer:
        if resources.memory is not None:
            return_freed_memory()
            closer.enter_context(children.guarded(functools.partial(check_room_to_compile, resources.memory)))
        with monitor.phase("start"):
            placement = Placement(resources.devices, resources.device_memory, resources.tuning, ranks)
        # Ranks on one node share its default budgets.
        memory = work_memory(resources.memory) // (1 if resources.memory else ranks.on_this_node)
        budgets = Budget(memory), Budget(placement.device_memory, "--device-memory")
        job = Job(placement, *budgets, resources.tuning, scratch, monitor, ranks)
        yield closer.enter_context(contextlib.closing(job))
