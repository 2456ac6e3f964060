"""Readers: from files and Python objects to batches of coded transactions."""

import gzip
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from oclfim.job import Job
from oclfim.options import option
from oclfim.read.batch import Batch, Reading
from oclfim.read.fimi import FimiReader
from oclfim.read.lists import read_lists
from oclfim.read.vocabulary import Vocabulary

__all__ = ["Batch", "ReadOptions", "Reading", "read"]


@dataclass(frozen=True)
class ReadOptions:
    """How the input is read."""

    keep_empty: bool = option(False, "count blank lines as transactions with no items")


def read(source: Any, options: ReadOptions, job: Job) -> Reading:
    """Start to read a path, a list of `os.PathLike` paths, or transactions held in Python."""
    paths = [source] if isinstance(source, str | os.PathLike) else source
    if not (isinstance(paths, list | tuple) and paths and all(isinstance(path, str | os.PathLike) for path in paths)):
        return read_lists(source)
    vocabulary = Vocabulary(job)
    reading = Reading(", ".join(map(os.fspath, paths)), "fimi", vocabulary.labels)
    reader = FimiReader(job, vocabulary, reading, options.keep_empty)

    def batches() -> Iterator[Batch]:
        for name in map(os.fspath, paths):
            job.monitor.begin("reading", None if name == "-" else os.path.getsize(name), "B")
            with sys.stdin.buffer if name == "-" else open(name, "rb") as file:
                yield from reader.batches(gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file, name)

    reading.batches = batches()
    return reading
