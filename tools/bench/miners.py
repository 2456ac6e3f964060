"""How to start each miner, and how to read its answer."""

import importlib.util
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tools.bench.process import BenchmarkError, Command

CONFIDENCE_PERCENT = 80
OCLFIM = [sys.executable, "-m", "oclfim"]
BORGELT_TARGETS = {"all": "s", "closed": "c", "maximal": "m", "generators": "g", "rules": "r"}
LCM_TARGETS = {"all": "F", "closed": "C", "maximal": "M"}


@dataclass(frozen=True)
class Job:
    """What every miner is asked. Rules have one item on the right, the only kind that Borgelt's programs find."""

    path: Path
    min_count: int
    target: str = "all"  # or closed, maximal, generators, rules
    universal_items: int = 0
    output: Path | None = None  # None: count only
    output_bytes: int = 0  # about how large it will be, if that is known


@dataclass(frozen=True)
class Miner:
    name: str
    command: Callable[[Job], Command]
    total: Callable[[Job, str], int]  # the itemsets or rules found, from standard output, without the empty set
    targets: tuple[str, ...] = ("all", "closed", "maximal", "rules")
    module: str | None = None  # for a Python library

    @property
    def installed(self) -> bool:
        return bool(importlib.util.find_spec(self.module) if self.module else shutil.which(self.name))


def counts_by_length(stdout: str) -> dict[int, int]:
    """Read the output of `oclfim mine --count`."""
    return {int(length): int(count) for length, count in re.findall(r"^(\d+)\t(\d+)$", stdout, re.MULTILINE)}


def stated_total(stdout: str, label: str = "total\t") -> int:
    found = re.search(rf"^{label}(\d+)$", stdout, re.MULTILINE)
    if not found:
        raise BenchmarkError(f"a miner printed no line that starts with {label!r}")
    return int(found[1])


def store_options(folders: Sequence[Path]) -> list[str]:
    return [word for folder in folders for word in ("--store", str(folder))]


def oclfim(name: str = "oclfim", *options: str, store: Sequence[Path] = ()) -> Miner:
    """Return oclfim with some options. Given a store, it mines that and not the job's file."""

    def command(job: Job) -> Command:
        if job.target == "rules":
            task = ["rules", "--min-confidence", f"{CONFIDENCE_PERCENT / 100}", "--max-consequent", "1"]
        else:
            task = ["mine"] if job.target == "all" else ["mine", "--target", job.target]
        sink = ["--format", "fimi", "-o", str(job.output)] if job.output else ["--count"]
        source = store_options(store) or [str(job.path)]
        return [*OCLFIM, *task, *source, "--min-count", job.min_count, *sink, *options]

    return Miner(name, command, _oclfim_total, module="oclfim")


def _oclfim_total(job: Job, stdout: str) -> int:
    if job.output is None:
        return stated_total(stdout)
    with job.output.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))


def _files(job: Job) -> list[Path]:
    return [job.output] if job.output else []


def _bare_numbers(stdout: str) -> list[int]:
    return [int(line) for line in stdout.splitlines() if line.isdigit()]


def _lcm_command(job: Job) -> Command:
    return ["lcm", f"{LCM_TARGETS[job.target]}f", job.path, job.min_count, *_files(job)]


def _lcm_total(job: Job, stdout: str) -> int:
    # LCM prints its total, and then a count per length from 0.
    return sum(_bare_numbers(stdout)[2:])


def _freqmine_command(job: Job) -> Command:
    return ["freqmine", job.path, job.min_count, *_files(job)]


def _borgelt_command(program: str, job: Job) -> Command:
    # -o applies the threshold to the whole rule, and -m2 rules out an empty left side.
    rules = ["-o", "-m2", f"-c{CONFIDENCE_PERCENT}"] if job.target == "rules" else []
    task = [f"-t{BORGELT_TARGETS[job.target]}", f"-s-{job.min_count}", *rules]
    return [program, *task, "-Z", "-v (%a)", job.path, *_files(job)]


def _borgelt_total(label: str, job: Job, stdout: str) -> int:
    # Borgelt's code leaves out the itemsets that are in every transaction.
    omitted = {"all": 2**job.universal_items - 1, "closed": min(job.universal_items, 1)}
    return stated_total(stdout, label) + omitted.get(job.target, 0)


def _library_command(library: str, job: Job) -> Command:
    return [sys.executable, "-m", "tools.bench.libraries", library, job.target, job.path, job.min_count, *_files(job)]


def _library(name: str, *targets: str) -> Miner:
    module = name.partition("-")[0]
    return Miner(name, partial(_library_command, name), lambda _, stdout: stated_total(stdout), targets, module)


# In the order to try when a case has no better guess. Those that use threads take every core by default.
PEERS = {
    miner.name: miner
    for miner in [
        Miner("fpgrowth", partial(_borgelt_command, "fpgrowth"), partial(_borgelt_total, "all: ")),
        Miner("eclat", partial(_borgelt_command, "eclat"), partial(_borgelt_total, "all: ")),
        Miner("lcm", _lcm_command, _lcm_total, tuple(LCM_TARGETS)),
        Miner("freqmine", _freqmine_command, lambda _, stdout: sum(_bare_numbers(stdout)), ("all",)),
        Miner("pyfim", partial(_library_command, "pyfim"), partial(_borgelt_total, "total\t"), module="fim"),
        _library("rusket", "all", "rules"),
        _library("rusket-negfin", "all"),  # its fastest method on dense data
        _library("mlxtend", "all", "maximal"),
    ]
}
