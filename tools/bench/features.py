"""Time a feature on a small input, a large one and one ten times larger, and its peers on the first and the last.

Each is run once. The shell is timed as a whole process. Python is timed from the input to a frame of results, with
the device's start but without imports; its peak memory is that of the whole process.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from tools.bench import inputs, miners
from tools.bench.feature_cases import SIZES, Feature
from tools.bench.miners import OCLFIM, PEERS, Job
from tools.bench.process import MEGABYTE, BenchmarkError, Command, Run, run
from tools.bench.results import Figures, Row
from tools.bench.settings import Settings

CUT_OFF = 3  # a peer is stopped at this multiple of oclfim's time
LEAST_LIMIT = 2.0  # seconds
LENGTH_FLAGS = {"min_length": "-m", "max_length": "-n"}  # of Borgelt's programs

_peer_runs: dict[str, Run] = {}  # by command, as many features ask a peer the same


@dataclass(frozen=True)
class Trial:
    """A feature on one input, through the shell or through Python."""

    feature: Feature
    job: Job
    in_python: bool
    settings: Settings

    def ours(self) -> tuple[Run, int]:
        """The run, and how many results it found."""
        feature, keywords = self.feature, self._keywords()
        if self.in_python:
            result = self._run(self._python(feature.library, keywords, feature.reads_input))
            return result, miners.stated_total(result.stdout)
        if feature.command in ("mine", "rules") and "output" not in keywords:
            keywords["count"] = True
        source = [self.job.path] if feature.reads_input else []
        result = self._run([*OCLFIM, feature.command, *source, *map(_flag, keywords, keywords.values())])
        return result, _summary_total(result)

    def peer(self, name: str, limit: float, expected: int) -> Run:
        is_program = name in PEERS and not PEERS[name].module
        lengths = {key: value for key, value in self.feature.options.items() if key in LENGTH_FLAGS}
        if is_program:
            program, *rest = PEERS[name].command(self.job)
            command: Command = [program, *(f"{LENGTH_FLAGS[key]}{value}" for key, value in lengths.items()), *rest]
        else:
            command = self._python(name, self._keywords() if name == "scipy" else lengths)
        result = _peer_runs.get(repr(command))
        if result is None or (result.timed_out and 1.5 * result.seconds < limit):
            result = _peer_runs[repr(command)] = run(command, time_limit=limit, memory_limit=self.settings.peer_memory)
        if not (result.failure or self.feature.baseline):
            found = PEERS[name].total(self.job, result.stdout) if is_program else miners.stated_total(result.stdout)
            if found != expected:
                raise BenchmarkError(f"{name} found {found:,} in {self.job.path.name}, and oclfim {expected:,}")
        return result

    def seconds(self, result: Run) -> float:
        if not self.in_python:
            return result.seconds
        clocks = [*map(float, re.findall(r"^clock\t(.*)$", result.stdout, re.MULTILINE)), result.ended, result.ended]
        return clocks[1] - clocks[0]

    def _keywords(self) -> dict[str, Any]:
        """Run the command that comes before, and fill in the options."""
        feature, job = self.feature, self.job
        names: dict[str, Any] = {"scratch": self.settings.scratch, "min_count": job.min_count}
        if feature.before:
            before = [word.format(**names) for word in feature.before]
            names["found"] = _summary_total(self._run([*OCLFIM, *before, job.path]))
        if "weights" in feature.options:
            names["weights"] = inputs.in_form(job.path, "weights", self.settings)
        keywords = {"min_count": job.min_count} if feature.threshold else {}
        return keywords | {key: _filled(value, names) for key, value in feature.options.items()}

    def _python(self, library: str, keywords: dict[str, Any], reads_input: bool = True) -> Command:
        feature, job = self.feature, self.job
        arguments = {"path": job.path if reads_input else None, "held": feature.held, "keywords": keywords}
        if library not in ("pyfim", "rusket"):
            arguments["command"] = feature.command
        return python_job(library, job, **arguments)

    def _run(self, command: Command) -> Run:
        for path in self.settings.scratch.glob("output*"):
            path.unlink()
        return run(command, time_limit=self.settings.time_limit).checked("oclfim")


def python_job(library: str, job: Job, **more: Any) -> Command:
    arguments = {"library": library, "path": job.path, "target": job.target, "min_count": job.min_count, "keywords": {}}
    return [sys.executable, "-m", "tools.bench.feature_jobs", json.dumps(arguments | more, default=str)]


def _filled(value: Any, names: dict[str, Any]) -> Any:
    return names["found"] if value == "{found}" else value.format(**names) if isinstance(value, str) else value


def _flag(keyword: str, value: Any) -> str:
    name = keyword.replace("_", "-")
    return f"--{name}" if value is True else f"--no-{name}" if value is False else f"--{name}={value}"


def _summary_total(result: Run) -> int:
    found = re.search(r"([\d,]+) (?:rule|[a-z ]*itemset|generator)", result.stderr)
    return int(found[1].replace(",", "")) if found else 0


def _job(feature: Feature, scale: float, settings: Settings) -> Job:
    series, source = feature.series, feature.series.input(scale * settings.size)
    path = source.path(replace(settings, size=1))
    min_count = round(max(series.min_count, series.support * source.transactions) * settings.shift)
    output = settings.scratch / "output" if "output" in feature.options else None
    path = inputs.in_form(path, feature.form, settings) if feature.form else path
    return Job(path, max(2, min_count), feature.target, feature.universal_items, output)


def _fastest(trial: Trial, peers: list[str], ours: Run, found: int) -> tuple[str | None, Run | None]:
    """A peer that was stopped counts with the time that it had."""
    limit, untimed = max(LEAST_LIMIT, CUT_OFF * trial.seconds(ours)), ours.seconds - trial.seconds(ours)
    best = None
    for name in peers:
        result = trial.peer(name, 1.1 * limit + 1.25 * untimed, found)
        if (result.timed_out or not result.status) and (not best or trial.seconds(result) < trial.seconds(best[1])):
            best, limit = (name, result), min(limit, trial.seconds(result))
    return best or (None, None)


def measure(feature: Feature, settings: Settings) -> Iterator[Row]:
    """Yield a row for the shell, and one for Python."""
    jobs = [_job(feature, scale, settings) for scale in SIZES.values()]
    ways = [(way, peers) for way, peers in (("shell", feature.shell), ("Python", feature.python)) if peers is not None]
    for way, named in ways:
        trials = [Trial(feature, job, way == "Python", settings) for job in jobs]
        for trial in trials[:2] if way == ways[0][0] else []:
            trial.ours()  # compiles the kernels
        runs, totals = zip(*(trial.ours() for trial in trials), strict=True)
        peers = [name for name in named if name in settings.peers or name not in PEERS]
        for name in peers[:1]:  # checks the answer even if the peer is stopped on the largest input
            trials[0].peer(name, LEAST_LIMIT + 2 * runs[0].seconds, totals[0])
        fastest, theirs = _fastest(trials[-1], peers, runs[-1], totals[-1])
        times = [trial.seconds(result) for trial, result in zip(trials, runs, strict=True)]
        peer_seconds = trials[-1].seconds(theirs) if theirs else None
        notes = [feature.baseline and f"baseline: {feature.baseline}", theirs and theirs.timed_out and "peer stopped"]
        figures: Figures = {
            "via": way,
            "found": totals[-1] or None,
            "small s": times[0],
            "large s": times[1],
            "10x s": times[2],
            "time growth": times[2] / times[1],
            "10x MB": round(runs[2].peak_bytes / MEGABYTE),
            "memory growth": runs[2].peak_bytes / runs[1].peak_bytes,
            "peer": fastest,
            "peer 10x s": peer_seconds,
            "speed-up": peer_seconds and peer_seconds / times[2],
            "notes": "; ".join(note for note in notes if isinstance(note, str) and note),
        }
        yield Row(feature.name, figures)
