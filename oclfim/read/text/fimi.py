"""FIMI text: a transaction per line, and items separated by white space. See cl/read/fimi.cl."""

import contextlib
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, offsets_of, page_aligned, round_up
from oclfim.core.errors import InputError, LimitError
from oclfim.core.sizes import format_size
from oclfim.read.batch import MAX_TRANSACTION, Batch
from oclfim.read.reading import Reading
from oclfim.read.text.overflow import Overflow
from oclfim.read.text.vocabulary import PADDING, PENDING, Vocabulary, Wanted
from oclfim.runtime.job import Job
from oclfim.runtime.threads import merged

STEP = 64  # bytes that the kernels classify at a time
MAX_LINE = 1 << 28
FIRST_PRINTABLE = 0x21
# The white space of Unicode beyond ASCII, and the byte-order mark, which joined files have inside them.
WIDE_SPACE = re.compile("[\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]")
CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
LARGEST_NUMBER = str((1 << 63) - 1).encode()


class FimiReader:
    """Reads any number of streams into one vocabulary."""

    def __init__(self, job: Job, vocabulary: Vocabulary, reading: Reading, keep_empty: bool) -> None:
        self._job, self._vocabulary, self._reading, self._keep_empty = job, vocabulary, reading, keep_empty
        self._queue = vocabulary.queue
        self._has_wide_spaces = False  # rare, and slow to replace, so blocks are only searched once one has shown
        self._name, self._lines, self._transactions = "", 0, 0
        self._overflow: Overflow | None = None
        self.may_drop = False  # rare words, if there are too many for memory; then `rest` must be read last

    def batches(self, stream: IO[bytes], name: str, first_line: int = 1) -> Iterator[Batch]:
        """Read UTF-8 text, from after any byte-order mark, to its end."""
        self._name, self._lines = name, first_line - 1
        longest = min(MAX_LINE, self._job.memory // 16)
        blocks = merged([_blocks(stream, self._job.block_bytes, longest)], wait=False)
        with contextlib.closing(blocks):
            for text, size in blocks:
                if size < 0:
                    raise LimitError(
                        f"{name}, line {self._lines + 1}: the line is longer than {format_size(longest)}. "
                        "Put each transaction on its own line" + (", or raise --memory." if longest < MAX_LINE else ".")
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
        self._note_words(block)
        self._batch(*self._tokens(text, size, self._overflow.count))
        self._overflow.set_aside(text, size)

    def _without_blanks(self, line_ends: Vector, codes: Vector, limit: int) -> Batch:
        offsets = np.concatenate((np.zeros(1, np.uint32), line_ends))
        if not self._keep_empty and not (sizes := np.diff(offsets)).all():
            offsets = offsets[np.concatenate(([True], sizes > 0))]
        return Batch(offsets, codes, limit)

    def _batch(self, line_ends: Vector, codes: Vector, limit: int) -> Batch:
        """The batch of some lines that are seen for the first time."""
        batch = self._without_blanks(line_ends, codes, limit)
        if len(codes) > MAX_TRANSACTION and (sizes := np.diff(line_ends, prepend=0)).max() > MAX_TRANSACTION:
            line = self._lines + int(sizes.argmax()) + 1
            raise LimitError(f"{self._name}, line {line}: a transaction may hold at most {MAX_TRANSACTION:,} items.")
        self._lines += len(line_ends)
        self._transactions += len(batch)
        self._reading.skipped += len(line_ends) - len(batch)
        return batch

    def _tokens(self, text: Vector, size: int, wanted: Wanted | None = None) -> tuple[Vector, Vector, int]:
        """The number of tokens up to each line's end, their codes, and a number above those."""
        if self._has_wide_spaces:
            plain = np.frombuffer(WIDE_SPACE.sub(" ", self._decode(text[:size].tobytes())).encode(), np.uint8)
            text, size = np.concatenate((plain, np.full(PADDING, ord(" "), np.uint8))), len(plain)
        queue, device = self._queue, self._queue.device
        segment = max(4 * STEP, round_up(ceil_div(size, 16 * device.workers), STEP))
        segments = ceil_div(size, segment)
        block = queue.put(text[: size + PADDING]), size, segment
        found = queue.scratch("found", 3 * segments, np.uint32)
        queue.run_each(device.kernel("read/fimi", "measure"), segments, *block, found)
        tokens, lines, controls = queue.get(found, 3 * segments).reshape(3, -1)
        if controls.any():
            self._decode(text[:size].tobytes())
        first_token, first_line = offsets_of(tokens), offsets_of(lines)
        codes = queue.empty(first_token[-1], np.uint32)
        line_ends = queue.scratch("line ends", first_line[-1], np.uint32)
        places = queue.put(first_token, np.uint32), queue.put(first_line, np.uint32)
        queue.run_each(device.kernel("read/fimi", "parse"), segments, *block, *places, codes, line_ends, found)
        largest = int(queue.get(found, segments).max())
        if largest < PENDING:
            return queue.get(line_ends, first_line[-1]), queue.get(codes), largest + 1

        resolved, limit, new_words = self._vocabulary.resolve(
            text, block[0], FIRST_PRINTABLE, codes, codes.size, wanted
        )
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
        return queue.get(line_ends, first_line[-1]), resolved, limit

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
            f"{self._name}, line {line}: byte 0x{block[at]:02x} is not part of UTF-8 text. "
            "Save the file as UTF-8, or name its encoding with --encoding."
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


def _blocks(stream: IO[bytes], block_bytes: int, longest: int) -> Iterator[tuple[Vector, int]]:
    """Yield buffers of whole lines, padded with spaces, and their sizes. A size of -1 is a line that is too long."""
    # One buffer is being filled, one waits, and one is being parsed.
    buffers = [np.empty(0, np.uint8)] * 3
    rest = np.empty(0, np.uint8)
    while True:
        capacity = len(rest) + max(block_bytes, len(rest))
        buffer = buffers[0]
        if len(buffer) < capacity + PADDING:
            buffer = page_aligned(capacity + capacity // 16 + PADDING, np.uint8)
        buffer[: len(rest)] = rest
        size = len(rest)
        while size < capacity and (received := stream.readinto(buffer[size:capacity])):  # type: ignore[attr-defined]
            size += received
        at_end = size < capacity
        if at_end and size and buffer[size - 1] != ord("\n"):
            buffer[size] = ord("\n")
            size += 1
        whole = size if at_end else _after_last_break(buffer[:size])
        rest = buffer[whole:size].copy()
        if whole:
            buffer[whole : whole + PADDING] = ord(" ")
            buffers = [*buffers[1:], buffer]
            yield buffer, whole
        if len(rest) > longest:
            yield buffer, -1
        if at_end:
            return


def _after_last_break(text: Vector) -> int:
    """The length of the whole lines. A final CR does not end one yet, as its LF may come next."""
    window = 4096
    while True:
        tail = text[-window:].tobytes()
        found = max(tail.rfind(b"\n"), tail.rfind(b"\r", 0, -1))
        if found >= 0 or window >= len(text):
            return len(text) - len(tail) + found + 1
        window *= 16
