"""CSV files, cut into blocks of rows that Arrow parses side by side."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from fastloss.extras import require
from fastloss.sources.errors import BatchError
from fastloss.sources.files import csv_rows, values
from fastloss.sources.files.csv_header import SEPARATORS, Header, read_header
from fastloss.sources.files.part import Part
from fastloss.sources.files.request import Request

# Arrow tries each cell against these. With a word such as 1.#IND among them, labels of 0 and 1 cost a mispredicted
# branch each, and a seventh of the parser's time.
_COMMON_MISSING = [word for word in values.MISSING if not word.startswith(("1", "-"))]


def parts(request: Request) -> Iterator[Part]:
    """The parts of a CSV file."""
    size = request.file.size
    with _open(request) as (raw, blocks):
        first = next(blocks)
        header = read_header(first, request)
        reader = _BlockReader(request, header)
        for number, block in enumerate(chain([first[header.size :]], blocks)):
            if block:
                line_of_row = partial(reader.line_of_row, number)
                numbers = partial(values.to_numbers, decimal=header.decimal)
                yield Part(partial(reader.decode, block), 3 * len(block), raw.tell() / size, line_of_row, numbers)


@contextmanager
def _open(request: Request) -> Iterator[tuple[pa.NativeFile, Iterator[bytearray]]]:
    """The file on disk, and its text in blocks of UTF-8."""
    with pa.OSFile(str(request.file.path)) as raw:
        stream = pa.input_stream(raw, compression=request.file.codec)
        text = pa.transcoding_input_stream(stream, request.csv.encoding, "utf-8")
        yield raw, csv_rows.blocks(text, request.csv.separator or SEPARATORS)


@dataclass
class _BlockReader:
    request: Request
    header: Header
    digits_hold: bool = True  # so far; either way gives the same numbers, so threads may race for this

    def decode(self, block: bytearray) -> pa.Table:
        """The wanted columns of a block."""
        table = self._decode(block)
        if csv_rows.ends_with_totals(block, self.header.separator) and _last_row_is_as_large_as_all(table):
            raise BatchError("this is a row of totals, which is no data; remove it", row=table.num_rows - 1)
        return table

    def _decode(self, block: bytearray) -> pa.Table:
        """Have Arrow convert as it parses or, failing that, convert with care."""
        if self.header.digits and self.digits_hold:
            with suppress(pa.ArrowInvalid):
                return self._convert(block, self.header.digits)
            self.digits_hold = False
        with suppress(pa.ArrowInvalid):
            if not _has_empty_row((table := self._convert(block, frozenset())).columns):
                return table
        return self._decode_carefully(block)

    def _convert(self, block: bytearray, digits: frozenset[str]) -> pa.Table:
        """Columns of `digits` are read as bytes, in half the time that they take as numbers."""
        text = self.request.job.text_columns
        types = dict.fromkeys(self.header.positions, pa.float64())
        for names, kind in (self.header.booleans, pa.bool_()), (digits, pa.binary(1)), (text, pa.string()):
            types |= {name: kind for name in types if name in names}
        columns = dict(zip(types, self._parse(block, types).columns, strict=True))
        for name, cells in columns.items():
            if name in text:
                values.check_utf8(cells)
                columns[name] = self._labels(cells)
            elif name in digits:
                columns[name] = values.from_digits(cells)
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def _decode_carefully(self, block: bytearray) -> pa.Table:
        """Allow for blank rows and rarer spellings, and find the row of anything else."""
        block = csv_rows.without_blank_rows(block, self.header.separator)
        types = dict.fromkeys(self.header.positions, pa.binary())
        ragged: list[arrow_csv.InvalidRow] = []

        def note(row: arrow_csv.InvalidRow) -> str:
            ragged.append(row)
            return "error"

        try:
            table = self._parse(block, types)
        except pa.ArrowInvalid:
            with suppress(pa.ArrowInvalid):  # Arrow can show `note` a row only if that is UTF-8
                self._parse(bytearray(block.decode(errors="replace").encode()), types, note)
            if not ragged:
                raise
            raise _ragged_row_error(ragged[0]) from None
        columns = {name: values.to_text(table[name], name) for name in table.column_names}
        for name, text in columns.items():
            is_text = name in self.request.job.text_columns
            columns[name] = self._labels(text) if is_text else values.to_numbers(text, name, self.header.decimal)
        return pa.table(columns)

    def _parse(
        self,
        block: bytearray,
        types: dict[str, pa.DataType],
        on_ragged_row: Callable[[arrow_csv.InvalidRow], str] | None = None,
    ) -> pa.Table:
        header = self.header
        # Columns go by position, since the names of those not wanted may repeat.
        by_position = {str(header.positions[name]): kind for name, kind in types.items()}
        table = arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(
                column_names=list(map(str, range(header.width))), block_size=len(block) + 1, use_threads=False
            ),
            arrow_csv.ParseOptions(delimiter=header.separator, invalid_row_handler=on_ragged_row),
            arrow_csv.ConvertOptions(
                include_columns=list(by_position),
                column_types=by_position,
                null_values=_COMMON_MISSING,
                check_utf8=False,
                decimal_point=header.decimal or header.separator,  # while it is open, either mark needs care
            ),
        )
        csv_rows.check_quotes(block, header.separator, table.num_rows)
        return table.rename_columns(list(types))

    def _labels(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        return values.to_labels(require("pyarrow.compute").utf8_trim_whitespace(text) if self.header.padded else text)

    def line_of_row(self, block_number: int, row: int) -> int:
        """Read the file again to count its lines, which spares a sound file the cost."""
        with _open(self.request) as (_, blocks):
            lines = sum(map(csv_rows.count_lines, islice(blocks, block_number)))
            block = next(blocks)
        start = 0 if block_number else self.header.size
        start += csv_rows.offset_of_row(block[start:], self.header.separator, row)
        return lines + csv_rows.count_lines(block[:start]) + 1


def _has_empty_row(columns: list[pa.ChunkedArray]) -> bool:
    if not all(column.null_count for column in columns):
        return False
    pc = require("pyarrow.compute")
    return bool(pc.any(reduce(pc.and_, map(pc.is_null, columns))).as_py())


def _last_row_is_as_large_as_all(table: pa.Table) -> bool:
    """Tells a row of totals from a group that happens to be called Total."""
    pc = require("pyarrow.compute")
    numbers = (column for column in table.columns if column.type == pa.float64())
    ends = [(column[-1].as_py(), pc.sum(column[:-1]).as_py()) for column in numbers] if table.num_rows > 2 else []
    return any(last and rest and last / rest > 0.999 for last, rest in ends)


def _ragged_row_error(row: arrow_csv.InvalidRow) -> BatchError:
    cause = "is the file cut, or is this a note among the rows?"
    if row.actual_columns > row.expected_columns:
        cause = "a value that holds the separator needs quotes, and the header a field for each column"
    if row.number == 1:
        cause += " (if the header was taken from a title above it, give skip_rows=N)"
    counts = f"the header has {row.expected_columns} fields and this row has {row.actual_columns}"
    return BatchError(f"{counts} ({row.text!r:.80}); {cause}", row=row.number - 1)
