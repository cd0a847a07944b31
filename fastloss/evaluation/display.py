"""A report as a table for people: plain text for terminals, HTML for notebooks."""

import html
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastloss.evaluation.columns import Column

ELLIPSIS = "..."


def printable(text: str) -> str:
    """Return `text` with control, direction and line-break characters escaped, so a terminal only shows it."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def key_label(key: Any) -> str:
    """A key as people read it. Text that could pass for the null key, or for nothing, is quoted."""
    if key is None:
        return "(null)"
    text = str(key)
    return printable(f'"{text}"' if text in ("", "(null)") or text != text.strip() else text)


class _Cells(NamedTuple):
    heading: str
    rows: list[str]
    numeric: bool


def as_text(columns: Mapping[str, Column], confidence: float, max_rows: int | None) -> str:
    table, footer = _tabulate(columns, confidence, max_rows)
    padded = []
    for heading, rows, numeric in table:
        width = max(map(_width, [heading, *rows]))
        lines = [heading, "-" * width, *rows]
        gaps = [" " * (width - _width(line)) for line in lines]
        padded.append([gap + line if numeric else line + gap for gap, line in zip(gaps, lines, strict=True)])
    return "\n".join(["  ".join(line).rstrip() for line in zip(*padded, strict=True)] + footer)


def as_html(columns: Mapping[str, Column], confidence: float, max_rows: int | None) -> str:
    table, footer = _tabulate(columns, confidence, max_rows)

    def cell(tag: str, text: str, numeric: bool) -> str:
        return f'<{tag} style="text-align: {"right" if numeric else "left"}">{html.escape(text)}</{tag}>'

    head = "".join(cell("th", column.heading, column.numeric) for column in table)
    rows = zip(*([cell("td", text, column.numeric) for text in column.rows] for column in table), strict=True)
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    notes = "".join(f"<p>{line}</p>" for line in footer)
    # The classes keep MathJax from typesetting a key such as $5 to $10.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{notes}"


def _tabulate(columns: Mapping[str, Column], confidence: float, max_rows: int | None) -> tuple[list[_Cells], list[str]]:
    """The cells worth showing, and any lines to go below them."""
    length = len(columns["loss"].values)
    shown = np.arange(length)
    if max_rows is not None and length > max_rows:
        shown = np.concatenate([shown[: (max_rows + 1) // 2], shown[length - max_rows // 2 :]])

    def values(name: str) -> list[Any]:
        return columns[name].take(shown).to_list()

    def numbers(name: str, form: str) -> _Cells:
        return _Cells(name, ["" if value is None else format(value, form) for value in values(name)], True)

    def intervals(prefix: str, heading: str, form: str) -> _Cells:
        ends = zip(values(f"{prefix}ci_low"), values(f"{prefix}ci_high"), strict=True)
        return _Cells(heading, ["" if low is None else f"[{low:{form}}, {high:{form}}]" for low, high in ends], True)

    names = list(columns)
    labels = names[: names.index("value")]
    if (columns["model"].values == "y_pred").all():
        labels.remove("model")
    level = f"{100 * confidence:.10g}% interval"
    table = [_Cells(printable(name), [key_label(value) for value in values(name)], False) for name in labels]
    table += [numbers("value", ".6g"), numbers("stderr", ".3g"), intervals("", level, ".6g")]
    if "diff" in columns:
        table += [numbers("diff", "+.4g"), intervals("diff_", f"diff {level}", "+.4g")]
    table.append(numbers("count", ","))
    if not np.array_equal(columns["weight"].values, columns["count"].values):
        table.append(numbers("weight", ".6g"))
    if columns["omitted"].values.any():
        table.append(numbers("omitted", ","))

    if len(shown) == length:
        return table, []
    for column in table:
        column.rows.insert((len(shown) + 1) // 2, ELLIPSIS)
    return table, [f"{len(shown):,} of {length:,} rows shown"]


def _width(text: str) -> int:
    """The terminal cells that `text` fills."""
    if text.isascii():
        return len(text)
    visible = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)
