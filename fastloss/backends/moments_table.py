"""The table of moments that an evaluator keeps, with a record for each group, and how two tables merge.

Each row of data is one observation: a weight w, and a value z for each feature. A record holds

    count, omitted      rows that took part, and rows left out as missing
    weight              Σ w, as a rounded sum and the error of that sum
    squares             Σ w²
    for each feature    Σ w z, likewise in two parts, and the centre c = Σ w² z / Σ w²
    for each pair       Σ w² (z - c)(z' - c')
    pivot               in a centred layout, a value near the mean truth

Products are taken about centres, so an offset that all the values share costs no accuracy.
`kernels/moments_records.pxi` has the same layout and the same merge.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]

COUNT, OMITTED, WEIGHT, WEIGHT_ERROR, SQUARES, FIRST_FEATURE = range(6)
PIVOT = -1


class Layout:
    """Where a record keeps each feature and pair.

    The first `sources` features are a job's. If the layout is `centred`, the last of these is the truth, kept as its
    `deviation` from the pivot, and its square follows. Then come `differences`: each one source less another.
    """

    def __init__(
        self, sources: int, centred: bool, differences: Sequence[tuple[int, int]], pairs: Sequence[tuple[int, int]]
    ) -> None:
        self.sources, self.centred, self.differences, self.pairs = sources, centred, tuple(differences), tuple(pairs)
        self.deviation = sources - 1
        self.features = sources + centred + len(differences)
        self.first_pair = FIRST_FEATURE + 3 * self.features
        self.totals = slice(FIRST_FEATURE, self.first_pair, 3)
        self.width = self.first_pair + len(pairs) + centred
        self.products = {pair: column for column, pair in enumerate(pairs, self.first_pair)}
        sizes = sources, centred, len(differences), len(pairs)
        self.packed = np.array([*sizes, *chain(*differences, *pairs)], np.int32).tobytes()  # For the kernels.

    def total(self, feature: int) -> int:
        """The column of a feature's sum. The error of that sum is in the next."""
        return FIRST_FEATURE + 3 * feature

    def centre(self, feature: int) -> int:
        return self.total(feature) + 2

    def product(self, first: int, second: int) -> int:
        return self.products[min(first, second), max(first, second)]


def read_sum(table: Table, column: int) -> Table:
    """A two-part sum as one number. The error of an infinite sum is NaN, and means nothing."""
    rounded = table[:, column]
    return np.where(np.isfinite(rounded), rounded + table[:, column + 1], rounded)


def add_to_sum(table: Table, column: int, terms: Table) -> None:
    before = table[:, column]
    after = before + terms
    taken = after - before
    table[:, column + 1] += (before - (after - taken)) + (terms - taken)
    table[:, column] = after


def share(part: Any, whole: Table) -> Table:
    """part / whole, and 0 where the whole is nothing."""
    shares: Table = np.divide(part, whole, out=np.zeros(whole.shape), where=whole != 0)
    return shares


def merge(layout: Layout, table: Table, other: Table) -> None:
    """Add each record of `other` to the same record of `table`. Their pivots must agree."""
    with np.errstate(all="ignore"):
        squares = table[:, SQUARES] + other[:, SQUARES]
        pull = share(other[:, SQUARES], squares)
        spread = table[:, SQUARES] * pull
        gaps = [other[:, column] - table[:, column] for column in map(layout.centre, range(layout.features))]
        for column, (first, second) in enumerate(layout.pairs, layout.first_pair):
            table[:, column] += other[:, column] + spread * gaps[first] * gaps[second]
        for feature, gap in enumerate(gaps):
            table[:, layout.centre(feature)] += pull * gap
        for column in (WEIGHT, *map(layout.total, range(layout.features))):
            add_to_sum(table, column, other[:, column])
            table[:, column + 1] += other[:, column + 1]
        table[:, SQUARES] = squares
        table[:, COUNT] += other[:, COUNT]
        table[:, OMITTED] += other[:, OMITTED]


def agree_on_pivots(layout: Layout, table: Table, other: Table) -> None:
    """Restate both tables about the mean truth of their union. Beside an empty record, a record stays as it is."""
    with np.errstate(all="ignore"):
        weight, other_weight = table[:, WEIGHT], other[:, WEIGHT]
        start = np.where(weight >= other_weight, table[:, PIVOT], other[:, PIVOT])
        total = layout.total(layout.deviation)
        excess = sum(read_sum(part, total) + part[:, WEIGHT] * (part[:, PIVOT] - start) for part in (table, other))
        pivot = np.where((weight > 0) & (other_weight > 0), start + excess / (weight + other_weight), start)
        _move_pivot(layout, table, pivot)
        _move_pivot(layout, other, pivot)


def _move_pivot(layout: Layout, table: Table, pivot: Table) -> None:
    """With u the deviation and s the step, u becomes u + s and u² becomes u² + 2su + s²: a linear map of features."""
    deviation, square = layout.deviation, layout.deviation + 1
    step = np.where(table[:, WEIGHT] > 0, table[:, PIVOT] - pivot, 0)
    weight = read_sum(table, WEIGHT)
    add_to_sum(table, layout.total(square), step * (2 * read_sum(table, layout.total(deviation)) + step * weight))
    add_to_sum(table, layout.total(deviation), step * weight)
    table[:, layout.centre(square)] += step * (2 * table[:, layout.centre(deviation)] + step)
    table[:, layout.centre(deviation)] += step

    both = layout.product(deviation, square)
    table[:, layout.product(square, square)] += 2 * step * table[:, both]
    for feature in sorted(range(layout.features), key=square.__eq__):  # The square last: it needs `both` updated.
        if (min(feature, square), max(feature, square)) in layout.products:
            table[:, layout.product(feature, square)] += 2 * step * table[:, layout.product(feature, deviation)]
    table[:, PIVOT] = pivot
