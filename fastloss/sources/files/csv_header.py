"""The header of a CSV file: the first line that holds the columns asked for.

Going by the names needs no statistics of the rows, and so cannot take a row of data for a title and skip it.
"""

import csv
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from fastloss.sources.errors import SourceError
from fastloss.sources.files.request import Request
from fastloss.sources.files.values import decimal_mark

SEPARATORS = ",;\t|"
_LINES_SEARCHED = 100
_DIGITS = set(string.digits)
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")


@dataclass(frozen=True)
class Header:
    """How a CSV file is laid out."""

    size: int  # the bytes before the first row of data
    separator: str
    decimal: str | None  # None where the first rows leave it open
    width: int
    positions: dict[str, int]  # of the job's columns
    booleans: frozenset[str]  # the columns that begin with true and false
    digits: frozenset[str]  # and those that begin with single digits, as labels do
    padded: bool  # spaces stand around the separators, and are no part of the values


def read_header(start: bytearray, request: Request) -> Header:
    """Find the header within the first block of a file."""
    options, job = request.csv, request.job
    skipped = options.skip_rows or 0
    lines = [match[0] for match in islice(_LINE.finditer(start), skipped + 2 * _LINES_SEARCHED)]
    text = [line.decode(errors="replace").removeprefix("\ufeff") for line in lines]
    wanted = {_fold(column) for column in job.columns}
    needed = wanted - {_fold(key) for key in request.file.partition}

    best, best_rank = None, (0, 0)
    for first in range(skipped, min(len(lines), skipped + _LINES_SEARCHED)):
        for separator in options.separator or SEPARATORS:
            for names, end in islice(_records(text, first, separator), 1):
                if any(names) and (rank := (len(wanted & set(map(_fold, names))), len(names))) > best_rank:
                    best, best_rank = (names, end, separator), rank
        if best and (options.skip_rows is not None or needed <= set(map(_fold, best[0]))):
            break
    if best is None:
        raise SourceError(f"{request.file.path} is empty" + (f" after its first {skipped} lines" if skipped else ""))

    names, end, separator = best
    if not needed <= set(map(_fold, names)) and re.search("[\0\ufffd]", "".join(names)):
        raise SourceError(
            f"{request.file.path} is not {options.encoding} text; name its encoding, as in encoding='utf-16' or "
            "encoding='cp1252', or if it is compressed or no CSV, give it the suffix of its format"
        )
    padded = len(names) > 1 and all(name != name.strip() for name in names[1:])
    names = _spelt_as_asked(names, job.columns)
    advice = "" if best_rank[0] else " If those are not its columns, give separator=CHAR or skip_rows=N."
    positions = {column: names.index(column) for column in request.stored_columns(names, advice)}

    rows = [row for row, _ in _records(text, end, separator) if len(row) == len(names)]
    samples = {name: {row[at] for row in rows} for name, at in positions.items() if name in job.number_columns}
    return Header(
        size=sum(map(len, lines[:end])),
        separator=separator,
        decimal=options.decimal or decimal_mark(set().union(*samples.values()), separator),
        width=len(names),
        positions=positions,
        booleans=frozenset(
            name for name, cells in samples.items() if {"true", "false"} & set(map(str.strip, map(str.casefold, cells)))
        ),
        digits=frozenset(name for name, cells in samples.items() if cells <= _DIGITS and name not in job.text_columns),
        padded=padded,
    )


def _records(lines: list[str], first: int, separator: str) -> Iterator[tuple[list[str], int]]:
    """The records from line `first` on, each with the line that follows it."""
    reader = csv.reader(lines[first:], delimiter=separator)
    with suppress(csv.Error):  # a field too long for this module: no header, and no loss to a sample
        for record in reader:
            yield record, first + reader.line_num


def _spelt_as_asked(names: list[str], columns: list[str]) -> list[str]:
    """The names, with any that differs from a column of the job only in case or outer spaces spelt as the job does."""
    spelling = {_fold(column): column for column in columns if column not in names}
    return [name if name in columns else spelling.get(_fold(name), name) for name in names]


def _fold(name: str) -> str:
    return name.strip().casefold()
