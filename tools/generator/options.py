"""The generator's command line."""

import argparse
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from pathlib import Path

from tools.generator.documents import Documents
from tools.generator.quest import Quest
from tools.generator.tables import MAX_ITEMS

SUFFIXES = {"K": "e3", "M": "e6", "G": "e9"}


def number(kind: type, low: float, high: float) -> Callable[[str], float]:
    """Return a parser of numbers within the limits, which may end in K, M or G."""

    def parse(text: str) -> float:
        try:
            value = Decimal(text.upper().translate(str.maketrans(SUFFIXES)))
            if low <= value <= high and (kind is float or value == int(value)):
                return kind(value)
        except InvalidOperation:
            pass
        noun = "whole number" if kind is int else "number"
        raise argparse.ArgumentTypeError(f"{text} is not a {noun} from {low:,} to {high:,}")

    return parse


SHARE = number(float, 0, 1)
LENGTH = number(float, 1, 10_000)

# Each option sets the model's field of the same name.
QUEST_OPTIONS = (
    (["-T", "--length"], LENGTH, "mean items in a transaction"),
    (["-I", "--pattern-length"], LENGTH, "mean items in a pattern"),
    (["-N", "--items"], number(int, 1, MAX_ITEMS), "number of items"),
    (["-L", "--patterns"], number(int, 1, 10**6), "number of patterns"),
    (["--correlation"], SHARE, "mean share of a pattern taken from the one before"),
    (["--corruption"], SHARE, "mean chance that a pattern loses one more item as it is used"),
)
DOCUMENT_OPTIONS = (
    (["--words"], LENGTH, "mean words in a document, repeats included"),
    (["--vocabulary"], number(int, 1, MAX_ITEMS - 1), "number of words"),
    (["--topics"], number(int, 1, 10**5), "number of topics"),
    (["--topic-share"], SHARE, "share of a document's words that come from its topic"),
)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="tools/generate",
        description="Write synthetic transactions. The same options give the same bytes on every device.",
        epilog="example: tools/generate quest -T 40 -I 10 -D 100K -o T40I10D100K.dat",
    )
    kinds = top.add_subparsers(required=True, metavar="KIND")
    for name, model, options, summary in (
        ("quest", Quest, QUEST_OPTIONS, "IBM Quest baskets, as FIMI text"),
        ("documents", Documents, DOCUMENT_OPTIONS, "Webdocs-like documents, as FIMI text"),
        ("shop", None, (), "grocery orders, as CSV with the columns Order and Product"),
    ):
        kind = kinds.add_parser(name, help=summary, description=summary)
        kind.set_defaults(model=model)
        kind.add_argument(
            "-D", "--transactions", type=number(int, 1, 10**15), required=True, help="how many, such as 100K or 10M"
        )
        kind.add_argument("--seed", type=number(int, 0, 2**32 - 1), default=1, help="default: 1")
        kind.add_argument("-o", "--output", type=Path, help="default: standard output")
        if model:
            kind.add_argument("--device", help="an index from `oclfim devices`, or gpu or cpu (default: a CPU)")
        for flags, parse, meaning in options:
            action = kind.add_argument(*flags, type=parse, help=f"{meaning} (default: %(default)s)")
            action.default = getattr(model, action.dest)
    return top
