"""Rates of single stages: counting pairs, reading text and starting up."""

import math
import re
import sys
from collections.abc import Iterator

from tools.bench import inputs, miners
from tools.bench.cases import Case
from tools.bench.miners import Job
from tools.bench.process import MEGABYTE, BenchmarkError, run
from tools.bench.product import median_of, profile
from tools.bench.results import Row
from tools.bench.settings import Settings
from tools.bench.timing import Side, alternate, warm_up

PAIRS = Case(inputs.DENSE, 10_000)


def pair_rate(settings: Settings) -> Iterator[Row]:
    """Count every pair of frequent items as a bit-matrix product. Only the bits of distinct pairs earn credit."""
    job = PAIRS.job(settings)
    singles = Side(miners.oclfim("oclfim", "--max-length", "1"), job)
    bits = math.comb(warm_up([singles], settings), 2) * inputs.DENSE.size(settings)
    keywords = {"inputs": [job.path], "min_count": job.min_count, "max_length": 2, "method": "levelwise"}
    runs = [profile(settings, tuning="pairs=product", **keywords) for _ in range(1 + settings.repeats)][1:]
    kernel_rate, pass_rate = (bits / median_of(runs, "level 2", time) / 1e12 for time in ("kernel_seconds", "seconds"))
    ceiling = probe_rate(settings)
    yield Row(
        f"pairs of {PAIRS.name(settings)}",
        {
            "kernel Tbit/s": kernel_rate,
            "pass Tbit/s": pass_rate,
            "probe Tbit/s": ceiling,
            "kernel / probe": kernel_rate / ceiling if ceiling else None,
            "pass / probe": pass_rate / ceiling if ceiling else None,
        },
    )


def probe_rate(settings: Settings) -> float | None:
    """Return the best figure that the probe script prints."""
    if settings.probe is None:
        return None
    result = run([sys.executable, settings.probe], time_limit=settings.time_limit).checked("the probe")
    rates = re.findall(r"([\d.]+) Tbit/s", result.stdout)
    if not rates:
        raise BenchmarkError("the probe printed no figure in Tbit/s")
    return max(map(float, rates))


def reading_rate(case: Case, settings: Settings) -> Iterator[Row]:
    job = case.job(settings)
    keywords = {"inputs": [job.path], "min_count": job.min_count, "max_length": 1}
    runs = [profile(settings, **keywords) for _ in range(1 + settings.repeats)][1:]
    megabytes, seconds = job.path.stat().st_size / MEGABYTE, median_of(runs, "read")
    yield Row(f"reading {case.input.name}", {"text MB": megabytes, "read s": seconds, "MB/s": megabytes / seconds})


def start_up(settings: Settings) -> Iterator[Row]:
    path = settings.scratch / "tiny.dat"
    path.write_text("1 2 3\n1 2\n2 3\n1 2 3 4\n")
    side = Side(miners.oclfim(), Job(path, min_count=2))
    alternate([side], warm_up([side], settings), settings)
    yield Row(
        "warm run on four lines", {"seconds": side.seconds, "peak MB": side.peak_megabytes}, {"oclfim": side.times}
    )
