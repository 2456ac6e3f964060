"""The sizes that `oclfim tune` found best, kept for each device and driver."""

import dataclasses
import json
from collections.abc import Mapping

from oclfim.device import cache, programs
from oclfim.device.opencl import cl
from oclfim.device.shape import Shape


def applied(handle: cl.Device, shape: Shape) -> Shape:
    saved = cache.load(_key(handle, shape))
    return dataclasses.replace(shape, **json.loads(saved)) if saved else shape


def save(handle: cl.Device, shape: Shape, sizes: Mapping[str, int]) -> bool:
    """Replace the fields saved for this profile, and say whether they could be written."""
    text = json.dumps(dict(sizes)).encode()
    cache.save(_key(handle, shape), text)
    return cache.load(_key(handle, shape)) == text and cache.lasts()


def _key(handle: cl.Device, shape: Shape) -> str:
    fields = [field.name for field in dataclasses.fields(shape)]  # another release may have other sizes
    return f"tuned {programs.identity(handle)} {shape.name} {fields}"
