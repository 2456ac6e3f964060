"""FIMI text: a transaction per line, and items separated by white space. See cl/read/fimi.cl."""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Iterator
from typing import IO

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, page_aligned, round_up
from oclfim.core.errors import InputError, LimitError
from oclfim.core.sizes import format_size
from oclfim.device import Array, Data, Device, Queue
from oclfim.device.programs import Header
from oclfim.read.batch import MAX_TRANSACTION, Batch
from oclfim.read.reading import Reading
from oclfim.read.streams.inputs import ENCODING_ADVICE
from oclfim.read.streams.lines import LONGEST_LINE, TOO_LONG, line_buffers, longest_line
from oclfim.read.text.overflow import Overflow
from oclfim.read.text.vocabulary import PADDING, PENDING, Vocabulary, Wanted
from oclfim.runtime.job import Job
from oclfim.runtime.threads import merged

STEP = 64  # bytes that the kernels classify at a time
FIRST_PRINTABLE = 0x21
CONTENTS = Header("read/fimi.cl").struct("Contents")
FIRST_DENSITIES = 0.35, 0.03  # the tokens and the lines per byte that the first block is given room for
ROOM_TO_SPARE = 1.1  # for a later block, as a multiple of what the one before needed
CPU_RATE = 1e9  # bytes per second that a few cores parse and build into chunks
# The white space of Unicode beyond ASCII, and the byte-order mark, which joined files have inside them.
WIDE_SPACE = re.compile("[\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]")
CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
LARGEST_NUMBER = str((1 << 63) - 1).encode()


