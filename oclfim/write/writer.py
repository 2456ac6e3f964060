"""What every format offers: a writer takes itemsets, rules or any other table, for one group or for many."""

import abc
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from oclfim.core.columns import Coded, Columns, count_columns, without_rows
from oclfim.core.families import Block
from oclfim.core.labels import Labels, as_objects
from oclfim.core.sizes import format_size
from oclfim.results.origin import Origin
from oclfim.results.summary import Summary
from oclfim.runtime.job import Job
from oclfim.runtime.threads import merged
from oclfim.search import Miner
from oclfim.write.batches import GroupedBlock, Held, HeldTables, Part
from oclfim.write.note import Note
from oclfim.write.room import Amount, Watch

if TYPE_CHECKING:  # mining does not pay for the import of rules
    from oclfim.association.block import RuleBlock
    from oclfim.association.splits import Splits
    from oclfim.write.rule_stream import RuleStream

SMALL_BLOCKS = 16  # to a block of `job.block_bytes`
BYTES_PER_RULE = 128  # while its sides and its measures are worked out


class Writer(abc.ABC):
    """Call one of `itemsets`, `rules` and `table`, and again for each further group. Each returns its rows.

    Items are places in that call's `labels`. A `group` makes a first column of that name.
    """

    is_for_people = False  # who want the strongest rules first

    def __init__(self, file: IO[bytes], job: Job, path: str | None) -> None:
        self.file, self.job, self.path = file, job, path
        self.written = Amount()  # without the rows that are held back
        self.is_compressed = self.takes_tables = True
        self.note = Note()
        self._watch: Watch | None = None
        self._held, self._held_tables = Held(), HeldTables()
        self._labels: Any = None  # of the last itemsets

    @property
    def rows(self) -> int:
        return self.written.rows + self._held.rows + self._held_tables.rows

    def put(self, data: Any) -> None:
        with self.job.monitor.disk():
            self.file.write(data)
        self.written += Amount(nbytes=len(data))

    def advance(self, amount: Amount) -> None:
        """These rows are now in the file."""
        self.written += amount
        if self._labels is not None:
            self.job.monitor.remark(f"{self.written.rows:,} itemsets, {format_size(self.written.nbytes)}")
            self.job.monitor.advance(0)
        if self._watch is not None:
            self._watch.check(self.written)

    def keep(self, summary: Summary, complete: bool = False, origin: Origin | None = None) -> None:
        """Say what the rows are, for the formats that keep that for `oclfim.load`."""
        self.note.summary, self.note.complete, self.note.origin = summary, complete, origin
        self.note.settings = summary.settings

    def itemsets(
        self,
        blocks: Iterable[Block],
        labels: Labels,
        transactions: int,
        group: str | None = None,
        miner: Miner | None = None,
    ) -> int:
        """With the `miner` that the blocks come from, an output that cannot fit on its disk is refused early."""
        before = self.rows
        self.note.count(group, transactions=transactions)
        watched: Iterator[Block] = filter(len, self._watched(blocks, miner))
        if labels is not self._labels:
            self._release()
            self._labels = labels
            self._begin_itemsets(labels, group is not None)
        if group is not None:
            if (large := self._hold(watched, group, transactions)) is None:
                return self.rows - before
            watched = itertools.chain([large], watched)
        # The search runs on a thread of its own, while this block is spelled and the one before is written.
        with contextlib.closing(merged([watched])) as found:
            self._itemsets(GroupedBlock.of(block, group, transactions) for block in found)
        return self.rows - before

    def rules(
        self,
        parts: Iterable["Splits | RuleBlock"],
        labels: Labels,
        measures: Sequence[str],
        transactions: int,
        tests: int,
        group: str | None = None,
    ) -> int:
        from oclfim.write.rule_stream import RuleStream

        before, rest = self.rows, iter(parts)
        may_wait = self.takes_tables and bool(self.note.groups)  # the first group begins the file, with rules or none
        self.note.count(group, transactions=transactions, tests=tests)
        stream = functools.partial(RuleStream, measures=measures, transactions=transactions, tests=tests)
        if group is not None and may_wait:
            if (large := self._hold_rules(rest, stream, labels, group)) is None:
                return self.rows - before
            rest = itertools.chain([large], rest)
        self._rules(stream(rest), labels, group)
        return self.rows - before

    def table(self, empty: Columns, parts: Iterable[Columns], labels: Labels, group: str | None = None) -> int:
        """`empty` has the columns of every part, and no rows."""
        before = self.rows
        self._table(_coded(empty), map(_coded, parts), labels, group)
        return self.rows - before

    def partial_rules(self, rules: "RuleBlock", labels: Labels, group: str | None = None) -> None:
        """Loaded rules that have only their confidence. The note gets no number of transactions, as none is known."""
        self._release()
        self.note.count(group)
        columns = rules.columns(["confidence"])
        self.table(without_rows(columns), [columns], labels, group)

    def counts(self, by_group: Mapping[Any, Mapping[int, int]]) -> None:
        """The number of results of each length, for all groups or under None. If one passes 63 bits, all are text."""
        tables = {group: count_columns(by_length) for group, by_length in by_group.items()}
        as_text = any(columns["count"].dtype == object for columns in tables.values())
        for group, columns in tables.items():
            if as_text:
                columns["count"] = as_objects(map(str, map(Decimal, columns["count"].tolist())))
            self.table(without_rows(columns), [columns], np.empty(0, np.int64), group)

    def check_rows(self, more: int = 0) -> None:  # noqa: B027
        """Refuse so many further rows, if the format has no room for them."""

    def finish(self) -> None:
        """Complete the file."""
        self._release()
        self._finish()

    @abc.abstractmethod
    def _finish(self) -> None: ...

    @abc.abstractmethod
    def close(self) -> None:
        """Let go of what the writer holds, whether or not it has finished."""

    @abc.abstractmethod
    def _table(self, empty: Columns, parts: Iterable[Columns], labels: Labels, group: str | None) -> None:
        """Write the parts, and `advance` by their rows."""

    @abc.abstractmethod
    def _begin_itemsets(self, labels: Labels, grouped: bool) -> None:
        """The batches from now on have these labels."""

    @abc.abstractmethod
    def _itemsets(self, batches: Iterable[GroupedBlock]) -> None:
        """Write the batches, and `advance` by their itemsets."""

    def _watched(self, blocks: Iterable[Block], miner: Miner | None) -> Iterable[Block]:
        """A run with checkpoints brings the same miner again and again."""
        if miner is None:
            self._watch = None
            return blocks
        if self._watch is None or self._watch.miner is not miner:
            before = Amount() if self._labels is None else self.written
            self._watch = Watch(miner, self.file, self.path or "the output", before, self.is_compressed)
        return self._watch.over(blocks)

    def _hold(self, blocks: Iterator[Block], group: str, transactions: int) -> Block | None:
        """Hold back a group's blocks while they are small, and return the first that is not."""
        for block in blocks:
            if SMALL_BLOCKS * block.nbytes > self.job.block_bytes:
                self._release()
                return block
            self._held.add(block, Part(group, transactions, len(block)))
            if self._held.nbytes > self.job.block_bytes:
                self._release()
        return None

    def _hold_rules(self, parts: Iterator[Any], stream: Callable[..., "RuleStream"], labels: Labels, group: str) -> Any:
        """Likewise for rules, which wait as the rows of a table."""
        most = self.job.block_bytes // BYTES_PER_RULE
        for part in parts:
            if SMALL_BLOCKS * len(part) > most:
                self._release()
                return part
            for columns in stream([part]).tables(most):
                self._held_tables.add(columns, labels, group)
            if self._held_tables.rows + self._held_tables.labels > most:
                self._release()
        return None

    def _release(self) -> None:
        if self._held.rows:
            batch, self._held = self._held.joined(), Held()
            self._itemsets([batch])
        if self._held_tables.rows:
            (columns, labels), self._held_tables = self._held_tables.joined(), HeldTables()
            self._table(without_rows(columns), [columns], labels, None)

    def _rules(self, rules: "RuleStream", labels: Labels, group: str | None) -> None:
        self._table(rules.empty, rules.tables(1 + self.job.block_bytes // BYTES_PER_RULE), labels, group)


def _coded(columns: Columns) -> Columns:
    """The same table, with each array of objects or of strings as a `Coded` column."""
    return {
        name: Coded(np.arange(len(column)), column.astype(object, copy=False))
        if isinstance(column, np.ndarray) and column.dtype.kind not in "biuf"
        else column
        for name, column in columns.items()
    }
