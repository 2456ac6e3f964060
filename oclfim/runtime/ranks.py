"""The processes that share a job: one, or with --mpi several, each with its own part of the transactions.

Every rank runs the same search, and counts are summed at the end of each pass. So every method here must be called
by all ranks, in the same order, and whatever shapes a pass must be agreed on first.
"""

import atexit
import contextlib
import functools
import sys
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import Error, UsageError
from oclfim.core.options import option
from oclfim.core.records import record

SUMMED_AT_ONCE = 1 << 20  # values; MPI takes a buffer of the same size
FAILING_TOGETHER = 2  # seconds that a failed rank waits for the others to fail too
Value = TypeVar("Value")


@record
class Cluster:
    """Several machines."""

    mpi: bool = option(False, "share the job among the ranks of mpiexec; {rank} in a path names each one's own part")


@record
class Ranks:
    comm: Any = None  # of mpi4py
    own: int = 0
    size: int = 1
    on_this_node: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the rank that writes the output."""
        return self.own == 0

    def all(self, value: Value) -> list[Value]:
        """Every rank's value, by rank."""
        return self.comm.allgather(value) if self.comm else [value]

    def of(self, rank: int, value: Value) -> Value:
        """That rank's value."""
        return self.comm.bcast(value, rank) if self.comm else value

    def deal(self, values: Sequence[Value] | None) -> Value:
        """This rank's one of the first rank's values."""
        return self.comm.scatter(values)

    def swap(self, values: Sequence[Value]) -> list[Value]:
        """Send a value to each rank, and return those sent here."""
        return self.comm.alltoall(values)

    def sum(self, values: Vector, only_on: int | None = None) -> Vector:
        """Add the other ranks' values to these, in place: on every rank, or `only_on` one."""
        for at in range(0, len(values), SUMMED_AT_ONCE) if self.comm else ():
            some = values[at : at + SUMMED_AT_ONCE]
            if only_on is None:
                self.comm.Allreduce(_library().IN_PLACE, some)
            elif only_on == self.own:
                self.comm.Reduce(_library().IN_PLACE, some, root=only_on)
            else:
                self.comm.Reduce(some, None, root=only_on)
        return values

    def sum_before(self, values: Vector) -> Vector:
        """The sum of the lower ranks' values, which is where this rank's part of a shared table starts."""
        total = np.zeros_like(values)
        if self.comm:
            self.comm.Scan(np.ascontiguousarray(values), total)
            total -= values
        return total

    def pooled(self, values: Iterable[Value]) -> Iterator[Value]:
        """What all ranks yield, in the same order on each."""
        own = iter(values)
        while some := [value for value in self.all(next(own, None)) if value is not None]:
            yield from some


ALONE = Ranks()


@contextlib.contextmanager
def open_ranks(cluster: Cluster) -> Iterator[Ranks]:
    """An error that every rank meets is raised on each. Any other ends them all, as the rest would wait for ever."""
    if not cluster.mpi:
        yield ALONE
        return
    mpi = _library()
    world = mpi.COMM_WORLD
    own, failures, node = comms = world.Dup(), world.Dup(), world.Split_type(mpi.COMM_TYPE_SHARED)
    try:
        yield Ranks(own, own.rank, own.size, node.size)
    except BaseException as error:
        if not _all_arrive(failures.Ibarrier()):
            expected = isinstance(error, Error | OSError | MemoryError | KeyboardInterrupt)
            text = (
                f"oclfim: rank {own.rank}: {str(error) or type(error).__name__}" if expected else traceback.format_exc()
            )
            print(text, file=sys.stderr, flush=True)
            world.Abort(getattr(error, "exit_status", 1))
        raise
    finally:
        for comm in comms:
            comm.Free()


def _all_arrive(barrier: Any) -> bool:
    deadline = time.monotonic() + FAILING_TOGETHER
    while not (arrived := barrier.Test()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return arrived


@functools.cache
def _library() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise UsageError(
            f"--mpi needs mpi4py and an MPI library: {str(error).splitlines()[0]}. Install Open MPI or MPICH, and "
            'then `pip install ".[mpi]"` in a copy of oclfim.'
        ) from None

    @atexit.register
    def finalize() -> None:  # the command line skips the part of Python's exit in which mpi4py does this
        if not MPI.Is_finalized():
            MPI.Finalize()

    return MPI
