"""Read an input to its end without mining it, and show what was read as plain Python."""

import itertools
from dataclasses import dataclass

import numpy as np

from oclfim.core.options import pick
from oclfim.read import ReadOptions, ReadSettings, read
from oclfim.runtime.job import Resources, open_job


@dataclass
class Read:
    baskets: list[set]
    weights: list[int]
    facts: dict[str, list]
    settings: ReadSettings
    notes: str


def read_all(source, facts=None, like=None, cases=None, **options):
    baskets, weights, found = [], [], {name: [] for name in facts or {}}
    with open_job(pick(Resources, options)) as job:
        reading = read(source, pick(ReadOptions, options), job, facts, like, cases)
        for batch in list(reading.batches):
            labels = reading.labels(batch.codes.astype(np.int64)).tolist()
            baskets += [set(labels[first:end]) for first, end in itertools.pairwise(batch.offsets.tolist())]
            weights += [] if batch.weights is None else batch.weights.tolist()
            for name, values in batch.facts.items():
                texts = reading.categories.get(name)
                found[name] += values.tolist() if texts is None else [texts[value] for value in values]
        return Read(baskets, weights, found, reading.settings, "\n".join(job.notes))


def saved(folder, content, name="input.txt"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
