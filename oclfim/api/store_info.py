"""The description of a saved store that `oclfim.info` returns."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oclfim.core.monitor import Profile
from oclfim.core.sizes import format_size
from oclfim.results.summary import plural
from oclfim.store.disk.folders import CONTENTS
from oclfim.store.disk.saved import SavedStore
from oclfim.store.groups.names import UNNAMED, listed

NOT_IN_JSON = ("notes", "profile", "removed")


@dataclass(frozen=True)
class AppendInfo:
    """The build, or an append, as far as its transactions are still in the store."""

    time: str  # ISO 8601, in UTC. Like `inputs`, it is empty for what format version 1 wrote
    inputs: tuple[str, ...]  # the files' names, without their folders
    transactions: int
    group: str | None  # that they all went to, or None
    group_by: str | None

    def __str__(self) -> str:
        goal = f" by {self.group_by}" if self.group_by else f" to {self.group!r}" if self.group else ""
        source = f" from {listed(self.inputs)} on {self.time}" if self.time else ""
        return f"{plural(self.transactions, 'transaction')}{goal}{source}"


@dataclass(frozen=True)
class StoreInfo:
    """A description of a saved store. As text, it is what `oclfim info` prints."""

    format_version: int
    build: str
    layout: str
    transactions: int
    skipped: int  # blank rows
    items: int  # that the store holds
    dropped_items: int
    min_count: int  # the lowest threshold that it can answer
    chunks: int
    appends: int
    groups: dict[str, int]  # each group's transactions; empty if no transaction was given a group
    history: tuple[AppendInfo, ...]
    settings: Mapping[str, Any]  # how its inputs are read
    files: dict[str, int]  # each file's size in bytes
    verified: bool
    removed: tuple[str, ...] = ()  # the groups that `drop` has just removed
    notes: tuple[str, ...] = ()
    profile: Profile = field(default_factory=Profile, repr=False, compare=False)

    @property
    def nbytes(self) -> int:
        return sum(self.files.values())

    def to_json(self) -> dict[str, Any]:
        """Plain lists, dicts and scalars, for `json.dumps`."""
        plain = {name: value for name, value in vars(self).items() if name not in NOT_IN_JSON}
        groups = [{"group": name, "transactions": transactions} for name, transactions in self.groups.items()]
        return plain | {"groups": groups, "history": list(map(dataclasses.asdict, self.history))}

    def __str__(self) -> str:
        numbers = ("transactions", "items", "dropped_items", "min_count", "chunks", "appends")
        edges = self.settings["edges"].items()
        lines = [
            ("format version", str(self.format_version)),
            ("build", self.build),
            ("read as", self.layout),
            *(("bins", f"{column}={','.join(map(str, cuts))}") for column, cuts in edges),
            *((name.replace("_", " "), str(getattr(self, name))) for name in numbers),
            *(("group", f"{name!r}: {plural(size, 'transaction')}") for name, size in self.groups.items()),
            *(("added", str(append)) for append in self.history),
            *(
                ("contents" if path.endswith(CONTENTS) else "shard", f"{path} ({format_size(size)})")
                for path, size in self.files.items()
            ),
            *([("verified", "every hash matches")] if self.verified else []),
        ]
        return "\n".join(f"{name:<16}{value}" for name, value in lines)


def describe(saved: SavedStore, verified: bool) -> StoreInfo:
    catalog, contents, names = saved.catalog, saved.contents, saved.groups.names
    history = contents.history()
    per_append = np.zeros(len(history), np.int64)
    np.add.at(per_append, saved.groups.segments["append"], saved.segment_transactions())
    appends = tuple(
        AppendInfo(own.time, tuple(own.inputs), size, None if own.group_by else own.group, own.group_by or None)
        for own, size in zip(history, per_append.tolist(), strict=True)
    )
    has_groups = any(own.group != UNNAMED for own in appends)
    return StoreInfo(
        format_version=contents.version,
        build=contents.build,
        layout=catalog.layout,
        transactions=catalog.transactions,
        skipped=catalog.skipped,
        items=len(catalog.counts),
        dropped_items=contents.dropped,
        min_count=catalog.floor,
        chunks=len(saved.chunks),
        appends=max(0, len(history) - 1),
        groups=dict(zip(names, saved.group_transactions.tolist(), strict=True)) if has_groups else {},
        history=appends,
        settings=contents.settings.to_json(),
        files={str(path): size for path, size in saved.sizes.items()},
        verified=verified,
    )
