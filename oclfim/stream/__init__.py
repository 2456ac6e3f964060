"""The pipeline: reader threads, the ring of mapped buffers, and the queues of every device."""

from oclfim.stream.feed import Adder, Driver, Feed, OutOfTime, Turn, miscount

__all__ = ["Adder", "Driver", "Feed", "OutOfTime", "Turn", "miscount"]
