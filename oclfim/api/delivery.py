"""What is done with a job's findings, be they itemsets or rules: count them, collect them, or write them."""

from collections.abc import Mapping
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeVar, Union

from oclfim.core.options import pick
from oclfim.results import Counts, ItemsetTables, Summary
from oclfim.runtime.job import Job, Resources, open_job
from oclfim.write.output import Output, write_counts, write_itemsets

if TYPE_CHECKING:  # mining does not pay for the import of rules
    from oclfim.association import RuleTable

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

    def stream(self, file: IO[bytes] | None, format: str) -> int:
        """Write them as they come, and return their number. A rank that has no file only takes part in the search."""

    def summary(self, found: int) -> Summary: ...


def deliver(findings: Findings[Kind], output: Output, file: IO[bytes] | None) -> Kind | Counts | Summary:
    """Of several ranks, only the first has a file."""
    job = findings.job
    if output.count:
        by_length = findings.count()
        counts = Counts(by_length, findings.summary(sum(by_length.values())))
        if file is not None:
            write_counts(file, counts)
        return counts
    if job.ranks.of(0, file is None):
        return findings.collect()
    format = output.format_for(findings.summary(0).layout)
    if not output.sort:
        return findings.summary(job.ranks.of(0, findings.stream(file, format)))
    collected = findings.collect()
    if file is not None:
        _write(collected, file, format, job)
    return findings.summary(len(collected))


def save(collected: Collected, path: Any, format: str | None, default: str, resources: Mapping[str, Any]) -> None:
    """`default` is the format if neither `format` nor the path's extension gives one."""
    output = Output(path, format)
    with output.open() as file, open_job(pick(Resources, resources)) as job:
        assert file is not None
        _write(collected, file, output.named_format or default, job)


def _write(collected: Collected, file: IO[bytes], format: str, job: Job) -> None:
    if isinstance(collected, ItemsetTables):
        write_itemsets(file, collected.blocks(), collected, format, job)
        return
    from oclfim.association.block import RuleBlock
    from oclfim.write.rules import RuleStream, write_rules

    forms = (lambda: map(RuleBlock.as_splits, collected.blocks())), collected.blocks
    about = collected.labels, collected.measures, collected.transactions, collected.block.evidence.tests
    write_rules(file, RuleStream(forms[0], forms[1], *about), format, job)
