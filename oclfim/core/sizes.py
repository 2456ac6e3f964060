"""Sizes in bytes, as users write and read them."""

import re
from typing import Any

from oclfim.core.errors import UsageError
from oclfim.core.options import flag

MIB = 1 << 20


def parse_size(name: str, value: Any) -> int:
    """Bytes, from `512M`, `1.5GB`, `2GiB` or a number. The units are powers of 1024."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d*)?) *([kmgt]?)(?:i?b)?", str(value).strip().lower())
    if not match:
        raise UsageError(f"{flag(name)} must be a size such as 512M or 4G, and not {value!r}.")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def format_size(nbytes: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if nbytes < 1024:
            return f"{nbytes:.0f} {unit}" if unit == "bytes" else f"{nbytes:.1f} {unit}"
        nbytes /= 1024
    return f"{nbytes:.1f} TiB"
