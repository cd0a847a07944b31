"""Where the rows of CSV text begin and end. Arrow parses them; this cuts blocks for it and finds lines for errors."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from fastloss.sources.errors import BatchError

BLOCK_BYTES = 4 << 20
LONGEST_ROW_BYTES = BLOCK_BYTES // 2
_TAIL_BYTES = 1 << 14
_COUNTED_BYTES = 1 << 19  # at a time, so that the comparisons stay in cache

_QUOTED = rb'"(?:[^"]++|"")*+"'


def blocks(stream: pa.NativeFile, separators: str) -> Iterator[bytearray]:
    """The stream in blocks of whole rows, so that each can be parsed on its own thread."""
    rest = bytearray(stream.read(BLOCK_BYTES // 16))
    if len(rest) < BLOCK_BYTES // 16:  # clearing a whole block would take longer than parsing so little
        yield rest
        return
    while True:
        block = bytearray(BLOCK_BYTES)
        block[: len(rest)] = rest
        size = len(rest) + stream.readinto(memoryview(block)[len(rest) :])
        if size < BLOCK_BYTES:
            yield block[:size]
            return
        end = _end_of_rows(block, separators)
        if not end:
            raise pa.ArrowInvalid(f"a line is longer than the limit of {LONGEST_ROW_BYTES >> 20} MB")
        rest = block[end:]
        del block[end:]
        yield block


def _end_of_rows(block: bytearray, separators: str) -> int:
    """The end of the last line that does not lie within quotes."""
    last = end = _line_start(block, len(block) - 1)  # the final byte may be half of a CRLF
    # A lone quote that follows a field's text opens nothing, so the count may start at the last of these.
    closing = re.compile(rb'(?s).*"(?<=[^%b\r\n"]")(?!")' % re.escape(separators.encode()))
    outside = closing.match(block, max(len(BOM_UTF8) + 1, end - _TAIL_BYTES), end)
    within_quotes = b'"' in block and _count(block, b'"', outside.end() if outside else 0, end) % 2
    while within_quotes:
        earlier = _line_start(block, block.rfind(b'"', 0, end))
        if earlier < len(block) - LONGEST_ROW_BYTES:
            return last  # the odd quote opens no field: it is an inch sign or the like
        within_quotes ^= block.count(b'"', earlier, end) % 2
        end = earlier
    return end


def _line_start(block: bytearray, position: int) -> int:
    return block.rfind(b"\n", 0, position) + 1 or block.rfind(b"\r", 0, position) + 1


def _count(block: bytearray, byte: bytes, start: int, end: int) -> int:
    """Much faster than `bytes.count`."""
    text = np.frombuffer(block, np.uint8, end)
    return sum(
        int(np.count_nonzero(text[at : at + _COUNTED_BYTES] == byte[0])) for at in range(start, end, _COUNTED_BYTES)
    )


def count_lines(text: bytearray) -> int:
    """The number of line ends in `text`."""
    return _count(text, b"\n", 0, len(text)) or text.count(b"\r")


def without_blank_rows(block: bytearray, separator: str) -> bytearray:
    """The block less its rows of only spaces and separators, which spreadsheets write for empty rows."""
    blank_row = rb"[\r\n]%b++(?![^\r\n])" % _blank(separator)
    text = b"\n" + block
    if re.search(blank_row, text):  # within quotes, such a line is part of a value
        text = re.sub(rb"((?<!%b)%b)|%b" % (_inner(separator), _QUOTED, blank_row), rb"\1", text)
    return bytearray(text)


def ends_with_totals(block: bytearray, separator: str) -> bool:
    """Whether the last row begins with a word such as Total, and no other row has that word."""
    tail = block[-_TAIL_BYTES:].rstrip(b'\r\n" \t' + separator.encode())
    last = tail[_line_start(tail, len(tail)) :]
    word = re.match(rb'(?i)%b*+"?((?:grand )?totals?|sum):?"?(?!%b)' % (_blank(separator), _inner(separator)), last)
    return word is not None and block.count(word[1]) == 1


def offset_of_row(block: bytearray, separator: str, row: int) -> int:
    """Where a row begins, with blank rows not counted."""
    return next(islice(_row_offsets(block, separator), row, None), len(block))


def check_quotes(block: bytearray, separator: str, rows: int) -> None:
    """Refuse a quote that is never closed: Arrow would take the rows after it for one value, and say nothing."""
    if b'"' not in block:
        return
    one_line_each = count_lines(block) + (block[-1] not in b"\r\n") == rows
    start = _line_start(block, len(block) - 2) if one_line_each else 0
    inner = _inner(separator)
    sound = rb'(?:[^"]++|(?<=%b)"|%b(?!%b)|"(?:[^"\r\n]++|"")*+")*+' % (inner, _QUOTED, inner)
    match = re.compile(sound).match(block, start)
    if match and match.end() < len(block):
        row = sum(offset <= match.end() for offset in _row_offsets(block, separator)) - 1
        raise BatchError("a quote is opened and not closed; is the file cut?", row=row)


def _row_offsets(block: bytearray, separator: str) -> Iterator[int]:
    rows = re.finditer(rb"(?:(?<!%b)%b|[^\r\n])++" % (_inner(separator), _QUOTED), block)
    blank = re.compile(_blank(separator) + b"++")
    return (row.start() for row in rows if not blank.fullmatch(row[0]))


def _inner(separator: str) -> bytes:
    """A pattern for any byte that does not end a field."""
    return rb"[^%b\r\n]" % re.escape(separator.encode())


def _blank(separator: str) -> bytes:
    return rb'(?:[ \t%b]|"")' % re.escape(separator.encode())
