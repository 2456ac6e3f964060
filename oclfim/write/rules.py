"""Write rules in any format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from oclfim.association.block import RuleBlock
from oclfim.association.splits import Splits
from oclfim.core.labels import Labels
from oclfim.runtime.job import Job
from oclfim.write.output import write_texts
from oclfim.write.rule_lines import line_texts
from oclfim.write.rule_text import fimi_texts


@dataclass(frozen=True)
class RuleStream:
    """Rules in both of their forms. A writer asks for one of them."""

    splits: Callable[[], Iterable[Splits]]
    blocks: Callable[[], Iterable[RuleBlock]]
    labels: Labels
    measures: Sequence[str]
    transactions: int
    tests: int


def write_rules(file: IO[bytes], rules: RuleStream, format: str, job: Job) -> int:
    """Return the number of rules."""
    written = 0

    def counted() -> Iterator[Splits]:
        nonlocal written
        for part in rules.splits():
            written += len(part)
            yield part

    none = RuleBlock.empty(rules.transactions, rules.tests)
    if format == "parquet":
        from oclfim.write.parquet import write_parquet

        parts = (block.columns(rules.measures) for block in rules.blocks())
        empty, note = none.columns(rules.measures), {"transactions": rules.transactions}
        return write_parquet(file, empty, parts, rules.labels, 4 * job.block_bytes, lambda rows: note | {"rules": rows})
    if format == "fimi":
        texts = fimi_texts(job, counted(), rules.labels, rules.transactions)
    else:
        texts = line_texts(job, format, counted(), rules.labels, rules.measures, none.evidence)
    write_texts(file, texts, job)
    return written
