"""From a one-hot frame to a frame of itemsets or of rules, beside each Python library."""

import json
import signal
import statistics
import sys
from collections.abc import Iterator
from typing import Any

from tools.bench.cases import Case
from tools.bench.miners import PEERS, Job
from tools.bench.process import BenchmarkError, run
from tools.bench.results import Figures, Row
from tools.bench.settings import Settings

WANTED = {"mlxtend": 20, "rusket": 2, "rusket-negfin": 2, "pyfim": 2}  # the speed-up over each
LEAST_LIMIT = 3.0  # seconds; after this, a peer is stopped once it is half as slow again as wanted
REPEATS = 3  # of oclfim; a peer runs once


def attempt(way: str, job: Job, settings: Settings, limit: float | None = None) -> dict[str, Any] | None:
    """The figures of one run, or None if it was stopped at the limit."""
    command = [sys.executable, "-m", "tools.bench.frame_jobs", way, job.target, str(job.path), str(job.min_count)]
    memory = settings.peer_memory if way in WANTED else None
    result = run([*command, str(limit or 0)], time_limit=settings.time_limit, memory_limit=memory)
    return None if result.status == -signal.SIGALRM else json.loads(result.checked(way).stdout)


def medians(way: str, job: Job, settings: Settings) -> dict[str, Any]:
    """A first run that compiles kernels does not move the median of three."""
    runs = [attempt(way, job, settings) or {} for _ in range(min(REPEATS, settings.repeats))]
    return {name: statistics.median_low(figures[name] for figures in runs) for name in runs[0]}


def frame_to_frame(case: Case, settings: Settings) -> Iterator[Row]:
    """Yield a row for each peer."""
    job, ours = case.job(settings), dict[str, dict[str, Any]]()
    for peer in (name for name in WANTED if name in settings.peers):
        if peer == "rusket-negfin" and job.target not in PEERS[peer].targets:
            continue
        way = "oclfim-single" if peer == "pyfim" and job.target == "rules" else "oclfim"
        own = ours[way] = ours.get(way) or medians(way, job, settings)
        limit = max(LEAST_LIMIT, 1.5 * WANTED[peer] * own["seconds"])
        try:
            theirs = attempt(peer, job, settings, limit)
            seconds, note = (theirs["seconds"], "") if theirs else (limit, "stopped, so a lower bound")
        except BenchmarkError as error:
            theirs, seconds, note = None, None, str(error)
        if theirs and theirs["found"] != own["found"]:
            raise BenchmarkError(f"{peer} found {theirs['found']:,}, and oclfim {own['found']:,}")
        figures: Figures = {"peer": peer, "found": own["found"], "oclfim s": own["seconds"], "peer s": seconds}
        figures |= {"speed-up": seconds and seconds / own["seconds"], "wanted": WANTED[peer], "notes": note}
        yield Row(case.name(settings), figures)


def drop_in(case: Case, settings: Settings) -> Iterator[Row]:
    """The whole of `oclfim.mlxtend`, mining included, against making only the frozensets of its result."""
    own = medians("drop-in", case.job(settings), settings)
    figures: Figures = {"found": own["found"], "drop-in s": own["seconds"], "frozensets s": own["frozensets"]}
    yield Row(f"{case.name(settings)} drop-in", figures | {"beyond them s": own["seconds"] - own["frozensets"]})
