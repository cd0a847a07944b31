"""Evaluate a whole data set: a table in memory, a stream, files, or a Dask or Spark DataFrame."""

from fastloss.sources.dispatch import accumulate, evaluate
from fastloss.sources.errors import ColumnError, SourceError
from fastloss.sources.job import CsvOptions, Job

__all__ = ["ColumnError", "CsvOptions", "Job", "SourceError", "accumulate", "evaluate"]
