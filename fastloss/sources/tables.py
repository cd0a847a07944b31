"""Tables in memory, and streams of them."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from typing import Any

from fastloss.evaluation import Evaluator
from fastloss.extras import require
from fastloss.sources.errors import BatchError, check_columns
from fastloss.sources.job import Job
from fastloss.sources.progress import progress_bar

_STREAM_BATCH_ROWS = 1 << 18


def comes_from(source: object, library: str, class_name: str | None = None) -> bool:
    """Whether `source` is an object of `library`, told without importing it."""
    return any(
        cls.__module__.partition(".")[0].lstrip("_") == library and class_name in (None, cls.__name__)
        for cls in type(source).__mro__
    )


def is_table(source: object) -> bool:
    """Whether `source` holds its columns in memory and gives them by name."""
    kinds = [("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table"), ("pyarrow", "RecordBatch")]
    return isinstance(source, Mapping) or any(comes_from(source, *kind) for kind in kinds)


def accumulate_table(table: Any, job: Job) -> Evaluator:
    """Evaluate a table's columns where they lie."""
    if comes_from(table, "pandas") and (levels := [name for name in table.index.names if name in job.columns]):
        table = {name: table.index.get_level_values(name) for name in levels} | dict(table.items())
    if isinstance(table, Mapping):
        names = list(table)
    else:
        names = table.column_names if comes_from(table, "pyarrow") else table.columns
    check_columns(job.columns, names, "the table")
    return accumulate_batches([table], job)


def accumulate_stream(source: Any, job: Job, *, progress: bool) -> Evaluator:
    """Evaluate a query or a stream, batch by batch."""
    with closing(_batches(source, job.columns)) as batches:  # or an error would leave DuckDB's connection busy
        return accumulate_batches(batches, job, progress=progress)


def accumulate_batches(batches: Iterable[Any], job: Job, *origin: str, progress: bool = False) -> Evaluator:
    """Evaluate tables that follow one another. Errors begin with `origin` and count rows as Python does."""
    evaluator = job.evaluator()
    rows = 0
    with progress_bar(progress, " rows") as advance:
        for batch in batches:
            try:
                added = job.update(evaluator, batch)
            except BatchError as error:
                row = [] if error.row is None else [f"row {rows + error.row} (counting from 0)"]
                raise error.at(*origin, *row) from None
            rows += added
            advance(added)
    return evaluator


def _batches(source: Any, columns: list[str]) -> Generator[Any, None, None]:
    """The batches of `source`. An engine that can leave other columns unread is asked to."""
    if comes_from(source, "polars", "LazyFrame"):
        check_columns(columns, source.collect_schema().names(), "the query")
        selected = source.select(require("polars").selectors.by_name(columns))
        yield from selected.collect_batches(chunk_size=_STREAM_BATCH_ROWS)
        return
    if comes_from(source, "duckdb", "DuckDBPyRelation"):
        check_columns(columns, source.columns, "the query")
        source = source.project(", ".join('"{}"'.format(name.replace('"', '""')) for name in columns))
    elif comes_from(source, "pyarrow", "Dataset"):
        check_columns(columns, source.schema.names, "the dataset")
        source = source.scanner(columns=columns).to_reader()
    elif comes_from(source, "pyarrow", "Scanner"):
        source = source.to_reader()
    if not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(
            f"cannot evaluate a {type(source).__name__}: source must be a table, a dict of arrays, an Arrow stream, "
            "one or more paths, or a Dask or Spark DataFrame"
        )
    with require("pyarrow").RecordBatchReader.from_stream(source) as reader:
        check_columns(columns, reader.schema.names, "the stream")
        yield from reader