class FimiReader:
    """Reads any number of streams into one vocabulary."""

    def __init__(self, job: Job, vocabulary: Vocabulary, reading: Reading, keep_empty: bool) -> None:
        self._job, self._vocabulary, self._reading, self._keep_empty = job, vocabulary, reading, keep_empty
        self._densities = FIRST_DENSITIES
        self._has_wide_spaces = False  # rare, and slow to replace, so blocks are only searched once one has shown
        self._name, self._lines, self._transactions = "", 0, 0
        self._overflow: Overflow | None = None
        self.may_drop = False  # rare words, if there are too many for memory; then `rest` must be read last

    @property
    def _queue(self) -> Queue:
        return self._vocabulary.queue

    def batches(self, stream: IO[bytes], name: str, first_line: int = 1, size: int | None = None) -> Iterator[Batch]:
        """Read UTF-8 text, from after any byte-order mark, to its end. `size` is its bytes, if they are known."""
        self._job.expect((size or 0) / CPU_RATE)
        self._name, self._lines, device = name, first_line - 1, self._queue.device
        longest, allocate = longest_line(self._job), functools.partial(_buffer, device)
        blocks = merged([line_buffers(stream, self._job.block_bytes, longest, allocate, PADDING, 3)], wait=False)
        with contextlib.closing(blocks):
            for text, size in blocks:
                if size == TOO_LONG:
                    raise LimitError(
                        f"{name}, line {self._lines + 1}: the line is longer than {format_size(longest)}. "
                        "Put each transaction on its own line"
                        + (", or raise --memory." if longest < LONGEST_LINE else ".")
                    )
                if self._overflow or (self.may_drop and self._reading.least_count and self._vocabulary.crowded):
                    self._set_aside(text, size)
                else:
                    yield self._batch(*self._tokens(text, size))
                self._job.monitor.advance(size)
        self._queue.drop_scratch()

    def rest(self) -> Iterator[Batch]:
        """The transactions that were set aside, without the words that cannot be frequent. See overflow.py."""
        if self._overflow and self._reading.least_count:
            self._overflow.least_count = self._reading.least_count(self._transactions)
            for text, size in self._overflow.texts():
                batch = self._without_blanks(*self._tokens(text, size, self._overflow.may_be_frequent))
                yield batch.only(batch.codes < PENDING)
            self._reading.dropped += self._overflow.dropped
            if self._overflow.dropped:
                self._job.notes.append("rare labels were too many to keep, so the number of items is a lower bound.")

    def _set_aside(self, text: Vector, size: int) -> None:
        """Words that are never learnt are checked here, in the text."""
        self._overflow = self._overflow or Overflow(self._job)
        block = text[:size].tobytes()
        if not block.isascii() and WIDE_SPACE.search(decoded := self._decode(block)):
            self._has_wide_spaces, block = True, WIDE_SPACE.sub(" ", decoded).encode()
        if not block.isascii() and not unicodedata.is_normalized("NFC", decoded := self._decode(block)):
            block = unicodedata.normalize("NFC", decoded).encode()  # or two spellings could each seem rare
            text, size = _padded(block), len(block)
        self._note_words(block)
        self._batch(*self._tokens(text, size, self._overflow.count))
        self._overflow.set_aside(text, size)

    def _without_blanks(self, line_ends: Vector, codes: Data, limit: int) -> Batch:
        offsets = np.concatenate((np.zeros(1, np.uint32), line_ends))
        if not self._keep_empty and not (sizes := np.diff(offsets)).all():
            offsets = offsets[np.concatenate(([True], sizes > 0))]
        return Batch(offsets, codes, limit)  # type: ignore[arg-type]

    def _batch(self, line_ends: Vector, codes: Data, limit: int) -> Batch:
        """The batch of some lines that are seen for the first time."""
        batch = self._without_blanks(line_ends, codes, limit)
        if codes.size > MAX_TRANSACTION and (sizes := np.diff(line_ends, prepend=0)).max() > MAX_TRANSACTION:
            line = self._lines + int(sizes.argmax()) + 1
            raise LimitError(f"{self._name}, line {line}: a transaction may hold at most {MAX_TRANSACTION:,} items.")
        self._lines += len(line_ends)
        self._transactions += len(batch)
        self._reading.skipped += len(line_ends) - len(batch)
        return batch

    def _tokens(self, text: Vector, size: int, wanted: Wanted | None = None) -> tuple[Vector, Data, int]:
        """The number of tokens up to each line's end, their codes, and a number above those."""
        if self._has_wide_spaces:
            plain = WIDE_SPACE.sub(" ", self._decode(text[:size].tobytes())).encode()
            text, size = _padded(plain), len(plain)
        on_device = self._queue.put(text[: size + PADDING])
        contents, line_ends, codes = self._parse(on_device, size)
        if contents["controls"]:
            self._decode(text[:size].tobytes())
        if contents["largest"] < PENDING:
            return line_ends, codes.as_data, int(contents["largest"]) + 1

        resolved, limit, new_words = self._vocabulary.resolve(text, on_device, FIRST_PRINTABLE, codes, wanted)
        if not new_words.isascii():
            try:
                spaced = WIDE_SPACE.search(new_words.decode())
            except UnicodeDecodeError:
                spaced = WIDE_SPACE.search(self._decode(text[:size].tobytes()))
            if spaced:
                self._has_wide_spaces = True
                self._note_words(WIDE_SPACE.sub("\0", new_words.decode()).encode())
                return self._tokens(text, size, wanted)
        self._note_words(new_words)
        return line_ends, resolved, limit

    def _parse(self, text: Array, size: int) -> tuple[np.void, Vector, Array]:
        """The block's contents, its line ends and its codes, in one wait unless it is much denser than the last."""
        queue, device = self._queue, self._queue.device
        measure, add_up, parse = (device.kernel("read/fimi", name) for name in ("measure", "add_up", "parse"))
        segment = STEP if device.shape.has_teams else max(4 * STEP, round_up(ceil_div(size, 16 * device.teams), STEP))
        teams = ceil_div(size, segment * device.shape.group)
        of_teams, found = queue.scratch("of teams", 2 * teams, np.uint32), queue.zeros(1, CONTENTS)
        measured = text, size, segment, queue.scratch("before", 2 * teams * device.shape.group, np.uint32), of_teams
        queue.run(measure, teams, *measured, found)
        queue.run(add_up, 1, teams, of_teams, found)
        rooms = [int(size * density * ROOM_TO_SPARE) + STEP for density in self._densities]
        while True:
            codes, ends = (queue.empty(room, np.uint32) for room in rooms)
            queue.run(parse, teams, *measured, *rooms, codes, ends, found)
            queue.kept(codes)  # where memory is shared, this makes it current
            line_ends, [contents] = queue.fetch(ends), queue.get(found)
            tokens, lines = int(contents["tokens"]), int(contents["lines"])
            if tokens <= rooms[0] and lines <= rooms[1]:
                self._densities = tokens / size, lines / size
                return contents, line_ends[:lines], codes.first(tokens)
            rooms = [tokens, lines]

    def _note_words(self, words: bytes) -> None:
        """Labels are integers as long as every word is only a number too large to be its own code."""
        if self._vocabulary.integers and words:
            self._vocabulary.integers = _only_numbers(words)

    def _decode(self, block: bytes) -> str:
        """The block as text, or an error that names the line of its first bad byte."""
        control = CONTROL.search(block)
        try:
            text = block[: control.start() if control else None].decode()
            if not control:
                return text
            at = control.start()
        except UnicodeDecodeError as error:
            at = error.start
        line = self._lines + len((block[:at] + b".").splitlines())
        raise InputError(
            f"{self._name}, line {line}: byte 0x{block[at]:02x} is not part of UTF-8 text. {ENCODING_ADVICE}"
        )


def _only_numbers(words: bytes) -> bool:
    """Whether every word is a plain number below 2^63."""
    if words.translate(None, b"0123456789" + bytes(range(FIRST_PRINTABLE))):
        return False
    text = np.frombuffer(words, np.uint8)
    starts, ends = np.flatnonzero(np.diff(text >= FIRST_PRINTABLE, prepend=False, append=False)).reshape(-1, 2).T
    lengths, digits = ends - starts, len(LARGEST_NUMBER)
    longest = text[starts[lengths == digits, None] + np.arange(digits)].view(f"S{digits}")
    padded = (text[starts] == ord("0")) & (lengths > 1)
    return not (padded.any() or (lengths > digits).any() or (longest > LARGEST_NUMBER).any())


def _padded(block: bytes) -> Vector:
    return np.concatenate((np.frombuffer(block, np.uint8), np.full(PADDING, ord(" "), np.uint8)))


def _buffer(device: Device, nbytes: int) -> Vector:
    """Memory that text is read straight into, and that the device can copy from at full speed."""
    return page_aligned(nbytes, np.uint8) if device.shares_memory else Queue(device).pinned(nbytes)
