"""Open a store of format version 1, which has no table of contents: each layer's shard 0 describes what it adds.

A layer's manifest names the builds that it extends or replaces, so exactly one committed layer is the latest.
"""

import collections
import itertools
import math
import os
import re
from collections.abc import Sequence

import numpy as np

from oclfim.core.errors import StoreError
from oclfim.core.json_shapes import COUNT, check_shape
from oclfim.read import ReadSettings
from oclfim.store.disk.contents import NO_KIN, Contents, Items, Layer
from oclfim.store.disk.folders import latest, missing_shard, shard_name
from oclfim.store.disk.history import Append
from oclfim.store.disk.labels import DATASETS, StoredLabels
from oclfim.store.disk.shard import ShardEntry, StoreFile, head_hash
from oclfim.store.groups.names import UNNAMED
from oclfim.store.groups.segments import SEGMENT
from oclfim.store.groups.store import Groups

FIRST_MANIFEST = {  # what shard 0 adds. All but `labels` and `top_count` describe the store up to its layer
    **dict.fromkeys(("transactions", "skipped", "items", "distinct", "floor", "top_count"), COUNT),
    "layout": str,
    "labels": tuple(DATASETS),
    "ignore_case": bool,
    "longest": [[COUNT]],
}
NUMBER = r"-?(?:inf|\d+\.?\d*(?:e[+-]?\d+)?)"
BIN = re.compile(rf"(.*)=\[({NUMBER}),({NUMBER})\)", re.DOTALL)


def contents_of(shards: Sequence[StoreFile]) -> Contents:
    """The table of contents that these shards would have. All their transactions are in the blank group."""
    files = _layers(shards)
    firsts, layers = [own[0] for own in files], [Layer(list(map(_entry, own))) for own in files]
    head, about = firsts[-1], firsts[-1].manifest
    items = _items(firsts)
    if items.counts.max(initial=0) > about["transactions"] or any(len(pair) != 2 for pair in about["longest"]):
        raise head.at_odds()
    longest = [(size, number) for size, number in about["longest"]]
    per_chunk = [(append, size) for append, layer in enumerate(layers) for size in layer.chunk_sizes]
    size = min(max(longest, default=[0])[0], np.iinfo(np.uint32).max)
    segments = np.array([(chunk, 0, *own, size) for chunk, own in enumerate(per_chunk)], SEGMENT)
    skipped = np.diff([first.manifest["skipped"] for first in firsts], prepend=0).tolist()
    history = [Append(skipped=own, labels=first.manifest["labels"]) for first, own in zip(firsts, skipped, strict=True)]
    edges = edges_of(items.labels) if about["layout"] == "categorical" else {}
    return Contents(
        build=head.build,
        version=1,
        replaces=head.earlier,
        layers=layers,
        items=items,
        groups=Groups([UNNAMED], segments, np.array([about["skipped"]])),
        history=history.copy,
        settings=ReadSettings(layout=about["layout"], ignore_case=about["ignore_case"], edges=edges),
        knows_settings=False,
        dropped=max(0, about["distinct"] - about["items"]),
        top_count=int(items.counts.max()) if len(items.counts) else about["top_count"],
        longest=longest,
        **{name: about[name] for name in ("transactions", "skipped", "floor")},
    )


def edges_of(labels: StoredLabels) -> dict[str, tuple[float, ...]]:
    """The bin edges were not recorded, but labels such as `age=[18,65)` tell those of every bin that is not empty.

    A column without an infinite end may have held such text itself, and is left alone.
    """
    ends: dict[str, set[float]] = collections.defaultdict(set)
    if labels.offsets is not None and b"inf" in labels.values.tobytes():
        for found in filter(None, map(BIN.fullmatch, itertools.chain.from_iterable(labels.pieces()))):
            ends[found[1]].update(map(float, found.group(2, 3)))
    edges = {column: tuple(sorted(filter(math.isfinite, own))) for column, own in ends.items()}
    return {column: own for column, own in edges.items() if 0 < len(own) < len(ends[column])}


def _layers(shards: Sequence[StoreFile]) -> list[list[StoreFile]]:
    """The build and then its appends, each with its shards by number."""
    known: dict[tuple[str, int], StoreFile] = {}
    for shard in shards:
        with shard.reading():
            check_shape(shard.manifest, {"shard": COUNT}, "manifest")
            check_shape(shard.manifest, {} if shard.manifest["shard"] else FIRST_MANIFEST, "manifest")
        if (twin := known.setdefault((shard.build, shard.manifest["shard"]), shard)) is not shard:
            raise StoreError(f"{shard.path} and {twin.path} are the same shard. Leave one of them out.")
    head = latest([shard for shard in shards if shard.manifest["shard"] == 0] or shards[:1])
    builds, count = [*head.manifest["extends"], head.build], head.manifest["shards"]
    for build in builds:
        for number in range(count):
            if (build, number) not in known:
                raise missing_shard(head.path.parent, count, shard_name(build, number))
    return [[known[build, number] for number in range(count)] for build in builds]


def _entry(shard: StoreFile) -> ShardEntry:
    size = os.fstat(shard.file.fileno()).st_size
    return ShardEntry(shard.path.name, size, head_hash(shard.file), *shard.tables("directory", "page_hashes"))


def _items(firsts: Sequence[StoreFile]) -> Items:
    """Items are numbered through the labels of all layers, and each layer has its own totals."""
    labels, totals, items = [], [], 0
    for first in firsts:
        names = DATASETS[first.manifest["labels"]]
        present, counts, entries, *own = first.tables("totals/items", "totals/counts", "totals/entries", *names)
        labels.append(StoredLabels(*own))
        totals.append((present, counts, entries))
        items += len(labels[-1])
        if first.manifest["items"] != items:
            raise first.at_odds()
    sums = np.zeros((2, items), np.int64)
    for present, counts, entries in totals:
        sums[:, present] += np.stack((counts, entries))
    return Items(np.arange(items), sums[0], sums[1], StoredLabels.joined(labels), NO_KIN)
