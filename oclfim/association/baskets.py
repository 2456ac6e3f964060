"""Read a small input whole: baskets to recommend for, or itemsets to count."""

from typing import Any

import numpy as np

from oclfim.core.labels import Labels
from oclfim.core.ragged import ItemLists
from oclfim.read import ReadOptions, read
from oclfim.runtime.job import Job


def read_whole(source: Any, how_to_read: ReadOptions, job: Job) -> tuple[ItemLists, Labels]:
    """Each transaction's items, with any repeats, and the labels that they stand for."""
    reading = read(source, how_to_read, job)
    parts = [ItemLists(batch.offsets.astype(np.int64), batch.codes.copy()) for batch in reading.batches]
    whole = ItemLists.joined(parts)
    codes, items = np.unique(whole.items, return_inverse=True)
    return ItemLists(whole.offsets, items.astype(np.uint32)), reading.labels(codes)
