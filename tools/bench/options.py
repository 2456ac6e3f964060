"""The benchmark's command line."""

import argparse
import os
from pathlib import Path

import platformdirs
import psutil

from tools.bench.miners import PEERS
from tools.bench.settings import Settings
from tools.bench.suites import SUITES

EXAMPLES = """examples:
  tools/benchmark run main --results results.json
  tools/benchmark run main methods --cases 'chess*' --seed 7 --shift 1.1
  tools/benchmark report results.json --markdown table.md --chart chart.svg"""

# Each sets the field of Settings that has its name.
NUMBERS = (
    ("--shift", float, "multiply every threshold by this, to try ones that nobody tuned for"),
    ("--size", float, "multiply the transactions and thresholds of generated inputs by this, for a quick trial"),
    ("--repeats", int, "the most timed runs of one side"),
    ("--repeat-seconds", float, "stop repeating a side once its runs add up to this"),
    ("--patience", float, "seconds per case to spend looking for a peer faster than the first; inf tries them all"),
    ("--time-limit", float, "seconds after which any process is stopped"),
    ("--peer-limit", float, "stop a peer at this multiple of oclfim's time, or of a second if that is longer"),
    ("--method-limit", float, "stop a forced method at this multiple of auto's time"),
)


def parse(arguments: list[str] | None) -> argparse.Namespace:
    top = argparse.ArgumentParser(
        prog="tools/benchmark",
        description="Time oclfim beside other miners, as whole processes, and check that their answers agree.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = top.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="measure, and print the tables")
    _add_run_options(run)
    report = commands.add_parser("report", help="render saved results")
    report.add_argument("files", nargs="+", type=Path, metavar="JSON", help="a later file's cases replace earlier ones")
    report.add_argument("--markdown", type=Path, metavar="FILE", help="default: standard output")
    report.add_argument("--chart", type=Path, metavar="FILE", help="draw the comparisons with peers, as SVG or PNG")
    options = top.parse_args(arguments)
    if options.command == "run":
        for flag, _, _ in NUMBERS:
            if not getattr(options, flag[2:].replace("-", "_")) > 0:
                run.error(f"{flag} must be above 0")
    return options


def _add_run_options(run: argparse.ArgumentParser) -> None:
    add = run.add_argument
    add("suites", nargs="+", choices=SUITES, metavar="SUITE", help=", ".join(SUITES))
    add("--cases", action="append", metavar="PATTERN", help="only the cases that match, such as 'chess*'; repeatable")
    add("--list", action="store_true", help="name the cases, and run nothing")
    add("--results", type=Path, metavar="JSON", help="add the measurements to this file")
    installed = ",".join(name for name, peer in PEERS.items() if peer.installed)
    add("--peers", type=_peers, default=installed, help="names, or '' for none (default, those found: %(default)s)")
    add("--seed", type=int, default=Settings.seed, help="of the generated inputs (default: %(default)s)")
    for flag, kind, meaning in NUMBERS:
        action = add(flag, type=kind, metavar="N", help=f"{meaning} (default: %(default)s)")
        action.default = getattr(Settings, action.dest)
    add(
        "--peer-memory",
        type=lambda gigabytes: int(float(gigabytes) * 10**9),
        default=psutil.virtual_memory().available * 3 // 4,
        metavar="GB",
        help="cap on a peer's memory (default: three quarters of what is free)",
    )
    add(
        "--datasets",
        type=Path,
        default=os.environ.get("OCLFIM_DATASETS") or None,
        metavar="DIR",
        help="holds chess.dat and the other public files (default: $OCLFIM_DATASETS)",
    )
    add(
        "--cache",
        type=Path,
        default=platformdirs.user_cache_path("oclfim-bench"),
        metavar="DIR",
        help="keeps generated inputs, and holds outputs and stores while they are timed (default: %(default)s)",
    )
    add("--disk", dest="disks", type=Path, action="append", default=[], metavar="DIR", help="for shards; repeatable")
    add("--probe", type=Path, metavar="SCRIPT", help="a Python script that prints popcount rates, as '2.5 Tbit/s'")


def _peers(text: str) -> tuple[str, ...]:
    names = tuple(filter(None, text.split(",")))
    for name in names:
        if name not in PEERS:
            raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(PEERS)}")
        if not PEERS[name].installed:
            raise argparse.ArgumentTypeError(f"{name} is not {'installed' if PEERS[name].module else 'on PATH'}")
    return names
