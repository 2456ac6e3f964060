"""The XML of a worksheet's rows, made a column at a time. Cell by cell, a full sheet would take minutes."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter.utility import xl_col_to_name

from oclfim.core.arrays import Vector
from oclfim.results.frames import arrow_numbers, arrow_texts

MOST_EXACT = 10**15  # Excel keeps 15 digits, so longer integers are written as text
DIGITS = 4  # of a measure: decimals, or significant ones if it is below 1
LEAST_ROUNDED = 1e-300
# In this order. A reader would take _x0041_ for the letter A, unless its first character is itself spelled so.
ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "_(x[0-9A-Fa-f]{4})": r"_x005F_\1"}


def sheet_rows(batch: Any, first_row: int, text_style: int) -> Any:
    """A buffer of XML for an Arrow batch of texts, integers and floats. Rows count from 1."""
    rows = _as_text(arrow_numbers(np.arange(first_row, first_row + len(batch))))
    cells = [
        _joined(f'<c r="{xl_col_to_name(place)}', rows, _cells(column, text_style))
        for place, column in enumerate(batch.columns)
    ]
    _, offsets, text = _joined('<row r="', rows, '">', *cells, "</row>").buffers()
    return text[: np.frombuffer(offsets, np.int64)[len(batch)]]


def _cells(column: Any, text_style: int) -> Any:
    """What follows each cell's address."""

    def text_cells(texts: Any) -> Any:
        return _joined(f'" s="{text_style}" t="inlineStr"><is><t>', texts, "</t></is></c>")

    if pa.types.is_large_string(column.type):
        for pattern, replacement in ESCAPES.items():
            column = pc.replace_substring_regex(column, pattern, replacement)
        return text_cells(column)
    values = np.from_dlpack(column)
    is_number = np.isfinite(values) if values.dtype.kind == "f" else (values < MOST_EXACT) & (values > -MOST_EXACT)
    texts = _as_text(arrow_numbers(_rounded(values)) if values.dtype.kind == "f" else column)
    cells = _joined('"><v>', texts, "</v></c>")
    if is_number.all():
        return cells
    return pc.if_else(arrow_numbers(is_number.view(np.uint8)).cast(pa.bool_()), cells, text_cells(texts))


def _rounded(values: Vector) -> Vector:
    sizes = np.abs(np.nan_to_num(values)).clip(LEAST_ROUNDED, 0.5)
    scales = 10 ** (DIGITS - 1 - np.floor(np.log10(sizes)))
    is_rounded = (np.abs(values) >= LEAST_ROUNDED) & (np.abs(values) < MOST_EXACT)
    return np.where(is_rounded, np.rint(np.where(is_rounded, values, 0) * scales) / scales, values)


def _as_text(numbers: Any) -> Any:
    return numbers.cast(pa.large_string())


def _joined(*parts: Any) -> Any:
    """Arrays and strings end to end, row by row."""
    return pc.binary_join_element_wise(
        *(arrow_texts([part])[0] if isinstance(part, str) else part for part in (*parts, ""))
    )
