"""pyopencl, imported only once there is a cache folder that it and the drivers can write to."""

import contextlib
import os
import sys
from pathlib import Path

import xxhash

from oclfim.device import cache

cache.folder()

import pyopencl as cl  # noqa: E402

__all__ = ["cl"]


def _register_intel_runtime() -> None:
    """Name the runtime of the `cpu` extra to the loader, as the .icd file in Intel's wheel has a wrong path.

    Besides the system's folder, the loader in pyopencl's wheel reads $PYOPENCL_HOME/.libs when it is first called.
    """
    library = Path(sys.prefix, "lib", "libintelocl.so")
    if library.exists():
        home = cache.folder() / f"intel-{xxhash.xxh3_64_hexdigest(bytes(library))}"
        entry = home / ".libs" / "intel-cpu.icd"
        with contextlib.suppress(OSError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            # Not truncated, since another process may be reading the same line.
            with open(os.open(entry, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
                file.write(bytes(library) + b"\n")
            os.environ["PYOPENCL_HOME"] = str(home)


_register_intel_runtime()
