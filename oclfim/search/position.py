"""How far a search has got, in a form that another run can go on from."""

import math
from dataclasses import dataclass, field

import numpy as np

from oclfim.core.arrays import Marks, Rows, Vector
from oclfim.search.deep import tasks as task_table

Tasks = Vector  # see oclfim/search/deep/tasks.py


@dataclass
class Position:
    """An itemset belongs to its rarest row, its prefix. A search yields its position whenever that is up to date.

    It holds for any device and memory budget, as long as the rows and their pairs are in the same order.
    """

    begun: Marks  # per prefix: all its itemsets have been yielded, but for those of `tasks`
    tasks: Tasks = field(default_factory=lambda: task_table.whole_projections(np.empty(0)))  # named by prefix
    length: int = 0  # of the other prefixes, the itemsets up to this length have been yielded
    pause_seconds: float = math.inf  # how often the depth-first search stops to bring this up to date

    @classmethod
    def start(cls, rows: int) -> "Position":
        return cls(np.zeros(rows, bool))

    @property
    def unfinished(self) -> Marks:
        """The prefixes that have tasks left."""
        has_tasks = np.zeros(len(self.begun), bool)
        has_tasks[self.tasks[:, 0]] = True
        return has_tasks

    def take_tasks(self, prefixes: Rows) -> Tasks:
        """Remove and return the tasks of these prefixes, each named by its place among them."""
        places = np.full(len(self.begun), -1, np.int32)
        places[prefixes] = np.arange(len(prefixes))
        tasks = task_table.joined(self.tasks, task_table.whole_projections(prefixes[~self.begun[prefixes]]))
        own = places[tasks[:, 0]] >= 0
        self.tasks, tasks = tasks[~own], tasks[own]
        tasks[:, 0] = places[tasks[:, 0]]
        self.begun[prefixes] = True
        return tasks

    def put_back(self, prefixes: Rows, tasks: Tasks) -> None:
        tasks[:, 0] = prefixes[tasks[:, 0]]
        self.tasks = task_table.joined(tasks, self.tasks)
