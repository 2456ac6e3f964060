"""Batches that must wait until more of the input has been seen."""

import pickle
from collections.abc import Iterator, Sequence

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.read.batch import Batch
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool


class WaitingBatches:
    """In memory while the budget can spare it, and else in a temporary file. They can be walked once."""

    def __init__(self, job: Job) -> None:
        self._spool = Spool(job.scratch, job.budget)

    def append(self, batch: Batch, *beside: Vector) -> None:
        rest = pickle.dumps((batch.limit, batch.weights, batch.facts))  # keys may be any objects
        self._spool.append(batch.offsets, batch.codes, np.frombuffer(rest, np.uint8), *beside)

    def beside(self) -> Iterator[Sequence[Vector]]:
        """The arrays beside each batch, which goes on waiting."""
        return (record[3:] for record in self._spool.records())

    def __iter__(self) -> Iterator[tuple[Batch, Sequence[Vector]]]:
        for offsets, codes, rest, *beside in self._spool.records(last_time=True):
            yield Batch(offsets, codes, *pickle.loads(rest.data)), beside
