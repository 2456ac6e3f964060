"""A store's table of contents: all that there is to know of it, but for the chunks themselves.

Every change writes a new one, which names the shards that stay and those that it adds. See docs/store.md.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.json_shapes import COUNT, check_shape
from oclfim.core.labels import pack, unpack
from oclfim.core.records import record
from oclfim.read import ReadSettings
from oclfim.store.disk.history import Append, decode, encode
from oclfim.store.disk.labels import DATASETS, StoredLabels
from oclfim.store.disk.shard import ShardEntry, StoreFile
from oclfim.store.groups.segments import SEGMENT
from oclfim.store.groups.store import Groups

SHARD = np.dtype([(name, "<u8") for name in ("nbytes", "head_hash", "chunks", "pages")])
TOTALS = ("transactions", "skipped", "dropped", "floor", "top_count")
MANIFEST = {
    **dict.fromkeys(TOTALS, COUNT),
    "longest": [[COUNT]],
    "labels": tuple(DATASETS),
    "settings": dict,
    "knows_settings": bool,
    "layers": [{"files": [str], "first": COUNT}],
}
TABLES = ("shards", "directory", "page_hashes", "items/numbers", "items/counts", "items/entries", "items/kin")
GROUP_TABLES = ("groups/text", "groups/offsets", "groups/skipped", "segments", "appends")
NO_KIN = np.empty((0, 2), np.int64)
Value = TypeVar("Value")


@record
class Layer:
    """Chunks that were written together, and are removed together: a shard for each folder."""

    shards: Sequence[ShardEntry]
    first: int = 0  # the shard that has chunk 0. It rotates, so that small layers do not all fall on one disk

    @property
    def chunk_sizes(self) -> list[int]:
        """The transactions of each chunk."""
        return self.in_order([shard.directory["transactions"].tolist() for shard in self.shards])

    def in_order(self, per_shard: Sequence[Sequence[Value]]) -> list[Value]:
        """From something for each chunk of each shard, the same by chunk. The shards take turns."""
        turns = itertools.zip_longest(*per_shard[self.first :], *per_shard[: self.first])
        return [value for turn in turns for value in turn if value is not None]


@record
class Items:
    """The items that occur. Once groups have been dropped, their numbers in the chunks have gaps."""

    numbers: Vector  # rising
    counts: Vector
    entries: Vector
    labels: StoredLabels
    kin: Vector  # [pairs, 2]: the numbers of an item and of an ancestor of it, where several levels were read

    def kin_among(self, items: Vector) -> Vector:
        """See `Catalog.kin`."""
        places = np.full(len(self.numbers), -1)
        places[items] = np.arange(len(items))
        pairs = places[np.searchsorted(self.numbers, self.kin)]
        return pairs[(pairs >= 0).all(axis=1)]

    def spread(self, totals: Vector, size: int = 0) -> Vector:
        """Totals per item, indexed by the chunks' numbers instead, with room for at least `size` of those."""
        spread = np.zeros(max(size, int(self.numbers.max(initial=-1)) + 1), np.int64)
        spread[self.numbers] = totals
        return spread


@record
class Contents:
    build: str
    version: int
    replaces: Sequence[str]  # builds whose files are leftovers, unless `layers` names them
    layers: Sequence[Layer]  # at least one, so that every folder has a shard
    items: Items
    groups: Groups
    history: Callable[[], list[Append]]  # parsed on demand, as a run does not need it
    settings: ReadSettings
    knows_settings: bool  # version 1 recorded only the layout and the letter case
    transactions: int
    skipped: int
    dropped: int  # items below the floor
    floor: int
    top_count: int
    longest: Sequence[tuple[int, int]]

    @property
    def shards(self) -> list[ShardEntry]:
        return [shard for layer in self.layers for shard in layer.shards]

    def manifest(self) -> dict[str, Any]:
        return {
            "build": self.build,
            "shards": len(self.layers[0].shards),
            "replaces": self.replaces,
            "layers": [{"files": [shard.name for shard in own.shards], "first": own.first} for own in self.layers],
            "labels": self.items.labels.kind,
            "settings": self.settings.to_json(),
            **{name: getattr(self, name) for name in (*TOTALS, "longest", "knows_settings")},
        }

    def tables(self) -> dict[str, Vector]:
        shards, items, groups = self.shards, self.items, self.groups
        arrays = (
            np.array([(own.nbytes, own.head_hash, len(own.directory), len(own.page_hashes)) for own in shards], SHARD),
            np.concatenate([shard.directory for shard in shards]),
            np.concatenate([shard.page_hashes for shard in shards]),
            items.numbers.astype(np.uint32),
            items.counts,
            items.entries,
            items.kin.astype(np.uint32),
            *pack(groups.names),
            groups.skipped,
            groups.segments,
            encode(self.history()),
        )
        return dict(zip((*TABLES, *GROUP_TABLES), arrays, strict=True)) | items.labels.datasets


def read_contents(file: StoreFile) -> Contents:
    about = file.manifest
    with file.reading():
        check_shape(about, MANIFEST, "manifest")
        shards, directory, hashes, numbers, counts, entries, kin, text, offsets, skipped, segments, appends, *labels = (
            file.tables(*TABLES, *GROUP_TABLES, *DATASETS[about["labels"]])
        )
        names = [name for layer in about["layers"] for name in layer["files"]]
        directories = np.split(directory, offsets_of(shards["chunks"])[1:-1])
        page_hashes = np.split(hashes, offsets_of(shards["pages"])[1:-1])
        columns = names, shards["nbytes"].tolist(), shards["head_hash"].tolist(), directories, page_hashes
        listed = iter([ShardEntry(*fields) for fields in zip(*columns, strict=True)])
        layers = [Layer(list(itertools.islice(listed, len(own["files"]))), own["first"]) for own in about["layers"]]
        contents = Contents(
            build=file.build,
            version=file.version,
            replaces=about["replaces"],
            layers=layers,
            items=Items(numbers.astype(np.int64), counts, entries, StoredLabels(*labels), kin.astype(np.int64)),
            groups=Groups(unpack(text, offsets[:-1], offsets[1:]).tolist(), segments.astype(SEGMENT), skipped),
            history=functools.cache(file.reading()(lambda: decode(appends))),
            settings=ReadSettings.from_json(about["settings"]),
            knows_settings=about["knows_settings"],
            longest=[(size, number) for size, number in about["longest"]],
            **{name: about[name] for name in TOTALS},
        )
    weights = directory["transactions"].astype(np.int64) << directory["shift"]
    has_whole_layers = all(len(layer.shards) == about["shards"] > layer.first for layer in layers)
    if not has_whole_layers or weights.sum() != contents.transactions or len(contents.items.labels) != len(numbers):
        raise file.at_odds()
    sizes = [size for layer in layers for size in layer.chunk_sizes]
    if np.bincount(segments["chunk"], segments["transactions"]).tolist() != sizes:
        raise file.at_odds()
    return contents
