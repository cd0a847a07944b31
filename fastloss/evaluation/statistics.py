"""From tables of moments to values, standard errors and intervals."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastloss.backends.interface import LEAST_SQUARE
from fastloss.backends.moments_table import COUNT, OMITTED, PIVOT, SQUARES, WEIGHT, Layout, Table, read_sum
from fastloss.evaluation import scales
from fastloss.evaluation.columns import DIFFERENCE, ESTIMATE, Column
from fastloss.evaluation.scheme import Panel, Scheme, Series
from fastloss.formulas import scores
from fastloss.inputs.columns import Array

_EPSILON = float(np.finfo(float).eps)
# Below these, products have lost digits to underflow. What rests on them is NaN or null, not a wrong number.
_LEAST_WEIGHT = 1e-300
_LEAST_ROOT = LEAST_SQUARE**0.5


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
        for at, panel in enumerate(scheme.panels):
            found |= _columns(panel, tables[at :: len(scheme.panels)], reach, compared=len(scheme.models) > 1)
    parts = [found[series] for series in scheme.order]
    names = {"model": [model for model, _ in scheme.order], "loss": [str(loss) for _, loss in scheme.order]}
    columns = {name: Column.full(np.tile(np.array(own, object), len(tables[0]))) for name, own in names.items()}
    for name in parts[0]:
        columns[name] = Column(*map(_interleaved, zip(*(part[name] for part in parts), strict=True)))
    return columns


def _interleaved(arrays: Sequence[Array]) -> Array:
    return np.stack(arrays, axis=1).ravel() if len(arrays) > 1 else arrays[0]


def _columns(
    panel: Panel, tables: Sequence[Table], reach: float, compared: bool
) -> dict[tuple[str, Any], dict[str, Column]]:
    """`tables` has the panel's table for each scaling."""
    copies = [_Moments(panel.layout, table) for table in tables]
    count, omitted = (Column.full(tables[0][:, at].astype(np.int64)) for at in (COUNT, OMITTED))
    tally = {"count": count, "weight": Column.full(copies[0].weight), "omitted": omitted}
    null = Column(np.full(len(tables[0]), np.nan), np.ones(len(tables[0]), bool))
    choices = [_choose_copies(series, copies) for series in panel.series]
    values, found = [], {}
    for series, choice in zip(panel.series, choices, strict=True):
        low, high = series.loss.plan.definition.bounds
        values.append(_unscaled(series, choice, [copy.estimate(series).value for copy in copies]))
        own = _interval(
            values[-1], _unscaled(series, choice, [copy.stderr(series) for copy in copies]), reach, low, high
        )
        columns = found[series.model, series.loss] = dict(zip(ESTIMATE, own, strict=True)) | tally
        if series.baseline is not None:
            stderrs = [copy.stderr_of_difference(series, panel.series[series.baseline]) for copy in copies]
            stderr = _unscaled(series, np.where(choice == choices[series.baseline], choice, 0), stderrs)
            change = _interval(values[-1] - values[series.baseline], stderr, reach, low - high, high - low)
            columns |= zip(DIFFERENCE, change, strict=True)
        elif compared:
            columns |= dict.fromkeys(DIFFERENCE, null)
    return found


def _choose_copies(series: Series, copies: Sequence["_Moments"]) -> Any:
    """For each record, the number of the scaling in which the series' sums are in range."""
    if len(copies) == scales.UNSCALED:
        return 0

    def with_weights_in_range(data: int) -> Array:
        """The first of these is for weights as they are, the next for larger ones and the last for smaller ones."""
        own = copies[data]
        totals = [own.weight, *(own.weight * own.means[feature] for feature in series.features)]
        tiny = (own.weight > 0) & (own.weight <= scales.LEAST_WEIGHT)
        return data + np.where(tiny, 1, np.where(np.isfinite(totals).all(axis=0), 0, 2))

    unscaled = with_weights_in_range(0)
    if len(copies) == scales.WEIGHTS_SCALED or series.loss.plan.definition.degree is None:
        return unscaled
    error, last = (np.choose(unscaled, [copy.means[series.features[at]] for copy in copies]) for at in (0, -1))
    if series.loss.plan.definition.centred:  # The variance sets the scale, unless the truth is plainly constant.
        truth = np.choose(unscaled, [copy.pivot + copy.means[series.features[1]] for copy in copies])
        small = (abs(last) <= LEAST_SQUARE) & (abs(truth) < 1e-100)
    else:
        small = error <= LEAST_SQUARE
    large = ~np.isfinite(error + last) & ~(abs(last) <= 1e100)
    larger, smaller = (with_weights_in_range(at * scales.WEIGHTS_SCALED) for at in (1, 2))
    return np.where(small, larger, np.where(large, smaller, unscaled))


