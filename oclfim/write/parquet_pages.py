"""The parts of a Parquet file whose columns all have dictionaries: pages, column chunks, row groups and the footer.

The numbers of the structs' fields are those of parquet.thrift, in Apache's parquet-format.
"""

import base64
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector, ceil_div
from oclfim.write.thrift import Long, encoded, varint

MAGIC = b"PAR1"
TYPES = {pa.int64(): 2, pa.float64(): 5, pa.large_string(): 6}
OPTIONAL, REPEATED = 1, 2
UTF8, LIST = 0, 3  # converted types
PLAIN, RLE, RLE_DICTIONARY = 0, 3, 8
DATA_PAGE, DICTIONARY_PAGE = 0, 2
SNAPPY = 1
DEFINED, DEFINED_IN_LIST = 1, 3  # the definition level of a value that is there


@dataclass(frozen=True)
class Page:
    header: bytes
    body: bytes  # compressed
    plain_size: int  # of the body
    values: int


def index_width(distinct: int) -> int:
    """Whole bytes for a place in a dictionary. A kernel can then spell places as it does labels."""
    return max(1, ceil_div((distinct - 1).bit_length(), 8))


def as_indices(places: Vector, width: int) -> Vector:
    """A row of bytes for each."""
    return places.astype("<u4", copy=False).view(np.uint8).reshape(-1, 4)[:, :width]


def dictionary_page(values: Any) -> Page:
    """Of an Arrow array with no offset. A string has its size before it."""
    if values.type == pa.large_string():
        offsets = np.frombuffer(values.buffers()[1], np.int64, len(values) + 1)
        body = np.empty(offsets[-1] + 4 * len(values), np.uint8)
        is_text, starts = np.ones(len(body), bool), offsets[:-1] + 4 * np.arange(len(values))
        for byte, sizes in enumerate(as_indices(np.diff(offsets), 4).T):
            body[starts + byte], is_text[starts + byte] = sizes, False
        body[is_text] = np.frombuffer(values.buffers()[2], np.uint8, offsets[-1])
    else:
        body = np.frombuffer(values.buffers()[1], np.uint8)
    return _page(body.data, len(values), {1: DICTIONARY_PAGE, 7: {1: len(values), 2: PLAIN}})


def list_body(indices: Vector, width: int, repetition_bits: Vector) -> bytes:
    """What `data_page` takes for lists: their levels and their values, each as one bit-packed run."""
    values = len(indices) // width
    run = varint(ceil_div(values, 8) << 1 | 1)
    levels = _sized(run + repetition_bits.tobytes()), _sized(varint(values << 1) + bytes([DEFINED_IN_LIST]))
    return b"".join([*levels, bytes([8 * width]), run, indices.data, bytes(-values % 8 * width)])


def runs_page(places: Vector, distinct: int, repeats: Vector) -> Page:
    """Each place in the dictionary, so many times over. No run is longer than 8,191."""
    width, values, headers = index_width(distinct), int(repeats.sum(dtype=np.int64)), repeats << 1
    runs, is_long = np.empty((len(places), 2 + width), np.uint8), headers >= 0x80
    runs[:, 2:] = as_indices(places, width)
    if is_long.any():
        runs[:, 0], runs[:, 1] = headers & 0x7F | 0x80, np.where(is_long, headers >> 7, headers)
        needed = np.ones(runs.shape, bool)
        needed[:, 0] = is_long
        runs = runs[needed]
    else:
        runs[:, 1] = headers
        runs = runs[:, 1:]
    return data_page(_sized(varint(values << 1) + bytes([DEFINED])) + bytes([8 * width]) + runs.tobytes(), values)


def data_page(body: bytes, values: int) -> Page:
    return _page(body, values, {1: DATA_PAGE, 5: {1: values, 2: RLE_DICTIONARY, 3: RLE, 4: RLE}})


def _page(plain: Any, values: int, header: dict[int, Any]) -> Page:
    body = pa.Codec("snappy").compress(plain, asbytes=True)
    checksum = (zlib.crc32(body) ^ 1 << 31) - (1 << 31)  # signed
    return Page(encoded(header | {2: len(plain), 3: len(body), 4: checksum}), body, len(plain), values)


def _sized(levels: bytes) -> bytes:
    return len(levels).to_bytes(4, "little") + levels


class PagedFile:
    """A Parquet file with an Arrow `schema`, whose bytes go to `write`."""

    def __init__(self, write: Callable[[Any], object], schema: Any) -> None:
        self.schema, self._write = schema, write
        self._position = 0
        self._row_groups: list[dict[int, Any]] = []
        self._put(MAGIC)

    def add_row_group(self, rows: int, columns: Sequence[Sequence[Page]]) -> None:
        """The first page of each column is its dictionary."""
        chunks = [self._add_chunk(field, pages) for field, pages in zip(self.schema, columns, strict=True)]
        self._row_groups.append({1: chunks, 2: Long(sum(chunk[3][6] for chunk in chunks)), 3: Long(rows)})

    def finish(self, metadata: Mapping[str, str]) -> None:
        elements = [{4: "schema", 5: len(self.schema)}]
        for field in self.schema:
            path, kind = _leaf(field)
            if len(path) > 1:
                elements += [{3: OPTIONAL, 4: path[0], 5: 1, 6: LIST}, {3: REPEATED, 4: path[1], 5: 1}]
            elements.append(
                {1: TYPES[kind], 3: OPTIONAL, 4: path[-1]} | ({6: UTF8} if kind == pa.large_string() else {})
            )
        metadata = {**metadata, "ARROW:schema": base64.b64encode(self.schema.serialize()).decode()}
        rows = Long(sum(group[3] for group in self._row_groups))
        pairs = [{1: key, 2: value} for key, value in metadata.items()]
        footer = encoded({1: 1, 2: elements, 3: rows, 4: self._row_groups, 5: pairs, 6: "oclfim"})
        self._put(footer + len(footer).to_bytes(4, "little") + MAGIC)

    def _add_chunk(self, field: Any, pages: Sequence[Page]) -> dict[int, Any]:
        (path, kind), start = _leaf(field), self._position
        for page in pages:
            self._put(page.header)
            self._put(page.body)
        about = {
            1: TYPES[kind],
            2: [PLAIN, RLE, RLE_DICTIONARY],
            3: path,
            4: SNAPPY,
            5: Long(sum(page.values for page in pages[1:])),
            6: Long(sum(len(page.header) + page.plain_size for page in pages)),
            7: Long(self._position - start),
            9: Long(start + len(pages[0].header) + len(pages[0].body)),
            11: Long(start),
        }
        return {2: Long(0), 3: about}

    def _put(self, data: Any) -> None:
        self._write(data)
        self._position += len(data)


def _leaf(field: Any) -> tuple[list[str], Any]:
    """The path to a column's values, and their type."""
    if pa.types.is_large_list(field.type):
        return [field.name, "list", "element"], field.type.value_type
    return [field.name], field.type
