"""Put each transaction's outcome into the store, as further items: one for each byte of its float64.

    os=ios version=4.2, 1.5  ->  os=ios version=4.2 (byte 7 is 0x3f) (byte 6 is 0xf8)

So outcomes follow their transactions through weights, temporary files, the ring and the ranks, at 2 bytes a digit.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.errors import InputError
from oclfim.core.labels import Labels
from oclfim.read import Batch, Reading
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool

OUTCOME = "outcome"  # the name of the fact
PLACES = 8
CODES = 256 * PLACES  # code 256 * place + digit; the reader's own codes follow
TOP = PLACES - 1  # the byte that every outcome has an item for, even if it is zero
ONE = 256 * TOP + 0x3F  # among zeros and ones, the code that only the ones have
FIRST_LABEL = -(1 << 63)  # digits have whole numbers for labels, which suit any input's table of labels
LARGEST = 1e100  # so that sums of squares are finite
SORTED_BYTES = 64 << 20  # of items that are put in the order of their outcomes at a time, if memory allows
LANE = 64  # transactions


class Recording:
    """An input whose batches have an `OUTCOME` fact, with NaN for none. The rest is final when `reading` has ended."""

    def __init__(self, plain: Reading, batches: Iterable[Batch], outcome: str, job: Job) -> None:
        self._plain, self._outcome, self._job = plain, outcome, job
        self.reading = dataclasses.replace(plain, labels=self._labels, batches=self._batches(batches))
        self.left_out = 0  # transactions that have no outcome, with their weights
        self.lowest, self.highest = np.inf, -np.inf
        self.is_binary = True  # every outcome is 0 or 1
        self._values = Spool(job.scratch, job.budget)

    def values(self) -> Iterator[tuple[Vector, Vector | None]]:
        """This rank's outcomes and their weights, once."""
        for values, *weights in self._values.records(last_time=True):
            yield values.astype(np.float64, copy=False), next(iter(weights), None)

    def _labels(self, codes: Vector) -> Labels:
        is_digit = codes < CODES
        own = self._plain.labels(codes[~is_digit] - CODES)
        labels = np.empty(len(codes), own.dtype)
        labels[~is_digit], labels[is_digit] = own, FIRST_LABEL + codes[is_digit].astype(np.int64)
        return labels

    def _batches(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Numbers are sorted, many batches at a time, so that those of a lane are close; see cl/subgroups/tiles.cl."""
        room = min(SORTED_BYTES, self._job.work_bytes // 4)
        waiting: list[Batch] = []
        nbytes = 0
        for batch in filter(len, map(self._with_outcomes, batches)):
            if self.is_binary:
                yield _with_digits(batch)
                continue
            waiting.append(batch)
            nbytes += batch.items.nbytes + 32 * len(batch)
            if nbytes >= room:
                whole = Batch.joined(waiting)
                cut = len(whole) - len(whole) % LANE  # or a lane would hold the highest and the next lowest
                waiting, nbytes = [whole.between(cut, len(whole))], 0
                yield from self._sorted(whole.between(0, cut))
        if waiting:
            yield from self._sorted(Batch.joined(waiting))
        self._agree()
        own = {"labels": self.reading.labels, "batches": (), "least_count": None}
        own["kept"] = [np.arange(CODES), *(codes + CODES for codes in self._plain.kept)]
        vars(self.reading).update(vars(self._plain) | own)

    def _agree(self) -> None:
        """Make the totals those of every rank."""
        everyones = self._job.ranks.all((self.left_out, self.lowest, self.highest, self.is_binary))
        left_out, lowest, highest, is_binary = zip(*everyones, strict=True)
        self.left_out, self.lowest, self.highest = sum(left_out), min(lowest), max(highest)
        self.is_binary = all(is_binary)
        if self.left_out and self.lowest > self.highest:
            raise InputError(
                f"{self._plain.name}: {self._outcome} has no value in any transaction. Name another outcome."
            )

    def _with_outcomes(self, batch: Batch) -> Batch:
        """The transactions that count, of which it takes note."""
        counted = ~np.isnan(batch.facts[OUTCOME])
        if batch.weights is None:
            self.left_out += len(batch) - int(np.count_nonzero(counted))
        else:
            self.left_out += sum(batch.weights[~counted].tolist())
            counted &= batch.weights > 0
        batch = batch if counted.all() else batch.where(counted)
        values = batch.facts[OUTCOME]
        self.lowest, self.highest = float(values.min(initial=self.lowest)), float(values.max(initial=self.highest))
        if (extreme := max(self.highest, -self.lowest)) > LARGEST:
            raise InputError(
                f"{self._plain.name}: an outcome is {extreme if extreme == self.highest else -extreme:g}, which leaves "
                f"no mean to compare. Leave such rows out with --where, or keep outcomes within ±{LARGEST:g}."
            )
        self.is_binary &= bool(((values == 0) | (values == 1)).all())
        weights = [] if batch.weights is None else [batch.weights]
        self._values.append(values.astype(np.uint8) if self.is_binary else values, *weights)
        return batch

    def _sorted(self, batch: Batch) -> Iterator[Batch]:
        codes = len(batch.items)  # a block has room for their digits too
        at_once = 1 + self._job.block_bytes * codes // (16 * (codes + PLACES * len(batch)) + 1)
        return map(_with_digits, batch.taken(np.argsort(batch.facts[OUTCOME]), at_once))


def digit_codes(texts: Sequence[str]) -> Vector:
    """For the text of each label: the code of the digit that it stands for, or -1."""
    codes = {str(FIRST_LABEL + code): code for code in range(CODES)}
    return np.array([codes.get(text, -1) for text in texts], np.int64)


def _with_digits(batch: Batch) -> Batch:
    """A byte that is zero throughout the batch takes no items."""
    bits = (batch.facts[OUTCOME] + 0.0).astype("<f8", copy=False).view("<u8")  # adding makes -0.0 a plain zero
    in_use = int(np.bitwise_or.reduce(bits)) | 1 << 8 * TOP
    places = np.array([place for place in range(PLACES) if in_use >> 8 * place & 0xFF], np.uint32)
    digits = bits.view(np.uint8).reshape(-1, PLACES)[:, places] + 256 * places
    sizes = batch.sizes
    offsets = offsets_of(sizes + len(places)).astype(np.uint32)
    codes = np.empty(offsets[-1], np.uint32)
    if sizes.min() == sizes.max():
        table = codes.reshape(len(batch), -1)
        np.add(batch.items.reshape(len(batch), sizes[0]), CODES, out=table[:, len(places) :])
        table[:, : len(places)] = digits
    else:
        is_digit = np.zeros(len(codes), bool)
        for place in range(len(places)):
            is_digit[offsets[:-1] + place] = True
        codes[is_digit], codes[~is_digit] = digits.reshape(-1), batch.items + CODES
    return Batch(offsets, codes, batch.limit + CODES, batch.weights)
