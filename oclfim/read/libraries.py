"""The memory that large libraries take, when they load after a job's budget has been drawn up."""

import sys

from oclfim.core.errors import LimitError
from oclfim.core.sizes import MIB
from oclfim.runtime.job import Job

RESIDENT_BYTES = {"pyarrow": 32 * MIB, "pyarrow.parquet": 8 * MIB, "duckdb": 44 * MIB}  # measured, once in use
LEAST_LEFT = 16 * MIB


def make_room_for(module: str, job: Job) -> None:
    """Call this before the import. The whole budget shrinks, so that the pieces in flight shrink with it."""
    if module in sys.modules:
        return
    left = job.budget.total - RESIDENT_BYTES[module]
    if left < LEAST_LEFT:
        raise LimitError(
            f"reading this input needs {module}, for which --memory leaves no room. "
            f"Raise --memory by {sum(RESIDENT_BYTES.values()) // MIB}M or more."
        )
    job.budget.total = left
