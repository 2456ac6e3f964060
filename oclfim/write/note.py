"""What a Parquet file or a workbook keeps beside its rows, as JSON."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from oclfim.core.json_shapes import COUNT, check_shape
from oclfim.results.origin import Origin
from oclfim.results.summary import Summary

NOTE_KEY = "oclfim"  # of a Parquet file's metadata, and the name of a workbook's hidden sheet
READ_FROM_FILES = ("weights", "item_info")  # the ways of reading that name a file
TOTALS = ("items", "skipped", "min_count", "itemsets")
SUMMARY = {"layout": str, "transactions": COUNT[1:]} | dict.fromkeys(TOTALS, COUNT)
NUMBERS = {"transactions": COUNT[1:], "tests": range(1 << 4000), "rows": COUNT}


@dataclass
class Note:
    """Paths are absolute here, and relative to the file in its JSON, so that they do not tell who wrote it."""

    transactions: int | None = None
    tests: int | None = None  # of rules
    groups: dict[str, dict[str, int]] = field(default_factory=dict)  # those two, for each group
    rows: int | None = None  # as they were written; another program may have dropped some
    summary: Summary | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # with which the input was read
    complete: bool = False
    origin: Origin | None = None
    literal_labels: bool = False  # each label is stored as its Python literal

    def count(self, group: str | None, **numbers: int) -> None:
        """Record the transactions, and for rules the tests, of a group or of the whole."""
        if group is None:
            vars(self).update(numbers)
        else:
            self.groups[group] = numbers

    def transactions_of(self, group: str | None) -> int | None:
        return self._numbers_of(group).get("transactions")

    def tests_of(self, group: str | None) -> int | None:
        return self._numbers_of(group).get("tests")

    def _numbers_of(self, group: str | None) -> Mapping[str, Any]:
        return self.groups.get(str(group), {}) if self.groups else vars(self)

    def to_json(self, rows: int, path: str | None) -> str:
        """`path` is the file's. Without one, paths are relative to the current folder."""
        import json

        about: dict[str, Any] = vars(self) | {"rows": rows, "origin": None, "settings": dict(self.settings)}
        if self.summary:
            about["summary"] = {name: getattr(self.summary, name) for name in SUMMARY}
            if self.tests is None:  # the summary may have been made before the itemsets were counted
                about["summary"]["itemsets"] = rows
        if self.origin and (self.origin.stamps or self.origin.store):
            with contextlib.suppress(TypeError, ValueError):  # an option is a Python object; a path is on another drive
                origin = json.loads(json.dumps(dataclasses.asdict(self.origin), default=os.fspath))
                about["origin"] = _moved(origin, lambda own: os.path.relpath(_resolved(own), _folder_of(path)))
        return json.dumps(about)

    @classmethod
    def from_json(cls, text: str | bytes, path: str) -> "Note":
        """Raises a ValueError for anything that `to_json` does not write."""
        import json

        about = json.loads(text)
        check_shape(about, {"literal_labels": bool}, "note")
        about = {"groups": {}, "settings": {}} | about
        check_shape(about, {"groups": dict, "settings": dict}, "note")
        note = cls(settings=about["settings"], literal_labels=about["literal_labels"])
        if about.get("summary") is not None:
            check_shape(about, {"summary": SUMMARY, "complete": bool}, "note")
            note.summary = Summary(**{name: about["summary"][name] for name in SUMMARY})
            note.transactions, note.rows = note.summary.transactions, note.summary.itemsets
            note.complete = about["complete"]
        for group, numbers in [(None, about), *about["groups"].items()]:
            check_shape(numbers, dict, "note.groups")
            given = {name: numbers[name] for name in NUMBERS if numbers.get(name) is not None}
            check_shape(given, {name: NUMBERS[name] for name in given}, "note")
            note.count(group, **given)
        if about.get("origin") is not None:
            origin = _moved(
                _checked(about["origin"]), lambda own: os.path.normpath(os.path.join(_folder_of(path), own))
            )
            note.origin = Origin(**{name: origin[name] for name in Origin.__dataclass_fields__ if name in origin})
        return note


def _folder_of(path: str | None) -> str:
    return os.path.dirname(os.path.realpath(path)) if path else os.getcwd()


def _resolved(path: str) -> str:
    """With the links among its folders followed, as those of the saved file are."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _checked(origin: Any) -> dict[str, Any]:
    check_shape(origin, {"how_to_read": dict, "stamps": [[int]], "digest": int}, "note.origin")
    kind = "source" if origin["stamps"] else "store"
    check_shape(origin, {kind: [str]}, "note.origin")
    if not origin[kind] or (kind == "source" and len(origin["source"]) != len(origin["stamps"])):
        raise ValueError("note.origin lacks a path")
    return {**origin, "source": None, "store": None, kind: origin[kind]}


def _moved(origin: dict[str, Any], move: Callable[[str], str]) -> dict[str, Any]:
    """The origin's JSON, with each of its paths changed."""
    paths = {name: list(map(move, origin[name])) for name in ("source", "store") if origin[name]}
    options = origin["how_to_read"]
    files = {name: move(options[name]) for name in READ_FROM_FILES if isinstance(options.get(name), str)}
    return origin | paths | {"how_to_read": options | files}
