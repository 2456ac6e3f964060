"""The pipeline: reader threads, the ring of mapped buffers, and the queues of every device."""

from oclfim.stream.feed import Driver, Feed, Turn

__all__ = ["Driver", "Feed", "Turn"]
