"""Parquet, CSV and Arrow IPC files, read with PyArrow in bounded memory."""

from fastloss.sources.files.pipeline import accumulate_files

__all__ = ["accumulate_files"]
