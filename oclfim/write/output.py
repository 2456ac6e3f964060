"""What is done with the itemsets that a job finds, and writing them."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import IO, Any

from oclfim.job import Job
from oclfim.labels import Labels
from oclfim.options import one_of, option
from oclfim.results import Block, Counts
from oclfim.threads import merged
from oclfim.write.styles import STYLES
from oclfim.write.text import TextWriter

FORMATS = tuple(STYLES)


@dataclass(frozen=True)
class Output:
    """Where the itemsets go."""

    output: Any = option(None, "write to this file, which appears only when it is whole", "-o", metavar="FILE")
    format: str | None = option(None, "how itemsets are written (default: fimi)", choices=FORMATS)
    sort: bool = option(False, "write shortest first, then by label; this holds all the itemsets in memory")
    count: bool = option(False, "only count the itemsets of each length")

    def __post_init__(self) -> None:
        one_of("format", self.format or "fimi", FORMATS)

    def format_for(self, layout: str) -> str:
        return self.format or "fimi"


def write_itemsets(
    file: IO[bytes], blocks: Iterable[Block], labels: Labels, transactions: int, format: str, job: Job
) -> int:
    """Write blocks whose items index `labels`, and return the number of itemsets. The search goes on meanwhile."""
    writer = TextWriter(job, STYLES[format], labels, transactions)
    with contextlib.closing(merged([writer.texts(blocks)])) as texts:
        for text in texts:
            with job.monitor.phase("write"), job.monitor.disk():
                file.write(text.data)
    return writer.lines


def write_counts(file: IO[bytes], counts: Counts) -> None:
    """Through Decimal, as Python refuses to print an int of more than 4,300 digits."""
    file.writelines(
        f"{name}\t{Decimal(number)}\n".encode() for name, number in [*counts.items(), ("total", counts.total)]
    )
