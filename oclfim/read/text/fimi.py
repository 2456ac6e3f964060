"""FIMI text: a transaction per line, and items separated by white space.

Several devices parse blocks in turn for as long as every label is a number. The vocabulary of words is on one.
"""

import collections
import contextlib
import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from oclfim.core.arrays import Vector, page_aligned
from oclfim.core.errors import InputError, LimitError
from oclfim.core.sizes import format_size
from oclfim.device import Data, Device, Queue, on_host
from oclfim.read.batch import HELD_BEFORE, MAX_TRANSACTION, Batch
from oclfim.read.reading import Reading
from oclfim.read.streams.inputs import ENCODING_ADVICE
from oclfim.read.streams.lines import LONGEST_LINE, TOO_LONG, line_buffers, longest_line
from oclfim.read.text.overflow import Overflow
from oclfim.read.text.parsing import FIRST_DENSITIES, FIRST_PRINTABLE, Parse
from oclfim.read.text.repeats import Repeats
from oclfim.read.text.vocabulary import PADDING, PENDING, Vocabulary, Wanted
from oclfim.runtime.job import Job
from oclfim.runtime.threads import merged

CPU_RATE = 1e9  # bytes per second that a few cores parse and build into chunks
# The white space of Unicode beyond ASCII, and the byte-order mark, which joined files have inside them.
WIDE_SPACE = re.compile("[\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]")
CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
LARGEST_NUMBER = str((1 << 63) - 1).encode()


