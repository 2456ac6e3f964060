"""What the system says of memory: how much this process holds, and how much it may take."""

import ctypes
import os
import sys
from pathlib import Path

from oclfim.core.errors import LimitError
from oclfim.core.sizes import MIB, format_size

RUNTIME_RESERVE = 48 * MIB  # libraries and kernels that load after the budget is drawn up
LEAST_WORK = 48 * MIB
M_MMAP_THRESHOLD = -3
DEFAULT_SHARE = 0.6  # of the memory that is available when the job starts


def work_memory(limit: int | None) -> int:
    """Bytes that a job's data may take, if the whole process is to stay within `limit`."""
    if limit is None:
        return max(LEAST_WORK, int(available() * DEFAULT_SHARE))
    fixed = resident() + RUNTIME_RESERVE
    if limit < fixed + LEAST_WORK:
        least = (fixed + LEAST_WORK) // MIB + 8
        raise LimitError(f"--memory {format_size(limit)} is too little to work in. Pass --memory {least}M or more.")
    return limit - fixed


def check_room_to_compile(limit: int, nbytes: int) -> None:
    """A compiler runs in a child process, whose bytes count against the limit too."""
    if (needed := resident() + nbytes) > limit:
        raise LimitError(
            f"kernels must first be compiled for this device, which takes more than --memory {format_size(limit)} "
            f"leaves. Run `oclfim devices --compile` once, or pass --memory {needed // MIB + 32}M or more this time."
        )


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
