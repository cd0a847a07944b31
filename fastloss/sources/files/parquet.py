"""Parquet files, cut at their row groups."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastloss.sources.files.part import LARGEST_PART_BYTES, PART_BYTES, Part
from fastloss.sources.files.request import Request

_READ_BUFFER_BYTES = 1 << 18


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
    prefixes = tuple(f"{name}." for name in columns)
    leaves = [i for i, leaf in enumerate(metadata.schema) if f"{leaf.path}.".startswith(prefixes)]

    for groups, rows, memory in _runs_of_row_groups(metadata, leaves):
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


def _runs_of_row_groups(metadata: pq.FileMetaData, leaves: list[int]) -> Iterator[tuple[list[int], int, int]]:
    """Consecutive row groups, with their rows and about how many bytes the wanted columns decode to."""
    groups: list[int] = []
    rows = memory = 0
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        groups.append(index)
        rows += group.num_rows
        memory += sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in map(group.column, leaves))
        if memory >= PART_BYTES or index == metadata.num_row_groups - 1:
            yield groups, rows, memory
            groups, rows, memory = [], 0, 0


def _read(open_file: Callable[[], Any], groups: list[int], columns: list[str], rows: int) -> pa.Table:
    with open_file() as file:
        table = file.read_row_groups(groups, columns, use_threads=False)
    _check_rows(table.num_rows, rows)
    return table


def _check_rows(found: int, promised: int) -> None:
    if found != promised:
        raise pa.ArrowInvalid(f"{found} rows were found where the footer lists {promised}")
