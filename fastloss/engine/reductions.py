"""Sums, means and scores, in total or along axes."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastloss.backends.interface import LEAST_SQUARE
from fastloss.backends.selection import current
from fastloss.catalogue import kernels
from fastloss.catalogue.definitions import Definition, Plan
from fastloss.engine.faults import nothing_to_average, raise_missing, run
from fastloss.engine.outputs import check_out
from fastloss.inputs.columns import Array, Block, Column, Index, extent
from fastloss.inputs.jobs import Feature, Job, split
from fastloss.inputs.pairing import reweighted

_CELLS = 1 << 16  # of a result, computed at a time
_AROUND_CENTRE = (Feature(kernels.SQUARED_ERROR, 0, 2), Feature(kernels.RESIDUAL, 0, 2))
Axes = tuple[int, ...]


def reduce(plan: Plan, job: Job, mean: bool, axis: Any, nan_policy: str, out: Array | None) -> Any:
    """A float if no axis is left, and otherwise a float64 array."""
    order = job.memory_order()
    if axis is None:
        if plan.definition.centred and math.prod(job.shape[1:]) > 1:
            raise ValueError(f"{plan.name} of several columns needs axis, as pooling flatters a model; try axis=0")
        if out is not None:
            raise ValueError('out needs an array result: pass reduction="none" or axis')
        axes, kept = tuple(range(len(order))), []
    else:
        axes = _axes(axis, len(order))
        kept = [axis for axis in order if axis not in axes]
    shape = tuple([job.shape[axis] for axis in sorted(kept)])
    if out is not None:
        check_out(out, shape)

    if 0 in job.shape:
        if mean and not kept:
            raise nothing_to_average(job, 0)
        result = np.full(shape, np.nan if mean else 0.0)
    elif math.prod(shape) <= (limit := min(_CELLS, current().limit // 4)):
        result = _Cells(job, job.whole, axes, order, nan_policy).value(plan, mean)
    else:
        result = np.empty(shape)
        for box in split(job.whole, kept, limit):
            cells = _Cells(job, box, axes, order, nan_policy)
            result[cells.of(box)] = cells.value(plan, mean)
    if out is None:
        return result if kept else float(result)
    out[...] = result
    return out


def _axes(axis: Any, ndim: int) -> Axes:
    axes = set()
    for one in map(operator.index, axis if isinstance(axis, (tuple, list)) else [axis]):
        if not -ndim <= one < ndim:
            raise np.exceptions.AxisError(one, ndim)
        if one % ndim in axes:
            raise ValueError(f"axis names an axis twice: {axis}")
        axes.add(one % ndim)
    return tuple(sorted(axes))


@dataclass(slots=True)
class _Cells:
    """The cells of a result that one box of the job covers."""

    job: Job
    box: Index
    axes: Axes
    order: Sequence[int]
    nan_policy: str

    def of(self, index: Index) -> Index:
        return tuple([part for axis, part in enumerate(index) if axis not in self.axes])

    def value(self, plan: Plan, mean: bool) -> Any:
        with np.errstate(all="ignore"):
            if mean:
                value, omitted = self._score(plan.definition)
            else:
                sums = self._sums(self.job)
                value, omitted = sums[0].copy(), sums[-1]
        return np.where(omitted > 0, np.nan, value) if self.nan_policy == "propagate" else value

    def _score(self, definition: Definition) -> tuple[Any, Any]:
        """The mean, or a score of several, and the count omitted."""
        measure = self._means_and_variance if definition.centred else self._means
        measured = measure(self.job)
        means, weight, omitted = measured[:-2], measured[-2], measured[-1]
        if not weight.ndim and weight == 0 and not (omitted and self.nan_policy == "propagate"):
            raise nothing_to_average(self.job, omitted)
        value = np.full_like(weight, definition.finish(*means)) if definition.finish else means[0].copy()
        if definition.finish and definition.degree is not None and not self.job.narrow:
            small = means[-1] <= LEAST_SQUARE  # of a centred score, the variance
            large = (np.maximum(means[0], means[-1]) == math.inf) & (means[-1] > 1e100)
            if not _all(~(small | large)):  # a score can be in range while the squares in it are not
                for scale, wanted in (2.0**600, small), (2.0**-600, large):
                    if wanted.any():
                        again = measure(scaled_job(self.job, scale))[:-2]
                        # Where the truth is constant, an error that was in range has already settled r2.
                        wanted = wanted & ((again[-1] > 0) & (again[-1] < math.inf) | (means[0] <= LEAST_SQUARE))
                        value = np.where(wanted, definition.finish(*again) / scale**definition.degree, value)
        return value if _all(weight) else np.where(weight == 0, np.nan, value), omitted

    def _sums(self, job: Job) -> Array:
        pieces = run(
            job, self.nan_policy, lambda backend, at: backend.sums(job.read(at), self.axes, self.order), self.box
        )
        return _pairwise_sum(itertools.starmap(self._placed, pieces))

    def _placed(self, index: Index, sums: Array) -> Array:
        """A piece's sums among all the cells."""
        if self.nan_policy == "raise" and (np.count_nonzero(sums[-1]) if sums.ndim > 1 else sums[-1]):
            raise_missing(self.job)
        if sums.ndim == 1 or index == self.box or self.of(index) == (cells := self.of(self.box)):
            return sums
        full = np.zeros((len(sums), *extent(cells)))
        full[:, *_within(self.of(index), cells)] = sums
        return full

    def _means(self, job: Job) -> Array:
        """Each feature's mean, then the weight and the count omitted."""
        sums = self._sums(job)
        weight = sums[-2]
        sums[:-2] /= weight
        if (job.weights is None or _all(weight > 1e-100)) and _all(np.isfinite(sums)):
            return sums
        # A mean can be in range while its sum or its weight is not. Scaling all weights leaves it as it is.
        tiny = (weight > 0) & (weight <= 1e-100)
        for scale, wanted in (2.0**330, tiny), (2.0**-330, ~tiny & (np.isinf(sums).any(axis=0))):
            if wanted.any():
                scaled = self._sums(replace(job, weights=reweighted(job.weights, job.shape, _constant(scale))))
                sums[:-2] = np.where(wanted, scaled[:-2] / scaled[-2], sums[:-2])
        return sums

    def _means_and_variance(self, job: Job) -> Sequence[Any]:
        """The variance of the truth, in the same pass, around a guess at its mean. A poor guess is improved."""
        features = [job.features[0], *_AROUND_CENTRE]
        centre = self._guess(job)
        for _ in range(4):
            columns = [*job.columns, self._spread(centre)]
            around = Job(job.shape, columns, job.weights, features, job.narrow, job.dtype, job.masks)
            error, square, offset, weight, omitted = self._means(around)
            poor = (offset * offset > 0.6 * square) | (square == math.inf)
            if _all(~poor):
                break
            improved = np.asarray(centre + np.nan_to_num(offset, posinf=0, neginf=0), job.dtype)
            if not np.any(poor & (improved != centre)):
                break
            centre = improved
        return error, np.where(square == math.inf, square, np.maximum(square - offset * offset, 0)), weight, omitted

    def _guess(self, job: Job) -> Array:
        """Each cell's mean truth in its first few elements, or 0 if one of those is not finite."""
        corner, count = list(self.box), 8
        for axis in self.axes:
            corner[axis] = slice(corner[axis].start, min(corner[axis].stop, corner[axis].start + count))
            count = 1
        values = job.columns[0].read(tuple(corner)).floats()
        if job.weights is not None:
            values = np.where(job.weights.read(tuple(corner)).floats() > 0, values, 0)
        total = np.add.reduce(values, self.axes)
        return np.where(np.isfinite(total), total / (values.size // total.size), 0).astype(job.dtype)

    def _spread(self, per_cell: Array) -> Column:
        def read(index: Index) -> Block:
            part = per_cell[_within(self.of(index), self.of(self.box))] if per_cell.ndim else per_cell
            return Block(np.broadcast_to(np.expand_dims(part, self.axes) if part.ndim else part, extent(index)))

        return Column(self.job.shape, per_cell.dtype, read)


def _all(values: Any) -> bool:
    """`np.all`, at a fraction of its cost on few values."""
    return bool(np.count_nonzero(values) == values.size if values.ndim else values)


def scaled_job(job: Job, scale: float) -> Job:
    """Values too large to scale up are clipped. Their squared differences were 0, and stay so.

    Logarithms whose difference underflows when squared are those of 1 + x for so small an x that they equal it.
    """
    bound = 1e300 if scale > 1 else math.inf

    def convert(block: Block, index: Index) -> Block:
        return Block(np.asarray(np.clip(block.floats() * scale, -bound, bound)))

    logarithmic = kernels.SQUARED_LOG_ERROR.formula
    features = [
        f._replace(kernel=kernels.SQUARED_ERROR) if f.kernel.formula is logarithmic else f for f in job.features
    ]
    return replace(job, columns=[column.converted(float, convert) for column in job.columns], features=features)


def _constant(value: float) -> Callable[[Index], Array]:
    return lambda index: np.broadcast_to(value, extent(index))


def _within(index: Index, outer: Index) -> Index:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(index, outer, strict=True))


def _pairwise_sum(arrays: Iterable[Array]) -> Array:
    """Add like a binary counter, so that the rounding error grows with the logarithm of their number."""
    pending: list[Array] = []
    for count, array in enumerate(arrays, 1):
        for _ in range((count & -count).bit_length() - 1):
            array += pending.pop()
        pending.append(array)
    return sum(pending[-2::-1], pending[-1])
