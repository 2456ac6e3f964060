"""Write the text formats. One thread spells each piece while another writes the one before."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import IO, TYPE_CHECKING

import numpy as np

from oclfim.core.columns import Columns, in_pieces, row_count
from oclfim.core.errors import UsageError
from oclfim.core.families import Block
from oclfim.core.labels import Labels, as_objects
from oclfim.core.ragged import ItemLists
from oclfim.runtime.job import Job
from oclfim.runtime.threads import merged
from oclfim.write.compression import Compressor
from oclfim.write.family_text import FamilyText
from oclfim.write.press import Press, Text
from oclfim.write.row_text import RowText
from oclfim.write.styles import ITEMSET_SHAPE, SIDES, STYLES, Shape, Words
from oclfim.write.writer import Writer

if TYPE_CHECKING:
    from oclfim.write.rule_stream import RuleStream


class TextWriter(Writer):
    """`plain_counts` says that nobody asked for the format, so that `counts` prints its usual lines."""

    def __init__(
        self, file: IO[bytes], job: Job, path: str | None, format: str, codec: str | None, plain_counts: bool = False
    ) -> None:
        super().__init__(file, job, path)
        self._style = STYLES[format]
        self._compressor = Compressor(codec) if codec else None
        self._plain_counts = plain_counts or isinstance(self._style, Words)
        self._has_header = self._has_lines = False

    def resume(self, rows: int, nbytes: int) -> None:
        """Go on after the header and so many rows, which the file holds already."""
        self.rows, self.nbytes, self._has_header, self._has_lines = rows, nbytes, True, rows > 0

    def counts(self, by_length: Mapping[int, int], group: str | None = None) -> int:
        if not self._plain_counts:
            return super().counts(by_length, group)
        opening = "" if group is None else STYLES["fimi"].text(as_objects([group]))[0] + "\t"
        numbers = [*by_length.items(), ("total", sum(by_length.values()))]
        # Through Decimal, as Python refuses to print an int of more than 4,300 digits.
        self._put("".join(f"{opening}{name}\t{Decimal(number)}\n" for name, number in numbers))
        self.rows += len(by_length)
        return len(by_length)

    def finish(self) -> None:
        if self._style.footer or (self._compressor and not self.nbytes):  # an empty file is not a compressed one
            self._put(self._style.footer)

    def close(self) -> None:
        if self._compressor:
            self._compressor.close()

    @functools.cached_property
    def _press(self) -> Press:
        return Press(self.job)

    def _itemsets(self, blocks: Iterable[Block], labels: Labels, transactions: int, group: str | None) -> None:
        speller, before = FamilyText(self._press, self._style, labels, transactions, group), self.rows

        def texts() -> Iterator[Text]:
            for text in speller.texts(blocks):
                self.rows = before + speller.lines
                yield text

        self._write(ITEMSET_SHAPE, group, texts())

    def _rules(self, rules: "RuleStream", labels: Labels, group: str | None) -> None:
        style = self._style
        names = style.rule_columns if isinstance(style, Words) else list(rules.empty)[len(SIDES) :]
        shape = {**SIDES, **dict.fromkeys(names, False)}
        speller = RowText(self._press, style, labels, style.frame(shape, group))

        def texts() -> Iterator[Text]:
            for splits in rules.splits(speller.rows_at_once(len(names))):
                self.rows += len(splits)
                if not names:
                    yield from speller.brief_rules(splits, rules.transactions)
                    continue
                with self.job.monitor.phase("format"):
                    numbers = rules.numbers(splits, names)
                yield from speller.rules(splits, numbers)

        self._write(shape, group, texts())

    def _table(self, empty: Columns, parts: Iterable[Columns], labels: Labels, group: str | None) -> None:
        shape = {name: isinstance(column, ItemLists) for name, column in empty.items()}
        if isinstance(self._style, Words):
            raise UsageError(
                f"the {self._style.name} format holds only itemsets and rules. Choose another, such as csv."
            )
        speller = RowText(self._press, self._style, labels, self._style.frame(shape, group))
        at_once = speller.rows_at_once(len(shape))

        def texts() -> Iterator[Text]:
            for part in parts:
                self.rows += row_count(part)
                for columns in zip(*(in_pieces([part[name]], at_once) for name in shape), strict=True):
                    yield from speller.rows(columns)

        self._write(shape, group, texts())

    def _write(self, shape: Shape, group: str | None, texts: Iterable[Text]) -> None:
        if not self._has_header:
            self._has_header = True
            if header := self._style.header([*([] if group is None else ["group"]), *shape]):
                self._put(header)
        with contextlib.closing(merged([texts])) as ready:
            for text in ready:
                self._put(text if self._has_lines else text[len(self._style.joint) :])
                self._has_lines = True

    def _put(self, text: Text | str) -> None:
        data = np.frombuffer(text.encode(), np.uint8).data if isinstance(text, str) else text.data
        with self.job.monitor.phase("write"):
            for piece in self._compressor.frames(data) if self._compressor else [data]:
                with self.job.monitor.disk():
                    self.file.write(piece)
                self.nbytes += len(piece)
