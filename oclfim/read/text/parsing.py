"""Split one block of FIMI text into tokens and lines, on a device. See cl/read/fimi.cl."""

import numpy as np

from oclfim.core.arrays import Offsets, Vector, ceil_div, round_up
from oclfim.device import Array, Queue
from oclfim.device.programs import Header
from oclfim.read.text.vocabulary import PADDING, Vocabulary

STEP = 64  # bytes that the kernels classify at a time
FIRST_PRINTABLE = 0x21
CONTENTS = Header("read/fimi.cl").struct("Contents")
FIRST_DENSITIES = 0.35, 0.03  # the tokens and the lines per byte that the first block is given room for
ROOM_TO_SPARE = 1.1  # for a later block, as a multiple of what the one before needed


class Parse:
    """Runs in the background from when it is made. Its results are there after `finish`.

    That takes one wait, unless the block has many more tokens or lines per byte than `densities` says.
    """

    codes: Array
    line_ends: Offsets  # the number of tokens up to each line's end
    _contents: Vector
    _largest: Vector | None

    def __init__(
        self, queue: Queue, text: Vector, size: int, densities: tuple[float, float], words: Vocabulary | None = None
    ) -> None:
        """With `words`, whose queue this must be, those that are known get their codes within the same wait."""
        self._queue, self._size, self._words, device = queue, size, words, queue.device
        self.text = queue.put(text[: size + PADDING])
        segment = STEP if device.shape.has_teams else max(4 * STEP, round_up(ceil_div(size, 16 * device.teams), STEP))
        self._teams = teams = ceil_div(size, segment * device.shape.group)
        of_teams, self._found = queue.empty(2 * teams, np.uint32), queue.zeros(1, CONTENTS)
        before = queue.empty(2 * teams * device.shape.group, np.uint32)  # no scratch: a queue may have two parses
        self._measured = self.text, size, segment, before, of_teams
        queue.run(device.kernel("read/fimi", "measure"), teams, *self._measured, self._found)
        queue.run(device.kernel("read/fimi", "add_up"), 1, teams, of_teams, self._found)
        self._write(*(int(size * density * ROOM_TO_SPARE) + STEP for density in densities))

    def finish(self) -> None:
        self._queue.finish()
        [contents] = self._contents
        tokens, lines = int(contents["tokens"]), int(contents["lines"])
        if tokens > self.codes.size or lines > len(self.line_ends):
            self._write(tokens, lines)
            self._queue.finish()
            [contents] = self._contents
        self.codes, self.line_ends = self.codes.first(tokens), self.line_ends[:lines]
        self.densities, self.has_controls = (tokens / self._size, lines / self._size), bool(contents["controls"])
        self.largest = int(contents["largest"] if self._largest is None else self._largest.max())  # code

    def _write(self, code_room: int, line_room: int) -> None:
        queue = self._queue
        self.codes = (queue.zeros if self._words else queue.empty)(code_room, np.uint32)  # all of them are looked up
        ends = queue.empty(line_room, np.uint32)
        target = code_room, line_room, self.codes, ends, self._found
        queue.run(queue.device.kernel("read/fimi", "parse"), self._teams, *self._measured, *target)
        self._largest = self._words.look_up(self.text, FIRST_PRINTABLE, self.codes) if self._words else None
        queue.kept(self.codes)  # where memory is shared, this makes it current
        self.line_ends, self._contents = queue.fetch(ends), queue.fetch(self._found)
        queue.mark()  # which starts the device
