"""Inputs of any size whose exact losses are known, and the comparison of results with them."""

import functools
import math
import zlib
from dataclasses import dataclass

import numpy as np

from tests.support.domains import CLASS_INDEX

# The promised relative errors, by the precision of the input.
ELEMENT_BOUND = {"float32": 2e-6, "float64": 1e-13}
REDUCED_BOUND = {"float32": 1e-6, "float64": 1e-13}
# Where a formula cancels, a result may also be off by this many roundings of the cancelling terms.
ROUNDINGS = 8

LONG = 5003  # Several tiles, and a tail that fills no vector.
PLACES = (0, 2531, LONG - 1)


@dataclass
class Sample:
    """Arguments, their exact losses, and the absolute error that cancellation excuses in each."""

    y: np.ndarray
    p: np.ndarray
    losses: np.ndarray
    slack: np.ndarray
    precision: str

    @classmethod
    def of(cls, case, y, p, precision=None, **options):
        precision = precision or p.dtype.name
        slack = np.zeros(len(p))
        if case.cancelling:
            with np.errstate(all="ignore"):
                terms = case.cancelling(y.astype(float), p.astype(float), **case.parameters)
                slack = ROUNDINGS * float(np.finfo(precision).eps) * np.nan_to_num(terms, posinf=np.inf)
        return cls(y, p, case.exact(y, p, **options), slack, precision)

    def __getitem__(self, index):
        return Sample(self.y[index], self.p[index], self.losses[index], self.slack[index], self.precision)

    def __setitem__(self, index, other):
        for name in ("y", "p", "losses", "slack"):
            getattr(self, name)[index] = getattr(other, name)

    def __len__(self):
        return len(self.losses)

    def resampled(self, shape):
        """A fresh sample with a loss array of this shape. The oracle is too slow to see each element of it."""
        return self[np.random.default_rng(1).integers(len(self), size=shape)]

    def check_elements(self, result, weights=1.0):
        expected, slack = _weighted(self.losses, weights), _weighted(self.slack, weights)
        assert result.shape == expected.shape
        assert_close(result, expected, ELEMENT_BOUND[self.precision], slack, self)

    def check_reduced(self, result, weights=1.0, reduction="mean", axis=None):
        weights = np.broadcast_to(weights, self.losses.shape).astype(float)
        with np.errstate(all="ignore"):
            if reduction == "mean":
                weights = weights / _exact_sum(weights, axis, keepdims=True)
            expected = _exact_sum(_weighted(self.losses, weights), axis)
            slack = _weighted(self.slack, weights).sum(axis)
        assert np.shape(result) == expected.shape
        assert type(result) is float if axis is None else np.asarray(result).dtype == np.float64
        assert_close(result, expected, REDUCED_BOUND[self.precision], slack, self if len(self) == 1 else None)

    def check(self, function, **options):
        """Check the elements and the mean that a loss function gives for this sample."""
        self.check_elements(function(self.y, self.p, reduction="none", **options))
        self.check_reduced(function(self.y, self.p, **options))


def _weighted(values, weights):
    with np.errstate(all="ignore"):
        return np.where(np.equal(weights, 0), 0.0, values * weights)


def _exact_sum(values, axis, keepdims=False):
    axes = np.arange(values.ndim) if axis is None else np.atleast_1d(axis)
    moved = np.moveaxis(values, axes, range(-len(axes), 0))
    kept = moved.shape[: values.ndim - len(axes)]
    totals = np.reshape([math.fsum(cell) for cell in moved.reshape(math.prod(kept), -1).tolist()], kept)
    return np.expand_dims(totals, tuple(axes)) if keepdims else totals


def assert_close(result, expected, bound, slack=0.0, sample=None):
    """Relative agreement, down to the smallest normal number of the result's dtype and up to its overflow."""
    result, expected = np.asarray(result), np.asarray(expected, float)
    with np.errstate(all="ignore"):
        allowed = bound * abs(expected) + slack + float(np.finfo(result.dtype).tiny)
        close = np.isfinite(expected) & (abs(result - expected) <= allowed)
        overflowed = np.isinf(result) & (result == (expected + np.sign(expected) * allowed).astype(result.dtype))
    wrong = ~(close | overflowed | (np.isnan(result) & np.isnan(expected)))
    if wrong.any():
        at = tuple(np.argwhere(wrong)[0].tolist())
        given = f" for y={sample.y[at].tolist()}, p={sample.p[at].tolist()}" if sample else ""
        raise AssertionError(f"{wrong.sum()} wrong, first at {at}: {result[at]}, not {expected[at]}{given}")


def draw(case, dtype="float64", count=64, classes=5):
    """Ordinary arguments for a case, the same in every run."""
    rng = np.random.default_rng(zlib.crc32(str(case).encode()))
    shape = (count, classes) if case.by_row else (count,)
    y, p = case.truth.draw(rng, shape), case.prediction.draw(rng, shape)
    return y if case.truth is CLASS_INDEX else y.astype(dtype), p.astype(dtype)


@functools.cache
def _pool(case, dtype, classes):
    count = min(64, 2 + 600 // classes)
    return Sample.of(case, *draw(case, dtype, count, classes), bits=200)


def ordinary(case, shape=LONG, dtype="float64", classes=5):
    """A sample of everyday values, which the caller may change."""
    return _pool(case, dtype, classes).resampled(shape)


@functools.cache
def extreme(case, dtype):
    """Every pairing of an element loss's extreme truths and predictions."""
    y, p = np.meshgrid(case.truth.extremes(dtype), case.prediction.extremes(dtype))
    return Sample.of(case, y.ravel(), p.ravel())


def some_weights(shape, dtype="float64"):
    """Uneven weights, a tenth of them zero but never the first."""
    rng = np.random.default_rng(2)
    weights = rng.uniform(0.1, 4, shape) * (rng.random(shape) > 0.1)
    weights.flat[0] = 1.5
    return weights.astype(dtype)
