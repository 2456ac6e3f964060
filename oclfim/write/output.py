"""What is done with the results of a job, and writing itemsets."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import IO, Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.options import one_of, option
from oclfim.core.ragged import ItemLists, expanded
from oclfim.results import Block, Counts, Itemsets
from oclfim.results.frames import Columns
from oclfim.results.itemsets import itemset_columns
from oclfim.results.origin import paths_of
from oclfim.runtime.files import open_output, refuse_overwriting
from oclfim.runtime.job import Job
from oclfim.runtime.threads import merged
from oclfim.write.styles import STYLES
from oclfim.write.text import TextWriter

FORMATS = (*STYLES, "parquet")
EXTENSIONS = {name: name for name in FORMATS} | {"dat": "fimi", "ndjson": "jsonl", "pq": "parquet"}


@dataclass(frozen=True)
class Destination:
    """Where the results go."""

    output: Any = option(None, "write to this file, which appears only when it is whole", "-o", metavar="FILE")
    format: str | None = option(
        None, "default: from the file's extension; else fimi for FIMI input and csv for the rest", choices=FORMATS
    )

    def __post_init__(self) -> None:
        one_of("format", self.format or "fimi", FORMATS)

    @property
    def named_format(self) -> str | None:
        """The format that the option or the file's name asks for."""
        name = os.fspath(self.output) if isinstance(self.output, str | os.PathLike) else ""
        return self.format or EXTENSIONS.get(os.path.splitext(name)[1][1:].lower())

    def format_for(self, layout: str) -> str:
        return self.named_format or ("fimi" if layout == "fimi" else "csv")

    def open(self, *sources: Any) -> contextlib.AbstractContextManager[IO[bytes] | None]:
        """The file, or None if the results go to the caller. It may not take the place of one of the sources."""
        refuse_overwriting(self.output, (path for source in sources for path in paths_of(source)))
        return contextlib.nullcontext() if self.output is None else open_output(self.output)


@dataclass(frozen=True)
class Output(Destination):
    """Where the results go."""

    sort: bool = option(False, "write shortest first, then by label; this holds all the results in memory")
    count: bool = option(False, "only count the results of each length")


@dataclass(frozen=True)
class ResumableOutput(Output):
    """Where the itemsets go."""

    checkpoint: Any = option(
        None, "save progress in this folder, so that the same command resumes a killed run", metavar="DIR"
    )


def write_itemsets(file: IO[bytes], blocks: Iterable[Block], about: Itemsets, format: str, job: Job) -> int:
    """Write blocks, and return the number of itemsets. `about` gives their labels, their summary and their origin."""
    if format == "parquet":
        from oclfim.write.parquet import write_parquet

        parts = _columns(blocks, about.transactions, job.block_bytes // 16)
        return write_parquet(file, about.columns(0), parts, about.labels, 4 * job.block_bytes, _note(about))
    writer = TextWriter(job, STYLES[format], about.labels, about.transactions)
    write_texts(file, writer.texts(blocks), job)
    return writer.lines


def write_texts(file: IO[bytes], texts: Iterable[Vector], job: Job) -> None:
    """Each text is written while another thread makes the next."""
    with contextlib.closing(merged([texts])) as ready:
        for text in ready:
            with job.monitor.phase("write"), job.monitor.disk():
                file.write(text.data)


def write_counts(file: IO[bytes], counts: Counts) -> None:
    """Through Decimal, as Python refuses to print an int of more than 4,300 digits."""
    file.writelines(
        f"{name}\t{Decimal(number)}\n".encode() for name, number in [*counts.items(), ("total", counts.total)]
    )


def _columns(blocks: Iterable[Block], transactions: int, items_at_once: int) -> Iterator[Columns]:
    for table, counts in expanded(blocks, items_at_once):
        yield itemset_columns(ItemLists.of_table(table), counts.astype(np.int64, copy=False), transactions)


def _note(about: Itemsets) -> Callable[[int], dict[str, Any]]:
    """What a Parquet file keeps beside its rows. `oclfim.load` reads it."""
    import json

    summary = {name: getattr(about.summary, name) for name in ("layout", "transactions", "items", "skipped")}
    origin = None
    if about.origin and (about.origin.stamps or about.origin.store):
        with contextlib.suppress(TypeError):  # an option held a Python object, so the reading cannot be repeated
            origin = json.loads(json.dumps(dataclasses.asdict(about.origin), default=os.fspath))
    return lambda rows: {
        "summary": summary | {"min_count": about.summary.min_count, "itemsets": rows},
        "complete": about.complete,
        "origin": origin,
    }
