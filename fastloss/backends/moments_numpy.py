"""Adds rows to a table of moments with NumPy."""

from typing import Any

import numpy as np

from fastloss.backends import moments_keys, moments_table
from fastloss.backends.moments_keys import Ids
from fastloss.backends.moments_table import COUNT, OMITTED, PIVOT, SQUARES, WEIGHT, Layout, Table, share
from fastloss.backends.numpy_terms import terms_of, weights_of
from fastloss.inputs.columns import Array
from fastloss.inputs.jobs import Piece

KeyIndex = moments_keys.DictIndex
translate = moments_keys.translate
merge = moments_table.merge


class Adder:
    """A `moments.Adder` for a stack of one table."""

    def __init__(self, layout: Layout, stripes: Table, rows: int) -> None:
        self._layout = layout
        (self._table,) = stripes

    def total(self) -> Table:
        table: Table = self._table
        return table

    def add_piece(self, piece: Piece, omit: bool, groups: Ids | None) -> int:
        with np.errstate(all="ignore"):
            weights = weights_of(piece)
            computed = [terms_of(piece, feature, weights) for feature in piece.features]
        values = [outputs[0] for outputs, _ in computed]
        absent = [mask for _, mask in computed if mask is not None]
        if weights is not None:
            absent.append(np.isnan(weights))
        missing = np.flatnonzero(np.logical_or.reduce(absent)) if omit and absent else ()
        if len(missing):
            weights = np.ones(piece.shape) if weights is None else weights.copy()
            weights[missing] = 0
            count_omitted(self._table, groups, missing)
        self.add_values(values, weights, groups)
        return len(missing)

    def add_values(self, values: Any, weights: Array | None, groups: Ids | None) -> None:
        """Sorted into runs, each group is added pairwise. `bincount` would add in sequence, and lose digits."""
        layout, table = self._layout, self._table
        rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        if groups is not None:
            groups = groups if rows is None else groups[rows]
            order = np.argsort(groups.astype(np.uint16) if len(table) <= 1 << 16 else groups, kind="stable")
            rows, groups = order if rows is None else rows[order], groups[order]
        if rows is not None:
            values, weights = [column[rows] for column in values], None if weights is None else weights[rows]
        if not len(values[0]):
            return
        starts = np.zeros(1, np.intp) if groups is None else np.flatnonzero(np.diff(groups, prepend=-1))
        present = starts if groups is None else groups[starts]
        records = table[present]
        with np.errstate(all="ignore"):
            merge(layout, records, _records_of_runs(layout, list(values), weights, starts, records[:, PIVOT]))
        table[present] = records


def count_omitted(table: Table, groups: Ids | None, rows: Any) -> None:
    if groups is None:
        table[0, OMITTED] += len(rows)
    else:
        np.add.at(table[:, OMITTED], groups[rows], 1.0)


def _records_of_runs(layout: Layout, values: list[Array], weights: Array | None, starts: Array, pivots: Array) -> Table:
    counts = np.diff(starts, append=len(values[0]))
    squares = None if weights is None else weights * weights

    def total(terms: Array, factors: Array | None = None) -> Any:
        return np.add.reduceat(terms if factors is None else terms * factors, starts)

    def each_row(of_run: Array) -> Array:
        return of_run if len(starts) == 1 else np.repeat(of_run, counts)

    if layout.centred:
        values[-1] = values[-1] - each_row(pivots)
        values.append(values[-1] * values[-1])
    values += [values[first] - values[second] for first, second in layout.differences]

    records = np.zeros((len(starts), layout.width), order="F")
    records[:, COUNT] = counts
    records[:, WEIGHT] = counts if weights is None else total(weights)
    records[:, SQUARES] = counts if squares is None else total(squares)
    gaps, drifts = [], []  # A drift is what rounding left of the gaps' mean.
    for feature, column in enumerate(values):
        sums = records[:, layout.total(feature)] = total(column, weights)
        guess = share(sums if squares is None else total(column, squares), records[:, SQUARES])
        gaps.append(column - each_row(guess))
        drifts.append(share(total(gaps[-1], squares), records[:, SQUARES]))
        records[:, layout.centre(feature)] = guess + drifts[-1]
    for first, second in layout.pairs:
        excess = records[:, SQUARES] * drifts[first] * drifts[second]
        records[:, layout.product(first, second)] = total(gaps[first] * gaps[second], squares) - excess
    return records
