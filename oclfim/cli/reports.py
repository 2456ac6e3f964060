"""`oclfim report`."""

import sys
from collections.abc import Sequence

from oclfim.api import reports
from oclfim.cli.parser import Parser, tell
from oclfim.core.errors import UsageError


def report(arguments: Sequence[str]) -> None:
    usage = "(INPUT... | --store DIR...) THRESHOLD [--min-confidence C] -o FILE.html [options]"
    parser = Parser("report", usage, reports.ReportKeywords)
    parser.add_inputs()
    options = parser.options(arguments)
    if "output" not in options and sys.stdout and sys.stdout.isatty():
        raise UsageError("the report is an HTML page, too long for a terminal. Name a file: -o report.html.")
    options.setdefault("output", "-")
    summary = reports.report(**options).summary
    tell(summary, summary, "profile" in options)