def _unscaled(series: Series, choice: Any, of_copies: Sequence[Array]) -> Array:
    """Each record's value or standard error from its chosen copy, in the units of the data."""
    if len(of_copies) == scales.UNSCALED:
        return of_copies[0]
    exponents = np.array(
        [-scaling.data * (series.loss.plan.definition.degree or 0) for scaling in scales.SCALINGS], np.int32
    )
    return np.asarray(np.ldexp(np.choose(choice, of_copies), exponents[choice]))


class _Moments:
    def __init__(self, layout: Layout, table: Table) -> None:
        self._layout, self._table = layout, table
        self.weight, self.pivot = read_sum(table, WEIGHT), table[:, PIVOT]
        divisor = np.where((self.weight >= _LEAST_WEIGHT) & np.isfinite(self.weight), self.weight, np.nan)
        self.means = [read_sum(table, layout.total(feature)) / divisor for feature in range(layout.features)]

    def stderr(self, series: Series) -> Array:
        return self._stderr(dict(zip(series.features, self.estimate(series).slopes, strict=True)))

    def stderr_of_difference(self, series: Series, baseline: Series) -> Array:
        """With a and b the two first features and d = b - a, a slope by b is one by both a and d."""
        assert series.difference is not None
        slopes = self.estimate(series).slopes
        influence = {series.difference: slopes[0]}
        if series.loss.plan.definition.finish:
            shared = zip(baseline.features, slopes, self.estimate(baseline).slopes, strict=True)
            influence |= {feature: ours - theirs for feature, ours, theirs in shared}
        return self._stderr(influence)

    def estimate(self, series: Series) -> _Estimate:
        definition, means = series.loss.plan.definition, [self.means[feature] for feature in series.features]
        if definition.finish is None:
            return _Estimate(means[0], [1.0])
        if definition.centred:
            error, offset, square = means
            variance = square - offset * offset
            noise = 64 * _EPSILON * (abs(square) + (4 * _EPSILON * self.pivot) ** 2)
            variance = np.where((variance <= noise) & np.isfinite(square), 0.0, variance)
            lost = (square < LEAST_SQUARE) & _is_tiny(self.pivot + offset)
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
        equal_weights = count * squares == self.weight * self.weight
        spread = shift = 0.0
        for feature, slope in slopes.items():
            spread += sum(slope * table[:, layout.product(feature, other)] * by for other, by in slopes.items())
            gap = table[:, layout.centre(feature)] - self.means[feature]
            # With equal weights or equal values the centre is the mean, and any gap is the rounding of a long sum.
            coincide = equal_weights | (table[:, layout.product(feature, feature)] == 0)
            is_rounding = abs(gap) <= np.where(coincide, 256, 2) * _EPSILON * abs(self.means[feature])
            shift += slope * np.where(is_rounding, 0.0, gap)
        stderr = np.sqrt(np.maximum(spread + squares * shift * shift, 0) * (count / (count - 1))) / self.weight
        lost = (spread < LEAST_SQUARE) & _is_tiny(self.means[next(iter(slopes))] * np.sqrt(squares))
        return np.where((count > 1) & (squares >= LEAST_SQUARE) & np.isfinite(squares) & ~lost, stderr, np.nan)


def _is_tiny(values: Array) -> Array:
    return np.asarray((values != 0) & (abs(values) < _LEAST_ROOT))


def _interval(value: Array, stderr: Array, reach: float, low: float, high: float) -> list[Column]:
    null = ~(np.isfinite(value) & np.isfinite(stderr))
    stderr = np.where(null, np.nan, stderr)
    # Rounding can leave a value just outside its range, and the interval still holds it.
    start = np.maximum(value - reach * stderr, np.minimum(low, value))
    stop = np.minimum(value + reach * stderr, np.maximum(high, value))
    return [Column.full(value), *(Column(values, null) for values in (stderr, start, stop))]
