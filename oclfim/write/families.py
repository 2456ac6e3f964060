"""Turn families of itemsets into lines, on a device. See cl/write/families.cl."""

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
WORDS_PER_TASK = 1 << 10  # of Parquet's repetition levels, on a CPU


class Frames(NamedTuple):
    """What comes before and after the labels of each family."""

    text: Text
    spans: Vector  # a row for each frame: the start and the size of its opening in `text`, and those of its ending
    of_family: Vector

    @classmethod
    def none(cls, families: int) -> "Frames":
        return cls(np.empty(0, np.uint8), np.zeros((1, 4), np.uint32), np.zeros(families, np.uint32))

    @classmethod
    def of(cls, batch: GroupedBlock, style: Style) -> "Frames":
        """Python spells each distinct count of each group once."""
        parts, counts, which = batch.endings()
        _, *literals = style.frame(ITEMSET_SHAPE, None)
        ending = "{}".join(literal.replace("{", "{{").replace("}", "}}") for literal in literals)
        numbers = [counts.tolist()]
        if len(literals) > 2:  # the support too
            totals = np.array([part.transactions for part in batch.parts])[parts]
            numbers.append(list(map(int.__truediv__, numbers[0], totals.tolist())))
        openings = [style.frame(ITEMSET_SHAPE, part.group)[0] for part in batch.parts]
        text, starts = pack([*openings, *map(ending.format, *numbers)])
        spans = np.column_stack((starts[:-1], np.diff(starts)))
        return cls(text, np.hstack((spans[parts], spans[len(openings) :])), which)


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
