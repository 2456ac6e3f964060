"""Check JSON from a file against the shape that the code expects of it."""

from typing import Any

COUNT = range(1 << 63)


def check_shape(value: Any, shape: Any, name: str) -> None:
    """Raise a ValueError that names the part which does not fit. Keys that the shape lacks may hold anything.

    A shape is a type, a range of integers, a tuple of allowed values, a dict of shapes, or a list of the one shape
    that every element has.
    """
    if isinstance(shape, dict) and isinstance(value, dict):
        for key, own in shape.items():
            check_shape(value.get(key), own, f"{name}.{key}")
    elif isinstance(shape, list) and isinstance(value, list):
        for element in value:
            check_shape(element, shape[0], name)
    elif not (
        (isinstance(shape, range) and type(value) is int and value in shape)
        or (isinstance(shape, tuple) and value in shape)
        or type(value) is shape
    ):
        raise ValueError(f"{name} cannot be {value!r:.40}")
