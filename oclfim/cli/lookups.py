"""`oclfim support`."""

from collections.abc import Sequence

from oclfim.api import lookups
from oclfim.cli.parser import Parser, run_job
from oclfim.results.summary import Summary, plural


def support(arguments: Sequence[str]) -> None:
    usage = "(INPUT... | --store DIR...) --itemsets FILE [-o FILE] [options]"
    parser = Parser("support", usage, lookups.SupportKeywords)
    run_job(parser, lookups.support, arguments, _line)


def _line(about: Summary) -> str:
    return f"counted {plural(about.itemsets, 'itemset')} in {about.seconds:.2f} s ({about.reading})"
