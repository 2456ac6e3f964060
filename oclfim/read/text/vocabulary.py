"""Codes for labels that arrive as text. See cl/read/tokens.h and cl/read/vocabulary.cl."""

import functools
import unicodedata
from collections.abc import Callable

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, ranges, round_up, run_offsets
from oclfim.core.errors import LimitError
from oclfim.core.labels import Labels, label_texts, unpack
from oclfim.device import Array, Queue
from oclfim.runtime.job import Job

DIRECT = 1 << 23  # a plain number below this is its own code; other labels are numbered from here
PENDING = 1 << 31
PADDING = 128  # bytes after a text that kernels may read
SLOT_BYTES = 16
FIRST_SLOTS = 1 << 16
MAX_HEAP = (1 << 31) - PADDING
FIRST_ROUND = 1 << 15  # misses learnt at first; most of the others then turn out to be repeats of those

Wanted = Callable[[Vector], Vector]  # which of the words with these keys to learn


class Vocabulary:
    """Gives every label one code, across all the inputs of a job."""

    def __init__(self, job: Job) -> None:
        self.integers = True  # readers clear this once a label is not a plain number
        self.composed = True  # whether every word is in Unicode's composed form, NFC
        self._job, self._leases = job, (job.budget.lease(), job.device_budget.lease())
        self._words = 0
        self._keys = np.empty(1024, np.uint64)
        self._starts = np.zeros(1025, np.uint32)  # of each word in the heap

    # These are made on first use, as a reader of a large file first moves the job to a GPU.
    @functools.cached_property
    def queue(self) -> Queue:
        return self._job.queue()

    @functools.cached_property
    def _heap(self) -> Array:
        return self.queue.zeros(4096, np.uint8)

    @functools.cached_property
    def _slots(self) -> Array:
        return self.queue.zeros(FIRST_SLOTS * SLOT_BYTES, np.uint8)

    @property
    def _room(self) -> int:
        return min(lease.room for lease in self._leases)

    def encode(self, text: Vector, offsets: Vector) -> Vector:
        """The codes of labels that lie end to end in UTF-8 `text`, under 1 GiB. No label may hold a zero byte."""
        size = len(offsets) - 1
        ended = np.insert(text[offsets[0] : offsets[-1]], offsets[1:] - offsets[0], 0)
        padded = np.concatenate((ended, np.zeros(PADDING, np.uint8)))
        lanes = self.queue.device.shape.lanes
        positions = np.zeros(round_up(size, lanes), np.uint32)
        positions[:size] = offsets[:-1] - offsets[0] + np.arange(size)
        codes = self.queue.write(self.queue.empty(len(positions), np.uint32), positions)
        on_device = self.queue.put(padded)
        self._run("classify", len(positions) // lanes, on_device, 1, codes)
        resolved, largest = self._looked_up(on_device, 1, codes.first(size))
        return resolved if largest < PENDING else self.learn(padded, on_device, 1, resolved)[0]

    @property
    def crowded(self) -> bool:
        """Whether it is time to learn only the words that matter, while there is still room for those."""
        return 4 * self._leases[0].nbytes > self._room

    def look_up(self, text: Array, stop: int, codes: Array) -> Vector:
        """Queue the replacing of the pending codes whose words are known. A word ends before a byte below `stop`.

        Returns the largest code of each of some parts, which are there after the queue's next wait.
        """
        size, parts = codes.size, self._parts(codes.size)
        largest = self.queue.scratch("largest found", parts, np.uint32)
        self._run("look_up", parts, text, stop, codes, size, self._slots, self._slot_mask, self._heap, largest)
        return self.queue.fetch(largest, parts)

    def learn(
        self, text: Vector, on_device: Array, stop: int, resolved: Vector, wanted: Wanted | None = None
    ) -> tuple[Vector, int, bytes]:
        """Replace the codes that `look_up` has left pending. Those of unwanted words stay so.

        Returns the codes, a number above all that are not pending, and the new words, each followed by a zero byte.
        """
        new_words, some = [], FIRST_ROUND
        missed = np.flatnonzero(resolved >= PENDING)
        if wanted:
            missed = missed[wanted(self._describe(on_device, stop, resolved[missed])[0])]
        while len(missed):
            pending = resolved[missed]
            new_words.append(self._add(text, on_device, stop, pending[:some]))
            retried = self.queue.write(self.queue.empty(len(pending), np.uint32), pending)
            resolved[missed] = found = self._looked_up(on_device, stop, retried)[0]
            missed, some = missed[found >= PENDING], 8 * some
        return resolved, DIRECT + self._words, b"".join(new_words)

    def labels(self, codes: Vector) -> Labels:
        is_word = codes >= DIRECT
        words = codes[is_word] - DIRECT
        heap = self.queue.get(self._heap, self._starts[self._words])
        texts = unpack(heap, self._starts[words], self._starts[words + 1] - 1)
        labels = codes.astype(np.int64) if self.integers else np.empty(len(codes), object)
        labels[is_word] = texts
        if not self.integers:
            labels[~is_word] = label_texts(codes[~is_word])
        return labels

    def _run(self, kernel: str, tasks: int, *arguments: object) -> None:
        self.queue.run_each(self.queue.device.kernel("read/vocabulary", kernel), tasks, *arguments)

    @property
    def _slot_mask(self) -> int:
        return self._slots.size // SLOT_BYTES - 1

    def _parts(self, size: int) -> int:
        device = self.queue.device
        return min(size // 4 + 1, device.workers) if device.shape.has_teams else min(size // 64 + 1, 8 * device.teams)

    def _looked_up(self, text: Array, stop: int, codes: Array) -> tuple[Vector, int]:
        """The codes after `look_up`, and the largest."""
        largest = self.look_up(text, stop, codes)
        return self.queue.get(codes), int(largest.max())

    def _describe(self, text: Array, stop: int, pending: Vector) -> tuple[Vector, Vector]:
        """The keys and the lengths of pending words."""
        keys, lengths = self.queue.empty(len(pending), np.uint64), self.queue.empty(len(pending), np.uint32)
        self._run("describe", len(pending), text, stop, self.queue.put(pending), keys, lengths)
        return self.queue.get(keys), self.queue.get(lengths)

    def _add(self, text: Vector, on_device: Array, stop: int, pending: Vector) -> bytes:
        """Add one word for each key among the pending ones. Two that share a key take two rounds."""
        all_keys, lengths = self._describe(on_device, stop, pending)
        order = np.argsort(all_keys)
        first = np.sort(order[run_offsets(all_keys[order])[:-1]])
        new_keys = all_keys[first]
        sizes = lengths[first].astype(np.int64) + 1
        offsets = offsets_of(sizes)
        new_text = text[ranges((pending[first] - PENDING).astype(np.int64), sizes)]
        new_text[offsets[1:] - 1] = 0

        known, used = self._words, int(self._starts[self._words])
        self._words += len(new_keys)
        inserted = 0 if self._make_room(used, used + len(new_text)) else known
        self._keys[known : self._words] = new_keys
        self._starts[known : self._words + 1] = used + offsets
        self.queue.write(self._heap, new_text, used)
        words = self._words - inserted
        entries = (self.queue.put(array[inserted : self._words]) for array in (self._keys, self._starts))
        self._run("insert", self._parts(words), *entries, words, DIRECT + inserted, self._slots, self._slot_mask)
        if not (words_text := new_text.tobytes()).isascii():
            self.composed &= unicodedata.is_normalized("NFC", words_text.decode(errors="ignore"))
        return words_text

    def _nbytes(self, slots: int, text: int) -> int:
        """With the counters that the census keeps for each word."""
        return slots * SLOT_BYTES + 2 * text + 32 * self._words

    def _make_room(self, used: int, needed: int) -> bool:
        """Grow whatever is too small, and say whether the table is now a new, empty one."""
        slots = 1 << (2 * self._words).bit_length()
        if slots > self._slot_mask + 1 and 8 * slots * SLOT_BYTES < self._room:
            slots *= 2  # with room to spare, a table is moved less often, and more words are in their home slot
        if needed > MAX_HEAP or slots * SLOT_BYTES > self.queue.device.max_buffer:
            raise LimitError("the input has more distinct labels than oclfim can hold. See the limits in its manual.")
        for lease in self._leases:
            lease.hold(self._nbytes(slots, needed), f"the input's first {self._words:,} labels")
        if self._words > len(self._keys):
            self._keys = np.resize(self._keys, 2 * self._words)
            self._starts = np.resize(self._starts, 2 * self._words + 1)
        if needed + PADDING > self._heap.size:
            old = self.queue.get(self._heap, used)
            self._heap = self.queue.write(self.queue.zeros(min(2 * needed, MAX_HEAP) + PADDING, np.uint8), old)
        outgrown = slots > self._slot_mask + 1
        if outgrown:
            self._slots = self.queue.zeros(slots * SLOT_BYTES, np.uint8)
        return outgrown
