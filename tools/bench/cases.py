"""How a case is described: an input, a question, the way in which oclfim is asked, and who stands beside it."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tools.bench import miners
from tools.bench.inputs import Input, UnavailableError
from tools.bench.miners import LISTING, PEERS, Job, Miner, Options
from tools.bench.process import Command, run
from tools.bench.settings import Settings

FASTEST = ("fpgrowth", "eclat", "lcm", "freqmine", "shafem", "plcm", "rusket", "rusket-negfin", "pyfim")
ONE_CORE = {"POCL_MAX_PTHREAD_COUNT": "1", "POCL_CPU_MAX_CU_COUNT": "1"}
MPI_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


@dataclass(frozen=True)
class Way:
    """One way to run oclfim."""

    name: str = "oclfim"
    options: Options = field(default_factory=dict)  # beside the case's own
    store: Options | None = None  # mine a store that was built with these options, and not the text
    shards: int = 1
    uncached: bool = False  # drop the store from the page cache before each run
    piped: bool = False  # read straight from the generator, which shares the cores
    ranks: int = 0  # under mpiexec, each on one core
    environment: Mapping[str, str] = field(default_factory=dict)
    library: str = "oclfim"  # in Python, a key of calls.LIBRARIES


@dataclass(frozen=True)
class Case:
    input: Input
    min_count: int  # before --shift and --size
    target: str = "all"  # see Job
    title: str = "{job}"  # its name, in which {job} stands for the input, the min count and the target
    command: str = ""  # oclfim's, if not mine or rules
    # A text in them may name {scratch}, {min_count}, the input's {weights} and {item_info}, and what the
    # command before {found}.
    options: Options = field(default_factory=dict)
    before: tuple[str, Options] | None = None  # a command of oclfim on the input, outside the time
    held: str = ""  # see Job
    ours: Way = Way()
    # Peers by name, with the likely winners first, as their time stops the others; or other ways to run oclfim.
    rivals: tuple[str | Way, ...] = FASTEST
    each: bool = False  # a row for each rival, and not one for the fastest
    written: bool = False  # also a row in which every side writes its results to a file
    baseline: str = ""  # what the peers do instead, where they lack the feature; answers are then not compared
    smaller: Mapping[str, float] = field(default_factory=dict)  # oclfim is also timed at these shares of the size

    def label(self, min_count: int) -> str:
        return self.title.format(job=f"{self.input.name} {min_count} {self.target}".removesuffix(" all"))

    @property
    def name(self) -> str:
        """What --cases matches."""
        return self.label(self.min_count)

    def job(self, settings: Settings) -> Job:
        """Make the input, run the command that comes before, and fill in the options."""
        path = Path("-") if self.ours.piped else self.input.path(settings)
        min_count = self.input.min_count(self.min_count, settings)
        names: dict[str, Any] = {"scratch": settings.scratch, "min_count": min_count}
        for name in self.options.keys() & {"weights", "item_info"}:
            names[name] = replace(self.input, form=name).path(settings)
        if self.before:
            command = miners.oclfim_command(self.before[0], path, _filled(self.before[1], names))
            names["found"] = miners.summary_total(run(command, time_limit=settings.time_limit).checked("oclfim"))
        options = _filled(self.options, names)
        command = self.command or ("rules" if self.target.endswith("rules") else "mine")
        return Job(path, min_count, self.target, options, self.input.universal_items, held=self.held, command=command)

    def rival_miners(self, settings: Settings) -> list[Miner]:
        """Every other way, and every peer that was found and can answer."""
        return [
            self.miner(rival, settings) if isinstance(rival, Way) else PEERS[rival]
            for rival in self.rivals
            if isinstance(rival, Way) or (rival in settings.peers and self.target in PEERS[rival].targets)
        ]

    def miner(self, way: Way, settings: Settings) -> Miner:
        if way.ranks and not shutil.which("mpiexec"):
            raise UnavailableError("mpiexec is not installed")
        disks = settings.disks or [settings.scratch]
        shards = [disks[shard % len(disks)] / f"{way.name}-{shard}" for shard in range(way.shards)]

        def words(job: Job) -> Command:
            options = {"min_count": job.min_count, "devices": settings.devices, **miners.target_options(job.target)}
            options |= {**job.options, **way.options, **({} if way.store is None else {"store": shards})}
            options = {name: value for name, value in options.items() if value is not None}
            if job.held:
                return miners.call_command(way.library, job, options=options)
            command = job.command
            if command in ("mine", "rules") and "output" not in options:
                options |= {"format": "fimi", "output": LISTING} if job.lists else {"count": True}
            source = None if "store" in options and command != "build" else job.path
            launcher: Command = ["mpiexec", "-n", way.ranks, "--bind-to", "core"] if way.ranks else []
            return [*launcher, *miners.oclfim_command(command, source, options | ({"mpi": True} if way.ranks else {}))]

        def prepare(job: Job) -> None:
            if way.store is not None and not shards[0].exists():
                build = miners.oclfim_command(
                    "build", job.path, {"min_count": job.min_count, "store": shards, **way.store}
                )
                run(build, time_limit=settings.time_limit).checked("oclfim build")
            for folder in shards if way.uncached else []:
                _evict(folder)

        total = miners.total_after() if self.held else lambda _, result: miners.summary_total(result)
        environment = {**way.environment, **(ONE_CORE | MPI_AS_ROOT if way.ranks else {})}
        feeder = self.input.generating(settings) if way.piped else None
        return Miner(way.name, words, total, environment=environment, prepare=prepare, fed_by=feeder)


def _filled(options: Options, names: Mapping[str, Any]) -> Options:
    return {name: value.format(**names) if isinstance(value, str) else value for name, value in options.items()}


def _evict(folder: Path) -> None:
    """Drop a folder's files from the page cache. This needs no root, and leaves every other file cached."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
