"""A grouped cell's data as an Arrow table and as a file."""

import zlib
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks.cache import CACHE
from benchmarks.workloads.cell import Cell
from benchmarks.workloads.data import data_of


@lru_cache(maxsize=1)
def table_of(cell: Cell) -> pa.Table:
    data = data_of(cell)
    keys = pa.array(data.keys)
    if cell.options.text_keys:
        keys = pa.array([f"key{number:06}" for number in range(cell.options.groups)]).take(keys)
    return pa.table({"y": data.y, "p": data.p, "key": keys})


def file_of(cell: Cell) -> Path:
    """Write the file with PyArrow's defaults, unless an earlier run has."""
    data = data_of(cell)
    fingerprint = zlib.crc32(data.p[: data.block_rows])
    path = CACHE / f"{cell.loss}-{cell.elements}-{fingerprint}.{cell.options.file}"
    if not path.exists():
        write = {"parquet": parquet.write_table, "csv": csv.write_csv}[cell.options.file]
        unfinished = path.with_name(f"{path.name}.part")
        write(table_of(cell), unfinished)
        unfinished.rename(path)
    return path
