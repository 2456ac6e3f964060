"""Write rules in any format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import IO

from oclfim.association.block import RuleBlock
from oclfim.association.splits import Splits
from oclfim.core.labels import Labels
from oclfim.runtime.job import Job
from oclfim.write.output import Destination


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
    with Destination(file, format).writer(file, job) as writer:
        return writer.rules(rules.splits(), rules.labels, rules.measures, rules.transactions, rules.tests)
