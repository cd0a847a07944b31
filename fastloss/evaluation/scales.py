"""Scaled copies of the tables, for data at the ends of float64's range.

A mean can be in range while its sums are not, and a score while its squares are not. A loss function then reads its
data again, scaled by a power of two. An evaluator sees each batch once, so from the first batch that needs it, it keeps
a copy of each table for each such scaling. Copies of the other batches' tables follow from their exponents.

Lists of tables, layouts and jobs run through the panels for the first of `SCALINGS`, then for the second, and so on.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastloss.backends.moments_table import PIVOT, SQUARES, WEIGHT, Table
from fastloss.engine.reductions import scaled_job
from fastloss.evaluation.scheme import Panel
from fastloss.inputs.columns import CONVERTED, Array, Block, Column, Index
from fastloss.inputs.jobs import Job


class Scaling(NamedTuple):
    """The exponents of two factors: for y_true and y_pred in a score made of squares, and for the weights."""

    data: int
    weights: int


SCALINGS = [Scaling(data, weights) for data in (0, 600, -600) for weights in (0, 330, -330)]
# How many of these an evaluator keeps.
UNSCALED, WEIGHTS_SCALED, ALL_SCALED = 1, 3, 9

# The margins are wide, so that any number of tables within them add up to a table that needs no copy either.
LEAST_WEIGHT = 1e-100
_LARGEST_TOTAL = 1e200
_LEAST_TOTAL_OF_SQUARES = 1e-180
_LEAST_VALUE = 1e-50


def is_ordinary(panel: Panel, record: list[float]) -> bool:
    """`needed` for one record, in a fraction of the time. False may still turn out to need nothing."""
    return (
        LEAST_WEIGHT < record[WEIGHT] < 1 / LEAST_WEIGHT
        and sum(map(abs, record[panel.layout.totals])) < _LARGEST_TOTAL
        and (not panel.squares or min(map(record.__getitem__, panel.squares)) > _LEAST_TOTAL_OF_SQUARES)
    )


def needed(panel: Panel, job: Job, table: Table) -> int:
    """How many of the scalings a batch has to be measured in, given its unscaled table."""
    weights, totals = table[:, WEIGHT], table[:, panel.layout.totals]
    live = weights > 0
    if (live & ((weights <= LEAST_WEIGHT) | (weights >= 1 / LEAST_WEIGHT))).any():
        return ALL_SCALED if panel.degrees else WEIGHTS_SCALED
    is_large = (abs(totals) >= _LARGEST_TOTAL).any()
    is_small = any((live & (table[:, column] <= _LEAST_TOTAL_OF_SQUARES)).any() for column in panel.squares)
    # Squares of 0 or inf nearly always come from a perfect or an infinite prediction, which the data tells.
    if panel.degrees and (is_large or is_small) and _has_extreme_values(panel, job):
        return ALL_SCALED
    return WEIGHTS_SCALED if is_large else UNSCALED


def _has_extreme_values(panel: Panel, job: Job) -> bool:
    features = [feature for at, feature in enumerate(job.features) if at in panel.degrees]
    for place in {place for feature in features for place in (feature.truth, feature.prediction)}:
        column = job.columns[place]
        if column.dtype.kind == "f" and column.dtype.itemsize > 4:
            for index in job.indices(CONVERTED):
                sizes = abs(column.read(index).decoded().floats())
                for odd in (sizes < _LEAST_VALUE, sizes > 1 / _LEAST_VALUE):
                    if np.count_nonzero(odd) and np.count_nonzero(odd & (sizes > 0) & (sizes < np.inf)):
                        return True
    return False


def scaled_jobs(panels: Sequence[Panel], jobs: Sequence[Job], count: int) -> list[Job]:
    """The jobs for all but the first of so many scalings."""
    return [
        _scaled(panel, job, scaling) for scaling in SCALINGS[1:count] for panel, job in zip(panels, jobs, strict=True)
    ]


def _scaled(panel: Panel, job: Job, scaling: Scaling) -> Job:
    columns, features = job.columns, job.features
    if scaling.data:  # The other features go on reading the columns as they are.
        scaled, shift = scaled_job(job, 2.0**scaling.data), len(columns)
        columns = columns + scaled.columns
        features = [
            own._replace(truth=own.truth + shift, prediction=own.prediction + shift)
            if at in panel.degrees
            else features[at]
            for at, own in enumerate(scaled.features)
        ]
    weights = _scaled_weights(job, 2.0**scaling.weights) if scaling.weights else job.weights
    return replace(job, columns=columns, features=features, weights=weights, narrow=False)


def _scaled_weights(job: Job, factor: float) -> Column:
    """Those that would leave the range are clipped, so that every copy has the same rows."""

    def convert(block: Block, index: Index) -> Block:
        weights = block.floats()
        return Block(np.where(weights > 0, np.clip(weights * factor, 5e-324, 1e300), weights))

    return (job.weights or Column.of(np.broadcast_to(1.0, job.shape))).converted(float, convert)


def extended(panels: Sequence[Panel], tables: Sequence[Table], count: int) -> list[Table]:
    """The tables, and copies for those of the first `count` scalings that they lack."""
    found = list(tables)
    for number in range(len(found) // len(panels), count):
        data, weights = SCALINGS[number]
        source, step = (number % WEIGHTS_SCALED, Scaling(data, 0)) if data else (0, Scaling(0, weights))
        with np.errstate(all="ignore"):
            found += [
                np.ldexp(found[source * len(panels) + at], _exponents(own, step)) for at, own in enumerate(panels)
            ]
    return found


def _exponents(panel: Panel, scaling: Scaling) -> Array:
    """By which power of two each column of a table is scaled."""
    layout = panel.layout
    features = [scaling.data * panel.degrees.get(feature, 0) for feature in range(layout.features)]
    exponents = np.zeros(layout.width, np.int32)
    exponents[WEIGHT:SQUARES], exponents[SQUARES] = scaling.weights, 2 * scaling.weights
    for feature, exponent in enumerate(features):
        exponents[layout.total(feature) : layout.centre(feature)] = exponent + scaling.weights
        exponents[layout.centre(feature)] = exponent
    for (first, second), column in layout.products.items():
        exponents[column] = features[first] + features[second] + 2 * scaling.weights
    if layout.centred:
        exponents[PIVOT] = scaling.data
    return exponents
