"""The search methods against each other, and the experiments of the APFMS paper."""

from collections.abc import Iterator

from tools.bench import miners
from tools.bench.cases import Case
from tools.bench.process import MEGABYTE
from tools.bench.product import built_store, files_in, median_of, profile
from tools.bench.results import Figures, Row
from tools.bench.settings import Settings
from tools.bench.timing import Side, alternate, warm_up

METHODS = ("levelwise", "tid", "deep")
COMPILE_SECONDS = 2.0  # a method's first run may have kernels to build


def compare_methods(case: Case, settings: Settings) -> Iterator[Row]:
    """Time `auto` against each forced method. One that falls far behind is stopped."""
    auto = Side(miners.oclfim("auto"), case.job(settings))
    total = warm_up([auto], settings)
    time_limit = auto.attempt(settings.time_limit).seconds * settings.method_limit + COMPILE_SECONDS
    forced = []
    for method in METHODS:
        side = Side(miners.oclfim(method, "--method", method), auto.job)
        result = side.attempt(time_limit)
        if not result.timed_out:
            side.check(result, total)
            forced.append(side)
    sides = [auto, *forced]
    alternate(sides, total, settings)
    seconds = {side.miner.name: side.seconds for side in sides}
    figures: Figures = {f"{name} s": seconds.get(name, f"> {time_limit:.1f}") for name in ("auto", *METHODS)}
    figures["auto / best forced"] = auto.seconds / min(side.seconds for side in forced) if forced else None
    yield Row(case.name(settings), figures, {side.miner.name: side.times for side in sides})


def sorted_against_unsorted(case: Case, settings: Settings) -> Iterator[Row]:
    """APFMS orders items by falling support, and CSFPM, which it improves on, does not."""
    job = case.job(settings)
    tunings = {"sorted": "sort_items=1", "unsorted": "sort_items=0"}
    sides = [Side(miners.oclfim(name, "--method", "tid", "--tuning", text), job) for name, text in tunings.items()]
    alternate(sides, warm_up(sides, settings), settings)
    figures: Figures = {f"{side.miner.name} s": side.seconds for side in sides}
    figures["unsorted / sorted"] = sides[1].seconds / sides[0].seconds
    # Start-up and reading are the same on both sides, and would hide the difference that the paper measures.
    for name, tuning in tunings.items():
        keywords = {"inputs": [job.path], "min_count": job.min_count, "method": "tid", "tuning": tuning}
        runs = [profile(settings, **keywords) for _ in range(settings.repeats)]
        figures[f"{name} search s"] = sum(median_of(runs, phase) for phase in runs[0] if phase not in ("read", "build"))
    yield Row(f"{case.name(settings)} order", figures, {side.miner.name: side.times for side in sides})


def store_size(case: Case, settings: Settings) -> Iterator[Row]:
    """Weigh a store against its text, and measure the memory that mining it takes."""
    job = case.job(settings)
    with built_store(job, settings) as folders:
        sides = [Side(miners.oclfim(name, "--method", name, store=folders), job) for name in ("tid", "auto")]
        alternate(sides, warm_up(sides, settings), settings)
        figures: Figures = {
            "text MB": job.path.stat().st_size / MEGABYTE,
            "store MB": sum(path.stat().st_size for path in files_in(folders)) / MEGABYTE,
        }
    for side in sides:
        figures |= {f"{side.miner.name} s": side.seconds, f"{side.miner.name} peak MB": side.peak_megabytes}
    yield Row(f"{case.name(settings)} store", figures, {side.miner.name: side.times for side in sides})
