"""Write dense families of short labels straight as Zstandard, on a CPU device. See cl/write/zstd.cl.

That is several times as fast as spelling their text and compressing it, and gives a file that is about 1.7 times as
large. The tables are those of RFC 8878, sections 3.1.1.3.2 and 4.1.
"""

import functools

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.write.families import Families, Frames
from oclfim.write.press import Press

LONGEST_LINE, WORK_WORDS, ROOM_PER_TASK = 256, 1 << 15, 64  # as in the kernel
LONGEST_LABEL = 8  # bytes with its separator. A longer one costs each line more than a compressor would let it.
LEAST_LINES = 3  # of a family, in the mean

# For each code in turn: the extra bits of its lengths, and its share of the states. -1 is a share below one.
LITERAL_BITS = [0] * 16 + [1, 1, 1, 1, 2, 2, 3, 3, 4]
COPY_BITS = [0] * 32 + [1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8]
LITERAL_SHARES = [4, 3, *[2] * 11, 1, 1, 1, *[2] * 9, 3, 2, *[1] * 5, *[-1] * 4]
COPY_SHARES = [1, 4, 3, *[2] * 6, *[1] * 37, *[-1] * 7]
OFFSET_SHARES = [*[1] * 6, 2, 2, 2, *[1] * 15, *[-1] * 5]
STATES_AT, MOST_STATES = 1024, 64


def suits(press: Press, families: Families, frames: Frames) -> bool:
    """Whether the kernel can pack a block, and the block is large and dense enough to gain by it."""
    if press.by_window or press.longest_label > LONGEST_LABEL or 2 * families.starts[-1] < press.job.block_bytes:
        return False
    block = families.block
    longest_line = int(block.sizes.max()) * press.longest_label + int(frames.spans[:, 1::2].sum(axis=1).max())
    return longest_line <= LONGEST_LINE and families.lines.sum(dtype=np.int64) >= LEAST_LINES * len(block)


def packed(press: Press, families: Families, first: int, end: int) -> bytes:
    """Whole frames, for the text of these families."""
    queue, size = press.queue, int(families.starts[end] - families.starts[first])
    with press.job.monitor.phase("format"):
        tasks = min(press.tasks(end - first), 1 + size // (8 * WORK_WORDS))
        work = queue.scratch("work", tasks * WORK_WORDS, np.uint64)
        bounds = queue.scratch("bounds", 2 * tasks, np.int64)
        room = queue.scratch("room", max(size, press.job.block_bytes) * 9 // 8 + tasks * ROOM_PER_TASK, np.uint8)
        kernel = queue.device.kernel("write/zstd", "pack_families")
        queue.run_each(kernel, tasks, first, end, *families.arguments, queue.put(_tables()), work, bounds, room)
        ends, frames = queue.fetch(bounds, 2 * tasks), queue.get(room)
        return b"".join(frames[start:stop].data for start, stop in ends.reshape(-1, 2).tolist())


@functools.cache
def _tables() -> Vector:
    lengths = np.concatenate([_codes(LITERAL_BITS), _codes(COPY_BITS)])
    states = map(_states, (LITERAL_SHARES, COPY_SHARES, OFFSET_SHARES))
    return np.concatenate([np.pad(lengths, (0, STATES_AT - len(lengths))), *states]).astype(np.uint32)


def _codes(extra_bits: list[int]) -> Vector:
    """For each length from the least: its code | the code's extra bits << 8."""
    bits = np.array(extra_bits)
    return np.repeat(np.arange(len(bits)) | bits << 8, 1 << bits)


def _states(shares: list[int]) -> Vector:
    """The reader's table, turned round: for a code and the next state, the state and the bits that lead there."""
    size = sum(map(abs, shares))
    rare = [code for code, share in enumerate(shares) if share < 0]
    codes = dict(zip(range(size - 1, -1, -1), rare, strict=False))
    walk = (turn * (size // 2 + size // 8 + 3) % size for turn in range(size))
    common = (code for code, share in enumerate(shares) for _ in range(share))
    codes |= dict(zip([state for state in walk if state not in codes], common, strict=True))
    table, ranks = np.zeros((MOST_STATES, MOST_STATES), np.int64), list(map(abs, shares))
    for state, code in sorted(codes.items()):
        bits = size.bit_length() - ranks[code].bit_length()
        first = (ranks[code] << bits) - size
        table[code, first : first + (1 << bits)] = state | bits << 8 | np.arange(1 << bits) << 16
        ranks[code] += 1
    return table.ravel()
