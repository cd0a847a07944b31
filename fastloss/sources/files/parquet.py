"""Parquet files, cut at their row groups."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastloss.sources.files.part import LARGEST_PART_BYTES, PART_BYTES, Part
from fastloss.sources.files.request import Request

_READ_BUFFER_BYTES = 1 << 18
_ROWS_SAMPLED = 64
_FEW_ROWS = 1 << 17
_FULL_DICTIONARY_BYTES = 1_000_000  # writers stop at 1 MiB


def parts(request: Request) -> Iterator[Part]:
    """The parts of a Parquet file, with its text columns left dictionary-encoded."""
    source = pa.OSFile(str(request.file.path))  # threads may share it, and it closes with the last of the parts
    metadata = pq.ParquetFile(source).metadata
    schema = metadata.schema.to_arrow_schema()
    columns = request.stored_columns(schema.names)
    open_file = partial(
        pq.ParquetFile,
        source,
        metadata=metadata,
        buffer_size=_READ_BUFFER_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
    )
    text = [name for name in columns if schema.field(name).type in (pa.string(), pa.large_string())]
    if text and metadata.num_rows > _FEW_ROWS:
        text = _with_small_dictionaries(open_file, text)
    open_file = partial(open_file, read_dictionary=text)
    row_bytes = sum(8 if name in text else _row_bytes(open_file, schema.field(name)) for name in columns)

    for groups, rows in _runs_of_row_groups(metadata, PART_BYTES // max(1, row_bytes)):
        memory = rows * row_bytes
        progress = (groups[-1] + 1) / metadata.num_row_groups
        if memory <= LARGEST_PART_BYTES:
            yield Part(partial(_read, open_file, groups, columns, rows), memory, progress)
            continue
        # A row group can be entered only at its start, so a huge one is read in order, a thread to a column.
        with open_file() as file, ThreadPoolExecutor(1, "fastloss-decode") as thread:
            rows_read = 0
            batches = file.iter_batches(max(1, PART_BYTES // row_bytes), groups, columns)
            for batch in _one_ahead(batches, thread):
                rows_read += batch.num_rows
                unread = len(groups) * (1 - rows_read / rows) / metadata.num_row_groups
                yield Part(partial(pa.Table.from_batches, [batch]), batch.nbytes, progress - unread)
        _check_rows(rows_read, rows)


def _with_small_dictionaries(open_file: Callable[..., Any], columns: list[str]) -> list[str]:
    """A writer stores plain text once a dictionary is full, and Arrow encodes that slower than the evaluator does."""
    with open_file(read_dictionary=columns) as file:
        sample = next(file.iter_batches(_ROWS_SAMPLED, columns=columns, use_threads=False), None)
    return [name for name in columns if sample is None or sample[name].dictionary.nbytes < _FULL_DICTIONARY_BYTES]


def _one_ahead(batches: Iterator[pa.RecordBatch], thread: Executor) -> Iterator[pa.RecordBatch]:
    """The batches, each decoded while the one before it is in use."""
    coming = thread.submit(next, batches, None)
    while (batch := coming.result()) is not None:
        coming = thread.submit(next, batches, None)
        yield batch


def _row_bytes(open_file: Callable[[], Any], field: pa.Field) -> int:
    """About what one row of a column decodes to.

    The footer has sizes for each column, but where it is damaged, asking PyArrow for them aborts the process.
    """
    if not (pa.types.is_primitive(field.type) or pa.types.is_dictionary(field.type) or pa.types.is_null(field.type)):
        with open_file() as file:
            for batch in file.iter_batches(_ROWS_SAMPLED, columns=[field.name], use_threads=False):
                if present := batch.num_rows - batch[field.name].null_count:
                    return int(2 * batch.nbytes // present)  # Arrow doubles a buffer as it fills it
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
