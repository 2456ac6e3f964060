"""Write the text formats. One thread spells each piece while another writes the one before."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import IO, TYPE_CHECKING, Any

from oclfim.core.columns import Columns, in_pieces, row_count
from oclfim.core.errors import UsageError
from oclfim.core.labels import Labels, as_objects
from oclfim.core.ragged import ItemLists
from oclfim.runtime.job import Job
from oclfim.runtime.threads import merged
from oclfim.write import zstd_frames
from oclfim.write.batches import GroupedBlock
from oclfim.write.compression import Compressor
from oclfim.write.families import Families, FrameSpeller
from oclfim.write.formats import NO_TABLES
from oclfim.write.press import Press, Text
from oclfim.write.room import Amount
from oclfim.write.row_text import RowText
from oclfim.write.styles import ITEMSET_SHAPE, SIDES, STYLES, Shape, Words
from oclfim.write.writer import Writer

if TYPE_CHECKING:
    from oclfim.association.block import RuleBlock
    from oclfim.association.splits import Splits
    from oclfim.write.rule_stream import RuleStream


class TextWriter(Writer):
    """`plain_counts` says that nobody asked for the format, so that `counts` prints its usual lines."""

    def __init__(
        self, file: IO[bytes], job: Job, path: str | None, format: str, codec: str | None, plain_counts: bool = False
    ) -> None:
        super().__init__(file, job, path)
        self._style, self._codec = STYLES[format], codec
        self._compressor = Compressor(codec) if codec else None
        self.is_compressed, self.takes_tables = codec is not None, not isinstance(self._style, Words)
        self._plain_counts = plain_counts or not self.takes_tables
        self._has_header = self._has_lines = False

    def resume(self, written: Amount) -> None:
        """Go on after the header and so many itemsets, which the file holds already."""
        self.written, self._has_header, self._has_lines = written, True, written.rows > 0

    def partial_rules(self, rules: "RuleBlock", labels: Labels, group: str | None = None) -> None:
        if not isinstance(self._style, Words):
            super().partial_rules(rules, labels, group)
        elif "lift" in self._style.rule_columns:
            raise UsageError("spmf shows the lift, and these rules were saved without it. Save them as CSV or Parquet.")
        else:
            self.rules([rules], labels, ["confidence"], rules.evidence.transactions, rules.evidence.tests, group)

    def counts(self, by_group: Mapping[Any, Mapping[int, int]]) -> None:
        if not self._plain_counts:
            super().counts(by_group)
            return
        for group, by_length in by_group.items():
            opening = "" if group is None else STYLES["fimi"].text(as_objects([group]))[0] + "\t"
            numbers = [*by_length.items(), ("total", sum(by_length.values()))]
            # Through Decimal, as Python refuses to print an int of more than 4,300 digits.
            self._put("".join(f"{opening}{name}\t{Decimal(number)}\n" for name, number in numbers))
            self.advance(Amount(len(by_length)))

    def _finish(self) -> None:
        needs_frame = self._compressor and not self.written.nbytes  # an empty file is not a compressed one
        if self._style.footer or needs_frame:
            self._put(self._style.footer)

    def close(self) -> None:
        if self._compressor:
            self._compressor.close()

    @functools.cached_property
    def _press(self) -> Press:
        return Press(self.job)

    @functools.cached_property
    def _speller(self) -> FrameSpeller:
        return FrameSpeller(self._style, 2 * self.job.block_bytes)

    def _begin_itemsets(self, labels: Labels, grouped: bool) -> None:
        self._begin(ITEMSET_SHAPE, grouped)
        self._heap = self._press.label_heap(self._style, labels)

    def _itemsets(self, batches: Iterable[GroupedBlock]) -> None:
        self._write(self._itemset_texts(batches))

    def _itemset_texts(self, batches: Iterable[GroupedBlock]) -> Iterator[tuple[Text | bytes, Amount]]:
        style, press = self._style, self._press
        for batch in batches:
            with self.job.monitor.phase("format"):
                frames = self._speller.frames(batch)
                families = Families(press, batch.block, self._heap, len(style.separator), frames)
            packs = self._codec == "zstd" and not style.joint and zstd_frames.suits(press, families, frames)
            for first, end in press.portions(families.starts):
                text = zstd_frames.packed(press, families, first, end) if packs else families.text(first, end)
                yield text, families.amount(first, end)

    def _rules(self, rules: "RuleStream", labels: Labels, group: str | None) -> None:
        style = self._style
        names = style.rule_columns if isinstance(style, Words) else list(rules.empty)[len(SIDES) :]
        shape = {**SIDES, **dict.fromkeys(names, False)}
        speller = RowText(self._press, style, labels, style.frame(shape, group))

        def texts(splits: "Splits") -> Iterator[Text]:
            if not names:
                return speller.brief_rules(splits, rules.transactions)
            with self.job.monitor.phase("format"):
                return speller.rules(splits, rules.numbers(splits, names))

        self._begin(shape, group is not None)
        self._write(_counted((texts(splits), len(splits)) for splits in rules.splits(speller.rows_at_once(len(names)))))

    def _table(self, empty: Columns, parts: Iterable[Columns], labels: Labels, group: str | None) -> None:
        shape = {name: isinstance(column, ItemLists) for name, column in empty.items()}
        if not self.takes_tables:
            raise UsageError(NO_TABLES)
        speller = RowText(self._press, self._style, labels, self._style.frame(shape, group))
        at_once = speller.rows_at_once(len(shape))

        def texts(part: Columns) -> Iterator[Text]:
            for columns in zip(*(in_pieces([part[name]], at_once) for name in shape), strict=True):
                yield from speller.rows(columns)

        self._begin(shape, group is not None)
        self._write(_counted((texts(part), row_count(part)) for part in parts))

    def _begin(self, shape: Shape, grouped: bool) -> None:
        if not self._has_header:
            self._has_header = True
            if header := self._style.header([*(["group"] if grouped else []), *shape]):
                self._put(header)

    def _write(self, texts: Iterable[tuple[Text | bytes, Amount]]) -> None:
        """`bytes` are compressed already."""
        with contextlib.closing(merged([texts])) as ready:
            for text, amount in ready:
                self._put(text if self._has_lines else text[len(self._style.joint) :])
                self._has_lines = True
                self.advance(amount)

    def _put(self, text: Text | str | bytes) -> None:
        data = memoryview(text.encode()) if isinstance(text, str) else memoryview(text)  # type: ignore[arg-type]
        with self.job.monitor.phase("write"):
            for piece in self._compressor.frames(data) if self._compressor and not isinstance(text, bytes) else [data]:
                self.put(piece)


def _counted(parts: Iterable[tuple[Iterable[Text], int]]) -> Iterator[tuple[Text, Amount]]:
    """The texts of each part, the first of them with the part's rows."""
    for texts, rows in parts:
        for place, text in enumerate(texts):
            yield text, Amount(0 if place else rows)
