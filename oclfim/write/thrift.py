"""Thrift's compact protocol, as far as Parquet's headers and footer need it.

A struct is a dict from its fields' numbers, which rise by 15 at most. An `int` has 32 bits, and a `Long` 64.
"""

from typing import Any


class Long(int):
    pass


_TYPES = {int: 5, Long: 6, str: 8, list: 9, dict: 12}


def encoded(value: Any) -> bytes:
    if isinstance(value, int):
        return varint(value << 1 ^ value >> 63)
    if isinstance(value, str):
        return varint(len(value.encode())) + value.encode()
    if isinstance(value, list):
        kind = _TYPES[type(value[0]) if value else dict]
        header = bytes([len(value) << 4 | kind]) if len(value) < 15 else bytes([0xF0 | kind]) + varint(len(value))
        return header + b"".join(map(encoded, value))
    fields, before = [], 0
    for number, field in sorted(value.items()):
        fields.append(bytes([number - before << 4 | _TYPES[type(field)]]) + encoded(field))
        before = number
    return b"".join(fields) + b"\0"


def varint(number: int) -> bytes:
    """Seven bits to a byte, the lowest first."""
    sevens = [number >> shift & 0x7F | 0x80 for shift in range(0, max(1, number.bit_length()), 7)]
    return bytes([*sevens[:-1], sevens[-1] & 0x7F])
