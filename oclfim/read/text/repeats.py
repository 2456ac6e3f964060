"""Spare the parser the lines of FIMI text that repeat, as those of logs and surveys do. See cl/read/repeats.cl.

The lines that are held back come last, once each and with a weight. So this serves only jobs that need no order.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import Vector, offsets_of
from oclfim.device import Array, Queue
from oclfim.device.programs import Header
from oclfim.read.batch import LONGEST_KEPT
from oclfim.read.streams.lines import after_last_break
from oclfim.read.text.vocabulary import PADDING
from oclfim.runtime.job import Job

_HEADER = Header("read/repeats.cl")
LINE, TABLE = _HEADER.struct("Line"), _HEADER.struct("Table")
PIECE, SLOTS, PIECES = _HEADER.number("PIECE"), 1 << _HEADER.number("SLOT_BITS"), 1 << _HEADER.number("TEXT_BITS")
NEVER = (1 << 32) - 1
MOST_TEAMS = 4  # which keep up with the thread that reads
SAMPLE_BYTES, SAMPLE_REPEATS = 1 << 17, 0.03  # the share of a block's start that must repeat, for a table to be begun
WORTH_HOLDING = 1 / 3  # of a block's bytes, that must be known lines. Less would not repay what weights cost a search


class Repeats:
    """Goes from sampling blocks to learning their lines, and from there either to holding lines back or to nothing."""

    def __init__(self, job: Job, queue: Queue) -> None:
        self._job, self._queue, self._eager = job, queue, job.tuning.merge == "always"
        self._teams, self._lease = min(queue.device.units, MOST_TEAMS), job.budget.lease()
        self._tables: tuple[Array, ...] = ()  # the kernel's tables, slots, lines and text
        self._is_holding, self._has_given_up = self._eager, False
        self._pieces = 0  # in the tables, after the last block
        self._text = np.empty(0, np.uint8)
        self.held = 0  # lines in all
        self._held_before: Vector | None = None  # for each line of the last block, if some of its own were held

    def held_before(self, lines: int) -> Vector:
        """For each of the lines that were last passed on, how many lines of the input before it were held back."""
        return np.broadcast_to(np.int64(self.held), lines) if self._held_before is None else self._held_before

    def stop(self) -> None:
        """Let every later line pass."""
        self._has_given_up, self._held_before = True, None

    def passing(self, text: Vector, size: int) -> tuple[Vector, int]:
        """The lines of a block that are to be parsed now, and their bytes. They last until the next call."""
        self._held_before = None
        if self._has_given_up or not (self._tables or self._begin(text, size)):
            return text, size
        queue, teams = self._queue, self._teams
        cuts = np.array([0, *(after_last_break(text[: size * team // teams]) for team in range(1, teams)), size])
        room = int(np.diff(cuts).max()) + PIECE
        passed, before = queue.scratch("passed", teams * room, np.uint8), queue.scratch("before", teams * room, "u4")
        # So many pass that the longest transactions, which errors name, are the same as without this.
        passing = LONGEST_KEPT if self._is_holding else NEVER
        source = queue.put(text[: size + PADDING]), queue.put(cuts, np.uint32), passing
        kernel = queue.device.kernel("read/repeats", "hold_repeats")
        queue.run(kernel, teams, *source, *self._tables, room, passed, before)
        own_text, own_before = queue.fetch(passed, teams * room), queue.fetch(before, teams * room)
        tables = queue.get(self._tables[0])
        self._decide(tables, size)
        if not tables["held_lines"].any():
            return text, size

        earlier = self.held + offsets_of(tables["held_lines"])
        parts = zip(own_before.reshape(teams, room), tables["passed_lines"], earlier, strict=False)
        self._held_before = np.concatenate([own[:lines] + held for own, lines, held in parts])
        self.held = int(earlier[-1])
        return self._joined(own_text.reshape(teams, room), tables["passed_bytes"])

    def held_lines(self) -> Iterator[tuple[Vector, int, Vector]]:
        """At the end: blocks of text, their bytes, and how many times each of their lines was held back."""
        self.stop()
        if self.held:
            tables, lines, text = (self._queue.get(self._tables[k]).reshape(self._teams, -1) for k in (0, 2, 3))
            for [table], own_lines, own_text in zip(tables, lines, text, strict=True):
                used = own_lines[: table["pieces"]]
                starts = np.flatnonzero(used["passed"])
                is_held, pieces = used["held"][starts] > 0, np.diff(starts, append=len(used))
                if is_held.any():
                    held = own_text.reshape(-1, PIECE)[: len(used)][np.repeat(is_held, pieces)].reshape(-1)
                    yield *self._joined([held], [len(held)]), used["held"][starts[is_held]].astype(np.int64)
        self._tables = ()
        self._lease.release()

    def _begin(self, text: Vector, size: int) -> bool:
        """Make the tables, if a sample of this block repeats and there is room."""
        is_last = size < 0.9 * self._job.block_bytes
        if not self._eager and (is_last or not _sample_repeats(text[:size])):
            return False
        sizes = [(1, TABLE), (SLOTS, np.dtype(np.uint32)), (PIECES, LINE), (PIECE * PIECES, np.dtype(np.uint8))]
        blocks_bytes = 6 * size  # what passes, twice, and four bytes for each of its lines
        if not self._lease.try_hold(self._teams * sum(n * dtype.itemsize for n, dtype in sizes) + blocks_bytes):
            self.stop()
            return False
        self._tables = tuple(self._queue.zeros(self._teams * number, dtype) for number, dtype in sizes)
        return True

    def _decide(self, tables: Vector, size: int) -> None:
        """Hold lines back once enough of a block is known. Give up if that is not so and the tables learn no more."""
        pieces = int(tables["pieces"].sum())
        if tables["known_bytes"].sum() >= WORTH_HOLDING * size:
            self._is_holding = True
        elif pieces == self._pieces and not self._eager:
            self._has_given_up = True
        self._pieces = pieces

    def _joined(self, texts: "Vector | list[Vector]", sizes: "Vector | list[int]") -> tuple[Vector, int]:
        """The first so many bytes of each text, end to end and padded."""
        offsets = offsets_of(np.asarray(sizes)).tolist()
        if len(self._text) < offsets[-1] + PADDING:
            self._text = np.empty(offsets[-1] + offsets[-1] // 8 + PADDING, np.uint8)
        for own, (start, end) in zip(texts, itertools.pairwise(offsets), strict=True):
            self._text[start:end] = own[: end - start]
        self._text[offsets[-1] : offsets[-1] + PADDING] = ord(" ")
        return self._text, offsets[-1]


def _sample_repeats(text: Vector) -> bool:
    sample = text[:SAMPLE_BYTES].tobytes()
    distinct = set(lines := sample.splitlines())
    return sum(map(len, lines)) - sum(map(len, distinct)) >= SAMPLE_REPEATS * len(sample)
