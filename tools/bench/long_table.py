"""From a shuffled long CSV file to rules, beside pandas followed by a peer, and within a memory budget."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tools.bench import inputs, miners
from tools.bench.cases import Case
from tools.bench.features import python_job
from tools.bench.miners import Miner
from tools.bench.process import BenchmarkError
from tools.bench.race import fastest_peer, finish
from tools.bench.results import Row
from tools.bench.settings import Settings
from tools.bench.timing import Side

COLUMNS = ("--id-column", "order", "--item-column", "product")
BUDGET_MIB = 1024


def file_to_rules(case: Case, settings: Settings) -> Iterator[Row]:
    """Yield a row for each budget. oclfim writes its rules to a file, and a peer only holds them."""
    job = case.job(settings)
    job = replace(job, path=inputs.in_form(job.path, "long.csv", settings))
    written = replace(job, output=settings.scratch / "output.txt")
    with job.path.open("rb") as file:
        rows = sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 24), b"")) - 1
    name = f"long CSV of {rows:,} rows, {case.name(settings)}"

    ours = Side(miners.oclfim("oclfim", *COLUMNS), written)
    total = ours.total(warm_up := ours.attempt(settings.time_limit))
    peers = [
        Miner(f"pandas + {library}", partial(python_job, library), lambda _, stdout: miners.stated_total(stdout))
        for library in ("rusket", "pyfim")
        if library in settings.peers
    ]
    peer, notes = fastest_peer(peers, job, total, warm_up.seconds, replace(settings, patience=settings.time_limit))
    yield finish(name, ours, peer, total, notes, settings)

    bounded = Side(miners.oclfim("oclfim", *COLUMNS, "--memory", f"{BUDGET_MIB}M"), written)
    bounded.runs.append(bounded.attempt(settings.time_limit))
    bounded.check(bounded.runs[0], total)
    yield finish(f"{name} --memory {BUDGET_MIB}M", bounded, peer, total, notes, settings)
    if max(result.peak_bytes for result in bounded.runs) > BUDGET_MIB * 2**20:
        raise BenchmarkError(f"oclfim passed its budget of {BUDGET_MIB} MiB")
