"""Watch itemsets being written: show how far they are, and refuse them if they cannot fit on their disk.

A threshold that is far too low gives more itemsets than any disk holds, and counting them is far quicker than
writing them. So a job that has run for a while stops now and then to count, for a small share of its time so far.
"""

import os
import stat
import time
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import IO, Protocol

from oclfim.core.errors import LimitError
from oclfim.core.families import Block, Tally
from oclfim.core.sizes import format_size
from oclfim.results.summary import count_by_length
from oclfim.runtime.job import Job
from oclfim.search import Miner

FIRST_LOOK = 1.0  # seconds; each later look comes when the time so far has doubled
COUNTING_SHARE = 0.02  # of the time so far
LEAST_COUNTING = 0.04  # seconds
HORIZON = 3600  # seconds. Output that is too slow to fill the disk in that time is not looked at.
EARLY_SHARE = 8  # one part in so many of the room, after which the first look comes at once
MARGIN = 1.5  # by which the estimate must pass the room, as it rests on the itemsets so far
SAMPLED = 64  # families of each block, whose lengths stand for the rest
REST_OF_ROW = 2  # a count and a line's end weigh about as much as so many labels


class Progress(Protocol):
    file: IO[bytes]
    job: Job
    path: str | None
    nbytes: int

    @property
    def rows(self) -> int: ...


class Watch:
    """Looks on while `writer` takes the blocks of `miner`. Without a miner it only shows the progress."""

    def __init__(self, writer: Progress, miner: Miner | None, resumed: bool = False) -> None:
        """What the writer has written so far is of other groups, unless it has `resumed` this miner's."""
        self._writer = writer
        self._rows_before, self._bytes_before = (0, 0) if resumed else (writer.rows, writer.nbytes)
        self._started, self._next_look = time.perf_counter(), FIRST_LOOK
        self._miner = miner if writer.job.ranks.size == 1 else None  # the other ranks would have to count too
        self._samples: list[Block] = []

    def over(self, blocks: Iterable[Block]) -> Iterator[Block]:
        writer = self._writer
        first_room = free_bytes(writer.file) if self._miner else None
        early = first_room // EARLY_SHARE if first_room is not None else 0
        for block in filter(len, blocks):
            yield block
            writer.job.monitor.remark(f"{writer.rows:,} itemsets, {format_size(writer.nbytes)}")
            if self._miner is None or first_room is None:
                continue
            if len(self._samples) < SAMPLED:
                self._samples.append(_copy(block.between(0, min(SAMPLED, len(block)))))
            seconds, written = time.perf_counter() - self._started, writer.nbytes - self._bytes_before
            if written and (seconds >= self._next_look or written > early) and written * HORIZON > first_room * seconds:
                self._next_look, early = 2 * max(seconds, FIRST_LOOK), first_room
                if self._look(self._miner, written, max(LEAST_COUNTING, COUNTING_SHARE * seconds)):
                    self._miner = None

    def _look(self, miner: Miner, written: int, seconds: float) -> bool:
        """Count for a while, and refuse if what is found cannot fit. Returns whether all were counted."""
        sampled = [count_by_length(Tally.of_block(block), 1, None) for block in self._samples]
        mean_weight = sum(map(_weight, sampled)) / sum(sum(by_length.values()) for by_length in sampled)
        bytes_per_row = written / max(1, self._writer.rows - self._rows_before)
        room = (free_bytes(self._writer.file) or 0) + written
        by_length = miner.count(enough=16 * room / bytes_per_row, seconds=seconds)
        size = _weight(by_length) * round(1024 * bytes_per_row / mean_weight) // 1024
        if size > int(MARGIN * room):
            raise self._refusal(miner, sum(by_length.values()), size, room)
        return not miner.stopped_early

    def _refusal(self, miner: Miner, itemsets: int, size: int, room: int) -> LimitError:
        longest = [
            f"{f'number {number:,} has ' if number else ''}{items:,}"
            for items, number in miner.store.catalog.longest[:3]
        ]
        return LimitError(
            f"{self._writer.path or 'the output'}: there are {'at least ' if miner.stopped_early else ''}"
            f"{_rough(itemsets)} itemsets, which would take about {_rough_size(size)}, and the disk has room for "
            f"{format_size(room)}. Every subset of a frequent itemset is frequent, and the longest transactions are "
            f"long: {', '.join(longest)} items. Raise the threshold; or pass --max-length, --top-k, "
            "--max-transaction-size, or --target closed or maximal; or only --count them; or write .zst, "
            "which is smaller."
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


def _copy(block: Block) -> Block:
    return Block(block.offsets.copy(), block.items.copy(), block.counts.copy())


def _weight(by_length: dict[int, int]) -> int:
    return sum(number * (length + REST_OF_ROW) for length, number in by_length.items())


def _rough(number: int) -> str:
    return f"{number:,}" if number < 10**24 else f"{Decimal(number):.1e}"


def _rough_size(size: int) -> str:
    return format_size(size) if size < 1 << 50 else f"{Decimal(size):.1e} bytes"
