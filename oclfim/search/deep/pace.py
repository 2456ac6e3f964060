"""How long a launch of the deep search goes on. The kernel has no clock, so it counts its work against a quota."""

from oclfim.device import Device
from oclfim.search.views import LAUNCH_SECONDS

LANES_PER_WORK = 128  # ANDed and counted for one unit of work, at the rate that a search reaches: an eighth of the best
FLOOR, CEILING = 1 / 16, 64  # of the first quota, whatever the launches' times suggest
MOST_WORK = 1 << 27  # see cl/deep/layout.h
UNCUT_WORK = 2000  # within which a driver that cuts loops short lets a team finish
POLLS = 16  # see cl/deep/deep.cl
TASKS_PER_TEAM = 8  # in a launch, unless the one before took more


class Pace:
    """Aims launches at LAUNCH_SECONDS, by the work that a team has been doing per second."""

    def __init__(self, device: Device, teams: int, fixed_quota: int) -> None:
        first = LAUNCH_SECONDS * device.rates.words / teams / (LANES_PER_WORK * device.shape.lanes)
        most = UNCUT_WORK if device.cuts_loops else MOST_WORK
        self._least, self._most = (fixed_quota or max(1, min(most, int(first * bound))) for bound in (FLOOR, CEILING))
        self._teams = teams
        self.quota = self._bounded(first)
        self.most_tasks = 8 * TASKS_PER_TEAM * teams

    def first_poll(self, tasks: int) -> int:
        """With too few tasks to go round, teams hand their stacks back early, so that those can be split."""
        return self.quota // (POLLS if tasks >= self._teams else POLLS**2)

    def note(self, work: int, tasks: int, seconds: float) -> None:
        """After a launch in which the busiest team did so much. One that ended early says little of the rate."""
        if work >= self.quota or seconds > LAUNCH_SECONDS:
            self.quota = self._bounded(min(4 * self.quota, work * LAUNCH_SECONDS / seconds))
        self.most_tasks = max(TASKS_PER_TEAM * self._teams, 4 * tasks)

    def _bounded(self, quota: float) -> int:
        return min(self._most, max(self._least, int(quota)))
