"""Tasks of the depth-first search, in the layout of cl/deep/deep.cl, and the pool from which devices share them."""

import threading
import time
from collections.abc import Sequence

import numpy as np

from oclfim.core.arrays import Vector, ranges

HEADER = 4  # projection, depth, first, end; the path follows


def whole_projections(order: Vector) -> Vector:
    tasks = np.zeros((len(order), HEADER), np.uint32)
    tasks[:, 0] = order
    return tasks


def from_stacks(stacks: Vector) -> Vector:
    """A task for each frame that has children left. The outermost, which hold the most work, come first."""
    frames = int(stacks[:, 1].max())
    nexts, ends = stacks[:, 2 : 2 + 2 * frames : 2], stacks[:, 3 : 3 + 2 * frames : 2]
    depth, team = np.nonzero(((nexts < ends) & (np.arange(frames) < stacks[:, 1:2])).T)
    return np.column_stack((stacks[team, 0], depth, nexts[team, depth], ends[team, depth], nexts[team] - 1)).astype(
        np.uint32
    )


def split(tasks: Vector, wanted: int) -> Vector:
    """Cut the first tasks' ranges of children, so that there are about `wanted` tasks if there were fewer."""
    if not 0 < len(tasks) < wanted:
        return tasks
    first, children = tasks[:, 2].astype(np.int64), np.maximum(1, tasks[:, 3].astype(np.int64) - tasks[:, 2])
    extra = np.diff(np.minimum(np.cumsum(children - 1), wanted - len(tasks)), prepend=0)
    owner, piece = np.repeat(np.arange(len(tasks)), extra + 1), ranges(0, extra + 1)
    # Early children have the most members, so they go one to a task and the last piece takes the rest.
    pieces = tasks[owner]
    pieces[:, 2] = first[owner] + piece
    pieces[:, 3] = np.where(piece == extra[owner], pieces[:, 3], pieces[:, 2] + 1)
    return pieces


def joined(*parts: Vector) -> Vector:
    tasks = np.zeros((sum(map(len, parts)), max(part.shape[1] for part in parts)), np.uint32)
    at = 0
    for part in parts:
        tasks[at : at + len(part), : part.shape[1]] = part
        at += len(part)
    return tasks[:, : HEADER + int(tasks[:, 1].max(initial=0))]


class Pool:
    """Every launch takes a share of the tasks and gives back what it did not finish, so no device holds work up."""

    def __init__(self, tasks: Vector, speeds: Sequence[float], seconds: float) -> None:
        self.tasks, self._speeds = tasks, speeds
        self._idle = dict(enumerate(speeds))  # the devices that have no launch under way
        self._deadline = time.perf_counter() + seconds  # after which the tasks that are left stay here
        self._changed = threading.Condition()
        self._stopped = False

    def take(self, device: int, teams: int, most: int = 1 << 30) -> Vector | None:
        """Tasks for one launch, by the device's share of the idle ones' speed, or None when the search is over."""
        with self._changed:
            self._changed.wait_for(lambda: len(self.tasks) or len(self._idle) == len(self._speeds) or self._stopped)
            if self._stopped or not len(self.tasks):
                return None
            share = self._idle[device] / sum(self._idle.values())
            tasks = split(self.tasks, int(4 * teams / share))
            own = np.diff(np.ceil(np.arange(len(tasks) + 1) * share)) > 0  # evenly spread, from the first on
            own[int(most / share) :] = False
            self.tasks = tasks[~own]
            del self._idle[device]
            return tasks[own]

    def give_back(self, device: int, *unfinished: Vector) -> None:
        with self._changed:
            self.tasks = joined(*unfinished, self.tasks)
            self._idle[device] = self._speeds[device]
            self._stopped |= time.perf_counter() > self._deadline
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
