"""Load the OpenCL drivers on another thread while Python imports the rest, as start-up is most of a small job."""

import contextlib
import ctypes
import importlib
import threading
from collections.abc import Iterator

# A compiled module cannot load while the drivers do, and would hold up every import after it. So these come first.
COMPILED_MODULES = ("decimal", "heapq", "unicodedata")


@contextlib.contextmanager
def drivers_loading() -> Iterator[None]:
    from oclfim.device.opencl import cl

    def load() -> None:
        # Through ctypes, which unlike pyopencl lets go of the GIL. The job finds the drivers loaded, or loads them.
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(cl._cl.__file__).clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))

    for name in COMPILED_MODULES:
        importlib.import_module(name)
    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    yield
    loader.join()
