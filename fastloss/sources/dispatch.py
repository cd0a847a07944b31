"""`evaluate`, and the choice of a reader for its source."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Mapping, Set
from typing import Any

from fastloss.evaluation import Evaluator, Report
from fastloss.extras import require
from fastloss.functions.arguments import NanPolicy
from fastloss.sources import clusters, tables
from fastloss.sources.job import Columns, CsvOptions, Job, Losses


def evaluate(
    source: Any,
    losses: Losses,
    *,
    y_true: Columns,
    y_pred: Columns | Mapping[str, Columns],
    sample_weight: str | None = None,
    by: Columns | None = None,
    nan_policy: NanPolicy = "raise",
    confidence: float = 0.95,
    progress: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    encoding: str = "utf-8",
) -> Report:
    """Score the predictions in a table, a stream, files or a cluster's DataFrame, in one pass.

    Parameters
    ----------
    source
        A pandas, Polars or Arrow table; a dict of arrays; anything that gives an Arrow stream, such as a DuckDB
        relation or a Polars LazyFrame; a path, glob, folder or list of Parquet, CSV or Arrow IPC files; or a Dask
        or Spark DataFrame.
    losses
        Losses or their texts, or a dict from each model to its own.
    y_true
        The column of the truth, or the columns that together make one vector per row.
    y_pred
        One model's column, a list with a column for each model, or a dict from a model's name to its column or
        columns. Later models are compared with the first.
    sample_weight
        The column of weights.
    by
        The column or columns to group by.
    nan_policy
        What a missing value does: "raise", "omit" or "propagate".
    confidence
        The level of the report's intervals.
    progress
        Show a progress bar on stderr while reading files or a stream.
    separator, decimal, skip_rows, encoding
        For CSV: the character between fields, the decimal mark, the number of lines above the header, and the text
        encoding. The first three are found from the file unless given.

    Raises
    ------
    ColumnError
        A column is not there. This is both a KeyError and a ValueError.
    SourceError
        A value is bad, or a file is cut or corrupt. This is a ValueError.

    Examples
    --------
    >>> table = {"sold": [3.0, 5.0], "forecast": [2.0, 5.0]}
    >>> evaluate(table, ["mse"], y_true="sold", y_pred="forecast")["mse"]
    0.5
    """
    if not 0 < confidence < 1:  # before the data is read, which may take hours
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence!r}")
    job = Job(losses, y_true=y_true, y_pred=y_pred, sample_weight=sample_weight, by=by, nan_policy=nan_policy)
    csv = CsvOptions(separator, decimal, skip_rows, encoding)
    return accumulate(source, job, csv, progress=progress).result(confidence=confidence)


def accumulate(source: Any, job: Job, csv: CsvOptions, *, progress: bool = False) -> Evaluator:
    """An evaluator that has seen every row of `source`."""
    if (paths := _paths(source)) is not None:
        require("pyarrow", "files")
        from fastloss.sources.files import accumulate_files

        return accumulate_files(paths, job, csv, progress=progress)
    if csv != CsvOptions():
        raise ValueError("separator, decimal, skip_rows and encoding apply only to CSV files")
    if tables.comes_from(source, "dask"):
        return clusters.accumulate_dask(source, job)
    if tables.comes_from(source, "pyspark"):
        return clusters.accumulate_spark(source, job)
    if tables.is_table(source):
        return tables.accumulate_table(source, job)
    return tables.accumulate_stream(source, job, progress=progress)


def _paths(source: Any) -> list[str | os.PathLike[str]] | None:
    """The paths that `source` is or holds, as a list or as what `Path.glob` gives. None for any other source."""
    stream = isinstance(source, io.IOBase) or hasattr(source, "__arrow_c_stream__")  # a look would use it up
    several = isinstance(source, list | tuple | Set | Iterator) and not stream
    paths = []
    for path in source if several else [source]:
        if not isinstance(path, str | os.PathLike):
            return None
        paths.append(path)
    return sorted(paths, key=os.fspath) if isinstance(source, Set) else paths
