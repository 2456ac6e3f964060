"""How to start each miner, and how to read its total."""

import importlib.util
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from tools.bench.process import BenchmarkError, Command, Run

CONFIDENCE_PERCENT = 80
LISTING = "listing"  # a miner runs in an empty folder, and writes this file there, or one for each thread
BORGELT_TARGETS = {"all": "s", "closed": "c", "maximal": "m", "generators": "g", "rules": "r"}
LCM_TARGETS = {"all": "F", "closed": "C", "maximal": "M"}
Options = Mapping[str, Any]  # keywords of oclfim


@dataclass(frozen=True)
class Job:
    """What every miner is asked."""

    path: Path
    min_count: int
    # Or closed, maximal or generators; or "rules", with one item on the right as most peers have it; or "all rules".
    target: str = "all"
    options: Options = field(default_factory=dict)  # the miners among the peers heed only min_length and max_length
    universal_items: int = 0
    lists: bool = False  # write the results, and do not only count them
    held: str = ""  # a key of calls.HOLDERS, to time one call in Python and not the whole process
    command: str = "mine"  # oclfim's


@dataclass(frozen=True)
class Miner:
    name: str
    command: Callable[[Job], Command]
    total: Callable[[Job, Run], int]  # the itemsets or rules found, without the empty set
    targets: tuple[str, ...] = ("all",)
    needs: str = ""  # a program on PATH, or "import MODULE"; empty for oclfim itself
    environment: Mapping[str, str] = field(default_factory=dict)
    prepare: Callable[[Job], None] = lambda job: None  # called before each run, outside its time
    fed_by: Command | None = None

    @property
    def installed(self) -> bool:
        module = self.needs.removeprefix("import ")
        return bool(importlib.util.find_spec(module) if module != self.needs else shutil.which(self.needs))


def stated(label: str, result: Run) -> int:
    """The number that follows a pattern, on either stream."""
    if not (found := re.search(rf"(?m){label}(\d+)", f"{result.stdout}\n{result.stderr}")):
        raise BenchmarkError(f"a miner printed nothing like {label!r}")
    return int(found[1])


def total_after(label: str = "^total\t") -> Callable[[Job, Run], int]:
    return lambda _, result: stated(label, result)


def target_options(target: str) -> dict[str, Any]:
    if target.endswith("rules"):
        return {"min_confidence": f"{CONFIDENCE_PERCENT}%"} | ({"max_consequent": 1} if target == "rules" else {})
    return {} if target == "all" else {"target": target}


def oclfim_command(command: str, source: Path | None, options: Options) -> Command:
    words: list[str | Path] = [sys.executable, "-m", "oclfim", command, *filter(None, [source])]
    for keyword, values in options.items():
        name = keyword.replace("_", "-")
        for value in values if isinstance(values, list) else [] if values is None else [values]:
            words.append(f"--{name}" if value is True else f"--no-{name}" if value is False else f"--{name}={value}")
    return words


def summary_total(result: Run) -> int:
    """What oclfim's summary line says that it found."""
    found = re.search(
        r"(?m)(?:^oclfim:(?: counted)?|; measured) ([\d,]+) (?:rule|itemset|subgroup|suggestion|match)", result.stderr
    )
    return int(found[1].replace(",", "")) if found else 0


def call_command(library: str, job: Job, **changes: Any) -> Command:
    arguments = {"library": library, **vars(job), **changes}
    return [sys.executable, "-m", "tools.bench.calls", json.dumps(arguments, default=str)]


def _program(
    name: str,
    total: Callable[[Job, Run], int],
    targets: tuple[str, ...],
    words: Callable[[Job], Command],
    needs: str = "",
) -> Miner:
    """Every program takes its own words first, and then the input, the min count and perhaps the output."""

    def command(job: Job) -> Command:
        threshold = [] if name in ("fpgrowth", "eclat") else [job.min_count]  # Borgelt's take it as an option
        program = os.path.abspath(shutil.which(needs or name) or name)
        return [program, *words(job), job.path, *threshold, *[LISTING] * job.lists]

    return Miner(name, command, total, targets, needs or name)


def _borgelt_words(job: Job) -> Command:
    # -o applies the threshold to the whole rule, and -m2 rules out an empty left side.
    rules = ["-o", "-m2", f"-c{CONFIDENCE_PERCENT}"] if job.target == "rules" else []
    flags = {"min_length": "-m", "max_length": "-n"}
    lengths = [f"{flag}{job.options[name]}" for name, flag in flags.items() if name in job.options]
    return [f"-t{BORGELT_TARGETS[job.target]}", f"-s-{job.min_count}", *rules, *lengths, "-Z", "-v (%a)"]


def _borgelt_total(label: str, job: Job, result: Run) -> int:
    # Borgelt's code leaves out the itemsets that are in every transaction.
    omitted = {"all": 2**job.universal_items - 1, "closed": min(job.universal_items, 1)}
    return stated(label, result) + omitted.get(job.target, 0)


def _sum_of_lengths(skipped: int, job: Job, result: Run) -> int:
    return sum([int(line) for line in result.stdout.splitlines() if line.isdigit()][skipped:])


def _script_words(name: str, job: Job) -> Command:
    return [Path(__file__).with_name(name), job.target, CONFIDENCE_PERCENT / 100]


def _spark_words(job: Job) -> Command:
    half_of_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 21
    return ["--driver-memory", f"{half_of_memory}m", *_script_words("with_spark.py", job)]


def _pysubgroup_words(job: Job) -> Command:
    return [Path(__file__).with_name("with_pysubgroup.py"), job.options["outcome"], job.options["max_length"]]


def _library(name: str, module: str, *targets: str, total: Callable[[Job, Run], int] = total_after()) -> Miner:  # noqa: B008
    return Miner(name, partial(call_command, name), total, targets, f"import {module}")


# Those that use threads take every core by default.
PEERS = {
    miner.name: miner
    for miner in [
        _program("fpgrowth", partial(_borgelt_total, "^all: "), tuple(BORGELT_TARGETS), _borgelt_words),
        _program("eclat", partial(_borgelt_total, "^all: "), tuple(BORGELT_TARGETS), _borgelt_words),
        # LCM prints its total, and then a count for each length from 0.
        _program("lcm", partial(_sum_of_lengths, 2), tuple(LCM_TARGETS), lambda job: [f"{LCM_TARGETS[job.target]}f"]),
        _program("freqmine", partial(_sum_of_lengths, 0), ("all",), lambda job: []),
        _program("shafem", total_after("Total frequent patterns: "), ("all",), lambda job: []),
        _program(
            "plcm", total_after('"outputtedPatterns":'), ("closed",), lambda job: [] if job.lists else ["-b"], "pLCM++"
        ),
        _program(
            "arules",
            total_after(),
            ("all", "closed", "maximal", "rules"),
            partial(_script_words, "with_arules.R"),
            "Rscript",
        ),
        _program("spark", total_after(), ("all", "rules"), _spark_words, "spark-submit"),
        _program("pysubgroup", total_after(), ("all",), _pysubgroup_words, "pysubgroup-python"),
        _library("by hand", "fim", "all"),
        _library("pyfim", "fim", *BORGELT_TARGETS, total=partial(_borgelt_total, "^total\t")),
        _library("rusket", "rusket", "all", "all rules"),
        _library("rusket-negfin", "rusket", "all"),  # its fastest method on dense data
        _library("mlxtend", "mlxtend", "all", "maximal", "all rules"),
    ]
}
