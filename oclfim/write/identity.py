"""A hash of a search's question and of its data, by which a resumed run knows that it is the same job."""

import importlib.metadata
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xxhash

from oclfim.core.arrays import run_sums
from oclfim.core.sizes import MIB
from oclfim.core.subsets import item_keys, scrambled
from oclfim.results.origin import stamp
from oclfim.search import Miner
from oclfim.store.subset import transactions

SHARD = ".h5"  # a store's files are never changed, and may be too large to read once more


def identity_of(miner: Miner, inputs: Sequence[str], how_to_read: Mapping[str, Any] | None, about: object) -> str:
    """Devices and memory may change between runs. `about` is whatever else must not.

    Files, and `how_to_read` them, stand for their data. Without that, the transactions themselves are gone through.
    """
    catalog, version = miner.store.catalog, importlib.metadata.version("oclfim")
    question = version, miner.query, miner.min_count, about, catalog.transactions, miner.labels.tolist()
    digest = xxhash.xxh3_128(ascii(question).encode())
    digest.update(catalog.counts[miner.items].tobytes())
    digest.update(ascii(_of_transactions(miner) if how_to_read is None else sorted(how_to_read.items())).encode())
    for path in filter(os.path.isfile, inputs):
        digest.update(repr(stamp(path)).encode())
        if not path.endswith(SHARD):  # an edit may keep a file's size and its time
            with open(path, "rb") as file:
                while piece := file.read(MIB):
                    digest.update(piece)
    return digest.hexdigest()


def _of_transactions(miner: Miner) -> int:
    """A sum over the transactions, so that neither their order nor the way in which they are stored changes it."""
    keys = np.zeros(len(miner.store.catalog.counts), np.int64)
    keys[miner.items] = item_keys(len(miner.items)).view(np.int64)
    total = 0
    for batch in transactions(miner.store):
        # Unless it is scrambled, the total follows from the items' counts.
        hashes = scrambled(run_sums(keys[batch.items], batch.offsets).view(np.uint64))
        total += int((hashes if batch.weights is None else hashes * batch.weights.astype(np.uint64)).sum())
    return total % (1 << 64)
