"""A file that reserves its blocks just before each large write, which makes ext4 and XFS take it much faster."""

import ctypes
import io
import sys
from typing import Any

LARGE = 1 << 20
KEEP_SIZE = 1
PIECE = 1 << 19  # larger writes take fresh huge pages of cache, which a virtual machine is twice as slow to supply


class ReservingFile(io.FileIO):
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
