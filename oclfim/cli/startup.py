"""Get OpenCL ready on another thread while Python imports the rest, as start-up is most of a small job."""

import contextlib
import ctypes
import importlib
import threading
from collections.abc import Iterator

# A compiled module cannot load while the drivers do, and would hold up every import after it. So these come first.
COMPILED_MODULES = ("decimal", "heapq", "queue", "unicodedata")
USUAL_PROGRAMS = ("read/fimi", "store/census", "store/by_lanes", "stream/witness", "search/views", "deep/gather")


@contextlib.contextmanager
def drivers_loading() -> Iterator[None]:
    from oclfim.device import discover
    from oclfim.device.opencl import cl

    imported = threading.Event()

    def load() -> None:
        """The job finds this done or does it itself, and is the one to report a failure."""
        with contextlib.suppress(Exception):
            # Through ctypes, which unlike pyopencl lets go of the GIL.
            ctypes.CDLL(cl._cl.__file__).clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))
            for program in USUAL_PROGRAMS:
                if not imported.is_set() and (cpu := discover.known_cpu()):
                    cpu.preload(program)

    for name in COMPILED_MODULES:
        importlib.import_module(name)
    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    try:
        yield
    finally:
        imported.set()
        loader.join()
