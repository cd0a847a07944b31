"""Adds rows to a table of moments with NumPy."""

from typing import Any

import numpy as np

from fastloss.backends import moments_keys, moments_table
from fastloss.backends.moments_keys import Ids
from fastloss.backends.moments_table import COUNT, OMITTED, PIVOT, SQUARES, WEIGHT, Layout, Table, share
from fastloss.backends.numpy import sums as numpy_sums
from fastloss.backends.numpy.blocks import Blocks
from fastloss.backends.numpy.terms import all_missing, terms_of, weights_of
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
        blocks, omitted, records = Blocks(piece._replace(narrow=False), (0,), "terms"), 0, []
        with np.errstate(all="ignore"):
            for index, results in blocks:
                if results is None or not (omit or results[-1] is None):
                    results = _careful_terms(blocks.part(index)[0], omit)
                *values, weights, missing = results
                own = None if groups is None else groups[index]
                if missing is not None:
                    count_omitted(self._table, own, rows := np.flatnonzero(missing))
                    omitted += len(rows)
                if own is None:
                    records += self._record(values, weights)
                else:
                    self.add_values(values, weights, own)
            self._merge(records)
        return omitted

    def _record(self, values: Any, weights: Array | None) -> list[Table]:
        """The one record of all the rows, unless they have no weight."""
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
            values, weights = [column[rows] for column in values], weights[rows]
        if not len(values[0]):
            return []
        return [_records_of_runs(self._layout, list(values), weights, None, self._table[:1, PIVOT])]

    def _merge(self, records: list[Table]) -> None:
        """Into the first record of the table. Merging costs much the same for many as for one, so it goes by halves."""
        if records:
            stack = np.concatenate(records)
            while half := len(stack) // 2:
                merge(self._layout, stack[:half], stack[-half:])
                stack = stack[:-half]
            merge(self._layout, self._table[:1], stack)

    def add_values(self, values: Any, weights: Array | None, groups: Ids | None) -> None:
        """Sorted into runs, each group is added pairwise. `bincount` would add in sequence, and lose digits."""
        layout, table = self._layout, self._table
        with np.errstate(all="ignore"):
            if groups is None:
                return self._merge(self._record(values, weights))
            rows = None if weights is None or weights.all() else np.flatnonzero(weights)
            groups = groups if rows is None else groups[rows]
            if not len(groups):
                return None
            order = np.argsort(groups.astype(np.uint16) if len(table) <= 1 << 16 else groups, kind="stable")
            rows, groups = order if rows is None else rows[order], groups[order]
            values, weights = [column[rows] for column in values], None if weights is None else weights[rows]
            starts = np.flatnonzero(np.diff(groups, prepend=-1))
            records = table[groups[starts]]
            merge(layout, records, _records_of_runs(layout, values, weights, starts, records[:, PIVOT]))
            table[groups[starts]] = records


def _careful_terms(piece: Piece, omit: bool) -> list[Any]:
    """What a program would give. Without `omit`, a missing value stays NaN."""
    weights = weights_of(piece)
    computed = [terms_of(piece, feature, weights) for feature in piece.features]
    missing = all_missing([absent for _, absent in computed], weights) if omit else None
    if missing is not None:
        weights = np.where(missing, 0, 1.0 if weights is None else weights)
    return [*(outputs[0] for outputs, _ in computed), weights, missing]


def count_omitted(table: Table, groups: Ids | None, rows: Any) -> None:
    if groups is None:
        table[0, OMITTED] += len(rows)
    else:
        np.add.at(table[:, OMITTED], groups[rows], 1.0)


def _records_of_runs(
    layout: Layout, values: list[Array], weights: Array | None, starts: Array | None, pivots: Array
) -> Table:
    """Without `starts` the rows are one run, whose sums are plain numbers."""
    counts: Any = len(values[0]) if starts is None else np.diff(starts, append=len(values[0]))
    squares = None if weights is None else weights * weights

    def total(terms: Array, factors: Array | None = None) -> Any:
        if starts is None:
            return numpy_sums.total(terms) if factors is None else numpy_sums.dot(terms, factors)
        return np.add.reduceat(terms if factors is None else terms * factors, starts)

    def each_row(of_run: Any) -> Any:
        return of_run if starts is None else np.repeat(of_run, counts)

    def mean(of_squares: Any) -> Any:
        return (of_squares / whole if whole else 0.0) if starts is None else share(of_squares, records[:, SQUARES])

    if layout.centred:
        values[-1] = values[-1] - each_row(pivots)
        values.append(values[-1] * values[-1])
    values += [values[first] - values[second] for first, second in layout.differences]

    records = np.zeros((len(pivots), layout.width), order="F")
    records[:, COUNT] = counts
    records[:, WEIGHT] = counts if weights is None else total(weights)
    records[:, SQUARES] = whole = counts if squares is None else total(squares)
    gaps, drifts = [], []  # A drift is what rounding left of the gaps' mean.
    for feature, column in enumerate(values):
        sums = records[:, layout.total(feature)] = total(column, weights)
        guess = mean(sums if squares is None else total(column, squares))
        gaps.append(column - each_row(guess))
        drifts.append(mean(total(gaps[-1], squares)))
        records[:, layout.centre(feature)] = guess + drifts[-1]
    for first, second in layout.pairs:
        factors = gaps[second] if squares is None else gaps[second] * squares
        excess = whole * drifts[first] * drifts[second]
        records[:, layout.product(first, second)] = total(gaps[first], factors) - excess
    return records
