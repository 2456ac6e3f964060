"""What every stage of a job shares: devices, memory, temporary files and the monitor."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from oclfim.core.monitor import Monitor
from oclfim.core.options import option, settle
from oclfim.core.sizes import MIB, parse_size
from oclfim.core.tuning import Tuning
from oclfim.device import OUT_OF_MEMORY, Device, Queue, device_errors, open_devices, programs
from oclfim.runtime.budget import Budget
from oclfim.runtime.memory import return_freed_memory, work_memory
from oclfim.runtime.ranks import ALONE, Ranks
from oclfim.runtime.scratch import Scratch

LEAST_PIECE = 1 << 16  # bytes
LEAST_SPEED = 0.05  # of the fastest device's
Result = TypeVar("Result")


@dataclass(frozen=True)
class Resources:
    """What a job may use."""

    devices: Any = option(
        None, "indices from `oclfim devices`, or gpu, cpu or all (default: every GPU, else the CPU)", metavar="LIST"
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
    devices: list[Device]
    budget: Budget  # of the host
    device_budget: Budget  # of the smallest device
    tuning: Tuning
    scratch: Scratch
    monitor: Monitor
    ranks: Ranks = ALONE
    notes: list[str] = field(default_factory=list)  # remarks for the user that do not stop the job
    _agreed_bytes: int = 0
    _halvings: int = 0
    _queues: list[Queue] = field(default_factory=list)

    @property
    def memory(self) -> int:
        return self.budget.total

    @property
    def device_memory(self) -> int:
        return self.device_budget.total

    @property
    def fastest(self) -> Device:
        return max(self.devices, key=lambda device: device.rates.words)

    @property
    def work_bytes(self) -> int:
        """The size of one piece of work: a partition of candidates, a table of pairs, a batch of projections.

        A piece lies on every device, and each device's copy comes back to the host to be summed.
        """
        largest = min(device.max_buffer for device in self.devices)
        share = min(self.memory // (4 * len(self.devices)), self.device_memory // 4, largest)
        return (self._agreed_bytes or self.tuning.work_bytes or share) >> self._halvings

    def agree(self) -> None:
        """Take the least of every rank's budgets, so that all cut their work alike."""
        budgets = self.ranks.all((self.memory, self.device_memory, self.work_bytes))
        self.budget.total, self.device_budget.total, self._agreed_bytes = map(min, zip(*budgets, strict=True))

    def shrink(self, error: BaseException) -> None:
        """After a failed allocation, make pieces of work half as large, or raise the error if they are small."""
        if self.work_bytes < 2 * LEAST_PIECE or self.ranks.size > 1:  # the others have not failed, and go on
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
        return self.tuning.block_bytes or min(8 * MIB, self.memory // 64, self.device_memory // 32)

    def queue(self, device: Device | None = None) -> Queue:
        """A new command queue for one thread, by default on the fastest device."""
        self._queues.append(Queue(device or self.fastest, self.monitor))
        return self._queues[-1]

    def close(self) -> None:
        self.monitor.close()
        self.scratch.close()
        while self._queues:
            self._queues.pop().finish()


def _worth_using(devices: list[Device]) -> list[Device]:
    """A far slower device cannot repay its start-up, its share of memory, and the limits of its own memory."""
    fastest = max(device.rates.words for device in devices)
    return [device for device in devices if device.rates.words >= LEAST_SPEED * fastest]


@contextlib.contextmanager
def open_job(resources: Resources, ranks: Ranks = ALONE) -> Iterator[Job]:
    progress = bool(sys.stderr and sys.stderr.isatty()) if resources.progress is None else resources.progress
    monitor = Monitor(progress and ranks.leads, resources.profile)
    scratch = Scratch(resources.temp_dir)
    if resources.memory is not None:
        programs.apart.set()
        return_freed_memory()
    with device_errors():
        with monitor.phase("start"):
            devices = _worth_using(open_devices(resources.devices, resources.tuning))
        # Ranks on one node share its default budgets.
        memory = work_memory(resources.memory) // (1 if resources.memory else ranks.on_this_node)
        device_memory = min(device.usable_memory(resources.device_memory) for device in devices)
        device_memory //= 1 if resources.device_memory else ranks.on_this_node
        budgets = Budget(memory), Budget(device_memory, "--device-memory")
        job = Job(devices, *budgets, resources.tuning, scratch, monitor, ranks)
        with contextlib.closing(job):
            yield job
