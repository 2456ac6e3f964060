"""The numbers and the structs of cl/deep/layout.h, which says what each one means."""

from typing import Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.device.programs import Header

_HEADER = Header("deep/layout.h")

TARGETS = {target: _HEADER.number(target.upper()) for target in ("all", "closed", "maximal", "generators")}
COUNTINGS = PLAIN, WEIGHTED, WIDE = tuple(_HEADER.number(f"{way}_COUNTS") for way in ("PLAIN", "WEIGHTED", "WIDE"))
SQUEEZED, RUN_SLACK, MOST_FAMILIES = map(_HEADER.number, ("SQUEEZED", "RUN_SLACK", "MOST_FAMILIES"))
MOST_SPARE, PLACED_BITS = map(_HEADER.number, ("MOST_SPARE", "PLACED_BITS"))
TALLY_SHAPE = _HEADER.number("TALLY_REQUIRED"), _HEADER.number("TALLY_OPTIONAL")
PROJECTION, REQUEST, PROGRESS, REPORT = map(_HEADER.struct, ("Projection", "Request", "Progress", "Report"))


def records(struct: np.dtype, **fields: Any) -> Vector:
    """An array of structs, from a value or an array of values for every field."""
    columns = np.broadcast_arrays(*(np.atleast_1d(fields[name]) for name in struct.names or ()))
    table = np.zeros(len(columns[0]), struct)
    for name, column in zip(struct.names or (), columns, strict=True):
        table[name] = column
    return table
