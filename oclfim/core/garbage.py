"""Make many Python objects without the garbage collector walking them again and again."""

import contextlib
import gc
from collections.abc import Iterator

MANY = 20_000  # objects; with fewer, the collector costs too little to matter


@contextlib.contextmanager
def making(objects: int) -> Iterator[None]:
    """Pause the collector while this many objects, which form no cycles, are made."""
    if objects < MANY or not gc.isenabled():
        yield
        return
    gc.collect(1)  # the caller's young garbage would otherwise grow old with the new objects
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # objects that the caller froze must stay so
            gc.freeze()  # these two move the objects to the oldest generation, and visit none
            gc.unfreeze()
        gc.enable()
