"""The names of groups: their order, and which of them a `--group` chooses."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from oclfim.core.errors import UsageError
from oclfim.core.labels import text_of, wildcard

UNNAMED = ""  # the group of a blank cell, and of transactions that were given no group
RANGE = ".."
LISTED = 6  # names in a message
_DIGITS = re.compile(r"([0-9]{1,100})")


def as_name(value: Any) -> str:
    """A name as a file would spell it, so that 7 is "7", and a date is its ISO text."""
    name = text_of(value)
    if re.search("[\ud800-\udfff]", name):  # how Python holds stray bytes
        raise UsageError(f"--group must be UTF-8 text, and not {name!a}.")
    return name


def in_order(names: Iterable[str]) -> list[str]:
    """Runs of digits compare as numbers, so shop 2 comes before shop 10."""
    return sorted(names, key=lambda name: (_parts(name), name))


def is_pattern(text: str) -> bool:
    return "*" in text or RANGE in text


def matching(names: Sequence[str], pattern: str) -> list[int]:
    """The places of the names that a name, a pattern with `*` or a range `FIRST..LAST` stands for.

    A group with that very name is chosen alone. Either end of a range may be left out, and a month or a year at
    its end includes its days. No range holds the blank group.
    """
    if pattern in names:
        return [names.index(pattern)]
    if RANGE in pattern:
        first, _, last = map(str.strip, pattern.partition(RANGE))
        low, high = _parts(first), _parts(last)
        return [
            place
            for place, name in enumerate(names)
            if name != UNNAMED and low <= _parts(name) and (not last or _parts(name) <= high or _lies_in(name, last))
        ]
    fits = wildcard(pattern)
    return [place for place, name in enumerate(names) if fits(name)]


def listed(names: Sequence[str]) -> str:
    """A few of the names, for a message."""
    shown = list(map(repr, names if len(names) <= LISTED else [*names[: LISTED - 1], names[-1]]))
    return ", ".join(shown if len(names) <= LISTED else [*shown[:-1], "...", shown[-1]])


def _parts(name: str) -> list[Any]:
    """Text and numbers in turn, with text first, so that any two names compare."""
    parts: list[Any] = _DIGITS.split(name)
    parts[1::2] = map(int, parts[1::2])
    return parts


def _lies_in(name: str, period: str) -> bool:
    return bool(re.fullmatch(r"\d{4}(-\d\d)?", period)) and name.startswith(f"{period}-")
