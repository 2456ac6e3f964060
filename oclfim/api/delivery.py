"""What is done with a job's findings, be they itemsets or rules: count them, collect them, or write them."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeVar, Union, runtime_checkable

from oclfim.core.columns import Columns, Table, plain, row_count, without_rows
from oclfim.core.errors import UsageError
from oclfim.core.labels import Labels
from oclfim.core.options import pick, refuse_unknown
from oclfim.read.parts import every_part
from oclfim.results import Counts, ItemsetTables, Summary
from oclfim.runtime.files import remove_partial_files
from oclfim.runtime.job import Job, Resources, open_job
from oclfim.runtime.ranks import Ranks
from oclfim.write.output import Destination, Output
from oclfim.write.writer import Writer

if TYPE_CHECKING:  # mining does not pay for the import of rules
    from oclfim.association import RuleTable

BYTES_PER_ROW = 64  # of a table, while its lists are spelled out

Collected = Union[ItemsetTables, "RuleTable"]
Kind = TypeVar("Kind", bound=Collected, covariant=True)


class Findings(Protocol[Kind]):
    """Results that are yet to be gone through. `deliver` does that once, in one of three ways."""

    @property
    def job(self) -> Job: ...

    def count(self) -> dict[int, int]:
        """How many there are of each length."""

    def collect(self) -> Kind:
        """All of them, in order."""

    def stream(self, writer: Writer | None, group: str | None) -> int:
        """Write them as they come, and return their number. A rank with no writer only takes part in the search."""

    def summary(self, found: int) -> Summary: ...


@runtime_checkable
class Shareable(Protocol):
    """Findings of which every rank can write some."""

    def stream_share(self, writer: Writer) -> int: ...


@contextlib.contextmanager
def open_on_first_rank(output: Destination, inputs: list[str], ranks: Ranks) -> Iterator[IO[bytes] | None]:
    """The output, which may not replace any rank's part of the inputs.

    The other ranks get no file, unless its name asks for a part from each.
    """
    if output.is_in_parts and (not ranks.comm or (isinstance(output, Output) and (output.sort or output.count))):
        raise UsageError(
            "with {rank} in --output, each rank streams its own part. Pass --mpi, and none of --sort, --by, --best and "
            "--count; or name one file."
        )
    if ranks.leads or output.is_in_parts:
        with (output.part_of(ranks.own) if output.is_in_parts else output).open(every_part(inputs, ranks)) as file:
            yield file
        return
    try:
        yield None
    except BaseException:  # the first rank is about to be killed, and cannot tidy up
        remove_partial_files(output.output)
        raise


def deliver(findings: Findings[Kind], output: Output, file: IO[bytes] | None) -> Kind | Counts | Summary:
    job = findings.job
    if output.is_in_parts and file is not None and isinstance(findings, Shareable):
        own = output.part_of(job.ranks.own)
        with own.writer(file, job, own.format_for(findings.summary(0).layout)) as writer:
            rows = findings.stream_share(writer)
        return findings.summary(sum(job.ranks.all(rows)))
    if job.ranks.of(0, file is None) and not output.count:
        return findings.collect()
    if file is None:
        return deliver_to(None, findings, output)
    with output.writer(file, job, output.format_for(findings.summary(0).layout)) as writer:
        return deliver_to(writer, findings, output)


def deliver_to(
    writer: Writer | None, findings: Findings[Kind], output: Output, group: str | None = None
) -> Counts | Summary:
    """Count the findings or write them, as the whole of a file or as one group of it."""
    if output.count:
        by_length = findings.count()
        counts = Counts(by_length, findings.summary(sum(by_length.values())))
        if writer is not None:
            writer.counts({group: counts})
        return counts
    if not output.sort:
        return findings.summary(findings.job.ranks.of(0, findings.stream(writer, group)))
    collected = findings.collect()
    if writer is not None:
        write_collected(writer, collected, group)
    return findings.summary(len(collected))


def write_table(output: Destination, file: IO[bytes], job: Job, parts: Iterator[Table], labels: Labels) -> int:
    """For results that are neither itemsets nor rules, in at least one part. Returns the number of rows."""

    def spelled_out(part: Table) -> Iterator[Columns]:
        for first in range(0, row_count(part), at_once := 1 + job.block_bytes // BYTES_PER_ROW):
            yield {name: plain(column[first : first + at_once]) for name, column in part.items()}

    first = next(parts)
    with output.writer(file, job) as writer:
        pieces = itertools.chain.from_iterable(map(spelled_out, itertools.chain([first], parts)))
        return writer.table(without_rows(first), pieces, labels)


@contextlib.contextmanager
def saving(output: Destination, resources: Mapping[str, Any]) -> Iterator[tuple[IO[bytes], Job]]:
    """The file and the job for a result's `save`."""
    refuse_unknown(resources, Resources)
    with output.open() as file, open_job(pick(Resources, resources)) as job:
        if file is None:
            raise UsageError("say where to save: pass a path, or a binary file.")
        yield file, job


def save(collected: Collected, path: Any, format: str | None, default: str, resources: Mapping[str, Any]) -> None:
    """`default` is the format if neither `format` nor the path's extension gives one."""
    output = Destination(path, format)
    with saving(output, resources) as (file, job), output.writer(file, job, default) as writer:
        write_collected(writer, collected)


def write_collected(writer: Writer, collected: Collected, group: str | None = None) -> None:
    labels, transactions = collected.labels, collected.transactions
    if isinstance(collected, ItemsetTables):
        writer.keep(collected.summary, collected.complete, collected.origin)
        writer.itemsets(collected.blocks(), labels, transactions, group)
    elif collected.block.evidence.partial:
        writer.note.settings = collected.summary.settings
        writer.partial_rules(collected.block, labels, group)
    else:
        writer.keep(collected.summary)
        writer.rules(collected.blocks(), labels, collected.measures, transactions, collected.summary.tests, group)
