"""Run suites, or render saved results. The exit status is 1 if any case failed or any answer was in dispute."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import fields, replace
from fnmatch import fnmatchcase
from pathlib import Path

from tools.bench import report, results
from tools.bench.inputs import UnavailableError
from tools.bench.options import parse
from tools.bench.process import BenchmarkError
from tools.bench.results import Row
from tools.bench.settings import Settings
from tools.bench.suites import SUITES, Task


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def chosen_tasks(options: argparse.Namespace) -> list[tuple[str, Task]]:
    patterns = options.cases or ["*"]
    tasks = [(suite, task) for suite in options.suites for task in SUITES[suite]]
    return [(suite, task) for suite, task in tasks if any(fnmatchcase(task.name, pattern) for pattern in patterns)]


def conditions(settings: Settings) -> str:
    scalings = {"thresholds": settings.shift, "generated sizes": settings.size}
    changes = [f"{name} times {factor:g}" for name, factor in scalings.items() if factor != 1]
    return ", ".join([results.machine(), f"seed {settings.seed}", *changes])


def measure(task: Task, settings: Settings) -> Iterator[Row]:
    """Yield the task's rows. A failure becomes a row too, so that no table hides it."""
    try:
        yield from task.measure(settings)
    except UnavailableError as reason:
        say(f"{task.name}: skipped, as {reason}")
    except BenchmarkError as error:
        yield Row(task.name, {"failure": str(error)})


def run_suites(options: argparse.Namespace) -> int:
    tasks = chosen_tasks(options)
    if not tasks:
        say("benchmark: no case matches --cases. Pass --list without it to see their names.")
        return 2
    if options.list:
        print("\n".join(f"{suite}\t{task.name}" for suite, task in tasks))
        return 0
    options.cache.mkdir(parents=True, exist_ok=True)
    rows = []
    with tempfile.TemporaryDirectory(dir=options.cache, prefix="scratch-") as scratch:
        values = {**vars(options), "scratch": Path(scratch)}
        settings = Settings(**{field.name: values[field.name] for field in fields(Settings)})
        for suite, task in tasks:
            for row in measure(task, settings):
                rows.append(replace(row, suite=suite, task=task.name, conditions=conditions(settings)))
                say(f"{row.case}: " + ", ".join(f"{name} {report.cell(value)}" for name, value in row.figures.items()))
                if options.results:
                    results.add([row for row in rows if row.key == rows[-1].key], options.results)
    print(report.markdown(rows), end="")
    return int(any("failure" in row.figures for row in rows))


def render(options: argparse.Namespace) -> int:
    rows = results.merge(map(results.load, options.files))
    if options.markdown:
        options.markdown.write_text(report.markdown(rows), "utf-8")
    else:
        print(report.markdown(rows), end="")
    if options.chart:
        if not report.races(rows):
            say("benchmark: the results compare oclfim with no peer, so there is nothing to chart.")
            return 2
        from tools.bench.chart import draw

        draw(rows, options.chart)
    return 0


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    try:
        return run_suites(options) if options.command == "run" else render(options)
    except KeyboardInterrupt:
        return 130
    except (BenchmarkError, OSError) as error:
        say(f"benchmark: {error}")
        return 1


if __name__ == "__main__":
    sys.exit(main())
