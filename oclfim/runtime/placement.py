"""Which devices a job runs on.

Opening a GPU takes as long as a small job takes on the CPU. So unless the user has chosen, a job starts on the CPU,
and moves to the GPUs once it has taken, or is about to take, as long as opening them. It never loses more than that.
"""

from typing import Any

from oclfim.core.tuning import Tuning
from oclfim.device import Device, discover, open_devices
from oclfim.runtime.ranks import Ranks

OPENING_SECONDS = 0.15  # to make a context on a GPU, load programs into it, and close it at the end
LEAST_SPEED = 0.05  # of the fastest device's, for one that may take part
SIMILAR_SPEED = 0.5  # for one that may also hold the others to its smaller memory


class Placement:
    def __init__(self, choice: Any, memory_limit: int | None, tuning: Tuning, ranks: Ranks) -> None:
        self._memory_limit, self._tuning, self._sharers = memory_limit, tuning, ranks.on_this_node
        self._seconds = 0.0
        # Ranks must all cut their work alike, so they cannot change devices on the way.
        self.gpus_wait = choice is None and ranks.size == 1 and discover.is_listed("gpu")
        self.gpus_wait = self.gpus_wait and discover.working_speed("cpu") > 0
        opened = open_devices("cpu" if self.gpus_wait else choice, tuning)
        cpus = [device for device in opened if device.shares_memory]
        self.cpu = max(cpus, key=lambda device: device.rates.words, default=None)
        self.devices = self._worth_using(opened)

    @property
    def device_memory(self) -> int:
        """Bytes for buffers on the smallest device. Ranks on one node share its default."""
        least = min(device.usable_memory(self._memory_limit) for device in self.devices)
        return least if self._memory_limit else least // self._sharers

    @property
    def patience(self) -> float:
        """The seconds of further work after which the job would move to GPUs."""
        return OPENING_SECONDS - self._seconds if self.gpus_wait else float("inf")

    def expect(self, seconds: float) -> bool:
        """Note work that is done or foreseen, and say whether the devices have changed for it."""
        self._seconds += seconds
        if self.patience > 0:
            return False
        self.gpus_wait = False
        if discover.working_speed("gpu") <= discover.working_speed("cpu"):  # such as a laptop's, or none that works
            return False
        self.devices = self._worth_using(open_devices("gpu", self._tuning))
        return True

    def _worth_using(self, devices: list[Device]) -> list[Device]:
        """A far slower device cannot repay its start-up. Work is cut to fit every device, so nor can a small one."""
        fastest = max(devices, key=lambda device: device.rates.words)

        def least_speed(device: Device) -> float:
            is_small = 2 * device.usable_memory(self._memory_limit) < fastest.usable_memory(self._memory_limit)
            return (SIMILAR_SPEED if is_small else LEAST_SPEED) * fastest.rates.words

        return [device for device in devices if device.rates.words >= least_speed(device)]
