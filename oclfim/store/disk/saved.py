"""Open a store that lies in shards, and check it."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import StoreError
from oclfim.core.labels import Labels, label_texts, unpack
from oclfim.core.monitor import Monitor
from oclfim.runtime.threads import merged
from oclfim.store.disk.folders import Layer, open_layers
from oclfim.store.disk.shard import Shard
from oclfim.store.pages import REBUILD, DiskChunk
from oclfim.store.store import Catalog, Store


@dataclass(frozen=True, eq=False)
class SavedStore(Store):
    chunks: Sequence[DiskChunk]
    layers: Sequence[Layer]

    def verify(self, monitor: Monitor) -> None:
        """Read everything, a thread per folder, and raise an error at the first mismatch."""
        for shard in itertools.chain(*self.layers):
            shard.verify_metadata()

        def check(folder: str) -> Iterator[None]:
            own = [chunk for chunk in self.chunks if chunk.file.folder == folder]
            slot = np.empty(max((chunk.nbytes for chunk in own), default=0), np.uint8)
            for chunk in own:
                chunk.load(None, slot)
                yield

        monitor.begin("verifying", len(self.chunks), " chunks")
        folders = {chunk.file.folder for chunk in self.chunks}
        with contextlib.closing(merged([check(folder) for folder in folders])) as checks:
            for _ in checks:
                monitor.advance()


@contextlib.contextmanager
def open_store(folders: Sequence[Path]) -> Iterator[SavedStore]:
    with contextlib.ExitStack() as closer:
        layers = open_layers(folders, closer)
        chunks = [
            chunk
            for layer in layers
            for stripe in itertools.zip_longest(*(shard.chunk_file().chunks for shard in layer))
            for chunk in filter(None, stripe)
        ]
        yield SavedStore(_catalog(", ".join(map(str, folders)), layers), chunks, layers)


def _catalog(name: str, layers: Sequence[Layer]) -> Catalog:
    """The last layer's manifest speaks for the whole store. Totals and labels are each layer's own."""
    about = layers[-1][0].manifest
    totals_so_far = itertools.accumulate(layer[0].new_items for layer in layers)
    for (shard, *_), items_so_far in zip(layers, totals_so_far, strict=True):
        if shard.manifest["items"] != items_so_far or any(len(pair) != 2 for pair in shard.manifest["longest"]):
            raise _at_odds(shard)
    counts, entries = np.zeros((2, about["items"]), np.int64)
    for layer in layers:
        items, own_counts, own_entries = layer[0].tables("totals/items", "totals/counts", "totals/entries")
        counts[items] += own_counts
        entries[items] += own_entries
    totals = {key: about[key] for key in ("layout", "transactions", "skipped", "distinct", "floor")}
    top_count = int(counts.max()) if len(counts) else about["top_count"]
    if counts.max(initial=0) > about["transactions"]:
        raise _at_odds(layers[-1][0])
    longest = [(size, number) for size, number in about["longest"]]
    labels = functools.partial(_labels, layers)
    return Catalog(name, **totals, top_count=top_count, longest=longest, counts=counts, entries=entries, labels=labels)


def _at_odds(shard: Shard) -> StoreError:
    return StoreError(f"{shard.path}: its manifest does not fit the store's data. {REBUILD}")


def _labels(layers: Sequence[Layer], items: Vector) -> Labels:
    integers = all(layer[0].manifest["labels"] == "integer" for layer in layers)
    labels, first = np.empty(len(items), np.int64 if integers else object), 0
    for shard, *_ in layers:
        is_own = (items >= first) & (items < shard.manifest["items"])
        own, first = items[is_own] - first, shard.manifest["items"]
        if shard.manifest["labels"] == "integer":
            numbers = shard.tables("labels/integers")[0][own]
            labels[is_own] = numbers if integers else label_texts(numbers)
        else:
            text, offsets = shard.tables("labels/text", "labels/offsets")
            labels[is_own] = unpack(text, offsets[own], offsets[own + 1])
    return labels
