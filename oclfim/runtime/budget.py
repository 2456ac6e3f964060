"""One budget of bytes, from which every stage leases what it keeps.

    total   | pieces in flight: half       | leases: labels, batches, chunks, levels, results ...      | free |

A stage that streams works on pieces of `Job.block_bytes` or `Job.work_bytes`, which are paid for at the start.
Whatever outlives a piece holds a `Lease`, and grows it *before* it allocates:

    lease.try_hold(n)       for data that can spill or stream. It is granted only if as much again stays free,
                            so that what comes later still finds room.
    lease.hold(n, ...)      for data that must fit. It may take all that is free, and is otherwise refused.
"""

import threading
from typing import Self

from oclfim.core.errors import LimitError
from oclfim.core.sizes import MIB, format_size

PIECES_SHARE = 2  # one part in so many is for the pieces in flight


class Budget:
    """The bytes that a job may hold on the host, or on each device. `option` is the flag that sets them."""

    def __init__(self, total: int, option: str = "--memory") -> None:
        self.total, self.option = total, option
        self._leased = 0
        self._lock = threading.RLock()  # a lease may be collected while its thread holds the lock

    @property
    def pieces(self) -> int:
        """The bytes for the pieces in flight."""
        return self.total // PIECES_SHARE

    @property
    def free(self) -> int:
        return self.total - self.pieces - self._leased

    @property
    def spare(self) -> int:
        """The most that `try_hold` would now grant a new lease."""
        return max(0, self.free // 2)

    def lease(self) -> "Lease":
        """An empty lease. It ends when it is released, when its `with` block ends, or when nothing refers to it."""
        return Lease(self)

    def refusal(self, what: str, nbytes: int, room: int, remedy: str = "") -> LimitError:
        """The error for `what`, which needs at least `nbytes` and has `room`. `remedy` offers other ways out."""
        more = max(PIECES_SHARE * (nbytes - room), self.total) // MIB + 1  # what is refused may still be growing
        return LimitError(
            f"{what} would take at least {format_size(nbytes)}, and {self.option} leaves {format_size(max(0, room))}. "
            f"Raise {self.option} by {more:,}M or more{f'; or {remedy}' if remedy else ''}."
        )


class Lease:
    """Bytes of a budget that one owner holds."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self.nbytes = budget, 0

    @property
    def room(self) -> int:
        """The most that `hold` would now grant."""
        return self._budget.free + self.nbytes

    def try_hold(self, nbytes: int) -> bool:
        """Hold so many bytes in all, if that leaves as many free. Otherwise nothing changes."""
        with self._budget._lock:
            if nbytes > self.nbytes and 2 * nbytes > self.room:
                return False
            self._resize(nbytes)
            return True

    def try_add(self, nbytes: int) -> bool:
        return self.try_hold(self.nbytes + nbytes)

    def hold(self, nbytes: int, what: str, remedy: str = "") -> Self:
        """Hold so many bytes in all, or raise a `LimitError`; see `Budget.refusal`."""
        with self._budget._lock:
            if nbytes > max(self.nbytes, self.room):
                raise self._budget.refusal(what, nbytes, self.room, remedy)
            self._resize(nbytes)
            return self

    def add(self, nbytes: int, what: str, remedy: str = "") -> None:
        self.hold(self.nbytes + nbytes, what, remedy)

    def release(self) -> None:
        with self._budget._lock:
            self._resize(0)

    def _resize(self, nbytes: int) -> None:
        self._budget._leased += int(nbytes) - self.nbytes
        self.nbytes = int(nbytes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __del__(self) -> None:
        self.release()
