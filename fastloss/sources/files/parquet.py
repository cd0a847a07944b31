"""Parquet files, cut at their row groups."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastloss.sources.files.part import LARGEST_PART_BYTES, PART_BYTES, Part
from fastloss.sources.files.request import Request

_READ_BUFFER_BYTES = 1 << 18
_ROWS_SAMPLED = 64


def parts(request: Request) -> Iterator[Part]:
    """The parts of a Parquet file, with its text columns left dictionary-encoded."""
    metadata = pq.read_metadata(request.file.path)
    schema = metadata.schema.to_arrow_schema()
    columns = request.stored_columns(schema.names)
    open_file = partial(
        pq.ParquetFile,
        request.file.path,
        metadata=metadata,
        read_dictionary=[name for name in columns if schema.field(name).type in (pa.string(), pa.large_string())],
        buffer_size=_READ_BUFFER_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
    )
    row_bytes = sum(_row_bytes(open_file, schema.field(name)) for name in columns)

    for groups, rows in _runs_of_row_groups(metadata, PART_BYTES // max(1, row_bytes)):
        memory = rows * row_bytes
        progress = (groups[-1] + 1) / metadata.num_row_groups
        if memory <= LARGEST_PART_BYTES:
            yield Part(partial(_read, open_file, groups, columns, rows), memory, progress)
            continue
        # A row group can be entered only at its start, so a huge one is read in order, a thread to a column.
        with open_file() as file:
            rows_read = 0
            for batch in file.iter_batches(max(1, rows * PART_BYTES // memory), groups, columns):
                rows_read += batch.num_rows
                unread = len(groups) * (1 - rows_read / rows) / metadata.num_row_groups
                yield Part(partial(pa.Table.from_batches, [batch]), batch.nbytes, progress - unread)
        _check_rows(rows_read, rows)


def _row_bytes(open_file: Callable[[], Any], field: pa.Field) -> int:
    """About what one row of a column decodes to.

    The footer has sizes for each column, but where it is damaged, asking PyArrow for them aborts the process.
    """
    if pa.types.is_nested(field.type):
        with open_file() as file:
            for batch in file.iter_batches(_ROWS_SAMPLED, columns=[field.name], use_threads=False):
                if present := batch.num_rows - batch[field.name].null_count:
                    return int(batch.nbytes // present)
    return 8


def _runs_of_row_groups(metadata: pq.FileMetaData, enough: int) -> Iterator[tuple[list[int], int]]:
    """Consecutive row groups that have `enough` rows together, and the number of these."""
    groups: list[int] = []
    rows = 0
    for index in range(metadata.num_row_groups):
        groups.append(index)
        rows += metadata.row_group(index).num_rows
        if rows >= enough or index == metadata.num_row_groups - 1:
            yield groups, rows
            groups, rows = [], 0


def _read(open_file: Callable[[], Any], groups: list[int], columns: list[str], rows: int) -> pa.Table:
    with open_file() as file:
        table = file.read_row_groups(groups, columns, use_threads=False)
    _check_rows(table.num_rows, rows)
    return table


def _check_rows(found: int, promised: int) -> None:
    if found != promised:
        raise pa.ArrowInvalid(f"{found} rows were found where the footer lists {promised}")
