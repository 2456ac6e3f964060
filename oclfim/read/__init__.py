"""Readers: from files and Python objects to batches of coded transactions.

Whatever needs pyarrow is imported where it is first used, as that takes longer than mining a small FIMI file.
"""

from oclfim.read.batch import Batch
from oclfim.read.facts import ID, Cases, Category, Condition, Equals, Key, Number
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.settings import ReadSettings
from oclfim.read.start import read
from oclfim.read.streams.paths import input_paths

__all__ = [
    "ID",
    "Batch",
    "Cases",
    "Category",
    "Condition",
    "Equals",
    "Key",
    "Number",
    "ReadOptions",
    "ReadSettings",
    "Reading",
    "input_paths",
    "read",
]
