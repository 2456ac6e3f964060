"""Where itemsets came from, so that the counts which they lack can be taken later."""

import os
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Origin:
    """Either `source` or `store` is set. Paths are absolute."""

    source: Any  # a list of paths, or transactions held in Python
    store: list[str] | None
    how_to_read: dict[str, Any]
    stamps: list[list[int]]  # of the source's files
    digest: int  # of the number of transactions and the counts of the frequent items


def paths_of(source: Any) -> list[str]:
    """The files that a source names; none if it is transactions held in Python."""
    several = source if isinstance(source, list | tuple) else [source]
    return list(map(os.fspath, several)) if all(isinstance(path, str | os.PathLike) for path in several) else []


def stamp(path: str) -> list[int]:
    status = os.stat(path)
    return [status.st_size, status.st_mtime_ns]
