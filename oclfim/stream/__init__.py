"""The pipeline: reader threads, the ring of mapped buffers, and the queues of every device."""

from oclfim.stream.feed import Driver, Feed, Turn, miscount

__all__ = ["Driver", "Feed", "Turn", "miscount"]
