"""Numbers as people write them: 1234.5, 1,234.50, 1.234,5, 1 234,5, $12, 5% and (3)."""

import contextlib
import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.read.cells.columns import strings_of, to_numpy

SPACES = " \xa0\u202f\u2009"
UNITS = f"[{SPACES}]*[$€£¥₹%][{SPACES}]*"
GROUPING = f"{SPACES}'\u2019"  # marks that only ever part thousands
THREE_DECIMALS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"  # or thousands
EITHER = "either"
NO_NUMBER = ("", "NA")  # R writes the second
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


def is_number(text: str) -> bool:
    """Also one whose marks fit no convention, such as 1.2.3."""
    return (
        text.isdigit()
        or bool(re.fullmatch(r"(?i)[-+]?(?:\d[\d.,]*|\.\d+)(?:e[-+]?\d+)?", text))
        or (len(text) < 40 and not re.search("[a-df-zA-DF-Z]", text) and bool(marks_of(text)))
    )


def usual_mark(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark that a table's first cells show, or `EITHER` if they or their separator hint at a comma."""
    shown = {
        min(marks) for marks in (marks_of(text) for text in set(cells) if "." in text or "," in text) if len(marks) == 1
    }
    if shown == {"."} or (shown == {","} and separator == ";"):
        return shown.pop()
    return EITHER if "," in shown or separator == ";" else None


class NumberReader:
    """Reads one column, block by block. The first block with a dot or a comma in it settles what they mean.

    `1,234` alone is a question. `1.234` alone is what it is to a program, unless `usual()` gives `EITHER`.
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

    def plain_or_same(self, texts: pa.Array, place: Callable[[int], str]) -> pa.Array:
        return pc.coalesce(self.plain(texts, place), texts) if _has(texts, "[^0-9]").any() else texts

    def floats(self, texts: pa.Array, place: Callable[[int], str]) -> tuple[Vector, Vector]:
        """The numbers, with NaN for text that is none, and which texts those are."""
        with contextlib.suppress(pa.ArrowInvalid):
            numbers = to_numpy(texts.cast(pa.float64()))
            if self._mark is None and len(dotted := texts.filter(pc.match_substring(texts, "."))):
                self._mark = None if _has(dotted, THREE_DECIMALS).all() else "."
            if self._mark == "." or not _has(texts, r"\.").any():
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
            # A program that writes 12 for twelve does not write 1.500 for one and a half.
            is_grouped = _has(texts, "0$")[doubtful].any() and _has(texts, "^-?[0-9]+$").any()
            if usual == EITHER or (usual is None and (has_comma or is_grouped)):
                raise InputError(
                    f"{place(int(doubtful[0]))}: the mark in {texts[int(doubtful[0])].as_py()!r} may start decimals or "
                    "part thousands. Name the decimal mark: --decimal . or --decimal ,"
                )
            self._mark = usual or "."
        return self._mark or "."


def _has(texts: pa.Array, pattern: str) -> Vector:
    return to_numpy(pc.match_substring_regex(texts, pattern))
