"""Several ranks: what a second one gains, and what the cost model projects for many."""

import copy
import dataclasses
import importlib.util
import shutil
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from tools.bench import inputs, miners
from tools.bench.cases import Case
from tools.bench.product import built_store
from tools.bench.results import Row
from tools.bench.settings import Settings
from tools.bench.timing import Side, alternate, warm_up

Q_SCALE = Case(inputs.Q_SCALE, 10_000)
ONE_CORE_EACH = {
    "POCL_MAX_PTHREAD_COUNT": "1",
    "POCL_CPU_MAX_CU_COUNT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}

# The projection's job, and its assumptions about each node: one GPU and one SSD. None of these was measured.
TRANSACTIONS = 100_000_000
GPU_RATES = {"words": 5e11, "touches": 5e10, "copy": 1.2e10}
NETWORK_RATE = 3e9  # bytes per second
MEMORY = 64 << 30
DEVICE_MEMORY = 8 << 30


def second_rank(settings: Settings) -> Iterator[Row]:
    """Mine one file with one rank and with two, each bound to a core."""
    if not (shutil.which("mpiexec") and importlib.util.find_spec("mpi4py")):
        raise inputs.UnavailableError("mpiexec or mpi4py is not installed")
    job, alone = Q_SCALE.job(settings), miners.oclfim("oclfim", "--mpi")

    def side(ranks: int) -> Side:
        launcher = ["mpiexec", "-n", str(ranks), "--bind-to", "core"]
        miner = dataclasses.replace(alone, command=lambda job: [*launcher, *alone.command(job)])
        return Side(miner, job, environment=ONE_CORE_EACH)

    one, two = sides = [side(1), side(2)]
    alternate(sides, warm_up(sides, settings), settings)
    figures = {"one rank s": one.seconds, "two ranks s": two.seconds, "gain": one.seconds / two.seconds}
    yield Row(Q_SCALE.name(settings), {**figures}, {"one rank": one.times, "two ranks": two.times})


def projection(settings: Settings) -> Iterator[Row]:
    """Scale the statistics of a real store up to each node's share of the job, and ask the cost model."""
    from oclfim.api.sources import Source
    from oclfim.core.thresholds import Threshold
    from oclfim.search.deep.driver import Goal
    from oclfim.search.deep.search import Plan
    from oclfim.search.pairs import tally
    from oclfim.search.spooled import SpooledLevel
    from oclfim.stream import Feed

    sample = Q_SCALE.job(settings)
    with built_store(sample, settings) as folders, Source(None, {"store": folders}).open(Threshold()) as (job, store):
        feed, pairs = Feed(job, store, np.flatnonzero(store.catalog.counts >= sample.min_count)), SpooledLevel(job, 2)
        for part in tally.frequent_pairs(feed, sample.min_count):
            pairs.append(part)
        plan = Plan(feed, pairs, Goal(sample.min_count, "all", 1, None, None))
        prefixes = np.flatnonzero(plan.needed)
        exchanged = 2.0 * len(feed) ** 2 + plan.nbytes[prefixes].sum() * TRANSACTIONS / feed.columns
        first = None
        for gpus in (1, 2, 4, 8, 16, 32, 64):
            model = _model_of_one_node(feed, TRANSACTIONS / gpus / feed.columns)
            sizes = plan.sizes[prefixes]
            seconds = {
                "pairs s": min(model.pairs().values()),
                "deeper s": min(model.gather(prefixes, sizes, False).values()) + model.search(prefixes, sizes),
                "network s": 2 * (gpus - 1) / gpus * float(exchanged) / NETWORK_RATE,  # as a ring of ranks sums it
            }
            total = sum(seconds.values())
            first = first or total
            yield Row(f"projected: {gpus} GPU{'s' * (gpus > 1)}", {**seconds, "total s": total, "gain": first / total})


def _model_of_one_node(sample: Any, scale: float) -> Any:
    from oclfim.device.verdicts import Rates
    from oclfim.search.cost import CostModel

    feed, gpu = copy.copy(sample), SimpleNamespace(rates=Rates(**GPU_RATES), shares_memory=False, max_buffer=1 << 31)
    feed.job = dataclasses.replace(sample.job, devices=[gpu], memory=MEMORY, device_memory=DEVICE_MEMORY)
    feed.entries = (sample.entries * scale).astype(np.int64)
    for name in ("columns", "chunk_count", "nbytes"):
        setattr(feed, name, int(getattr(sample, name) * scale))
    feed.resident = False  # every pass reads the disk
    return CostModel(feed)
