"""Turn rules into the formats that hold floats (spmf, csv, jsonl), on the device. See cl/write/rule_lines.cl."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oclfim.association.measures import Evidence
from oclfim.association.splits import Splits
from oclfim.core.arrays import Vector, ceil_div, offsets_of, portions, run_sums
from oclfim.core.labels import Labels, pack
from oclfim.runtime.job import Job
from oclfim.write.styles import STYLES
from oclfim.write.text import BUFFERS, SLACK

NUMBER_BYTES = 24  # the longest: -1.2345678901234567e-308
POWERS = range(-292, 325)  # of ten; see cl/write/decimal.h


def line_texts(
    job: Job, format: str, blocks: Iterable[Splits], labels: Labels, measures: Sequence[str], none: Evidence
) -> Iterator[Vector]:
    """The bytes, in pieces. Each stays valid until two more have been asked for.

    `none` has no rules, and only says how many transactions and tests there are.
    """
    queue, style, turn = job.queue(), STYLES[format], 0
    spell, close_gaps = (queue.device.kernel("write/rule_lines", name) for name in ("spell_lines", "close_gaps"))
    measures = ("confidence", "lift") if format == "spmf" else measures
    empty = none.columns(measures)
    names = list(empty)[: 3 if format == "spmf" else None]
    header, literals = _layout(format, names)
    words = [word + style.separator for word in style.labels(labels)]
    heap, starts = pack([*words, *literals, "null" if format == "jsonl" else "inf"])
    constants = (
        len(names),
        sum(1 << column for column, name in enumerate(names) if empty[name].dtype.kind == "f"),
        queue.put(np.concatenate((heap, np.zeros(SLACK, np.uint8)))),
        queue.put(starts, np.uint32),
        len(words),
        len(style.separator),
        queue.put(powers_of_ten()),
    )
    word_bytes, other_bytes = np.diff(starts), len("".join(literals)) + NUMBER_BYTES * len(names)
    part_size = max(1, min(128, job.block_bytes // (4 * other_bytes * queue.device.workers)))
    yield np.frombuffer(header.encode(), np.uint8)
    for splits in filter(len, blocks):
        with job.monitor.phase("format"):
            itemsets = queue.put(splits.itemsets.offsets, np.uint32), queue.put(splits.itemsets.items, np.uint32)
            line_bytes = run_sums(word_bytes[splits.itemsets.items], splits.itemsets.offsets) + other_bytes
            firsts = np.arange(0, len(splits), part_size)
            room_starts = offsets_of(np.add.reduceat(line_bytes[splits.owners], firsts) + SLACK)
        for first, end in portions(room_starts, job.block_bytes):
            with job.monitor.phase("format"):
                some = splits[first * part_size : end * part_size]
                columns = some.evidence(none.transactions, none.tests).columns(measures)
                numbers = queue.put(np.concatenate([columns[name].view(np.int64) for name in names]))
                rules = len(some), *itemsets, queue.put(some.owners), some.masks.shape[1], queue.put(some.masks)
                parts, most = end - first, max(job.block_bytes, room_starts[end] - room_starts[first])
                room = queue.put(room_starts[first:end] - room_starts[first]), queue.scratch("room", most, np.uint8)
                sizes = queue.scratch("sizes", parts, np.int64)
                queue.run_each(spell, parts, part_size, *rules, numbers, *constants, *room, sizes)
                text_starts, turn = offsets_of(queue.get(sizes, parts)), (turn + 1) % BUFFERS
                text = queue.scratch(f"text {turn}", most, np.uint8)
                queue.run_each(close_gaps, parts, *room, queue.put(text_starts), text)
                result = queue.get(text, text_starts[-1])
            yield result


def powers_of_ten() -> Vector:
    """A row for each power: the high and the low half of its first 128 bits, rounded up."""
    scaled = (
        ceil_div(10**k << 128, 1 << (10**k).bit_length())
        if k >= 0
        else ceil_div(1 << 127 + (10**-k).bit_length(), 10**-k)
        for k in POWERS
    )
    return np.array([divmod(power, 1 << 64) for power in scaled], np.uint64)


def _layout(format: str, names: Sequence[str]) -> tuple[str, list[str]]:
    """The header, and the texts before, between and after the two sides and the numbers of these names."""
    if format == "spmf":
        return "", ["", " ==> ", " #SUP: ", " #CONF: ", " #LIFT: ", "\n"]
    if format == "csv":
        return f"antecedent,consequent,{','.join(names)}\n", ['"{', '}","{', '}",', *[","] * (len(names) - 1), "\n"]
    rest = [f', "{name}": ' for name in names[1:]]
    return "", ['{"antecedent": [', '], "consequent": [', '], "count": ', *rest, "}\n"]
