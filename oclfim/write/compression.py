"""Compress text on several threads. A gzip or Zstandard file may be any number of frames, each whole in itself."""

import functools
import zlib
from collections.abc import Callable, Iterable

from oclfim.core.arrays import ceil_div
from oclfim.runtime.pool import Pool, cores

LEVEL = 1  # itemsets repeat so much that higher levels gain little for their time
LEAST_FRAME = 1 << 18  # bytes of text
FRAMES_PER_THREAD = 2
GZIP_WINDOW = 31  # zlib's largest, with a gzip header


class Compressor:
    def __init__(self, codec: str) -> None:
        self._compress = _compressor(codec)
        self._threads = cores()
        self._pool = Pool(self._threads)

    def frames(self, text: memoryview) -> Iterable[bytes]:
        """The text must not change until the last frame has been taken."""
        size = max(LEAST_FRAME, ceil_div(len(text), FRAMES_PER_THREAD * self._threads))
        if len(text) <= size:
            return [self._compress(text)]
        return self._pool.map(self._compress, [text[first : first + size] for first in range(0, len(text), size)])

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _compressor(codec: str) -> Callable[[memoryview], bytes]:
    """Both libraries let other threads run meanwhile."""
    if codec == "gzip":
        return functools.partial(zlib.compress, level=LEVEL, wbits=GZIP_WINDOW)
    import pyarrow as pa

    return lambda text: pa.Codec(codec, LEVEL).compress(text, asbytes=True)
