"""`oclfim.preview`."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from oclfim.api.groups.options import GroupChoice
from oclfim.api.named_items import KnownItems
from oclfim.api.public import takes
from oclfim.api.sources import Inputs, Source, summarise
from oclfim.core.errors import UsageError
from oclfim.core.options import keywords, option, pick, settle
from oclfim.core.records import record
from oclfim.core.thresholds import Threshold, least_count, ratio
from oclfim.read import ReadOptions
from oclfim.results import Summary
from oclfim.results.summary import plural, rough
from oclfim.runtime.job import Job, Resources
from oclfim.search import Miner, Query
from oclfim.store import Catalog, Store


@record
class PreviewOptions:
    """How long a preview takes."""

    seconds: Any = option(3, "time for counting, once the input is read (default: 3)", metavar="S")

    def __post_init__(self) -> None:
        if not 0 <= (seconds := ratio("seconds", self.seconds)) < 1e9:
            raise UsageError(f"--seconds must be a time such as 10, and not {self.seconds}.")
        settle(self, seconds=float(seconds))


@keywords
class PreviewKeywords(PreviewOptions, Threshold, Query, GroupChoice, ReadOptions, Resources, Inputs): ...


class Step(NamedTuple):
    """What one threshold would give. Unless `exact`, `itemsets` and `longest` are lower bounds."""

    min_support: float
    min_count: int
    items: int  # frequent ones; always exact
    itemsets: int
    longest: int
    exact: bool


@dataclass(frozen=True)
class Preview:
    """As text, it is the table that `oclfim preview` prints."""

    steps: tuple[Step, ...]  # from the highest threshold down
    long_transactions: tuple[tuple[int, int], ...]  # the size and the number, from 1 (0 if unknown), of the longest
    summary: Summary  # of the last step

    def __str__(self) -> str:
        table = [("min support", "min count", "items", "itemsets", "longest"), *map(_cells, self.steps)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in table]
        if not all(step.exact for step in self.steps):
            lines.append("\n>= marks a lower bound: counting stopped early. Pass more --seconds to go further.")
        if named := list(itertools.starmap(_named, self.long_transactions)):
            lines.append(f"\nThe longest transactions: {', '.join(named)}.")
            lines.append("Any n items that are frequent together make 2^n - 1 itemsets.")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return str(self)


@takes(PreviewKeywords)
def preview(source: Any = None, **options: Any) -> Preview:
    """How many itemsets each of a range of thresholds would give, down to `min_support` or `min_count` if given.

    The numbers are exact for as long as `seconds` allows, and then lower bounds. Other keywords are `mine`'s.
    """
    if options.get("group") is not None and options.get("store") is None:
        raise UsageError("--group chooses among the groups of a --store. For an input, pass --where.")
    lowest, query, asked = pick(Threshold, options), pick(Query, options), pick(PreviewOptions, options)
    if query.top_k is not None:
        raise UsageError("--top-k chooses its own threshold, so there is nothing to preview. Leave it out.")
    with Source(source, options).open(lowest) as (job, opened):
        catalog = opened.catalog
        least = lowest.count_for(catalog.transactions) if lowest.given else catalog.floor
        query = KnownItems.of(catalog, least).resolved(query, job.notes)
        steps = tuple(_steps(job, opened, query, _thresholds(catalog, least), asked.seconds))
        return Preview(steps, tuple(catalog.longest), summarise(job, opened, least, steps[-1].itemsets))


def _thresholds(catalog: Catalog, least: int) -> dict[int, float]:
    """Counts, falling, each with a round support that gives it: 90%, 80% ... 10%, 5%, 2%, 1%, 0.5% and so on."""
    shares = [Fraction(tenths, 10) for tenths in range(10, 0, -1)]
    shares += [Fraction(digit, 10**power) for power in range(2, 20) for digit in (5, 2, 1)]
    found: dict[int, float] = {}
    for share in shares:
        if least <= (count := least_count(share, catalog.transactions)) <= catalog.top_count:
            found.setdefault(count, float(share))
    found.setdefault(least, least / catalog.transactions)
    return found


def _steps(job: Job, store: Store, query: Query, thresholds: dict[int, float], seconds: float) -> Iterator[Step]:
    deadline, last = time.perf_counter() + seconds, None
    for min_count, share in thresholds.items():
        by_length, exact = dict[int, int](), False
        if (left := deadline - time.perf_counter()) > 0 or last is None:
            # Once a count has been cut short, the later ones will be too, and only sharpen the bounds.
            miner = Miner(job, store, query, min_count)
            by_length = miner.count(seconds=left * (0.75 if last is None or last.exact else 0.3))
            exact = not miner.stopped_early
        itemsets, longest = sum(by_length.values()), max(by_length, default=0)
        if last is not None and not exact:
            longest = max(longest, last.longest if query.target != "maximal" or not query.max_length else 0)
            if query.target != "maximal":  # of the other targets, a lower threshold only adds itemsets
                itemsets = max(itemsets, last.itemsets)
        items = int((store.catalog.counts >= min_count).sum())
        if not exact and query == Query(method=query.method):  # each frequent item is an itemset
            itemsets = max(itemsets, items)
        last = Step(share, min_count, items, itemsets, longest, exact)
        yield last


def _cells(step: Step) -> tuple[str, ...]:
    bound, number = "" if step.exact else ">= ", rough(step.itemsets)
    share = f"{Decimal(f'{step.min_support * 100:.3g}'):f}%"
    return share, f"{step.min_count:,}", f"{step.items:,}", bound + number, f"{bound}{step.longest}"


def _named(size: int, number: int) -> str:
    return f"number {number:,} ({plural(size, 'item')})" if number else f"one of {plural(size, 'item')}"
