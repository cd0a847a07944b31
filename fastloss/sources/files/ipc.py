"""Arrow IPC files (Feather 2) and streams, read from a memory map."""

import mmap
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa

from fastloss.sources.files.part import LARGEST_PART_BYTES, PART_BYTES, Part
from fastloss.sources.files.request import Request

_FILE_SIGNATURE = b"ARROW1"
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def parts(request: Request) -> Iterator[Part]:
    """The parts of an IPC file or stream."""
    with request.file.path.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    content = pa.py_buffer(mapping)
    if mapping[: len(_FILE_SIGNATURE)] == _FILE_SIGNATURE:
        found = _file_parts(content, request)
    elif mapping[-len(_END_OF_STREAM) :] == _END_OF_STREAM:
        found = _stream_parts(content, request)
    else:
        raise pa.ArrowInvalid("it has neither the signature of an Arrow file nor the end mark of an Arrow stream")
    for part in found:
        yield part
        if hasattr(mmap, "MADV_DONTNEED"):  # or the pages read so far would stay in the process's memory
            mapping.madvise(mmap.MADV_DONTNEED)


def _file_parts(content: pa.Buffer, request: Request) -> Iterator[Part]:
    reader = pa.ipc.open_file(content)
    columns = request.stored_columns(reader.schema.names)
    count = reader.num_record_batches
    batch_bytes = content.size // max(1, count)
    if batch_bytes > LARGEST_PART_BYTES:
        # Asked for some of a batch's columns, Arrow copies them. Asked for all, it leaves them in the map.
        for index in range(count):
            for batch, share in _slices(reader.get_batch(index).select(columns)):
                yield Part(partial(_checked, [batch]), PART_BYTES, (index + share) / count)
    elif count:
        read = partial(_read_batches, content, _only(reader.schema, columns))
        batch_bytes = max(batch_bytes, read(range(1)).nbytes)
        step = max(1, PART_BYTES // batch_bytes)
        for start in range(0, count, step):
            indices = range(start, min(count, start + step))
            yield Part(partial(read, indices), batch_bytes * len(indices), indices.stop / count)


def _stream_parts(content: pa.Buffer, request: Request) -> Iterator[Part]:
    schema = pa.ipc.open_stream(content).schema
    source = pa.BufferReader(content)
    for whole in pa.ipc.open_stream(source, options=_only(schema, request.stored_columns(schema.names))):
        for batch, _ in _slices(whole):
            yield Part(partial(_checked, [batch]), PART_BYTES, source.tell() / content.size)
    if source.tell() < content.size:
        raise pa.ArrowInvalid("data follows the end of the stream")


def _only(schema: pa.Schema, columns: list[str]) -> pa.ipc.IpcReadOptions:
    return pa.ipc.IpcReadOptions(included_fields=list(map(schema.get_field_index, columns)), use_threads=False)


def _read_batches(content: pa.Buffer, options: pa.ipc.IpcReadOptions, indices: range) -> pa.Table:
    return _checked(map(pa.ipc.open_file(content, options=options).get_batch, indices))


def _slices(batch: pa.RecordBatch) -> Iterator[tuple[pa.RecordBatch, float]]:
    """Slices the size of a part, each with the share of the batch that it completes."""
    batch.validate()
    step = max(1, batch.num_rows * PART_BYTES // max(1, batch.get_total_buffer_size()))
    for start in range(0, batch.num_rows, step):
        yield batch.slice(start, step), min(1, (start + step) / batch.num_rows)


def _checked(batches: Iterable[pa.RecordBatch]) -> pa.Table:
    table = pa.Table.from_batches(batches)
    table.validate(full=True)  # the reader trusts the file's offsets and indices, and so would the kernels
    return table
