"""Threads decode parts of the files ahead, while one evaluator takes the parts in order.

One evaluator keeps the memory for groups from growing with the cores, and the order makes results and errors
the same for any number of threads.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib import import_module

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


def accumulate_files(
    paths: Sequence[str | os.PathLike[str]], job: Job, options: CsvOptions, *, progress: bool
) -> Evaluator:
    """An evaluator that has seen every row of the files, globs and folders in `paths`."""
    requests = [Request(file, job, options) for file in list_files(paths)]
    sizes = [request.file.path.stat().st_size for request in requests]
    evaluator = job.evaluator()
    threads = get_num_threads()
    with (
        progress_bar(progress, "B", sum(sizes)) as advance,
        ThreadPoolExecutor(threads, "fastloss-decode") as pool,
        closing(_parts(requests)) as parts,
        use_threads(max(1, threads // 2)),  # the decoders need the other cores
    ):
        current, rows, shown = -1, 0, 0
        for number, part, decoded in _decode_ahead(parts, pool, threads + 1):
            if number != current:
                current, rows, shown = number, 0, 0
            with _blaming(requests[number], part, rows):
                rows += _update(evaluator, requests[number], part, decoded())
            done = round(part.progress * sizes[number])
            advance(done - shown)
            shown = done
    return evaluator


def _parts(requests: list[Request]) -> Generator[tuple[int, Part], None, None]:
    for number, request in enumerate(requests):
        if not request.file.path.stat().st_size:
            raise SourceError(f"{request.file.path} is empty")
        with _blaming(request):
            # Importing every format's reader would take longer than scoring a million rows.
            for part in import_module(f"{__package__}.{request.file.format()}").parts(request):
                yield number, part


def _decode_ahead(
    parts: Iterator[tuple[int, Part]], pool: Executor, depth: int
) -> Iterator[tuple[int, Part, Callable[[], pa.Table]]]:
    waiting: deque[tuple[int, Part, Callable[[], pa.Table]]] = deque()
    for number, part in parts:
        while waiting and part.memory + sum(earlier.memory for _, earlier, _ in waiting) > _READ_AHEAD_BYTES:
            yield waiting.popleft()
        decoded = part.decode if part.memory < _WORTH_A_THREAD_BYTES else pool.submit(part.decode).result
        waiting.append((number, part, decoded))
        if len(waiting) > depth:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def _update(evaluator: Evaluator, request: Request, part: Part, table: pa.Table) -> int:
    job = request.job
    stored = dict(zip(table.column_names, table.columns, strict=True))
    partition = {name: request.file.partition[name] for name in job.columns if name not in stored}
    columns = stored | {name: _repeated(value, table.num_rows) for name, value in partition.items()}
    # Keys stay as typed, even where the same text is also the truth.
    still_text = {*partition, *(job.text_columns if part.to_numbers else ())} & job.number_columns
    if not still_text:
        return job.update(evaluator, columns)
    from fastloss.sources.files.values import to_numbers

    numbers = {name: (part.to_numbers or to_numbers)(columns[name], name) for name in still_text}
    return job.update(evaluator, columns | numbers, keys=columns)


def _repeated(text: str | None, rows: int) -> pa.Array:
    """A dictionary-encoded column of one value. Made from buffers, since `pa.array` would import pandas."""
    encoded = (text or "").encode()
    offsets = np.array([0, len(encoded)], np.int32)
    dictionary = pa.StringArray.from_buffers(1, pa.py_buffer(offsets), pa.py_buffer(encoded))
    zeros = pa.py_buffer(bytes(rows))
    indices = pa.Array.from_buffers(pa.int8(), rows, [zeros if text is None else None, zeros])
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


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
