"""What a Parquet file or a workbook keeps beside its rows, as JSON."""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from oclfim.core.json_shapes import COUNT, check_shape
from oclfim.results.origin import Origin
from oclfim.results.summary import Summary

NOTE_KEY = "oclfim"  # of a Parquet file's metadata, and the name of a workbook's hidden sheet
FILE_OPTIONS = ("weights", "item_info")  # the ways of reading that name a file
SUMMARY = {"layout": str, "transactions": COUNT[1:]} | dict.fromkeys(
    ("items", "skipped", "min_count", "itemsets"), COUNT
)


@dataclass
class Note:
    """Paths are absolute here, and relative to the file in its JSON, so that they do not tell who wrote it."""

    transactions: int | None = None
    tests: int | None = None  # of rules
    rows: int | None = None  # as they were written; another program may have dropped some
    summary: Summary | None = None
    complete: bool = False
    origin: Origin | None = None
    literal_labels: bool = False  # each label is stored as its Python literal

    def to_json(self, rows: int, path: str | None) -> str:
        import json

        folder = _folder_of(path)
        about: dict[str, Any] = vars(self) | {"rows": rows, "origin": None}
        if self.summary:
            about["summary"] = {name: getattr(self.summary, name) for name in SUMMARY}
            about["settings"] = dict(self.summary.settings)
            if self.tests is None:  # the summary may have been made before the itemsets were counted
                about["summary"]["itemsets"] = rows
        if self.origin and (self.origin.stamps or self.origin.store):
            try:
                origin = json.loads(json.dumps(dataclasses.asdict(self.origin), default=os.fspath))
                about["origin"] = (
                    _moved(origin, lambda path: os.path.relpath(os.path.realpath(path), folder)) if path else origin
                )  # TEMPORARY
            except (TypeError, ValueError):  # an option held a Python object, or a path is on another drive
                pass
        return json.dumps(about)

    @classmethod
    def from_json(cls, text: str | bytes, path: str) -> "Note":
        """Raises a ValueError for anything that `to_json` does not write."""
        import json

        about, folder = json.loads(text), _folder_of(path)
        check_shape(about, {"literal_labels": bool}, "note")
        note = cls(literal_labels=about["literal_labels"])
        if about.get("summary") is not None:
            check_shape(about, {"summary": SUMMARY, "complete": bool}, "note")
            note.summary, note.complete = (
                Summary(**{name: about["summary"][name] for name in SUMMARY}),
                about["complete"],
            )
            note.transactions, note.rows = note.summary.transactions, note.summary.itemsets
        for name in ("transactions", "tests", "rows"):
            if about.get(name) is not None:
                check_shape(about[name], range(1 << 4000), f"note.{name}")
                setattr(note, name, about[name])
        if about.get("origin") is not None:
            origin = _moved(_checked(about["origin"]), lambda path: os.path.normpath(os.path.join(folder, path)))
            note.origin = Origin(
                **{name: value for name, value in origin.items() if name in Origin.__dataclass_fields__}
            )
        return note


def _folder_of(path: str | None) -> str:
    return os.path.dirname(os.path.realpath(path)) if path else os.getcwd()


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
    files = {name: move(options[name]) for name in FILE_OPTIONS if isinstance(options.get(name), str)}
    return origin | paths | {"how_to_read": options | files}
