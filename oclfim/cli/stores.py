"""`oclfim build` and `oclfim info`."""

from collections.abc import Sequence

from oclfim.api import stores
from oclfim.cli.parser import STORE_HELP, Parser, tell
from oclfim.core.sizes import format_size
from oclfim.results.summary import reading_text


def build(arguments: Sequence[str]) -> None:
    parser = Parser("build", "INPUT... [THRESHOLD] --store DIR [--store DIR ...] [options]", stores.BUILD_OPTIONS)
    parser.add_inputs(store_required=True)
    parser.add_argument("--append", action="store_true", help="add to the store instead of replacing it")
    options = parser.options(arguments)
    if "source" not in options:
        parser.error("name the input")
    built = stores.build(**options)
    reading = reading_text(built.layout, built.transactions, built.items + built.dropped_items, built.skipped)
    line = f"the store takes {format_size(built.nbytes)} and serves min count {built.min_count:,} or more ({reading})"
    tell(built, line, "profile" in options)


def info(arguments: Sequence[str]) -> None:
    parser = Parser("info", "--store DIR [--store DIR ...] [--verify]")
    parser.add_argument("--store", action="append", metavar="DIR", required=True, help=STORE_HELP)
    parser.add_argument("--verify", action="store_true", help="read every chunk, and check it against its hashes")
    print(stores.info(**parser.options(arguments)))
