"""Threads decode parts of the files ahead, while one evaluator takes the parts in order.

One evaluator keeps the memory for groups from growing with the cores, and the order makes results and errors
the same for any number of threads.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib import import_module
from itertools import groupby, islice
from operator import is_
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastloss.backends.threads import get_num_threads, use_threads
from fastloss.evaluation import Evaluator
from fastloss.sources.errors import BatchError, SourceError
from fastloss.sources.files.listing import list_files
from fastloss.sources.files.part import Part
from fastloss.sources.files.request import Request
from fastloss.sources.job import CsvOptions, Job
from fastloss.sources.progress import progress_bar

_READ_AHEAD_BYTES = 160 << 20
_WORTH_A_THREAD_BYTES = 1 << 19  # for a smaller part, passing the GIL to and fro costs more than decoding
_LONGEST_RUN = 48  # each part may hold a file open

Columns = dict[str, Any]


class _Work(NamedTuple):
    file: int  # its place among the requests
    request: Request
    part: Part
    decoded: Callable[[], pa.Table]  # after `_decode_ahead`, it keeps its table


def accumulate_files(
    paths: Sequence[str | os.PathLike[str]], job: Job, options: CsvOptions, *, progress: bool
) -> Evaluator:
    """An evaluator that has seen every row of the files, globs and folders in `paths`."""
    requests = [Request(file, job, options) for file in list_files(paths)]
    rows, shown = [0] * len(requests), [0] * len(requests)
    evaluator = job.evaluator()
    threads = get_num_threads()
    with (
        progress_bar(progress, "B", sum(request.file.size for request in requests)) as advance,
        ThreadPoolExecutor(threads, "fastloss-decode") as pool,
        closing(_parts(requests)) as parts,
        use_threads(max(1, threads // 2)),  # the decoders need the other cores
    ):
        for run in _runs(_decode_ahead(parts, pool, threads + 1)):
            is_added = len(run) > 1 and _add_together(evaluator, job, run)
            for number, request, part, decoded in run:
                if not is_added:
                    with _blaming(request, part, rows[number]):
                        job.update(evaluator, *_columns(request, part, decoded()))
                rows[number] += decoded().num_rows
                done = round(part.progress * request.file.size)
                advance(done - shown[number])
                shown[number] = done
    return evaluator


def _parts(requests: list[Request]) -> Generator[_Work, None, None]:
    for number, request in enumerate(requests):
        if not request.file.size:
            raise SourceError(f"{request.file.path} is empty")
        with _blaming(request):
            # Importing every format's reader would take longer than scoring a million rows.
            for part in import_module(f"{__package__}.{request.file.format()}").parts(request):
                yield _Work(number, request, part, part.decode)


def _decode_ahead(parts: Iterator[_Work], pool: Executor, depth: int) -> Iterator[_Work]:
    waiting: deque[_Work] = deque()
    for work in parts:
        while waiting and work.part.memory + sum([earlier.part.memory for earlier in waiting]) > _READ_AHEAD_BYTES:
            yield waiting.popleft()
        decoded = cache(work.decoded) if _is_small(work) else pool.submit(work.decoded).result
        waiting.append(work._replace(decoded=decoded))
        if len(waiting) > depth:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def _is_small(work: _Work) -> bool:
    return work.part.memory < _WORTH_A_THREAD_BYTES


def _runs(parts: Iterator[_Work]) -> Iterator[list[_Work]]:
    """Each large part alone, and small ones in runs that share the fixed cost of an update."""
    for is_small, alike in groupby(parts, _is_small):
        while run := list(islice(alike, _LONGEST_RUN if is_small else 1)):
            yield run


def _add_together(evaluator: Evaluator, job: Job, run: list[_Work]) -> bool:
    """False if the parts must be added one by one, to find the place of a fault or since their types differ."""

    def joined(tables: Sequence[Columns]) -> Columns:
        return {name: _concatenated([chunk for own in tables for chunk in own[name].chunks]) for name in job.columns}

    with suppress(BatchError, ValueError, TypeError, OSError, pa.ArrowException):
        columns, keys = zip(*(_columns(request, part, decoded()) for _, request, part, decoded in run), strict=True)
        all_columns = joined(columns)
        job.update(evaluator, all_columns, all_columns if all(map(is_, columns, keys)) else joined(keys))
        return True
    return False


def _concatenated(chunks: list[pa.Array]) -> pa.Array:
    for chunk in chunks:
        if isinstance(chunk, pa.DictionaryArray):  # Arrow would follow a damaged file's codes out of the dictionary
            chunk.validate(full=True)
    return pa.concat_arrays(chunks)


def _columns(request: Request, part: Part, table: pa.Table) -> tuple[Columns, Columns]:
    """The job's columns to score, and to group by: keys stay as typed, even where the same text is also the truth."""
    job = request.job
    stored = dict(zip(table.column_names, table.columns, strict=True))
    partition = {name: request.file.partition[name] for name in job.columns if name not in stored}
    columns = stored | {name: _repeated(value, table.num_rows) for name, value in partition.items()}
    still_text = {*partition, *(job.text_columns if part.to_numbers else ())} & job.number_columns
    if not still_text:
        return columns, columns
    from fastloss.sources.files.values import to_numbers

    return columns | {name: (part.to_numbers or to_numbers)(columns[name], name) for name in still_text}, columns


def _repeated(text: str | None, rows: int) -> pa.ChunkedArray:
    """A dictionary-encoded column of one value. Made from buffers, since `pa.array` would import pandas."""
    encoded = (text or "").encode()
    offsets = np.array([0, len(encoded)], np.int32)
    dictionary = pa.StringArray.from_buffers(1, pa.py_buffer(offsets), pa.py_buffer(encoded))
    zeros = pa.py_buffer(bytes(rows))
    indices = pa.Array.from_buffers(pa.int8(), rows, [zeros if text is None else None, zeros])
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)])


@contextmanager
def _blaming(request: Request, part: Part | None = None, rows_before: int = 0) -> Iterator[None]:
    """Put the file's name, and the row where it is known, on whatever goes wrong."""
    path = request.file.path
    try:
        yield
    except BatchError as error:
        if part is None or error.row is None:
            raise error.at(str(path)) from None
        line = f" (line {part.line_of_row(error.row)})" if part.line_of_row else ""
        raise error.at(str(path), f"row {rows_before + error.row + 1}{line}") from None
    except TypeError as error:  # a column of the wrong type, or of another type than in the files before
        raise TypeError(f"{path}: {error}") from None
    except PermissionError:
        raise
    except UnicodeError as error:
        raise SourceError(f"{path} is cut, corrupt or in another encoding: {error}") from None
    except (pa.ArrowException, OSError) as error:
        raise SourceError(f"{path} cannot be read, and may be cut or corrupt: {str(error).strip()}") from None
