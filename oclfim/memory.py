"""The memory budget: how much the process may hold, and how much of that is left for work.

Each stage takes a share of what is left, `job.memory`. The shares that are in use together add up to one at most:

    reading     batches 1/3, labels 3/8, counters of codes 1/8 and of hashes 1/8
    building    batches 1/3, chunks 1/4, one chunk's staging 1/6
    searching   chunks or the ring 1/4, chunks being counted 1/4, a piece of work 1/4, arenas 1/8, two levels 1/8
"""

import ctypes
import os
import re
import sys
from pathlib import Path
from typing import Any

from oclfim.errors import LimitError, UsageError
from oclfim.options import flag

MIB = 1 << 20
RUNTIME_RESERVE = 48 * MIB  # libraries and kernels that load after the budget is drawn up
LEAST_WORK = 48 * MIB
M_MMAP_THRESHOLD = -3
DEFAULT_SHARE = 0.6  # of the memory that is available when the job starts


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


def work_memory(limit: int | None) -> int:
    """Bytes that a job's data may take, if the whole process is to stay within `limit`."""
    if limit is None:
        return max(LEAST_WORK, int(available() * DEFAULT_SHARE))
    fixed = resident() + RUNTIME_RESERVE
    if limit < fixed + LEAST_WORK:
        least = (fixed + LEAST_WORK) // MIB + 8
        raise LimitError(f"--memory {format_size(limit)} is too little to work in. Pass --memory {least}M or more.")
    return limit - fixed


def return_freed_memory() -> None:
    """Make glibc give large blocks back when they are freed. By default it keeps those of up to 32 MiB, per thread."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # pyarrow's own allocator keeps some 20 MiB more
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(M_MMAP_THRESHOLD, MIB)


def resident() -> int:
    if sys.platform == "linux":  # psutil takes longer to import than a small job takes to run
        return _kibibytes("/proc/self/status", "VmRSS")
    import psutil

    return int(psutil.Process().memory_info().rss)


def available() -> int:
    if sys.platform == "linux":
        return min([_kibibytes("/proc/meminfo", "MemAvailable"), *(limit - resident() for limit in _cgroup_limits())])
    import psutil

    return int(psutil.virtual_memory().available)


def _kibibytes(path: str, field: str) -> int:
    return int(Path(path).read_text().partition(field + ":")[2].split()[0]) * 1024


def _cgroup_limits(membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> list[int]:
    """The memory limits of this process's control group and of those above it, in versions 1 and 2."""
    limits = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers:
            continue
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            file = root / "memory" / folder / "memory.limit_in_bytes" if controllers else root / folder / "memory.max"
            if file.exists() and (text := file.read_text().strip()).isdigit():
                limits.append(int(text))
    return limits
