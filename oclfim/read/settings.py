"""A record of how an input was read. Results and stores keep it, so that other data can be read to match."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from oclfim.core.arrays import Vector
from oclfim.core.errors import UsageError
from oclfim.core.json_shapes import COUNT, check_shape
from oclfim.core.labels import Labels, find_labels
from oclfim.core.options import flag
from oclfim.read.options import ReadOptions

Folder = str | os.PathLike[str]
NUMBER = r"-?[0-9]{1,20}(\.[0-9]+)?"
KNOWN_COLUMNS = 12  # that are recorded, to know a table of the same kind by
# Inputs that differ in one of these have transactions that mean different things. How cells are separated, and what
# the columns that nobody named are called, changes no meaning.
COMPARED = (
    "layout",
    "id_column",
    "item_column",
    "ignore_column",
    "weight_column",
    "item_separator",
    "prefix_columns",
    "missing",
    "ignore_case",
    "where",
    "max_transaction_size",
    "keep_empty",
    "show",
    "level",
)


@dataclass(frozen=True)
class ReadSettings:
    """Columns go by the table's own names, however the options named them. Empty text and 0 mean "none"."""

    layout: str = ""
    id_column: tuple[str, ...] = ()  # of a long table
    item_column: tuple[str, ...] = ()
    ignore_column: tuple[str, ...] = ()
    weight_column: str = ""
    columns: tuple[str, ...] = ()  # the first few that hold items, if the table names its columns
    width: int = 0  # of a table that does not
    item_separator: str = ""
    prefix_columns: bool = False
    missing: tuple[str, ...] = ()
    trimmed: bool = False  # labels are text without outer spaces, as those of files are
    ignore_case: bool = False
    edges: Mapping[str, tuple[float, ...]] = field(default_factory=dict, hash=False)  # of each column that was cut
    where: str = ""
    max_transaction_size: int = 0
    keep_empty: bool = False
    keep_labels: bool = False
    item_info: str = ""  # the path of its table, if that is a file
    show: str = ""
    level: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: ReadOptions, trimmed: bool) -> "ReadSettings":
        """What the options alone say. Readers add what they find."""
        return cls(
            missing=tuple(sorted(set(map(str, options.missing)))),
            trimmed=trimmed,
            ignore_case=options.ignore_case,
            where=" ".join((options.where or "").split()),
            max_transaction_size=options.max_transaction_size or 0,
            keep_empty=options.keep_empty,
            keep_labels=options.keep_labels,
        )

    def to_json(self, folder: Folder = os.curdir) -> dict[str, Any]:
        """Plain lists, dicts and scalars, for `json.dumps`. A path is relative, as it would tell the user's name."""
        plain = {name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()}
        plain["item_info"] = self.item_info and os.path.relpath(self.item_info, folder)
        return plain | {"edges": {name: list(edges) for name, edges in self.edges.items()}}

    @classmethod
    def from_json(cls, saved: Any, folder: Folder = os.curdir) -> "ReadSettings":
        """Keys that are absent take their defaults, and unknown ones are ignored. A wrong type is a ValueError."""
        check_shape(saved, dict, "settings")
        values: dict[str, Any] = {}
        for name, default in vars(cls()).items():
            value = saved.get(name, list(default) if isinstance(default, tuple) else default)
            check_shape(value, {tuple: [str], int: COUNT}.get(type(default), type(default)), f"settings.{name}")
            values[name] = tuple(value) if isinstance(value, list) else value
        check_shape(list(values["edges"].values()), [[float]], "settings.edges")
        values["edges"] = {name: tuple(edges) for name, edges in values["edges"].items()}
        values["item_info"] = values["item_info"] and os.path.abspath(os.path.join(folder, values["item_info"]))
        return cls(**values)

    def differences(self, earlier: "ReadSettings") -> list[str]:
        """A phrase for each way in which this input was read unlike `earlier`. With none, the two may be joined."""
        found = [
            f"{flag(name)} is {_shown(getattr(self, name))}, and was {_shown(getattr(earlier, name))}"
            for name in COMPARED
            if self._meaning(name) != earlier._meaning(name)
        ]
        both = self.layout == earlier.layout == "categorical" and self.columns and earlier.columns
        if both and set(self.columns).isdisjoint(earlier.columns):
            found.append(f"the columns are {_shown(self.columns)}, and were {_shown(earlier.columns)}")
        for column in dict.fromkeys((*self.edges, *earlier.edges)):
            now, before = self.edges.get(column), earlier.edges.get(column)
            if now != before:
                found.append(f"the --bins edges of {column} are {_shown(now)}, and were {_shown(before)}")
        return found

    def find(self, labels: Labels, wanted: Iterable[Any]) -> Vector:
        """The place of each wanted label among `labels`, or -1, by this input's rule for which labels are one item."""
        return find_labels(labels, wanted, self.trimmed, self.ignore_case)

    def label_options(self, options: ReadOptions) -> ReadOptions:
        """Options for another input, with this one's letter case, missing values, and names and levels."""
        own = {name: getattr(options, name) or getattr(self, name) for name in ("ignore_case", "keep_labels")}
        own["missing"] = options.missing or (*self.missing, *_numbers_among(self.missing))
        if (self.show or self.level) and options.show is None and not options.level:
            own |= {"show": self.show or None, "level": self.level}
        if (self.show or self.level) and options.item_info is None:
            if not os.path.isfile(self.item_info):
                raise UsageError(
                    f"the earlier items were described by {self.item_info or 'a frame'}, which is not at hand. "
                    "Name that table with --item-info."
                )
            own["item_info"] = self.item_info
        return dataclasses.replace(options, **own)

    def _meaning(self, name: str) -> Any:
        value = getattr(self, name)
        if name == "layout":
            return "baskets" if value == "fimi" else value
        if name.endswith("_column") or name in ("show", "level"):
            return set(map(str.casefold, [value] if isinstance(value, str) else value))
        return value


def _numbers_among(texts: Iterable[str]) -> list[float]:
    """Missing values are recorded as text, and among Python's labels -1 is not "-1"."""
    numbers = {text: float(text) if "." in text else int(text) for text in texts if re.fullmatch(NUMBER, text)}
    return [number for text, number in numbers.items() if str(number) == text]


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        value = ", ".join(map(str, value))
    return repr(value) if value else "not given"
