"""From tables of moments to values, standard errors and intervals."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastloss.backends.moments_table import COUNT, OMITTED, PIVOT, SQUARES, WEIGHT, Layout, Table, read_sum
from fastloss.evaluation.columns import DIFFERENCE, ESTIMATE, Column
from fastloss.evaluation.scheme import Panel, Scheme, Series
from fastloss.formulas import scores
from fastloss.inputs.columns import Array

_EPSILON = float(np.finfo(float).eps)
# Below these, products have lost digits to underflow. What rests on them is NaN or null, not a wrong number.
_LEAST_WEIGHT = 1e-300
_LEAST_ROOT = 1e-140


def _entropy_slopes(value: Array, log_loss: Array, positives: Array, negatives: Array) -> tuple[Any, ...]:
    per_entropy = scores.normalized_entropy(1.0, positives, negatives)
    return per_entropy, value * per_entropy * np.log(positives / negatives), 0.0


# For the delta method: each score's derivatives by the means that it is a function of, given its value and these.
_SLOPES: dict[str, Callable[..., tuple[Any, ...]]] = {
    "rmse": lambda value, square: (0.5 / value,),
    "rmsle": lambda value, square: (0.5 / value,),
    "perplexity": lambda value, entropy: (value,),
    "wape": lambda value, error, truth: (1 / truth, -value / truth),
    "r2": lambda value, error, variance: (-1 / variance, error / variance / variance),
    "normalized_entropy": _entropy_slopes,
}


class _Estimate(NamedTuple):
    value: Array
    slopes: Sequence[Any]  # By each of the series' features.


def tabulate(scheme: Scheme, tables: Sequence[Table], confidence: float) -> dict[str, Column]:
    """The report's columns after the keys, with the groups in the order of the tables' records."""
    from statistics import NormalDist

    reach = -NormalDist().inv_cdf((1 - confidence) / 2)
    found: dict[tuple[str, Any], dict[str, Column]] = {}
    with np.errstate(all="ignore"):
        for panel, table in zip(scheme.panels, tables, strict=True):
            found |= _Moments(panel.layout, table).columns(panel, reach, compared=len(scheme.models) > 1)
    parts = [found[series] for series in scheme.order]
    names = {"model": [model for model, _ in scheme.order], "loss": [str(loss) for _, loss in scheme.order]}
    columns = {name: Column.full(np.tile(np.array(own, object), len(tables[0]))) for name, own in names.items()}
    for name in parts[0]:
        columns[name] = Column(*map(_interleaved, zip(*(part[name] for part in parts), strict=True)))
    return columns


def _interleaved(arrays: Sequence[Array]) -> Array:
    return np.stack(arrays, axis=1).ravel() if len(arrays) > 1 else arrays[0]


class _Moments:
    def __init__(self, layout: Layout, table: Table) -> None:
        self._layout, self._table = layout, table
        self._weight = read_sum(table, WEIGHT)
        divisor = np.where((self._weight >= _LEAST_WEIGHT) & np.isfinite(self._weight), self._weight, np.nan)
        self._means = [read_sum(table, layout.total(feature)) / divisor for feature in range(layout.features)]

    def columns(self, panel: Panel, reach: float, compared: bool) -> dict[tuple[str, Any], dict[str, Column]]:
        count, omitted = (Column.full(self._table[:, at].astype(np.int64)) for at in (COUNT, OMITTED))
        tally = {"count": count, "weight": Column.full(self._weight), "omitted": omitted}
        null = Column(np.full(len(self._table), np.nan), np.ones(len(self._table), bool))
        estimates = [self._estimate(series) for series in panel.series]
        found = {}
        for series, (value, slopes) in zip(panel.series, estimates, strict=True):
            low, high = series.loss.plan.definition.bounds
            own = _interval(value, self._stderr(dict(zip(series.features, slopes, strict=True))), reach, low, high)
            columns = found[series.model, series.loss] = dict(zip(ESTIMATE, own, strict=True)) | tally
            if series.baseline is not None and series.difference is not None:
                # With a and b the two first features and d = b - a, a slope by b is one by both a and d.
                baseline, influence = estimates[series.baseline], {series.difference: slopes[0]}
                if series.loss.plan.definition.finish:
                    shared = zip(panel.series[series.baseline].features, slopes, baseline.slopes, strict=True)
                    influence |= {feature: ours - theirs for feature, ours, theirs in shared}
                change = _interval(value - baseline.value, self._stderr(influence), reach, low - high, high - low)
                columns |= zip(DIFFERENCE, change, strict=True)
            elif compared:
                columns |= dict.fromkeys(DIFFERENCE, null)
        return found

    def _estimate(self, series: Series) -> _Estimate:
        definition, means = series.loss.plan.definition, [self._means[feature] for feature in series.features]
        if definition.finish is None:
            return _Estimate(means[0], [1.0])
        if definition.centred:
            error, offset, square = means
            variance = square - offset * offset
            noise = 64 * _EPSILON * (abs(square) + (4 * _EPSILON * self._table[:, PIVOT]) ** 2)
            variance = np.where((variance <= noise) & np.isfinite(square), 0.0, variance)
            lost = (square < _LEAST_ROOT**2) & _is_tiny(self._table[:, PIVOT] + offset)
            means = [error, np.where(lost | np.isinf(square), np.nan, variance)]
        value = np.where(np.isnan(means).any(axis=0), np.nan, definition.finish(*means))
        slopes = _SLOPES[series.loss.name](value, *means)
        if definition.centred:
            slopes = slopes[0], -2 * offset * slopes[1], slopes[1]
        # A finite value with an infinite slope is a score's special case, such as rmse = 0, where no row differs.
        return _Estimate(value, [np.where(np.isfinite(slope), slope, 0.0) for slope in slopes])

    def _stderr(self, slopes: Mapping[int, Any]) -> Array:
        """Of the sum of slope times mean. NaN where the rows cannot tell."""
        layout, table = self._layout, self._table
        count, squares = table[:, COUNT], table[:, SQUARES]
        equal_weights = count * squares == self._weight * self._weight
        spread = shift = 0.0
        for feature, slope in slopes.items():
            spread += sum(slope * table[:, layout.product(feature, other)] * by for other, by in slopes.items())
            gap = table[:, layout.centre(feature)] - self._means[feature]
            # With equal weights or equal values the centre is the mean, and any gap is the rounding of a long sum.
            coincide = equal_weights | (table[:, layout.product(feature, feature)] == 0)
            is_rounding = abs(gap) <= np.where(coincide, 256, 2) * _EPSILON * abs(self._means[feature])
            shift += slope * np.where(is_rounding, 0.0, gap)
        stderr = np.sqrt(np.maximum(spread + squares * shift * shift, 0) * (count / (count - 1))) / self._weight
        lost = (spread < _LEAST_ROOT**2) & _is_tiny(self._means[next(iter(slopes))] * np.sqrt(squares))
        return np.where((count > 1) & (squares >= _LEAST_ROOT**2) & np.isfinite(squares) & ~lost, stderr, np.nan)


def _is_tiny(values: Array) -> Array:
    return np.asarray((values != 0) & (abs(values) < _LEAST_ROOT))


def _interval(value: Array, stderr: Array, reach: float, low: float, high: float) -> list[Column]:
    null = ~(np.isfinite(value) & np.isfinite(stderr))
    stderr = np.where(null, np.nan, stderr)
    # Rounding can leave a value just outside its range, and the interval still holds it.
    start = np.maximum(value - reach * stderr, np.minimum(low, value))
    stop = np.minimum(value + reach * stderr, np.maximum(high, value))
    return [Column.full(value), *(Column(values, null) for values in (stderr, start, stop))]
