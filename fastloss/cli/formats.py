"""A report as text for people, scripts and spreadsheets."""

import csv
import io
import json
import math
import re
from collections.abc import Callable

from fastloss.evaluation import Report

# Spreadsheets run a cell that begins with one of these. A plain signed number is safe.
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)(\s*[=+\-@＝＋－＠]|[\t\r\n])")


def as_table(report: Report) -> str:
    """Every row, in aligned columns."""
    return report.to_text(max_rows=None) + "\n"


def as_json(report: Report) -> str:
    """One array, with an object on each line."""
    encode = json.JSONEncoder(default=str, allow_nan=False).encode
    rows = ({name: _json_cell(cell) for name, cell in row.items()} for row in report.to_dicts())
    return "[\n" + ",\n".join(map(encode, rows)) + "\n]\n"


def as_csv(report: Report) -> str:
    """A header and the rows, with text that a spreadsheet would run marked as text."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_csv_cell, report.columns))
    writer.writerows(map(_csv_cell, row.values()) for row in report.to_dicts())
    return text.getvalue()


def _json_cell(cell: object) -> object:
    return str(cell) if isinstance(cell, float) and not math.isfinite(cell) else cell


def _csv_cell(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


FORMATS: dict[str, Callable[[Report], str]] = {"table": as_table, "json": as_json, "csv": as_csv}
