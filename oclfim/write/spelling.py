"""How labels are spelled in files, and read back. Where a label could be misread, it is a JSON string."""

import collections
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from oclfim.core.errors import UsageError
from oclfim.core.labels import Labels, as_objects, label_texts

QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_UNFIT_FOR_WORDS = re.compile(r'[\s\x00-\x1f]|^("|$|\ufeff|(->|==>|#SUP:)$)')
_UNFIT_FOR_BRACES = re.compile(r'[,"{}\x00-\x1f\x85\u2028\u2029]|^(\s|$)|\s$')
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}  # JSON allows them; `splitlines` splits


def as_words(labels: Labels) -> list[str]:
    """For lines in which spaces separate labels."""
    return _quoting(labels, _UNFIT_FOR_WORDS)


def in_braces(labels: Labels) -> list[str]:
    """For a quoted CSV cell such as {jam,tea}. The braces keep spreadsheets from seeing a formula or a number."""
    return [text.replace('"', '""') for text in _quoting(labels, _UNFIT_FOR_BRACES)]


def as_json(labels: Labels) -> list[str]:
    return list(map(_quoted, _distinct_texts(labels)))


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


def _plain(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_plain, label))
    return label.item() if isinstance(label, np.generic) else label


def _quoting(labels: Labels, unfit: re.Pattern[str]) -> list[str]:
    texts = _distinct_texts(labels)
    return [_quoted(text) if unfit.search(text) else text for text in texts] if labels.dtype == object else texts


def _quoted(text: str) -> str:
    import json

    return json.encoder.encode_basestring(text).translate(_LINE_BREAKS)


def _distinct_texts(labels: Labels) -> list[str]:
    texts = label_texts(labels)
    if labels.dtype == object and len(set(texts)) < len(texts):
        [(text, _)] = collections.Counter(texts).most_common(1)
        twins = " and ".join(repr(label) for label in labels if str(label) == text)
        raise UsageError(f"the labels {twins} would be the same as text. Write Parquet, which keeps their types.")
    return texts
