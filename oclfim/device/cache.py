"""A cache on disk for built programs, verdicts and tuned sizes. Losing it costs time and nothing else."""

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs
import xxhash

CHECK_BYTES = 8
PRIVATE = "oclfim-cache-"
LENT = "_OCLFIM_CACHE"  # the variable in which a child process is told its parent's folder
LEAST_FREE = 16 << 20  # bytes; PoCL fails every build when it cannot write its own cache


@functools.cache
def folder() -> Path:
    """The user's cache folder or, in a read-only or full home, a private one that lasts as long as the process."""
    if lent := os.environ.get(LENT):
        return Path(lent)
    with contextlib.suppress(OSError, RuntimeError):  # the second, for a user who has no home at all
        path = platformdirs.user_cache_path("oclfim")
        path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=path, buffering=0) as probe:
            probe.write(b"?")  # a quota does not show as a lack of free space
        if shutil.disk_usage(path).free >= LEAST_FREE:
            return path
    path = Path(tempfile.mkdtemp(prefix=PRIVATE))
    atexit.register(_remove, path, os.getpid())
    # PoCL and pyopencl keep caches under the same home, and fail without them.
    os.environ.setdefault("POCL_CACHE_DIR", str(path))
    os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
    return path


def inherited() -> dict[str, str]:
    """The environment in which a child process shares this cache, even a private one."""
    return {LENT: str(folder())}


def lasts() -> bool:
    """Whether later processes will find what is saved."""
    return not folder().name.startswith(PRIVATE)


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child inherits exit functions
        shutil.rmtree(path, ignore_errors=True)


def load(key: str) -> bytes | None:
    """What was saved under `key`, unless it is missing or damaged: a bad binary can crash a driver."""
    try:
        entry = _path(key).read_bytes()
    except OSError:
        return None
    check, value = entry[:CHECK_BYTES], entry[CHECK_BYTES:]
    return value if check == xxhash.xxh3_64_digest(value) else None


def save(key: str, value: bytes) -> None:
    with contextlib.suppress(OSError):
        _path(key).write_bytes(xxhash.xxh3_64_digest(value) + value)


def _path(key: str) -> Path:
    return folder() / xxhash.xxh3_128_hexdigest(key.encode())
