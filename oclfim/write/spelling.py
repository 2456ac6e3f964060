"""How labels are spelled in files, and read back. Where a label could be misread, it is a JSON string."""

import collections
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from oclfim.core.errors import UsageError
from oclfim.core.labels import Labels, as_objects, label_texts

LABELS_AT_ONCE = 1 << 14  # that callers spell, as Python's strings are large
QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_UNFIT_FOR_WORDS = r'[\s\x00-\x1f]|^("|$|\ufeff|(->|==>|#SUP:)$)'
_UNFIT_FOR_BRACES = r'[,"{}\x00-\x1f\x85\u2028\u2029]|^(\s|$)|\s$'
_UNFIT_FOR_CELLS = r'[\x00-\x1f\x85\u2028\u2029]|^\s*(["=+@]|-(?!\d+(\.\d+)?$))'  # formulas, above all
_UNFIT_FOR_SHEETS = r'[\x00-\x1f\ufffe\uffff]|^("|\s|$)|\s$'
_UNFIT_FOR_SHEET_LISTS = f",|{_UNFIT_FOR_SHEETS}"
# JSON allows these as they are, but `splitlines` splits at the first three, and XML cannot hold the others.
_ESCAPED = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029, 0xFFFE, 0xFFFF)}
_SURROGATE = "[\ud800-\udfff]"


def as_words(labels: Labels) -> list[str]:
    """For lines in which spaces separate labels."""
    return _quoting(labels, _UNFIT_FOR_WORDS)


def in_braces(labels: Labels) -> list[str]:
    """For a cell such as {jam,tea}. The braces keep spreadsheets from seeing a formula or a number."""
    return _quoting(labels, _UNFIT_FOR_BRACES)


def in_quoted_braces(labels: Labels) -> list[str]:
    return [text.replace('"', '""') for text in in_braces(labels)]


def as_cells(labels: Labels) -> list[str]:
    """For a CSV or TSV cell that holds one text."""
    texts = _quoting(labels, _UNFIT_FOR_CELLS)
    return ['"' + text.replace('"', '""') + '"' if '"' in text or "," in text else text for text in texts]


def as_json(labels: Labels) -> list[str]:
    return list(map(_quoted, as_text(labels)))


def in_sheet(labels: Labels) -> list[str]:
    """For a workbook's cell that holds one text."""
    return _quoting(labels, _UNFIT_FOR_SHEETS)


def in_sheet_list(labels: Labels) -> list[str]:
    """For a workbook's cell such as: jam, tea."""
    return _quoting(labels, _UNFIT_FOR_SHEET_LISTS)


def unquoted(texts: Iterable[str]) -> list[str]:
    import json

    return [json.loads(text) if text.startswith('"') else text for text in texts]


def as_literals(labels: Labels) -> list[str]:
    """For labels of mixed types, which must come back as they were."""
    texts = [repr(_plain(label)) for label in labels]
    try:
        from_literals(texts)
    except (ValueError, SyntaxError):
        raise UsageError(
            "only labels that are strings, numbers or tuples of them can be saved. Convert the others first."
        ) from None
    return texts


def from_literals(texts: Iterable[str]) -> Labels:
    import ast

    return as_objects(map(ast.literal_eval, texts))


def is_unicode(texts: Iterable[str]) -> bool:
    """A Python string may hold half of a surrogate pair, which UTF-8 cannot."""
    return not any(map(re.compile(_SURROGATE).search, texts))


def refuse_same_text(labels: Labels) -> None:
    """Labels such as 7 and "7" must not be written as text."""
    if labels.dtype != object or set(map(type, labels)) <= {str}:
        return
    [(text, times)] = collections.Counter(label_texts(labels)).most_common(1)
    if times > 1:
        twins = " and ".join(repr(label) for label in labels if str(label) == text)
        raise UsageError(f"the labels {twins} would be the same as text. Write Parquet, which keeps their types.")


def _plain(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_plain, label))
    return label.item() if isinstance(label, np.generic) else label


def _quoting(labels: Labels, unfit: str) -> list[str]:
    texts = as_text(labels)
    if labels.dtype != object:
        return texts
    is_unfit = re.compile(unfit).search
    return [_quoted(text) if is_unfit(text) else text for text in texts]


def _quoted(text: str) -> str:
    import json

    return json.encoder.encode_basestring(text).translate(_ESCAPED)


def as_text(labels: Labels) -> list[str]:
    texts = label_texts(labels)
    if labels.dtype == object and not is_unicode(["".join(texts)]):
        broken = next(text for text in texts if not is_unicode([text]))
        raise UsageError(
            f"the label {broken!r:.60} holds half of a surrogate pair, so it cannot "
            "be written as text. Mend the label, or write itemsets or rules as Parquet, which keeps it."
        )
    return texts
