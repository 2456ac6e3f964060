"""Rules on their way to a writer, in whichever form it needs. Only jobs that write rules import this."""

from collections.abc import Iterable, Iterator, Sequence

from oclfim.association.block import RuleBlock
from oclfim.association.splits import Splits
from oclfim.core.arrays import Vector
from oclfim.core.columns import Columns, in_pieces
from oclfim.core.records import record


@record
class RuleStream:
    """Can be gone through once."""

    parts: Iterable[Splits | RuleBlock]
    measures: Sequence[str]
    transactions: int
    tests: int

    @property
    def empty(self) -> Columns:
        return RuleBlock.empty(self.transactions, self.tests).columns(self.measures)

    def tables(self, rows: int) -> Iterator[Columns]:
        """With the two sides as lists, at most so many rules at a time."""
        for part in in_pieces(self.parts, rows):
            if isinstance(part, Splits):
                part = RuleBlock(*part.sides(), part.evidence(self.transactions, self.tests))
            yield part.columns(self.measures)

    def splits(self, rows: int) -> Iterator[Splits]:
        """As itemsets and masks, at most so many rules at a time."""
        return (part if isinstance(part, Splits) else part.as_splits() for part in in_pieces(self.parts, rows))

    def numbers(self, splits: Splits, names: Sequence[str]) -> list[Vector]:
        """These columns of the rules, each a measure or a count."""
        columns = splits.evidence(self.transactions, self.tests).columns(name for name in names if "count" not in name)
        return [columns[name] for name in names]
