"""Sums, means and scores, in total or along axes."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastloss.backends.selection import current
from fastloss.catalogue import kernels
from fastloss.catalogue.definitions import Plan
from fastloss.engine.faults import nothing_to_average, raise_missing, run
from fastloss.engine.outputs import check_out
from fastloss.inputs.columns import Array, Block, Column, Index, extent
from fastloss.inputs.jobs import Feature, Job, split
from fastloss.inputs.pairing import reweighted

_CELLS = 1 << 16  # of a result, computed at a time
Axes = tuple[int, ...]


def reduce(plan: Plan, job: Job, mean: bool, axis: Any, nan_policy: str, out: Array | None) -> Any:
    """A float if no axis is left, and otherwise a float64 array."""
    axes = _axes(axis, len(job.shape))
    kept = [axis for axis in job.memory_order() if axis not in axes]
    shape = tuple(job.shape[axis] for axis in sorted(kept))
    if plan.definition.centred and axis is None and math.prod(job.shape[1:]) > 1:
        raise ValueError(f"{plan.name} of several columns needs axis, as pooling flatters a model; try axis=0")
    if out is not None:
        if axis is None:
            raise ValueError('out needs an array result: pass reduction="none" or axis')
        check_out(out, shape)
    if mean and not kept and 0 in job.shape:
        raise nothing_to_average(job, 0)

    result = np.full(shape, np.nan if mean else 0.0) if 0 in job.shape else np.empty(shape)
    with np.errstate(all="ignore"):
        for box in split(job.whole, kept, min(_CELLS, current().limit // 4)):
            cells = _Cells(job, box, axes, nan_policy)
            result[*cells.of(box), ...] = cells.mean(plan) if mean else cells.sum()
    if out is None:
        return result if kept else float(result)
    out[...] = result
    return out


def _axes(axis: Any, ndim: int) -> Axes:
    if axis is None:
        return tuple(range(ndim))
    axes = [operator.index(one) for one in (axis if isinstance(axis, (tuple, list)) else [axis])]
    for one in axes:
        if not -ndim <= one < ndim:
            raise np.exceptions.AxisError(one, ndim)
    if len({one % ndim for one in axes}) < len(axes):
        raise ValueError(f"axis names an axis twice: {axis}")
    return tuple(sorted(one % ndim for one in axes))


class _Cells:
    """The cells of a result that one box of the job covers."""

    def __init__(self, job: Job, box: Index, axes: Axes, nan_policy: str) -> None:
        self.job, self.box, self.axes, self.nan_policy = job, box, axes, nan_policy

    def of(self, index: Index) -> Index:
        return tuple(part for axis, part in enumerate(index) if axis not in self.axes)

    def sum(self) -> Any:
        sums = self._sums(self.job)
        return self._propagated(sums[0], sums[-1])

    def mean(self, plan: Plan) -> Any:
        measure = self._means_and_variance if plan.definition.centred else self._means
        *means, weight, omitted = measure(self.job)
        if np.ndim(weight) == 0 and weight == 0 and not (omitted and self.nan_policy == "propagate"):
            raise nothing_to_average(self.job, omitted)
        value = plan.definition.finish(*means) if plan.definition.finish else means[0]
        return self._propagated(value if np.all(weight) else np.where(weight == 0, np.nan, value), omitted)

    def _propagated(self, value: Any, omitted: Any) -> Any:
        return np.where(omitted > 0, np.nan, value) if self.nan_policy == "propagate" else value

    def _sums(self, job: Job) -> Array:
        order, cells = job.memory_order(), self.of(self.box)

        def placed(index: Index, sums: Array) -> Array:
            if self.nan_policy == "raise" and sums[-1].any():
                raise_missing(self.job)
            if self.of(index) == cells:
                return sums
            full = np.zeros((len(sums), *extent(cells)))
            full[:, *_within(self.of(index), cells)] = sums
            return full

        pieces = run(job, self.nan_policy, lambda backend, at: backend.sums(job.read(at), self.axes, order), self.box)
        return _pairwise_sum(placed(index, sums) for index, sums in pieces)

    def _means(self, job: Job) -> Array:
        """Each feature's mean, then the weight and the count omitted."""
        sums = self._sums(job)
        weight = sums[-2, ...]
        sums[:-2] /= weight
        if weight.min() > 1e-100 and np.isfinite(sums.sum()):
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
        features = [job.features[0], Feature(kernels.SQUARED_ERROR, 0, 2), Feature(kernels.RESIDUAL, 0, 2)]
        corner = tuple(
            slice(part.start, min(part.stop, part.start + 8)) if axis in self.axes else part
            for axis, part in enumerate(self.box)
        )
        guess = _Cells(job, corner, self.axes, self.nan_policy)._sums(job)
        centre = np.nan_to_num(guess[1] / guess[-2], posinf=0, neginf=0)
        for _ in range(4):
            centre = np.asarray(centre, job.dtype)
            columns = [*job.columns, self._spread(centre)]
            error, square, offset, weight, omitted = self._means(replace(job, columns=columns, features=features))
            improved = np.asarray(centre + np.nan_to_num(offset), job.dtype)
            if not np.any((offset * offset > 0.6 * square) & (improved != centre)):
                break
            centre = improved
        return error, np.maximum(square - offset * offset, 0), weight, omitted

    def _spread(self, per_cell: Array) -> Column:
        def read(index: Index) -> Block:
            part = np.expand_dims(per_cell[*_within(self.of(index), self.of(self.box)), ...], self.axes)
            return Block(np.broadcast_to(part, extent(index)))

        return Column(self.job.shape, per_cell.dtype, read)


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
