"""`oclfim support`."""

from collections.abc import Sequence

from oclfim.api import lookups
from oclfim.cli.parser import Parser, tell
from oclfim.results.summary import plural, reading_text


def support(arguments: Sequence[str]) -> None:
    usage = "(INPUT... | --store DIR...) --itemsets FILE [-o FILE] [options]"
    parser = Parser("support", usage, lookups.SupportKeywords)
    parser.add_inputs()
    options = parser.options(arguments)
    about = lookups.support(output=options.pop("output", "-"), **options)
    reading = reading_text(about.layout, about.transactions, about.items, about.skipped)
    tell(
        about, f"counted {plural(about.itemsets, 'itemset')} in {about.seconds:.2f} s ({reading})", "profile" in options
    )
