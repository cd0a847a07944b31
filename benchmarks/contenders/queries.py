"""Grouped log loss, and decoding alone, in Polars, DuckDB and PyArrow.

Each function imports its own library, so that as a script, `queries.py FUNCTION FILE`, it pays for no other.
"""

import sys
from typing import Any

SQL = "SELECT key, avg(-ln(greatest(abs(1 - y - p), 1e-15))) AS value FROM {source} GROUP BY key ORDER BY key"


def polars(source: Any, engine: str = "streaming") -> Any:
    import polars as pl

    loss = -(1 - pl.col("y") - pl.col("p")).abs().clip(1e-15).log()
    rows = _scan(source) if isinstance(source, str) else source.lazy()
    return rows.select("key", value=loss).group_by("key").mean().sort("key").collect(engine=engine)["value"]


def duckdb(source: Any) -> Any:
    """The source is a file's path, or a connection that holds a table named `scores`."""
    import duckdb

    if isinstance(source, str):
        reader = "read_csv(?)" if source.endswith(".csv") else "read_parquet(?)"
        return [value for _, value in duckdb.execute(SQL.format(source=reader), [source]).fetchall()]
    return source.execute(SQL.format(source="scores")).fetchnumpy()["value"]


def decode_polars(path: str) -> None:
    for _ in _scan(path).collect_batches():
        pass


def decode_pyarrow(path: str) -> None:
    if path.endswith(".csv"):
        from pyarrow import csv

        csv.read_csv(path)
    else:
        from pyarrow import parquet

        parquet.ParquetFile(path, read_dictionary=["key"]).read()


def _scan(path: str) -> Any:
    import polars as pl

    return pl.scan_csv(path) if path.endswith(".csv") else pl.scan_parquet(path)


if __name__ == "__main__":
    values = globals()[sys.argv[1]](sys.argv[2])
    print(*() if values is None else values)
