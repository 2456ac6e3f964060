"""Turn rules into the text formats that hold floats: spmf, csv and jsonl. Arrow prints them and joins the lines."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.arrays import Vector
from oclfim.labels import Labels
from oclfim.results.frames import Columns, arrow_column, arrow_numbers, arrow_texts
from oclfim.results.lists import ItemLists
from oclfim.write.styles import STYLES

SPMF_COLUMNS = "antecedent", "consequent", "count", "confidence", "lift"


def line_texts(format: str, names: Sequence[str], parts: Iterable[Columns], labels: Labels) -> Iterator[Vector]:
    """The bytes, in pieces. Each part has the columns that `names` lists, of which the first two are the sides."""
    header, between = _layout(format, names)
    words, separator = arrow_texts(STYLES[format].labels(labels)), _scalar(STYLES[format].separator)
    yield np.frombuffer(header.encode(), np.uint8)
    for part in parts:
        pieces = [_scalar(between[0])]
        for name, after in zip(names, between[1:], strict=True):
            column = part[name]
            if isinstance(column, ItemLists):
                pieces += pc.binary_join(arrow_column(column, words), separator), _scalar(after)
            else:
                pieces += _numbers(column, "null" if format == "jsonl" else "inf"), _scalar(after)
        lines = pc.binary_join_element_wise(*pieces, _scalar(""))
        _, offsets, text = lines.buffers()
        yield np.frombuffer(text, np.uint8, np.frombuffer(offsets, np.int64)[len(lines)])


def _layout(format: str, names: Sequence[str]) -> tuple[str, list[str]]:
    """The header, and the texts before, between and after the columns."""
    if format == "spmf":
        return "", ["", " ==> ", " #SUP: ", " #CONF: ", " #LIFT: ", "\n"]
    if format == "csv":
        return ",".join(names) + "\n", ['"{', '}","{', '}",', *[","] * (len(names) - 3), "\n"]
    rest = [f', "{name}": ' for name in names[3:]]
    return "", ['{"antecedent": [', '], "consequent": [', '], "count": ', *rest, "}\n"]


def _numbers(values: Vector, infinity: str) -> Any:
    texts = pc.cast(arrow_numbers(values), pa.large_string())
    if values.dtype.kind != "f" or not np.isinf(values).any():
        return texts
    return pc.if_else(pc.is_inf(arrow_numbers(values)), _scalar(infinity), texts)


def _scalar(text: str) -> Any:
    return arrow_texts([text])[0]
