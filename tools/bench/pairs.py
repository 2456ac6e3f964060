"""The rate at which pairs are counted as a bit-matrix product. It is the one figure that is not a race."""

import math
import statistics
from collections.abc import Iterator

import oclfim
from oclfim.core.tuning import Tuning
from tools.bench.cases import Case
from tools.bench.results import Row
from tools.bench.settings import Settings


def pair_rate(case: Case, settings: Settings) -> Iterator[Row]:
    """Only the bits of distinct pairs earn credit. `oclfim devices` gives the rate of popcount to set beside it."""
    job = case.job(settings)
    options: dict = {"min_count": job.min_count, "max_length": 2, "method": "levelwise", "devices": settings.devices}
    options |= {"tuning": Tuning(pairs="product"), "profile": True}
    _, *runs = (oclfim.mine(job.path, count=True, **options) for _ in range(1 + settings.repeats))
    terabits = math.comb(runs[0][1], 2) * case.input.size(settings) / 1e12
    passes = [counts.summary.profile.phases["level 2"] for counts in runs]
    kernel_seconds = statistics.median(phase.kernel_seconds for phase in passes)
    seconds = statistics.median(phase.seconds for phase in passes)
    rates = {"kernel Tbit/s": terabits / kernel_seconds, "pass Tbit/s": terabits / seconds}
    yield Row(f"pairs of {case.input.name} {job.min_count}", {**rates})