class FimiReader:
    """Reads any number of streams into one vocabulary."""

    def __init__(
        self, job: Job, vocabulary: Vocabulary, reading: Reading, keep_empty: bool, is_final: bool = False
    ) -> None:
        """`is_final` says that no later stage weighs the transactions or changes their items.

        Then words that are too many for memory and rare may be dropped, and lines merged. `rest` must be read last.
        """
        self._job, self._vocabulary, self._reading, self._keep_empty = job, vocabulary, reading, keep_empty
        self._densities = FIRST_DENSITIES
        self._has_words = False  # from then on, blocks are parsed only beside the vocabulary
        self._has_wide_spaces = False  # rare, and slow to replace, so blocks are only searched once one has shown
        self._name, self._lines, self._transactions = "", 0, 0
        self._overflow: Overflow | None = None
        self._is_final = is_final

    @functools.cached_property
    def _queues(self) -> list[Queue]:
        return [self._vocabulary.queue, *map(self._job.queue, self._job.loaders[1:])]

    @functools.cached_property
    def _repeats(self) -> Repeats:
        [queue, *others] = self._queues
        is_allowed = self._is_final and self._reading.may_merge and self._job.tuning.merge != "never"
        repeats = Repeats(self._job, queue)
        if not is_allowed or others or queue.device.shape.has_teams:
            repeats.stop()
        return repeats

    @property
    def _is_overflowing(self) -> bool:
        return bool(self._overflow or (self._is_final and self._reading.least_count and self._vocabulary.crowded))

    def batches(self, stream: IO[bytes], name: str, first_line: int = 1, size: int | None = None) -> Iterator[Batch]:
        """Read UTF-8 text, from after any byte-order mark, to its end. `size` is its bytes, if they are known."""
        self._job.expect((size or 0) / CPU_RATE)
        self._name, longest = name, longest_line(self._job)
        self._lines = first_line - 1 - self._repeats.held  # `_line` adds those
        # Each device has buffers of its own, enough for all to parse while one block is read and one waits.
        devices, buffers = itertools.cycle(self._job.loaders), max(3, 2 * len(self._queues))
        lines = line_buffers(
            stream, self._job.block_bytes, longest, lambda n: _buffer(next(devices), n), PADDING, buffers
        )
        with contextlib.closing(merged([lines], wait=False)) as blocks:
            for text, size, begun in self._begun(self._without_repeats(blocks)):
                if size == TOO_LONG:
                    raise LimitError(
                        f"{name}, line {self._line(0)}: the line is longer than {format_size(longest)}. "
                        "Put each transaction on its own line"
                        + (", or raise --memory." if longest < LONGEST_LINE else ".")
                    )
                if self._is_overflowing:
                    self._set_aside(text, size)
                else:
                    yield self._batch(*self._tokens(text, size, begun=begun))
        for queue in self._queues:
            queue.drop_scratch()

    def rest(self) -> Iterator[Batch]:
        """The lines that were held back, and those set aside without the words that cannot be frequent."""
        for text, size, weights in self._repeats.held_lines():
            [(_, _, begun)] = self._begun([(text, size)])
            batch = self._without_blanks(*self._tokens(text, size, begun=begun))
            self._transactions += int(weights.sum())
            yield dataclasses.replace(batch, weights=weights)
        if self._overflow and self._reading.least_count:
            self._overflow.least_count = self._reading.least_count(self._transactions)
            for text, size in self._overflow.texts():
                batch = self._without_blanks(*self._tokens(text, size, self._overflow.may_be_frequent))
                yield batch.only(batch.codes < PENDING)
            self._reading.dropped += self._overflow.dropped
            if self._overflow.dropped:
                self._job.notes.append("rare labels were too many to keep, so the number of items is a lower bound.")

    def _without_repeats(self, blocks: Iterable[tuple[Vector, int]]) -> Iterator[tuple[Vector, int]]:
        """Lines are only held back where one queue parses, so each block is finished before the next is asked for."""
        for text, size in blocks:
            self._job.monitor.advance(max(0, size))
            if size == TOO_LONG or self._is_overflowing:  # the count of a new word needs them all
                self._repeats.stop()
            passing = self._repeats.passing(text, size)
            if passing[1]:
                yield passing

    def _line(self, place: int) -> int:
        """The number in its file of a line of this block."""
        return self._lines + place + 1 + int(self._repeats.held_before(place + 1)[place])

    def _begun(self, blocks: Iterable[tuple[Vector, int]]) -> Iterator[tuple[Vector, int, Parse | None]]:
        """The blocks, each with its finished parse if that could be begun while other devices had the ones before."""
        waiting = collections.deque[tuple[Vector, int, Parse | None]]()

        def oldest() -> tuple[Vector, int, Parse | None]:
            if parse := waiting[0][2]:
                parse.finish()
            return waiting.popleft()

        for (text, size), queue in zip(blocks, itertools.cycle(self._queues)):
            may_begin = size != TOO_LONG and not self._has_words
            waiting.append((text, size, Parse(queue, text, size, self._densities) if may_begin else None))
            while len(waiting) >= (len(self._queues) if may_begin else 1):
                yield oldest()
        while waiting:
            yield oldest()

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
        facts = {HELD_BEFORE: self._repeats.held_before(len(line_ends))} if self._repeats.held else {}
        if not self._keep_empty and not (sizes := np.diff(offsets)).all():
            offsets = offsets[np.concatenate(([True], sizes > 0))]
            facts = {name: values[sizes > 0] for name, values in facts.items()}
        return Batch(offsets, codes, limit, facts=facts)  # type: ignore[arg-type]

    def _batch(self, line_ends: Vector, codes: Data, limit: int) -> Batch:
        """The batch of some lines that are seen for the first time."""
        batch = self._without_blanks(line_ends, codes, limit)
        if codes.size > MAX_TRANSACTION and (sizes := np.diff(line_ends, prepend=0)).max() > MAX_TRANSACTION:
            line = self._line(int(sizes.argmax()))
            raise LimitError(f"{self._name}, line {line}: a transaction may hold at most {MAX_TRANSACTION:,} items.")
        self._lines += len(line_ends)
        self._transactions += len(batch)
        self._reading.skipped += len(line_ends) - len(batch)
        return batch

    def _tokens(
        self, text: Vector, size: int, wanted: Wanted | None = None, begun: Parse | None = None
    ) -> tuple[Vector, Data, int]:
        """The number of tokens up to each line's end, their codes, and a number above those."""
        if (parse := begun) is None or parse.largest >= PENDING:
            self._has_words = True
            if self._has_wide_spaces:
                plain = WIDE_SPACE.sub(" ", self._decode(text[:size].tobytes())).encode()
                text, size = _padded(plain), len(plain)
            parse = Parse(self._vocabulary.queue, text, size, self._densities, self._vocabulary)
            parse.finish()
        self._densities = parse.densities
        if parse.has_controls:
            self._decode(text[:size].tobytes())
        if parse.largest < PENDING:
            return parse.line_ends, parse.codes.as_data, parse.largest + 1

        pending = on_host(parse.codes.as_data)
        resolved, limit, new_words = self._vocabulary.learn(text, parse.text, FIRST_PRINTABLE, pending, wanted)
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
        return parse.line_ends, resolved, limit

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
        line = self._line(len((block[:at] + b".").splitlines()) - 1)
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
