"""Numbers as people write them: 1234.5, 1,234.50, 1.234,5, 1 234,5, $12, 5% and (3)."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.read.formats.columns import strings_of, to_numpy

SPACES = " \xa0\u202f\u2009"
UNITS = f"[{SPACES}]*[$€£¥₹%][{SPACES}]*"
GROUPING = f"{SPACES}'\u2019"  # marks that only ever part thousands
OTHER_MARK = {".": ",", ",": "."}


def _pattern(decimal: str) -> str:
    """A number with this decimal mark. India groups by hundreds above the first thousand."""
    group = f"[{GROUPING}{OTHER_MARK[decimal]}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}})"
    return rf"^[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


PATTERNS = {mark: _pattern(mark) for mark in OTHER_MARK}
# Each is replaced in turn, in Arrow's syntax, which is Python's too.
DRESSING = ((UNITS, ""), ("^[\u2212\u2013]", "-"), (r"^\((.*)\)$", r"-\1"), (r"^([^-]*)-$", r"-\1"))


def marks_of(text: str) -> set[str]:
    """The decimal marks with which this text is a number."""
    for pattern, replacement in DRESSING:
        text = re.sub(pattern, replacement, text)
    return {mark for mark, pattern in PATTERNS.items() if re.match(pattern, text)}


def usual_mark(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark that a table's first cells show, if they show one. Semicolons hint that it may be a comma."""
    shown = {
        min(marks) for marks in (marks_of(text) for text in set(cells) if "." in text or "," in text) if len(marks) == 1
    }
    return shown.pop() if len(shown) == 1 else "?" if separator == ";" else None


class NumberReader:
    """Reads one column, block by block. The first block with a dot or a comma in it settles what they mean.

    `1,234` alone is a question. `1.234` alone is what it is to a program, unless the table is `usual_mark`'s "?".
    """

    def __init__(self, stated: str | None, usual: Callable[[], str | None] = lambda: None) -> None:
        self._mark, self._usual = stated, usual

    def plain(self, texts: pa.Array, place: Callable[[int], str]) -> pa.Array:
        """The texts as programs write numbers, with null for one that is no number."""
        for pattern, replacement in DRESSING:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        fits = {mark: to_numpy(pc.match_substring_regex(texts, pattern)) for mark, pattern in PATTERNS.items()}
        mark = self._settle(texts, fits, place)
        for at in np.flatnonzero(fits[OTHER_MARK[mark]] & ~fits[mark])[:1].tolist():
            raise InputError(
                f"{place(at)}: {texts[at].as_py()!r} is not a number with the decimal mark {mark!r}, which this "
                "column is read with. Write its numbers alike, or name their mark with --decimal."
            )
        is_number = pc.match_substring_regex(texts, PATTERNS[mark])
        texts = pc.replace_substring_regex(texts, rf"^\+|[{GROUPING}{OTHER_MARK[mark]}]", "")
        return pc.if_else(is_number, pc.replace_substring(texts, ",", "."), pa.nulls(len(texts), pa.string()))

    def floats(self, texts: pa.Array, place: Callable[[int], str]) -> tuple[Vector, Vector]:
        """The numbers, with NaN for text that is none, and which texts those are."""
        if self._mark == "." or (self._mark is None and not _has(texts, r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$").any()):
            try:
                numbers = to_numpy(texts.cast(pa.float64()))
            except pa.ArrowInvalid:
                pass
            else:
                self._mark = self._mark or ("." if _has(texts, r"\.").any() else None)
                return numbers, np.zeros(len(texts), bool)
        special = pc.match_substring_regex(texts, r"(?i)^[-+]?(?:inf|infinity|nan)$")
        plain = pc.if_else(special, texts, self.plain(texts, place))
        return to_numpy(pc.coalesce(plain, strings_of(["nan"])[0]).cast(pa.float64())), to_numpy(plain.is_null())

    def _settle(self, texts: pa.Array, fits: dict[str, Vector], place: Callable[[int], str]) -> str:
        if self._mark is not None:
            return self._mark
        telling = np.flatnonzero(fits["."] != fits[","])
        doubtful = np.flatnonzero(fits["."] & fits[","] & _has(texts, "[.,]"))
        if len(telling):
            self._mark = "." if fits["."][telling[0]] else ","
        elif len(doubtful):
            usual, has_comma = self._usual(), _has(texts, ",")[doubtful].any()
            if usual == "?" or (usual is None and has_comma):
                raise InputError(
                    f"{place(int(doubtful[0]))}: the mark in {texts[int(doubtful[0])].as_py()!r} may start decimals or "
                    "part thousands. Name the decimal mark: --decimal . or --decimal ,"
                )
            self._mark = usual or "."
        return self._mark or "."


def _has(texts: pa.Array, pattern: str) -> Vector:
    return to_numpy(pc.match_substring_regex(texts, pattern))
