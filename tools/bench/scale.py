"""Data larger than memory, and SGMiner's ablations of the pipeline that streams it."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tools.bench import inputs, miners
from tools.bench.cases import Case
from tools.bench.inputs import Generated
from tools.bench.miners import Job
from tools.bench.process import MEGABYTE, BenchmarkError, run
from tools.bench.product import Phases, built_store, evict, files_in, median_of, profile
from tools.bench.results import Row
from tools.bench.settings import Settings
from tools.bench.timing import Side, alternate, warm_up

BUDGET_MIB = 512
STREAMED = Case(inputs.NARROW, 400_000)
# Two devices on any machine that has PoCL. They split its cores, so they show the cost of sharing and no gain.
TWO_DEVICES = {"POCL_DEVICES": "pthread pthread"}


def piped(source: Generated, sizes: Sequence[int], support: float, settings: Settings) -> Iterator[Row]:
    """Mine each size once, straight from the generator, within the budget. The generator shares the cores."""
    miner = miners.oclfim("oclfim", "--memory", f"{BUDGET_MIB}M")
    first = None
    for nominal in [sizes[0] // 50, *sizes]:
        data = replace(source, transactions=nominal)
        job = Job(Path("-"), data.min_count(round(nominal * support), settings))
        result = run(miner.command(job), time_limit=settings.time_limit, fed_by=data.command(settings))
        total = miner.total(job, result.checked("oclfim").stdout)
        if nominal not in sizes:  # the small run only warms the kernel caches
            continue
        each = result.seconds / data.size(settings)
        first = first or each
        yield Row(
            f"{source.name} piped, {data.size(settings):,} transactions, min count {job.min_count:,}",
            {
                "found": total,
                "seconds": result.seconds,
                "µs per transaction": each * 1e6,
                "against the smallest": each / first,
                "peak MiB": round(result.peak_bytes / 2**20),
                "budget MiB": BUDGET_MIB,
            },
        )
        if result.peak_bytes > BUDGET_MIB * 2**20:
            raise BenchmarkError(f"oclfim passed its budget of {BUDGET_MIB} MiB")


def overlap(settings: Settings) -> Iterator[Row]:
    """Time the pass of level 2 over a store that is not cached, against its disk work and its kernels apart."""
    job = STREAMED.job(settings)
    with built_store(job, settings) as folders:

        def one_pass(cached: bool) -> Phases:
            if not cached:
                evict(folders)
            keywords = {"min_count": job.min_count, "max_length": 2, "method": "levelwise", "tuning": "resident=0"}
            return profile(settings, store=folders, **keywords)

        one_pass(cached=True)
        rounds = [(_plain_read(folders), one_pass(False), one_pass(True)) for _ in range(settings.repeats)]
        megabytes = sum(path.stat().st_size for path in files_in(folders)) / MEGABYTE
    plain, cold, warm = zip(*rounds, strict=True)
    reading, computing = statistics.median(plain), median_of(warm, "level 2", "kernel_seconds")
    yield Row(
        f"uncached pass over {STREAMED.name(settings)}",
        {
            "store MB": megabytes,
            "reading alone s": reading,
            "computing alone s": computing,
            "cached pass s": median_of(warm, "level 2"),
            "uncached pass s": median_of(cold, "level 2"),
            "pass / slower": median_of(cold, "level 2") / max(reading, computing),
        },
    )


def _plain_read(folders: Sequence[Path]) -> float:
    """Return the seconds that the disk takes to give up the whole store, which is what level 2 reads."""
    evict(folders)
    buffer = bytearray(1 << 22)
    start = time.perf_counter()
    for path in files_in(folders):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
    return time.perf_counter() - start


@dataclass(frozen=True)
class Variant:
    """A change to the pipeline's defaults."""

    tuning: str = ""
    devices: int = 1


def variants_of(setting: str, *values: int) -> dict[str, Variant]:
    return {f"{setting}={value}": Variant(f"{setting}={value}") for value in values}


# Each group shares one store, built with the given number of shards and tuning.
ABLATIONS = [
    (
        1,
        "",
        {
            "defaults": Variant(),
            **variants_of("ring_size", 1, 2, 4, 8, 16),
            **variants_of("queues", 1, 2, 4, 8),
            **variants_of("async_reads", 0),
            "two devices": Variant(devices=2),
        },
    ),
    (2, "", {"two shards": Variant(), "two shards, two devices": Variant(devices=2)}),
    *((1, name, {name: variant}) for name, variant in variants_of("chunk_width", 1024, 4096, 16384, 65536).items()),
]


def ablations(settings: Settings) -> Iterator[Row]:
    """Mine an uncached store level by level, with every pass reading the disk, and change one thing at a time."""
    job = STREAMED.job(settings)
    expected = warm_up([Side(miners.oclfim(), job)], settings)
    baseline = None
    for shards, build_tuning, variants in ABLATIONS:
        with built_store(job, settings, shards, ["--tuning", build_tuning] if build_tuning else []) as folders:
            sides = [_streaming_side(name, variant, job, folders) for name, variant in variants.items()]
            warm_up(sides, settings)
            alternate(sides, expected, settings)
        baseline = baseline or sides[0].seconds
        for side in sides:
            figures = {"seconds": side.seconds, "against defaults": side.seconds / baseline}
            name = f"{STREAMED.name(settings)}: {side.miner.name}"
            yield Row(name, {**figures, "peak MB": side.peak_megabytes}, {"oclfim": side.times})


def _streaming_side(name: str, variant: Variant, job: Job, folders: list[Path]) -> Side:
    devices = ",".join(map(str, range(variant.devices)))
    options = ["--method", "levelwise", "--devices", devices, "--tuning", f"resident=0,{variant.tuning}"]
    return Side(
        miners.oclfim(name, *options, store=folders),
        job,
        environment=TWO_DEVICES if variant.devices == 2 else {},
        prepare=lambda: evict(folders),
    )
