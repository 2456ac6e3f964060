"""The label table: what each item is called.

Labels are one array, indexed by item: int64 when every label is a whole number, and objects otherwise.
The objects are strings, unless Python code passed something else.
"""

import datetime
import fnmatch
import itertools
import numbers
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.errors import InputError

Labels = Vector
NOTHING = ("NoneType", "NAType", "NaTType", "MaskedConstant")
# What is trimmed from a label: white space, byte-order marks, and the zeros that pad a fixed-width field.
PADDING = "\0\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))


def as_objects(values: Iterable[Any]) -> Labels:
    """An array of the values themselves; `np.array` would unpack tuples and convert strings."""
    return np.fromiter(values, object)


def is_blank(value: Any) -> bool:
    """Whether a value is padding: None, any kind of NaN, or a string of spaces."""
    if isinstance(value, str):
        return not value.strip()
    return type(value).__name__ in NOTHING or (isinstance(value, float | np.generic) and bool(value != value))


def text_of(value: Any) -> str:
    """A cell as a spreadsheet shows it, trimmed."""
    if isinstance(value, str):
        return (value if value.isascii() else unicodedata.normalize("NFC", value)).strip(PADDING)
    if isinstance(value, int):
        return str(value)
    if isinstance(value, bytes):  # text that a writer did not mark as such, or else a key such as a UUID
        try:
            return text_of(value.decode())
        except UnicodeDecodeError:
            return value.hex()
    if is_blank(value):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else str(value)


def as_labels(value: Any) -> tuple[Any, ...]:
    """One label or several, without repeats."""
    if value is None:
        return ()
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return tuple(dict.fromkeys(value if several else [value]))


def wildcard(pattern: str) -> Callable[[str], object]:
    """Says whether a text fits a pattern in which `*` is any text."""
    only_stars = re.sub(r"[?\[]", r"[\g<0>]", pattern)  # the other signs of a shell's pattern stay text
    return re.compile(fnmatch.translate(only_stars)).match


def label_order(labels: Labels) -> Vector:
    """The items in the order in which results list them: numbers by value, then text, then the rest."""
    if labels.dtype != object:
        return np.argsort(labels, kind="stable")
    keys = list(map(_sort_key, labels))
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)


def _sort_key(label: Any) -> tuple[int, Any, str]:
    if isinstance(label, str):
        is_number = label.isascii() and label.isdigit() and len(label) < 20
        return (0, int(label), label) if is_number else (1, 0, label)
    if isinstance(label, numbers.Real):
        return 0, label, ""
    return 2, 0, repr(label)


def label_texts(labels: Labels) -> list[str]:
    return list(map(str, labels.tolist()))


def pack(texts: Iterable[str]) -> tuple[Vector, Vector]:
    """Texts as UTF-8 bytes end to end, and their offsets."""
    try:
        encoded = list(map(str.encode, texts))
    except UnicodeEncodeError as error:
        raise InputError(f"the label {error.object!a:.80} holds half a Unicode character. Correct it.") from None
    return np.frombuffer(b"".join(encoded), np.uint8), offsets_of(np.fromiter(map(len, encoded), np.int64))


def unpack(text: Vector, starts: Vector, ends: Vector) -> Labels:
    """The strings that lie at these places in UTF-8 bytes."""
    pieces = map(text.data.__getitem__, map(slice, starts.tolist(), ends.tolist()))
    return as_objects(map(bytes.decode, map(bytes, pieces)))


def label_key(label: Any, trimmed: bool = False, ignore_case: bool = False) -> Any:
    """What the spellings of one item share. An accent may always be a character of its own.

    `trimmed` takes the label as a file would hold it: as text, with no outer spaces, and `7` for `7.0`.
    `ignore_case` also merges the forms that nobody can tell apart, such as a no-break space and a space.
    """
    if trimmed:
        is_whole = isinstance(label, float) and label.is_integer() and abs(label) < 1e16
        label = str(int(label) if is_whole else label).strip(PADDING)
    if not isinstance(label, str):
        return label
    if label.isascii():
        return label.lower() if ignore_case else label
    return unicodedata.normalize("NFKC", label).casefold() if ignore_case else unicodedata.normalize("NFC", label)


def find_labels(labels: Labels, wanted: Iterable[Any], trimmed: bool = False, ignore_case: bool = False) -> Vector:
    """The place of each wanted label, or -1. The very label is found first, and then one with the same `label_key`.

    Text from a shell finds a number with that spelling, and the reverse.
    """

    def keys(some: Labels) -> list[Any]:
        return [label_key(label, trimmed, ignore_case) for label in (some.tolist() if trimmed else label_texts(some))]

    wanted = as_objects(wanted)
    places = np.full(len(wanted), -1)
    for spelled in (np.ndarray.tolist, keys):
        if len(missing := np.flatnonzero(places < 0)):
            known = dict(zip(spelled(labels), range(len(labels)), strict=True))
            places[missing] = np.fromiter(map(known.get, spelled(wanted[missing]), itertools.repeat(-1)), np.int64)
    return places
