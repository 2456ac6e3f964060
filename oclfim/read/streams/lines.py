"""Cutting a stream into blocks of whole lines, which can each be parsed alone."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.read.streams.inputs import Input, after_last_line, checked, count_lines
from oclfim.runtime.job import Job

LONGEST_LINE = 1 << 28  # bytes
TOO_LONG = -1  # in place of a block's size


def longest_line(job: Job) -> int:
    """The bytes that a line may have. Parsing takes several times as many, which the pieces in flight must hold."""
    return min(LONGEST_LINE, job.budget.total // 16)


def after_last_break(text: Vector) -> int:
    """`after_last_line` for an array, of which it copies only the end."""
    window = 4096
    while not (found := after_last_line(text[-window:].tobytes())) and window < len(text):
        window *= 16
    return max(0, len(text) - window) + found


def line_buffers(
    stream: Any,
    block_bytes: int,
    longest: int,
    allocate: Callable[[int], Vector],
    padding: int = 0,
    in_flight: int = 1,
    cut: Callable[[Vector], int] = after_last_break,
) -> Iterator[tuple[Vector, int]]:
    """Yield buffers that start with whole lines, and the size of those. A last line that lacks its end is given one.

    The stream is read straight into buffers from `allocate(bytes)`, and only a block's unfinished line is copied.
    `in_flight` buffers are filled in turn, so one is overwritten when that many more have been asked for. The lines
    are followed by `padding` spaces. A size of `TOO_LONG` says that the next line has over `longest` bytes.
    """
    buffers = [np.empty(0, np.uint8)] * in_flight
    rest = np.empty(0, np.uint8)
    while True:
        capacity = len(rest) + max(block_bytes, len(rest), 1)
        if len(buffers[0]) < capacity + padding:
            buffers[0] = allocate(capacity + capacity // 16 + padding)  # with room for the next block's longer `rest`
        buffer, size = buffers[0], len(rest)
        buffer[:size] = rest
        while size < capacity and (received := stream.readinto(buffer[size:capacity])):
            size += received
        at_end = size < capacity
        if at_end and size and buffer[size - 1] != ord("\n"):
            buffer[size] = ord("\n")
            size += 1
        whole = size if at_end else cut(buffer[:size])
        rest = buffer[whole:size].copy()
        if whole:
            buffer[whole : whole + padding] = ord(" ")
            buffers = [*buffers[1:], buffer]
            yield buffer, whole
        if len(rest) > longest:
            yield buffer, TOO_LONG
        if at_end:
            return


def line_blocks(
    opened: Input, job: Job, cut: Callable[[Vector], int] = after_last_break, size: int = 0
) -> Iterator[tuple[bytes, int]]:
    """Blocks of valid UTF-8 that end where `cut` says, each with the number of its first line."""
    line, longest = opened.line, longest_line(job)
    # A block of cells takes many times its size once each has an offset and a code.
    blocks = line_buffers(opened, size or job.block_bytes // 2, longest, lambda size: np.empty(size, np.uint8), cut=cut)
    for buffer, whole in blocks:
        if whole == TOO_LONG:
            raise InputError(
                f"{opened.name}, line {line}: the row does not end within {longest:,} bytes. "
                "Close its quotes and put each row on its own line, or raise --memory."
            )
        block = buffer[:whole].tobytes()
        yield checked(block, opened.name, line), line
        line += count_lines(block)
