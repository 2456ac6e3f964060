"""Readers: from files and Python objects to batches of coded transactions.

Whatever needs pyarrow is imported where it is first used, as that takes longer than mining a small FIMI file.
"""

from typing import Any

from oclfim.read.batch import Batch
from oclfim.read.files import as_files, check_present, read_files
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.runtime.job import Job

__all__ = ["Batch", "ReadOptions", "Reading", "read"]


def read(source: Any, options: ReadOptions, job: Job) -> Reading:
    """Start to read a path, a binary file, a list of those, or transactions held in Python."""
    if files := as_files(source):
        check_present(files)
        reading = read_files(files, options, job)
    else:
        from oclfim.read.objects import read_object

        reading = read_object(source, options, job)
    if options.weights is not None:
        from oclfim.read.weights import weighted

        reading.batches = weighted(reading.batches, reading, options.weights, job)
    return reading
