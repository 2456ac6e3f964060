"""pyopencl, imported only once there is a cache folder that it and the drivers can write to."""

from oclfim.device import cache

cache.folder()

import pyopencl as cl  # noqa: E402

__all__ = ["cl"]
