"""The result of an evaluation."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastloss.evaluation import display, plotting
from fastloss.evaluation.columns import Column
from fastloss.extras import require
from fastloss.loss import Loss

SHOWN_ROWS = 60


class Report:
    """Losses with their intervals: one row per group, model and loss, sorted by group.

    The columns are the keys, `model`, `loss`, `value`, `stderr`, `ci_low`, `ci_high`, `count`, `weight` and
    `omitted`. With several models, `diff`, `diff_stderr`, `diff_ci_low` and `diff_ci_high` follow.
    `Evaluator.result` and `evaluate` make reports.
    """

    def __init__(self, columns: Mapping[str, Column], confidence: float) -> None:
        self._columns = dict(columns)
        self.confidence = confidence

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of all columns, in order."""
        return tuple(self._columns)

    @property
    def keys(self) -> tuple[str, ...]:
        """The names of the columns that hold group keys."""
        return self.columns[: self.columns.index("model")]

    def __len__(self) -> int:
        return len(self._columns["loss"].values)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.to_dicts())

    def __contains__(self, loss: Loss | str) -> bool:
        return bool(self._rows_of(loss).size)

    def __getitem__(self, loss: Loss | str) -> float:
        """The value of `loss`, in a report with one model and no groups."""
        rows = self._rows_of(loss)
        if not rows.size:
            present = ", ".join(dict.fromkeys(self._columns["loss"].values))
            raise KeyError(f"{loss} is not in this report, which has {present}")
        if self.keys or rows.size > 1:
            each = "group" if self.keys else "model"
            raise KeyError(f"{loss} has a value for each {each}: read them with to_dicts() or to_pandas()")
        return float(self._columns["value"].values[rows[0]])

    def _rows_of(self, loss: Loss | str) -> Any:
        try:
            text = str(Loss(loss))
        except (TypeError, ValueError):
            text = ""
        return np.flatnonzero(self._columns["loss"].values == text)

    def to_dicts(self) -> list[dict[str, Any]]:
        """The rows as dicts of plain Python values, with None for null."""
        names = self.columns
        rows = zip(*(column.to_list() for column in self._columns.values()), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def to_pandas(self) -> Any:
        """The rows as a pandas DataFrame. A null statistic is NaN."""
        pandas = require("pandas")

        def convert(column: Column) -> Any:
            if column.values.dtype == np.dtype("datetime64[D]"):  # pandas would make times of them.
                return column.to_list()
            if column.values.dtype.kind == "f" or not column.null.any():
                return column.values
            # pandas would make floats of integers beside a null, and round large ones.
            return pandas.array(column.to_list())

        return pandas.DataFrame({name: convert(column) for name, column in self._columns.items()})

    def to_polars(self) -> Any:
        """The rows as a Polars DataFrame."""
        polars = require("polars")

        def convert(column: Column) -> Any:
            values = _storable(column)
            series = polars.Series(values.tolist() if values.dtype == object else values)
            return series.set(polars.Series(column.null), None) if column.null.any() else series

        return polars.DataFrame({name: convert(column) for name, column in self._columns.items()})

    def to_arrow(self) -> Any:
        """The rows as a PyArrow Table."""
        arrow = require("pyarrow")
        columns = self._columns.items()
        return arrow.table({name: arrow.array(_storable(column), mask=column.null) for name, column in columns})

    def to_text(self, max_rows: int | None = None) -> str:
        """The table as text that is safe to print: every row, or the first and last of them up to `max_rows`."""
        return display.as_text(self._columns, self.confidence, max_rows)

    def plot(self, max_groups: int = 40) -> Any:
        """Draw each value with its interval, and return the Matplotlib figure.

        Past `max_groups`, the groups with the most rows are drawn, and the caption says so.
        """
        if max_groups < 1:
            raise ValueError(f"max_groups must be at least 1, not {max_groups}")
        return plotting.draw(self._columns, self.keys, self.confidence, max_groups)

    def __repr__(self) -> str:
        return self.to_text(SHOWN_ROWS)

    def _repr_html_(self) -> str:
        return display.as_html(self._columns, self.confidence, SHOWN_ROWS)


def _storable(column: Column) -> Any:
    """The values for a library without integers past 64 bits, where such keys become their digits."""
    values = column.values
    if values.dtype == object and any(isinstance(value, int) for value in values[~column.null][:1]):
        return np.array([str(value) for value in values], dtype=object)
    return values
