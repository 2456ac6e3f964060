"""The files that an input names: itself, those in a folder, or those that match a glob."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import field
from typing import Any

from oclfim.core.errors import InputError
from oclfim.core.records import record
from oclfim.runtime.files import STORE_FILE

PACKED = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip")
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # the folder of the rows that have no value
# Folders that hold more than their table, so that reading every file would count old versions of rows.
TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


@record
class File:
    """A file to read. Folders named `column=value`, as Hive writes them, give it columns of one value each."""

    source: Any  # a path, `-` or a file object
    partitions: dict[str, str] = field(default_factory=dict)
    below_root: tuple[str, ...] = ()  # those of the partitions that lie within the folder or glob that was named


def as_files(source: Any) -> Sequence[Any]:
    """The paths and file objects that `source` names. It names none if it holds transactions itself."""
    files = source if isinstance(source, list | tuple) else [source]
    return files if all(map(_is_file, files)) else ()


def _is_file(source: Any) -> bool:
    """A frame has its columns as attributes, and one may be called `read`."""
    return isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))


def find_files(named: Sequence[Any]) -> list[File]:
    """Every path is checked here, before the first is read, which may take long."""
    return [file for source in named for file in _files_of(source, is_alone=len(named) == 1)]


def input_paths(source: Any) -> list[str]:
    """The paths that reading `source` opens, in order. One that does not exist stays as it is."""
    paths = []
    for named in as_files(source):
        if isinstance(named, str | os.PathLike):
            is_one = named == "-" or not (os.path.isdir(named) or _matches(os.fsdecode(named)))
            paths += [os.fsdecode(named)] if is_one else [file.source for file in _files_of(named, is_alone=True)]
    return paths


def suffix_of(name: str) -> str:
    """In lower case, and from before that of any compression."""
    stem, suffix = os.path.splitext(name.lower())
    return os.path.splitext(stem)[1] if suffix in PACKED else suffix


def _files_of(source: Any, is_alone: bool) -> list[File]:
    if not isinstance(source, str | os.PathLike) or source == "-":
        return [File(source)]
    path = os.fsdecode(source)
    if os.path.isdir(path):
        root, paths = path, list(_walk(path))
    elif os.path.exists(path):
        return [File(source, _partitions(os.path.abspath(path)))]
    elif matches := _matches(path):
        root = os.path.dirname(path[: min(path.index(mark) for mark in "*?[" if mark in path)])
        matches = [match for match in matches if not _is_hidden(os.path.basename(match)) or "/_" in "/" + path]
        paths = list(
            dict.fromkeys(file for match in matches for file in (_walk(match) if os.path.isdir(match) else [match]))
        )
    else:
        raise _absent(path, isinstance(source, str), is_alone)
    if not paths:
        raise InputError(f"{path}: there are no files in it, other than those whose names start with . or _.")
    if os.path.isdir(path):
        _refuse_mixture(path, paths)
    return [
        File(file, _partitions(os.path.abspath(file)), tuple(_partitions(os.path.relpath(file, root or "."))))
        for file in paths
    ]


def _matches(pattern: str) -> list[str]:
    is_glob = glob.has_magic(pattern) and "\0" not in pattern and not os.path.exists(pattern)
    return sorted(glob.glob(pattern, recursive=True)) if is_glob else []


def _is_hidden(name: str) -> bool:
    """As Spark and Arrow have it: `_SUCCESS` and `.part-0.crc` hold no rows. `~$sales.xlsx` is Excel's lock."""
    return name.startswith((".", "_", "~$")) and "=" not in name


def _walk(folder: str) -> Iterator[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"{folder}: cannot list it: {error.strerror}. Check its permissions.") from None
    for log in TABLE_LOGS.keys() & names:
        raise InputError(
            f"{folder}: this is a {TABLE_LOGS[log]} table, whose files may hold deleted rows. "
            "Export it as Parquet, or pass its Arrow dataset in Python."
        )
    if any(map(STORE_FILE.fullmatch, names)):
        raise InputError(f"{folder}: this folder holds a store. Pass it to --store.")
    for path in (os.path.join(folder, name) for name in names if not _is_hidden(name)):
        if not os.path.isdir(path):
            yield path
        elif os.path.commonpath([real := os.path.realpath(path), os.path.realpath(folder)]) != real:  # else a loop
            yield from _walk(path)


def _refuse_mixture(folder: str, paths: list[str]) -> None:
    """A README or an earlier result among the data would be read as transactions."""
    kinds = {"" if suffix_of(path)[1:].isdigit() else suffix_of(path): path for path in paths}
    if len(kinds) > 1:
        shown = ", ".join(os.path.relpath(path, folder) for path in list(kinds.values())[:4])
        raise InputError(
            f"{folder}: the folder holds files of several kinds, such as {shown}. "
            f"Name those to read with a quoted glob, as in '{os.path.join(folder, '**', '*.EXTENSION')}'."
        )


def _partitions(path: str) -> dict[str, str]:
    if "=" not in path:
        return {}
    from urllib.parse import unquote  # which would add to every start

    parts = (unquote(name).partition("=") for name in os.path.dirname(path).split(os.sep) if "=" in name)
    return {column: "" if value == NO_PARTITION else value for column, _, value in parts if column}


def _absent(path: str, may_be_basket: bool, is_alone: bool) -> InputError:
    if "*" in path:
        return InputError(f"{path[:200]}: no file matches this pattern. Check the path.")
    is_path = os.sep in path or (not any(mark in path for mark in " ,;|\t") and ("." in path or is_alone))
    split = (
        " If these strings are transactions, split each first: [line.split(',') for line in lines]."
        " If they are the items of one transaction, put them in a list of lists: [[...]]."
    )
    return InputError(
        f"{path[:200]}: there is no such file. Check the path.{split if may_be_basket and not is_path else ''}"
    )
