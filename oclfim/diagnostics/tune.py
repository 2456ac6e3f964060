"""Time the sizes in a device's shape on a made-up job, and keep those that are clearly faster than the defaults."""

import dataclasses
import math
import statistics
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oclfim.api.mining import mine
from oclfim.core.errors import DeviceError
from oclfim.core.tuning import MAX_CHUNK_WIDTH, Tuning
from oclfim.device import open_devices, tuned
from oclfim.device.discover import forget_opened
from oclfim.device.shape import GROUPS, SHAPES
from oclfim.diagnostics.check import checks

TRANSACTIONS = 4 * MAX_CHUNK_WIDTH
PAIR_SECONDS = 0.1  # the job has as many items as make counting their pairs take about so long
ROUNDS = 5
CLEARLY_FASTER = 0.95  # of the time of the size in use; every round must be faster too
CANDIDATES = {
    "group": GROUPS,
    "tile_lanes": (128, 256, 512, 1024),
    "tile_rows": (32, 64, 128, 256, 512),
    "chunk_width": (MAX_CHUNK_WIDTH // 4, MAX_CHUNK_WIDTH // 2, MAX_CHUNK_WIDTH),
}
PAIRS = {"method": "levelwise", "max_length": 2}
Sizes = Mapping[str, int]


@dataclass(frozen=True)
class Trial:
    """One value of one size, timed in turns with the value in use."""

    name: str
    value: int
    ratios: tuple[float, ...] = ()  # its time over the other's, in each round
    problem: str = ""

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def wins(self) -> bool:
        return not self.problem and self.ratio <= CLEARLY_FASTER and max(self.ratios) < 1


class Tuner:
    """Varies one size at a time, starting from the profile's defaults whatever was saved before."""

    def __init__(self, index: int, tuning: Tuning) -> None:
        self._index, self._tuning = index, dataclasses.replace(tuning, tuned=False)
        [self.device] = open_devices(index, self._tuning)
        self.defaults = {name: getattr(SHAPES[self.device.shape.name], name) for name in CANDIDATES}
        self.best = dict(self.defaults)

    def trials(self) -> Iterator[Trial]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "tune.dat")
            items = math.isqrt(int(2 * PAIR_SECONDS * self.device.rates.words / (TRANSACTIONS / 64)))
            items = min(max(items, 100), 4000)
            path.write_bytes(_made_up_text(items))
            job = {"source": path, "min_count": max(2, TRANSACTIONS // items), "count": True, "progress": False}
            for name, values in CANDIDATES.items():
                if name != "group" or self.best["group"] > 1:  # a CPU's team is one work-item
                    yield from self._vary(job, name, values)

    def save(self) -> Sizes:
        """Make later jobs use the best sizes, and return those that are not the defaults."""
        changed = {name: value for name, value in self.best.items() if value != self.defaults[name]}
        if not tuned.save(self.device.context.devices[0], self.device.shape, changed):
            raise DeviceError("the sizes cannot be saved. Set XDG_CACHE_HOME to a folder that can be written to.")
        forget_opened()
        return changed

    def _vary(self, job: Mapping[str, Any], name: str, values: tuple[int, ...]) -> Iterator[Trial]:
        def timed(value: int) -> tuple[float, Sizes]:
            return self._time(job, self.best | {name: value}, name.startswith("tile"))

        winners = []
        for value in values:
            if value != self.best[name]:
                trial = _compare(name, value, self.best[name], timed)
                if trial.wins and name == "group":  # the job runs only some of the kernels, and this changes them all
                    problems = (check.problem(self._index, self._with({name: value})) for check in checks())
                    trial = dataclasses.replace(trial, problem=next(filter(None, problems), ""))
                winners += [trial] if trial.wins else []
                yield trial
        if winners:
            self.best[name] = min(winners, key=lambda trial: trial.ratio).value

    def _with(self, sizes: Mapping[str, Any]) -> Tuning:
        return dataclasses.replace(self._tuning, **sizes)

    def _time(self, job: Mapping[str, Any], sizes: Sizes, only_pairs: bool) -> tuple[float, Any]:
        """Seconds, and the answer. Pairs are counted by tiles; the whole job then goes on depth first."""
        options = {**job, **(PAIRS if only_pairs else {"method": "deep"})}
        found = mine(**options, devices=self._index, tuning=self._with({**sizes, "pairs": "product"}))
        summary = found.summary
        return summary.profile.phases["level 2"].seconds if only_pairs else summary.seconds, dict(found)


def _compare(name: str, value: int, in_use: int, timed: Callable[[int], tuple[float, Any]]) -> Trial:
    """The first round builds the kernels and is not timed. A value that loses a round gets no more of them."""
    answer = timed(in_use)[1]
    ratios: list[float] = []
    try:
        if timed(value)[1] != answer:
            return Trial(name, value, problem="wrong answer")
        while len(ratios) < ROUNDS and max(ratios, default=0) < 1:
            order = (value, in_use) if len(ratios) % 2 else (in_use, value)
            seconds = {side: timed(side)[0] for side in order}
            ratios.append(seconds[value] / seconds[in_use])
    except DeviceError as error:  # such as a team that is too large for the device
        return Trial(name, value, problem=str(error).splitlines()[0])
    return Trial(name, value, tuple(ratios))


def _made_up_text(items: int) -> bytes:
    """Each transaction is two patterns of six items, and four items at random."""
    rng = np.random.default_rng(0)
    patterns = rng.integers(0, items, (items // 2, 6))
    chosen = patterns[rng.integers(0, len(patterns), (TRANSACTIONS, 2))].reshape(TRANSACTIONS, -1)
    labels = np.array([f"{1000 + item} " for item in range(items)], "S5")
    text = labels[np.hstack((chosen, rng.integers(0, items, (TRANSACTIONS, 4))))].view(np.uint8)
    text[:, -1] = ord("\n")
    return text.tobytes()
