"""Time one case: oclfim against every rival, fairly, with their answers compared."""

import re
import shutil
import signal
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from oclfim.core.sizes import parse_size
from tools.bench.cases import Case
from tools.bench.digest import digest
from tools.bench.miners import Job, Miner, stated
from tools.bench.process import MEGABYTE, BenchmarkError, Run, run
from tools.bench.results import Figures, Row
from tools.bench.settings import Settings

MAX_OUTPUT_BYTES = 5 * 10**9
STOPPED = "stopped, so the ratio is a lower bound"


class Answer(NamedTuple):
    total: int
    digest: int | None  # of the results and their counts, if they were listed

    def __str__(self) -> str:
        return f"{self.total:,}" + ("" if self.digest is None else f" with the hash {self.digest:016x}")


@dataclass
class Side:
    """One miner on one job, with the runs that count."""

    miner: Miner
    job: Job
    settings: Settings
    output_bytes: int = 0  # about how much it writes, where writing is timed
    runs: list[Run] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.settings.scratch / "output"

    def attempt(self, time_limit: float, job: Job | None = None) -> Run:
        """Run once, in an empty folder."""
        job, miner = job or self.job, self.miner
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        plain_write(self.folder, self.output_bytes * 5 // 4)
        miner.prepare(job)
        result = run(
            miner.command(job),
            time_limit=self.settings.time_limit if job.held else time_limit,
            memory_limit=self.settings.peer_memory if miner.needs else None,
            environment={**miner.environment, "BENCH_SECONDS": str(time_limit)},
            folder=self.folder,
            fed_by=miner.fed_by,
        )
        if job.held and result.status == -signal.SIGALRM:
            return replace(result, seconds=time_limit, timed_out=True)
        if job.held and not result.failure:
            seconds, peak = (stated(f"^{label}\t", result) for label in ("microseconds", "peak kilobytes"))
            return replace(result, seconds=seconds / 1e6, peak_bytes=peak * 1024)
        return result

    def listed(self) -> list[Path]:
        """The files of the latest attempt. Spark puts markers and checksums beside its own."""
        return [path for path in self.folder.rglob("[!._]*") if path.is_file()]

    def answer(self, result: Run) -> Answer:
        """That of the latest attempt, which must have succeeded."""
        job, total = self.job, self.miner.total(self.job, result.checked(self.miner.name))
        if not job.lists or "output" in job.options:  # a file in another format cannot be compared
            return Answer(total, None)
        # Some peers do not list what is in every transaction, so only the total vouches for that.
        transactions = job.path.read_bytes().count(b"\n") if job.universal_items else 0
        return Answer(total, digest(self.listed(), skipped_count=transactions))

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
    def peak_bytes(self) -> int:
        return max(result.peak_bytes for result in self.runs)


def plain_write(folder: Path, size: int) -> float:
    """Write and remove a file of zeros, as dd would, and return the seconds of the writing.

    A virtual machine gives idle memory back to its host, and writing is up to five times slower while it returns.
    So this goes before each timed write, too.
    """
    block, start = memoryview(bytes(min(size, 8 * MEGABYTE))), time.perf_counter()
    with (folder / "zeros").open("wb", buffering=0) as file:
        while size > 0:
            size -= file.write(block[:size])
    seconds = time.perf_counter() - start
    (folder / "zeros").unlink()
    return seconds


def race(case: Case, settings: Settings) -> Iterator[Row]:
    """Yield the case's rows: those for counting, and then those for writing, unless the file would be too large."""
    smaller: Figures = {f"{name} s": _alone(case, settings, share) for name, share in case.smaller.items()}
    job, rivals = case.job(settings), case.rival_miners(settings)
    # Where oclfim writes a file, so do the peers. A call in Python lists its results after its clock has stopped.
    lists = job.held == "one-hot" or "output" in job.options
    ours = Side(case.miner(case.ours, settings), replace(job, lists=lists), settings)
    warm_up = ours.attempt(settings.time_limit)
    yield from _rows(case, ours, warm_up, rivals, "counted" if case.written else "", smaller)
    if case.written and settings.written and (size := output_bytes(job, warm_up.stdout)) < MAX_OUTPUT_BYTES:
        ours = Side(ours.miner, replace(job, lists=True), settings, size)
        warm_up = ours.attempt(settings.time_limit)
        size = sum(path.stat().st_size for path in ours.listed())
        plain = min(plain_write(settings.scratch, size) for _ in range(2))
        yield from _rows(case, ours, warm_up, rivals, "written", {"output MB": size / MEGABYTE, "dd s": plain})


def _alone(case: Case, settings: Settings, share: float) -> float:
    """oclfim's time on a share of the input, once its kernels are built."""
    (scratch := settings.scratch / str(share)).mkdir()
    settings = replace(settings, size=settings.size * share, scratch=scratch, disks=())
    side = Side(case.miner(case.ours, settings), case.job(settings), settings)
    return [side.attempt(settings.time_limit).checked("oclfim").seconds for _ in range(2)][-1]


def _rows(case: Case, ours: Side, warm_up: Run, rivals: list[Miner], manner: str, more: Figures) -> Iterator[Row]:
    answer, settings = ours.answer(warm_up), ours.settings
    ours.runs.append(ours.attempt(settings.time_limit).checked("oclfim"))
    for group in [[rival] for rival in rivals] if case.each and rivals else [rivals]:
        rival, notes = fastest(group, ours, None if case.baseline else answer)
        sides = [ours, rival] if rival else [ours]
        alternate([side for side in sides if not side.stopped], None if case.baseline else answer)
        if rival and not case.each:  # it will most likely win the next row too
            rivals.sort(key=rival.miner.__ne__)
        remarks = [f"baseline: {case.baseline}"] * bool(case.baseline) + [STOPPED] * bool(rival and rival.stopped)
        is_checked = rival and not rival.stopped and not case.baseline
        figures: Figures = {
            "found": answer.total,
            "oclfim s": ours.seconds,
            "beside" if case.each else "fastest peer": rival.miner.name if rival else None,
            "its s": rival.seconds if rival else None,
            "ratio": rival.seconds / ours.seconds if rival else None,
            "oclfim MB": round(ours.peak_bytes / MEGABYTE),
            "its MB": round(rival.peak_bytes / MEGABYTE) if rival else None,
            **more,
            "checked": None if not is_checked else "total" if answer.digest is None else "hash",
            "notes": "; ".join(remarks + _grouped(notes)),
        }
        kind = (case.input.origin, f"{case.target}, {manner}") if manner and not case.each else ("", "")
        name = f"{case.label(ours.job.min_count)} {manner}".strip()
        yield Row(name, figures, {side.miner.name: side.times for side in sides}, *kind)
    if (budget := case.options.get("memory")) and ours.peak_bytes > parse_size("memory", budget):
        raise BenchmarkError(f"oclfim passed its budget of {budget}")


def fastest(rivals: Sequence[Miner], ours: Side, answer: Answer | None) -> tuple[Side | None, dict[str, str]]:
    """Give every rival as long as the best so far took. Return the best, and what became of the others.

    A rival that is stopped at `peer_limit` stands as the best, with the time that it had, until another ends sooner.
    """
    settings, best, notes, disputes = ours.settings, None, {}, []
    limit = min(settings.time_limit, settings.peer_limit * max(1.0, ours.seconds))
    for rival in rivals:
        side = Side(rival, ours.job, settings, ours.output_bytes)
        result = side.attempt(best.seconds if best else limit)
        if not rival.needs and not result.timed_out:  # another way of oclfim's, which may have had kernels to build
            result.checked(rival.name)
            result = side.attempt(limit)
        notes[rival.name] = "stopped" if result.timed_out and (not best or best.stopped) else "slower"
        if result.failure and not result.timed_out:
            notes[rival.name] = result.failure
        elif not result.failure and answer and (found := side.answer(result)) != answer:
            # Not fatal while another peer agrees with oclfim: some count in 32 bits, and some garble their files.
            notes[rival.name] = "wrong answer"
            disputes.append(f"{rival.name} found {found}")
        elif not best or (not result.timed_out and (best.stopped or result.seconds < best.seconds)):
            best, side.runs = side, [result]
    if disputes and (not best or best.stopped):
        raise BenchmarkError(f"oclfim found {answer}, and no peer agrees: {', '.join(disputes)}")
    if best:
        del notes[best.miner.name]
    return best, notes


def alternate(sides: Sequence[Side], answer: Answer | None) -> None:
    """Run the sides in turn, so that drift in the machine's speed falls on all. Long runs are repeated less."""
    settings = sides[0].settings
    for _ in range(settings.repeats):
        for side in sides:
            if len(side.runs) < settings.repeats and sum(side.times) < settings.repeat_seconds:
                job = replace(side.job, lists=side.job.lists and not side.job.held)
                side.runs.append(result := side.attempt(settings.time_limit, job).checked(side.miner.name))
                if answer and (found := side.miner.total(job, result)) != answer.total:
                    raise BenchmarkError(f"{side.miner.name} found {found:,}, and before that {answer.total:,}")


def output_bytes(job: Job, counted: str) -> int:
    """Estimate the size of a listing, from what `oclfim mine --count` printed and the input's first items."""
    with job.path.open("rb") as file:
        head = file.read(1 << 16)
    item_bytes = len(head) / len(head.split())
    ending = len(f"-> ({job.min_count}, 0.8000)\n" if job.target.endswith("rules") else f"({job.min_count})\n")
    lengths = re.findall(r"(?m)^(\d+)\t(\d+)$", counted)
    return round(sum(int(number) * (int(length) * item_bytes + ending) for length, number in lengths))


def _grouped(notes: dict[str, str]) -> list[str]:
    return [
        f"{note}: {', '.join(name for name in notes if notes[name] == note)}" for note in dict.fromkeys(notes.values())
    ]
