"""Time several miners on one job, fairly, and check that they agree."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tools.bench.miners import Job, Miner
from tools.bench.process import MEGABYTE, BenchmarkError, Run, run
from tools.bench.settings import Settings


@dataclass
class Side:
    """One miner on one job, with the runs that count."""

    miner: Miner
    job: Job
    memory_limit: int | None = None
    environment: dict[str, str] = field(default_factory=dict)
    prepare: Callable[[], None] | None = None  # called before each run, outside its time
    runs: list[Run] = field(default_factory=list)

    def attempt(self, time_limit: float) -> Run:
        if self.job.output:
            _make_room(self.job.output, self.job.output_bytes)
        if self.prepare:
            self.prepare()
        command = self.miner.command(self.job)
        return run(command, time_limit=time_limit, memory_limit=self.memory_limit, environment=self.environment)

    def total(self, result: Run) -> int:
        """Read the answer of the latest attempt, which must have succeeded."""
        return self.miner.total(self.job, result.checked(self.miner.name).stdout)

    def check(self, result: Run, expected: int) -> None:
        found = self.total(result)
        if found != expected:
            raise BenchmarkError(f"{self.miner.name} found {found:,}, and oclfim {expected:,}")

    @property
    def stopped(self) -> bool:
        return any(result.timed_out for result in self.runs)

    @property
    def times(self) -> list[float]:
        return [result.seconds for result in self.runs]

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)

    @property
    def peak_megabytes(self) -> int:
        return round(max(result.peak_bytes for result in self.runs) / MEGABYTE)


def _make_room(output: Path, size: int) -> None:
    """Write and remove a file of the output's size, so that every miner writes to memory that has just been used.

    A virtual machine gives idle memory back to its host, and writing is up to five times slower while it returns.
    """
    output.unlink(missing_ok=True)
    block = bytes(8 * MEGABYTE)
    with output.open("wb", buffering=0) as file:
        for _ in range(size * 5 // 4 // len(block)):
            file.write(block)
    output.unlink()


def warm_up(sides: Sequence[Side], settings: Settings) -> int:
    """Run each side once, untimed, and return the answer that they share."""
    first, *others = sides
    total = first.total(first.attempt(settings.time_limit))
    for side in others:
        side.check(side.attempt(settings.time_limit), total)
    return total


def alternate(sides: Sequence[Side], expected: int, settings: Settings) -> None:
    """Run the sides in turn, so that drift in the machine's speed falls on all. Long runs are repeated less."""
    for _ in range(settings.repeats):
        for side in sides:
            if len(side.runs) < settings.repeats and (not side.runs or sum(side.times) < settings.repeat_seconds):
                result = side.attempt(settings.time_limit).checked(side.miner.name)
                if side.job.output is None:  # reading a large output again would take longer than the run
                    side.check(result, expected)
                side.runs.append(result)
