"""The commands that read transactions. Each calls the Python function of its name, and sums the result up."""

import sys
from collections.abc import Sequence
from typing import Any

import oclfim
from oclfim.cli import say
from oclfim.cli.parser import Parser, tell
from oclfim.core.errors import UsageError
from oclfim.core.options import pick
from oclfim.results.summary import plural
from oclfim.runtime.ranks import Cluster, open_ranks


def find(name: str, arguments: Sequence[str]) -> None:
    options = _options(name, arguments, output="-")
    result = getattr(oclfim, name)(**options)
    _sum_up(getattr(result, "summary", result), options)


def support(name: str, arguments: Sequence[str]) -> None:
    options = _options(name, arguments, output="-")
    about: Any = oclfim.support(**options)
    _sum_up(about, options, f"counted {plural(about.itemsets, 'itemset')} in {about.seconds:.2f} s ({about.reading})")


def preview(name: str, arguments: Sequence[str]) -> None:
    options = _options(name, arguments)
    print(result := oclfim.preview(**options))
    _sum_up(result.summary, options, f"previewed in {result.summary.seconds:.2f} s ({result.summary.reading})")


def report(name: str, arguments: Sequence[str]) -> None:
    options = _options(name, arguments)
    if "output" not in options and sys.stdout and sys.stdout.isatty():
        raise UsageError("the report is an HTML page, too long for a terminal. Name a file: -o report.html.")
    options.setdefault("output", "-")
    _sum_up(oclfim.report(**options).summary, options)


def subgroups(name: str, arguments: Sequence[str]) -> None:
    options = _options(name, arguments, output="-")
    if options["output"] == "-":
        options.setdefault("format", "table")
    result = oclfim.subgroups(**options)
    is_said = len(result) or (options["output"], options.get("format")) == ("-", "table")  # a table says so itself
    _sum_up(result.summary, options, first=None if is_said else result.summary.nothing)


def _options(name: str, arguments: Sequence[str], **defaults: Any) -> dict[str, Any]:
    return defaults | Parser(name, reads=True).options(arguments)


def _sum_up(summary: Any, options: dict[str, Any], line: str | None = None, first: str | None = None) -> None:
    """Only the first rank speaks."""
    with open_ranks(pick(Cluster, options)) as ranks:
        if ranks.leads:
            if first:
                say(f"oclfim: {first}")
            tell(summary, line or summary, "profile" in options)
