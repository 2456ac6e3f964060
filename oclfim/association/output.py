"""Write rules in any format."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import IO, TypeVar

from oclfim.association.block import RuleBlock
from oclfim.association.splits import Splits
from oclfim.association.text import fimi_texts
from oclfim.job import Job
from oclfim.labels import Labels
from oclfim.write.output import write_texts

Part = TypeVar("Part", bound=Sized)


@dataclass(frozen=True)
class RuleStream:
    """Rules in both of their forms. A writer asks for one of them."""

    splits: Callable[[], Iterable[Splits]]
    blocks: Callable[[], Iterable[RuleBlock]]
    labels: Labels
    measures: Sequence[str]
    transactions: int


def write_rules(file: IO[bytes], rules: RuleStream, format: str, job: Job) -> int:
    """Return the number of rules."""
    written = 0

    def counted(parts: Iterable[Part]) -> Iterator[Part]:
        nonlocal written
        for part in parts:
            written += len(part)
            yield part

    if format == "fimi":
        write_texts(file, fimi_texts(job, counted(rules.splits()), rules.labels, rules.transactions), job)
        return written
    measures = ("confidence", "lift") if format == "spmf" else rules.measures
    empty = RuleBlock.empty(rules.transactions, 1).columns(measures)
    parts = (block.columns(measures) for block in counted(rules.blocks()))
    if format == "parquet":
        from oclfim.write.parquet import write_parquet

        note = {"transactions": rules.transactions}
        return write_parquet(file, empty, parts, rules.labels, 4 * job.block_bytes, lambda rows: note | {"rules": rows})
    from oclfim.association.lines import SPMF_COLUMNS, line_texts

    write_texts(file, line_texts(format, SPMF_COLUMNS if format == "spmf" else list(empty), parts, rules.labels), job)
    return written
