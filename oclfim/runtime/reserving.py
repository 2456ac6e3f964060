"""Make the system take large writes faster."""

import contextlib
import ctypes
import io
import sys
from typing import Any

LARGE = 1 << 20
KEEP_SIZE = 1
PIPE_BYTES = 1 << 20  # the most that Linux grants by default
PIECE = 1 << 19  # larger writes take fresh huge pages of cache, which a virtual machine is twice as slow to supply


class ReservingFile(io.FileIO):
    """Reserves its blocks just before each large write, which ext4 and XFS then take much faster."""

    def write(self, data: Any) -> int:
        size = memoryview(data).nbytes
        if size >= LARGE and sys.platform == "linux":
            # Not os.posix_fallocate, which writes to every block where the file system cannot reserve.
            # A failure needs no handling: the write that follows either works or reports it.
            ctypes.CDLL(None).fallocate(self.fileno(), KEEP_SIZE, ctypes.c_long(self.tell()), ctypes.c_long(size))
        view, written = memoryview(data).cast("B"), 0
        while written < size:
            written += super().write(view[written : written + PIECE])
        return written


def widen_pipe(file: Any) -> None:
    """If the file is a pipe, let it hold more, so that its two ends seldom wait for each other."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError, ValueError):  # no pipe, or the user's pipes hold too much already
            fcntl.fcntl(file.fileno(), fcntl.F_SETPIPE_SZ, PIPE_BYTES)
