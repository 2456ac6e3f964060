"""Turn families of itemsets into lines, on a device. See cl/write/families.cl."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, offsets_of
from oclfim.core.families import Block
from oclfim.core.labels import pack
from oclfim.device import Array, Kernel
from oclfim.write.batches import GroupedBlock
from oclfim.write.press import Press, Text
from oclfim.write.room import Amount
from oclfim.write.styles import ITEMSET_SHAPE, Style

SAMPLED = 256  # families of a piece of text
SPAN = np.uint64  # a start and a size, of 32 bits each. NumPy moves one number far faster than a row of two
WORDS_PER_TASK = 1 << 10  # of Parquet's repetition levels, on a CPU


class Frames(NamedTuple):
    """What comes before and after the labels of each family."""

    text: Text
    spans: Vector  # a row for each frame: the start and the size of its opening in `text`, and those of its ending
    of_family: Vector

    @classmethod
    def none(cls, families: int) -> "Frames":
        return cls(np.empty(0, np.uint8), np.zeros((1, 4), np.uint32), np.zeros(families, np.uint32))


class FrameSpeller:
    """Python spells each distinct count of each group once. Endings are kept for later batches, up to `room` bytes."""

    def __init__(self, style: Style, room: int) -> None:
        self._style, self._room = style, room
        _, *literals = style.frame(ITEMSET_SHAPE, None)
        self._ending = "{}".join(literal.replace("{", "{{").replace("}", "}}") for literal in literals)
        self._has_support = len(literals) > 2
        self._forget()

    def _forget(self) -> None:
        self._totals: list[int] = []  # the transactions of the groups that the endings are for
        self._text: Text = np.empty(0, np.uint8)
        self._counts: Vector = np.array([np.iinfo(np.int64).max])  # rising; the last is no count, and ends any search
        self._spans: Vector = np.zeros(1, SPAN)  # of each one's ending in the text

    def frames(self, batch: GroupedBlock) -> Frames:
        parts, counts, which = batch.endings()
        totals = [part.transactions for part in batch.parts]
        if len(totals) > 1 or totals != self._totals or self._text.nbytes + 2 * self._spans.nbytes > self._room:
            self._forget()
        self._totals = totals
        places = np.searchsorted(self._counts, counts)
        endings, new = self._spans.take(places), np.flatnonzero(self._counts.take(places) != counts)
        numbers = [counts[new].tolist()]
        if self._has_support:
            numbers.append(list(map(int.__truediv__, numbers[0], np.array(totals)[parts[new]].tolist())))
        self._text, endings[new] = _appended(self._text, map(self._ending.format, *numbers))
        self._counts = np.insert(self._counts, places[new], counts[new])
        self._spans = np.insert(self._spans, places[new], endings[new])
        text, openings = _appended(self._text, (self._style.frame(ITEMSET_SHAPE, own.group)[0] for own in batch.parts))
        return Frames(text, np.column_stack((openings.take(parts), endings)).view(np.uint32), which)


def _appended(text: Text, pieces: Iterable[str]) -> tuple[Text, Vector]:
    """The longer text, and the span there of each piece."""
    more, starts = pack(pieces)
    spans = np.column_stack((len(text) + starts[:-1], np.diff(starts))).astype(np.uint32)
    return np.concatenate((text, more)), spans.view(SPAN).reshape(-1)


class Families:
    """A block on the press's device, measured. The text of family f begins at `starts[f]`, and has `lines[f]` lines.

    It is valid until the press is given the next block.
    """

    def __init__(self, press: Press, block: Block, labels: tuple[Array, Array], trim: int, frames: Frames) -> None:
        """`labels` is their heap and their starts. Each ends in a separator of `trim` bytes."""
        self.block, self._press, queue = block, press, press.queue
        self._offsets = queue.put(block.offsets, np.int64)
        framing = press.heap(frames.text), queue.put(frames.spans, np.uint32), queue.put(frames.of_family, np.uint32)
        families = self._offsets, queue.put(block.items, np.uint32), *labels, trim, *framing
        sizes, self._lines = queue.scratch("sizes", len(block), np.int64), queue.scratch("lines", len(block), np.uint16)
        parts = len(block) if press.by_window else press.tasks(len(block))
        queue.run_each(self._kernel("measure_families"), parts, len(block), *families, sizes, self._lines)
        self.lines = queue.fetch(self._lines, len(block))
        self.starts = offsets_of(queue.get(sizes, len(block)))
        self.arguments = queue.put(self.starts), *families

    def amount(self, first: int, end: int) -> Amount:
        """The itemsets of these families, and their items as a sample has it. A line holds half the optional ones."""
        sample = np.arange(first, end, 1 + (end - first) // SAMPLED)
        sizes, lines = self.block.offsets[sample + 1] - self.block.offsets[sample], self.lines[sample]
        rows = int(self.lines[first:end].sum(dtype=np.int64))
        return Amount(rows, rows * float(np.average(sizes - np.bitwise_count(lines - 1) / 2, weights=lines)))

    def text(self, first: int, end: int) -> Text:
        size, tasks = self.starts[end] - self.starts[first], self._press.tasks(end - first)
        return self._press.spell(self._kernel("write_families"), size, tasks, first, end, *self.arguments)

    def text_and_levels(self, first: int, end: int, width: int) -> tuple[Text, Vector]:
        """For lines of bare labels of `width` bytes: also a bit for each label, which is 0 where a line begins."""
        queue, values = self._press.queue, int(self.starts[end] - self.starts[first]) // width
        words = 1 if self._press.by_window else WORDS_PER_TASK
        tasks = ceil_div(values, 64 * words)
        levels = queue.scratch("levels", 8 * tasks * words, np.uint8)
        lines = first, end, self.arguments[0], width, self._offsets, self._lines
        with self._press.job.monitor.phase("format"):
            queue.run_each(self._kernel("mark_lines"), tasks, words, *lines, levels)
            bits = queue.fetch(levels, ceil_div(values, 8))
        return self.text(first, end), bits

    def _kernel(self, name: str) -> Kernel:
        return self._press.queue.device.kernel("write/families", name)
