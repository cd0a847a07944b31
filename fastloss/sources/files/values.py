"""From text to numbers and labels, one column at a time.

`pyarrow.compute` takes as long to import as half a million rows take to parse, so ordinary files do without it.
"""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions

from fastloss.extras import require
from fastloss.sources.errors import BatchError

# In a column of numbers only: as a key or a label, "NA" is a value like any other.
MISSING = [*ConvertOptions().null_values, "None", "<NA>", "\\N"]
_MARKED_NUMBER = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_CELLS_SAMPLED = 200


def to_text(cells: pa.ChunkedArray, column: str) -> pa.ChunkedArray:
    """Bytes as text."""
    try:
        return cells.cast(pa.string())
    except pa.ArrowInvalid:
        row = _first_uncastable(cells, pa.string())
        problem = f"{cells[row].as_py()!r:.60} is not UTF-8; name the file's encoding, as in encoding='cp1252'"
        raise BatchError(problem, row=row, column=column) from None


def to_labels(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """The text as typed, with null for an empty cell."""
    if all(
        np.diff(np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1, 4 * chunk.offset)).all()
        for chunk in text.chunks
    ):
        return text
    pc = require("pyarrow.compute")
    return pc.if_else(pc.binary_length(text).cast(pa.bool_()), text, pa.NULL)


def check_utf8(text: pa.ChunkedArray) -> None:
    """Raise `ArrowInvalid` unless it is. Arrow checks cell by cell, which ASCII can be spared."""
    if any(np.frombuffer(chunk.buffers()[2] or b"", np.uint8).max(initial=0) > 127 for chunk in text.chunks):
        text.validate(full=True)


def from_digits(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells of one byte as float64. Raises `ArrowInvalid` unless they are digits."""
    chunks = [
        np.frombuffer(chunk.buffers()[1], np.uint8, len(chunk), chunk.offset) - ord("0") for chunk in cells.chunks
    ]
    if any(digits.max(initial=0) > 9 for digits in chunks):
        raise pa.ArrowInvalid("a cell is no digit")
    buffers = [pa.py_buffer(digits.astype(np.float64)) for digits in chunks]
    return pa.chunked_array(
        [pa.Array.from_buffers(pa.float64(), own.size // 8, [None, own]) for own in buffers], pa.float64()
    )


def decimal_mark(cells: Collection[str], separator: str) -> str | None:
    """Go by cells such as "0,5". Where all are like "1,250", choose the mark that has them refused, not misread.

    A point marks thousands only in those countries whose spreadsheets write semicolons. So between semicolons, and
    only there, whole numbers leave the mark open: None.
    """
    if separator != ";" and "," not in "".join(cells):
        return "."
    numbers = [match for cell in cells if (match := _MARKED_NUMBER.fullmatch(cell.strip()))]
    if certain := {number[1] for number in numbers if not _MAYBE_THOUSANDS.fullmatch(number[0])}:
        return "," if "," in certain else "."
    if separator == ";" and not numbers:
        return None
    return "," if separator == ";" and {number[1] for number in numbers} == {"."} else "."


def to_numbers(text: pa.ChunkedArray, column: str, decimal: str | None = ".") -> pa.ChunkedArray:
    """Numbers, missing values, and true or false in any letter case, as float64."""
    pc, text = require("pyarrow.compute"), text.cast(pa.string())
    if decimal is None:
        marked = text.filter(pc.match_substring_regex(text, "[.,]"))
        decimal = decimal_mark(marked[:_CELLS_SAMPLED].to_pylist(), ";") or "."
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64())
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    cells = pc.if_else(pc.is_in(cells, pa.array([word.lower() for word in MISSING])), pa.NULL, cells)
    for word, digit in (("true", "1"), ("false", "0")):
        cells = pc.if_else(pc.equal(cells, word), digit, cells)
    if decimal == ",":  # a point would be a thousands mark here, and must not pass for a decimal one
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        row = _first_uncastable(cells, pa.float64())
        raise BatchError(_why_no_number(text[row].as_py(), decimal), row=row, column=column) from None


def _why_no_number(cell: str, decimal: str) -> str:
    problem = f"{cell!r:.60} is not a number"
    other_mark = "," if decimal == "." else "."
    if other_mark in cell and _MARKED_NUMBER.fullmatch(cell.strip()):
        return (
            f"{problem} where the decimal mark is {decimal!r}; if it is {other_mark!r}, say so with "
            f"decimal='{other_mark}', and if that marks thousands, save the file without it"
        )
    if cell.startswith("#"):
        return f"{problem}, but a spreadsheet's error or a comment; mend or remove the row"
    if cell.startswith("["):
        return f"{problem}; CSV has no lists, so save a vector as several columns"
    if re.search(r"\d", cell):
        return f"{problem}; save numbers in plain ASCII, with no thousands marks, units or percent signs"
    return f"{problem}; give the loss pos_label or classes if it is a label, and remove the row if it is no data"


def _first_uncastable(cells: pa.ChunkedArray, target: pa.DataType) -> int:
    """Bisect for the row, which Arrow's error leaves out."""
    low, high = 0, len(cells)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            cells[low:middle].cast(target)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
