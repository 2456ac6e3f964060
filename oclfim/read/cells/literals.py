"""Lists written out as text, as Python, NumPy, R and PostgreSQL print them.

['tea', 'jam']    ('tea',)    frozenset({'tea'})    ['tea' 'jam']    c("tea", "jam")    {tea,oat milk}
"""

import ast
import itertools
import re
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.read.cells.columns import distinct, is_empty, strings_of, take, to_numpy

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
OPENING, CLOSING = r"^(?:frozenset\(\{|(?:frozenset|set|c)?\(|\[|\{)\s*", r"\s*(?:\}\)|[\])}])$"  # for Arrow
LIST = re.compile(
    rf"\[(?:{QUOTED}|[^\[\]])*+\]|\{{(?:{QUOTED}|[^{{}}])*+\}}|c?\((?:{QUOTED}|[^()]|\([^()]*\))*+\)"
    r"|frozenset\(\{.*\}\)|(?:frozen)?set\(\)",
    re.DOTALL,
)
ELEMENT = re.compile(rf"\s*(np\.\w+\((?:{QUOTED}|[^)]*)\)|(?:{QUOTED})(?=[\s,]|$)|[^,]+)", re.DOTALL)
MOSTLY = 0.9
NO_VALUE = ("None", "nan", "NaN", "NA", "<NA>", "NULL", "null")  # unless it is in quotes


def is_list_text(text: str) -> bool:
    """A dict, such as {'tea': 2}, is not."""
    return bool(LIST.fullmatch(text)) and not re.match(rf"\{{\s*(?:{QUOTED})\s*:", text)


def are_lists(cells: Sequence[str]) -> bool:
    """Whether nearly every filled cell is a list. `[new]` alone may be a label, and `(52.5, 13.4)` a point on a map."""
    stated = [text for text in cells if text and text not in NO_VALUE]
    filled = [text for text in stated if text[-1] in "])}" and is_list_text(text)]
    if not filled or len(filled) < MOSTLY * len(stated):
        return False
    is_point = all(re.fullmatch(r"\([-\d. ]+,[-\d. ]*\d\)", text) for text in filled) and "." in "".join(filled)
    return not is_point and any(re.search(r"""[,'"]|^\[[\d\s]+ [\d\s]+\]$""", text) for text in filled)


def split_lists(texts: pa.Array, separator: str, place: Callable[[int], str]) -> tuple[Vector, pa.Array, Vector]:
    """The number of elements in each of some trimmed cells, all the elements, and which cells are blank."""
    blank = is_empty(texts) | to_numpy(pc.is_in(texts, strings_of(NO_VALUE)))
    for row in np.flatnonzero(~blank & ~to_numpy(pc.match_substring_regex(texts, f"(?s){OPENING}.*{CLOSING}")))[
        :1
    ].tolist():
        raise InputError(
            f"{place(row)}: {texts[row].as_py()!r:.80} is not a list in brackets, as those in the first rows are. "
            "Correct it, or pass --keep-labels if the brackets are part of the labels."
        )
    inner = pc.replace_substring_regex(pc.replace_substring_regex(texts, OPENING, ""), CLOSING, "")
    lists = pc.split_pattern(inner, separator)
    sizes, (indices, pieces) = np.diff(to_numpy(lists.offsets)), distinct(lists.flatten())
    elements = list(map(str.strip, pieces.to_pylist()))
    is_numpy = len(indices) == len(texts) and any(re.fullmatch(r"\d+\s[\d\s]+", text) for text in elements)
    if is_numpy or not all(map(_is_one_element, elements)):  # some quotes hold a comma, or spaces part the elements
        found = list(map(str.split if is_numpy else ELEMENT.findall, inner.to_pylist()))
        sizes = np.fromiter(map(len, found), np.int64, len(found))
        indices, pieces = distinct(strings_of(itertools.chain.from_iterable(found)))
        elements = list(map(str.strip, pieces.to_pylist()))
    return sizes, take(strings_of(map(_unquoted, elements)), indices), blank


def _is_one_element(text: str) -> bool:
    return not text.startswith(("'", '"', "np.")) or bool(
        re.fullmatch(rf"{QUOTED}|np\.\w+\((?:{QUOTED}|[^'\"]*)\)", text)
    )


def _unquoted(text: str) -> str:
    if scalar := re.fullmatch(r"np\.\w+\((.*)\)", text, re.DOTALL):
        text = scalar[1]
    if not re.fullmatch(QUOTED, text):
        return "" if text in NO_VALUE else text
    if "\\" not in text:
        return text[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):  # of an escape that Python does not know, and leaves as it is
            return str(ast.literal_eval(text))
    except (SyntaxError, ValueError):
        return text[1:-1]
