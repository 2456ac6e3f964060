"""Watch itemsets being written, and refuse them if they cannot fit on their disk.

A threshold that is far too low gives more itemsets than any disk holds, and counting them is far quicker than
writing them. So a job that has run for a while stops now and then to count, for a small share of its time so far.
"""

import math
import os
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import IO, NamedTuple

from oclfim.core.errors import LimitError
from oclfim.core.families import Block
from oclfim.core.sizes import format_size
from oclfim.results.summary import explosion, rough
from oclfim.search import Miner

FIRST_LOOK = 1.0  # seconds; each later look comes when the time so far has doubled
SECONDS_PER_ENTRY = 2e-7  # of the data. The first look waits for that too, as a count must first go through them all.
HORIZON = 3600  # seconds. Output that is too slow to fill the disk in that time is not looked at.
ALARMING = 8  # one part in so many of the room, from which an output is looked at without delay, and for longer
COUNTING_SHARE, ALARMED_SHARE = 0.02, 0.25  # of the time so far
LEAST_COUNTING = 0.04  # seconds
MARGIN, COMPRESSED_MARGIN = 1.2, 2  # by which the estimate must pass the room, as it rests on the itemsets so far
REST_OF_ROW = 2  # a count and a line's end weigh about as much as so many labels


class Amount(NamedTuple):
    """How much of some itemsets there is."""

    rows: int = 0
    items: float = 0  # roughly
    nbytes: int = 0

    def __add__(self, other: "Amount") -> "Amount":  # type: ignore[override]
        return Amount(self.rows + other.rows, self.items + other.items, self.nbytes + other.nbytes)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(self.rows - other.rows, self.items - other.items, self.nbytes - other.nbytes)


class Watch:
    """Looks on while the itemsets of `miner` go to a file, which held `before` them those of other groups."""

    def __init__(self, miner: Miner, file: IO[bytes], name: str, before: Amount, compressed: bool) -> None:
        self.miner, self._file, self._name, self._before = miner, file, name, before
        self._margin = COMPRESSED_MARGIN if compressed else MARGIN
        self._searching = threading.Lock()  # a miner does one thing at a time
        self._started = time.perf_counter()
        self._next_look = max(FIRST_LOOK, SECONDS_PER_ENTRY * int(miner.store.catalog.entries[miner.items].sum()))
        self._is_alarmed = False
        self._counts_quickly = True
        self._is_settled = miner.job.ranks.size > 1  # the other ranks would have to count too

    def over(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The miner's blocks, of which none is searched for during a look."""
        rest = iter(blocks)
        while True:
            with self._searching:
                block = next(rest, None)
            if block is None:
                return
            yield block

    def check(self, total: Amount) -> None:
        """Look if it is time to, now that the file holds so much."""
        own, seconds = total - self._before, time.perf_counter() - self._started
        if self._is_settled or own.rows <= 0 or (free := free_bytes(self._file)) is None:
            return
        room = free + own.nbytes
        is_due = seconds >= self._next_look and own.nbytes * HORIZON > room * seconds
        if not self._is_alarmed and ALARMING * own.nbytes > room:
            self._is_alarmed = is_due = True
        if is_due:
            self._next_look = 2 * max(seconds, FIRST_LOOK)
            self._look(own, room, seconds)

    def _look(self, own: Amount, room: int, seconds: float) -> None:
        share = ALARMED_SHARE if self._is_alarmed and self._counts_quickly else COUNTING_SHARE
        allowed = max(LEAST_COUNTING, share * seconds)
        with self._searching:
            by_length = self.miner.count(seconds=allowed)
        found, weight = sum(by_length.values()), sum(n * (length + REST_OF_ROW) for length, n in by_length.items())
        size = weight * own.nbytes // math.ceil(own.items + REST_OF_ROW * own.rows)
        if size > int(self._margin * room):
            raise self._refusal(found, size, room)
        self._is_settled = not self.miner.stopped_early
        self._is_alarmed |= ALARMING * size > room
        self._counts_quickly = found * seconds * ALARMED_SHARE > own.rows * allowed

    def _refusal(self, itemsets: int, size: int, room: int) -> LimitError:
        at_least = "at least " if self.miner.stopped_early else ""
        return LimitError(
            f"{self._name}: there are {at_least}{rough(itemsets)} itemsets, which would take {at_least or 'about '}"
            f"{format_size(size) if size < 1 << 50 else f'{Decimal(size):.1e} bytes'}, and the disk has room for "
            f"{format_size(room)}. {explosion(self.miner.store.catalog.longest)}Raise the threshold; or pass "
            "--max-length, --top-k, --max-transaction-size, or --target closed or maximal; or only --count them."
        )


def free_bytes(file: IO[bytes]) -> int | None:
    """What the file's disk has left. None for a pipe, a device or an object in memory, and if the disk does not say."""
    try:
        descriptor = file.fileno()
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            return None
        disk = os.fstatvfs(descriptor)
    except (AttributeError, OSError):  # not a file of the system, or a system without fstatvfs
        return None
    return disk.f_bavail * disk.f_frsize if disk.f_blocks else None
