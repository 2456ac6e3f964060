"""Run suites, or render saved results. The exit status is 1 if any case failed or any answer was in dispute."""

import argparse
import contextlib
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import fields, replace
from fnmatch import fnmatchcase
from pathlib import Path

import platformdirs
import psutil

from tools.bench import report, results
from tools.bench.cases import Case
from tools.bench.inputs import UnavailableError
from tools.bench.miners import PEERS
from tools.bench.pairs import pair_rate
from tools.bench.process import BenchmarkError
from tools.bench.race import race
from tools.bench.results import Row
from tools.bench.settings import Settings
from tools.bench.suites import PAIRS, SUITES

EXAMPLES = """examples:
  tools/benchmark run main --results results.json
  tools/benchmark run main methods --cases 'chess*' --seed 7 --shift 1.1
  tools/benchmark report results.json --markdown table.md --chart chart.svg"""

# Each sets the field of Settings that has its name.
NUMBERS = (
    ("--shift", float, "multiply every threshold by this, to try ones that nobody tuned for"),
    ("--size", float, "multiply the transactions and thresholds of the inputs that we make by this, for a quick trial"),
    ("--repeats", int, "the most timed runs of one side"),
    ("--repeat-seconds", float, "stop repeating a side once its runs add up to this"),
    ("--time-limit", float, "seconds after which any process is stopped"),
    ("--peer-limit", float, "stop a rival at this multiple of oclfim's time, or of a second if that is longer"),
)


def parse(arguments: list[str] | None) -> argparse.Namespace:
    style = argparse.RawDescriptionHelpFormatter
    top = argparse.ArgumentParser("tools/benchmark", description=__doc__, epilog=EXAMPLES, formatter_class=style)
    commands = top.add_subparsers(dest="command", required=True)
    add = commands.add_parser("report", help="render saved results").add_argument
    add("files", nargs="+", type=Path, metavar="JSON", help="a later file's cases replace earlier ones")
    add("--markdown", type=Path, metavar="FILE", help="default: standard output")
    add("--chart", type=Path, metavar="FILE", help="draw the comparisons with the fastest peers, as SVG or PNG")

    add = commands.add_parser("run", help="measure, and print the tables").add_argument
    add("suites", nargs="+", choices=SUITES, metavar="SUITE", help=", ".join(SUITES))
    add("--cases", action="append", metavar="PATTERN", help="only the cases that match, such as 'chess*'; repeatable")
    add("--list", action="store_true", help="name the cases, and run nothing")
    add("--results", type=Path, metavar="JSON", help="add the measurements to this file")
    installed = ",".join(name for name, peer in PEERS.items() if peer.installed)
    add("--peers", type=_peers, default=installed, help="names, or '' for none (default, those found: %(default)s)")
    add("--devices", help="passed to oclfim, such as cpu, gpu or 0,1")
    add("--no-written", dest="written", action="store_false", help="leave out the rows that write a file")
    add("--seed", type=int, default=Settings.seed, help="of the inputs that we make (default: %(default)s)")
    for flag, kind, meaning in NUMBERS:
        action = add(flag, type=kind, metavar="N", help=f"{meaning} (default: %(default)s)")
        action.default = getattr(Settings, action.dest)
    free, cache = psutil.virtual_memory().available, platformdirs.user_cache_path("oclfim-bench")
    add("--peer-memory", type=float, default=0.75e-9 * free, metavar="GB", help="default: 3/4 of what is free")
    add("--datasets", type=Path, default=os.environ.get("OCLFIM_DATASETS"), help="default: $OCLFIM_DATASETS")
    add("--cache", type=Path, default=cache, help="keeps inputs, and holds outputs and stores (default: %(default)s)")
    add("--disk", dest="disks", type=Path, action="append", default=[], metavar="DIR", help="for shards; repeatable")
    options = top.parse_args(arguments)
    for flag, _, _ in NUMBERS if options.command == "run" else ():
        if not getattr(options, flag[2:].replace("-", "_")) > 0:
            top.error(f"{flag} must be above 0")
    return options


def _peers(text: str) -> tuple[str, ...]:
    names = text.split(",")
    for name in filter(None, names):
        if name not in PEERS:
            raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(PEERS)}")
        if not PEERS[name].installed:
            raise argparse.ArgumentTypeError(f"{name} was not found; it needs `{PEERS[name].needs}`")
    return tuple(name for name in PEERS if name in names)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def conditions(settings: Settings) -> str:
    scalings = {"thresholds": settings.shift, "sizes": settings.size}
    changes = [f"{name} times {factor:g}" for name, factor in scalings.items() if factor != 1]
    devices = [f"devices {settings.devices}"] if settings.devices else []
    peers = f"peers: {', '.join(settings.peers) or 'none'}"
    return "; ".join([results.machine(), *devices, f"seed {settings.seed}", *changes, peers])


def measure(case: Case, settings: Settings) -> Iterator[Row]:
    """Yield the case's rows. A failure becomes a row too, so that no table hides it."""
    with contextlib.ExitStack() as stack:
        temporary = (tempfile.TemporaryDirectory(dir=at, prefix="scratch-") for at in (settings.cache, *settings.disks))
        scratch, *disks = (Path(stack.enter_context(folder)).resolve() for folder in temporary)
        try:
            yield from (pair_rate if case is PAIRS else race)(case, replace(settings, scratch=scratch, disks=disks))
        except UnavailableError as reason:
            say(f"{case.name}: skipped, as {reason}")
        except BenchmarkError as error:
            yield Row(case.name, {"failure": str(error)})


def run_suites(options: argparse.Namespace) -> int:
    chosen = [
        (suite, case)
        for suite in options.suites
        for case in SUITES[suite]
        if any(fnmatchcase(case.name, pattern) for pattern in options.cases or ["*"])
    ]
    if not chosen:
        say("benchmark: no case matches --cases. Pass --list without it to see their names.")
        return 2
    if options.list:
        print("\n".join(f"{suite}\t{case.name}" for suite, case in chosen))
        return 0
    options.cache.mkdir(parents=True, exist_ok=True)
    options.cache, options.peer_memory = options.cache.resolve(), int(options.peer_memory * 1e9)
    values = vars(options)
    settings = Settings(**{field.name: values[field.name] for field in fields(Settings) if field.name in values})
    rows = []
    for suite, case in chosen:
        for row in measure(case, settings):
            rows.append(replace(row, suite=suite, task=case.name, conditions=conditions(settings)))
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
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the running miner is ended too
    sys.exit(main())
