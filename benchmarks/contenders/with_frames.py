"""Polars and DuckDB on a table of their own, on a file, and as a script that rivals the command."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars
from duckdb import connect

from benchmarks.contenders import queries
from benchmarks.contenders.job import Job
from benchmarks.contenders.processes import python
from benchmarks.workloads.cell import Cell
from benchmarks.workloads.tables import file_of, table_of


def polars_streaming(cell: Cell) -> Job:
    if cell.options.file:
        return _on_file(cell, queries.polars)
    return Job(partial(queries.polars, polars.from_arrow(table_of(cell))))


def polars_in_memory(cell: Cell) -> Job:
    source = str(file_of(cell)) if cell.options.file else polars.from_arrow(table_of(cell))
    return Job(partial(queries.polars, source, engine="in-memory"))


def duckdb(cell: Cell) -> Job:
    if cell.options.file:
        return _on_file(cell, queries.duckdb)
    connection = connect()
    connection.from_arrow(table_of(cell)).create("scores")
    return Job(partial(queries.duckdb, connection))


def decode_polars(cell: Cell) -> Job:
    return Job(_on_file(cell, queries.decode_polars).run, None)


def decode_pyarrow(cell: Cell) -> Job:
    return Job(_on_file(cell, queries.decode_pyarrow).run, None)


def _on_file(cell: Cell, query: Callable) -> Job:
    path = str(file_of(cell))
    if cell.interface == "command":
        return python(queries.__file__, query.__name__, path, values=lambda text: np.array(text.split(), float))
    return Job(partial(query, path))
