"""Totals of the commonest losses in as few NumPy passes as they allow.

The formula still defines the loss. A fold takes one block, and declines with NaN unless its values are ordinary.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from fastloss.backends.numpy_sums import dot, total
from fastloss.catalogue import kernels
from fastloss.catalogue.kernels import Kernel
from fastloss.inputs.columns import Array


class Weights(NamedTuple):
    """A block's weights, if it has any, and their total."""

    values: Array | None
    total: float

    def sum(self, terms: Array) -> float:
        return total(terms) if self.values is None else dot(terms, self.values)

    def sum_of_squares(self, terms: Array) -> float:
        return dot(terms, terms if self.values is None else terms * self.values)


Constants = Mapping[str, float]
Fold = Callable[[Array, Array, Weights, Constants], float]


def _squared_error(y: Array, p: Array, weights: Weights, constants: Constants) -> float:
    return weights.sum_of_squares(y - p)


def _brier(y: Array, p: Array, weights: Weights, constants: Constants) -> float:
    inside = _are_probabilities(y) and _are_probabilities(p)
    return _squared_error(y, p, weights, constants) if inside else math.nan


def _absolute_error(y: Array, p: Array, weights: Weights, constants: Constants) -> float:
    return weights.sum(_in_place(np.absolute, y - p))


def _shortfalls(y: Array, p: Array) -> Array | None:
    if not (abs(y) == 1).all():
        if not _are_binary(y):
            return None
        y = 2 * y - 1
    margins: Array = y * p
    np.subtract(1, margins.clip(-math.inf, 1, out=margins), out=margins)
    return margins


def _hinge(y: Array, p: Array, weights: Weights, constants: Constants) -> float:
    return math.nan if (shortfalls := _shortfalls(y, p)) is None else weights.sum(shortfalls)


def _squared_hinge(y: Array, p: Array, weights: Weights, constants: Constants) -> float:
    return math.nan if (shortfalls := _shortfalls(y, p)) is None else weights.sum_of_squares(shortfalls)


def _log_loss(y: Array, p: Array, weights: Weights, constants: Constants) -> float:
    if not (_are_binary(y) and _are_probabilities(p)):
        return math.nan
    right = y - 1
    right += p
    if float(_in_place(np.absolute, right).min()) <= constants["eps"]:
        return math.nan
    value = -weights.sum(_in_place(np.log, right))
    if value > weights.total * (0.125 if p.itemsize == 4 else 2**-8):
        return value
    shift = y - 1  # the loss is small enough for the rounding of 1 - p to show
    return value + weights.sum(p - ((shift + p) - shift))


def _logistic(y: Array, z: Array, weights: Weights, constants: Constants) -> float:
    if not _are_binary(y):
        return math.nan
    against = -2 * y
    against += 1
    against *= z
    return weights.sum(_in_place(np.log1p, _in_place(np.exp, against)))


def _softmax(y: Array, z: Array, weights: Weights, constants: Constants) -> float:
    """`y` holds class indices. Each row is shifted by the logit of its true class, whose own term is then left out."""
    rows, width = z.shape
    if y.min() < 0 or y.max() >= width:
        return math.nan
    true = np.arange(0, rows * width, width) + y.astype(np.intp)
    gaps = np.subtract(z, z.take(true)[:, None], order="C")
    with np.errstate(under="ignore"):
        odds = _in_place(np.exp, gaps)
    odds.put(true, 0)
    value = weights.sum(np.log1p(np.einsum("ij->i", odds) if width <= 16 else odds.sum(axis=1)))
    # A small loss comes from large gaps, whose rounding in float32 would show.
    return value if value > weights.total * (0.02 if z.itemsize == 4 else 1e-100) else math.nan


def _in_place(function: np.ufunc, values: Array) -> Array:
    function(values, out=values)
    return values


def _are_binary(y: Array) -> bool:
    return bool(((y == 0) | (y == 1)).all())


def _are_probabilities(p: Array) -> bool:
    return bool(p.min() >= 0 and p.max() <= 1)


_FOLDS: dict[object, Fold] = {
    kernels.SQUARED_ERROR.formula: _squared_error,
    kernels.ABSOLUTE_ERROR.formula: _absolute_error,
    kernels.HINGE.formula: _hinge,
    kernels.SQUARED_HINGE.formula: _squared_hinge,
    kernels.LOG_LOSS.fold: _log_loss,
    kernels.LOGISTIC.fold: _logistic,
    kernels.SOFTMAX_CROSS_ENTROPY.shortcut: _softmax,
}


@functools.lru_cache(maxsize=256)
def fold_of(kernel: Kernel) -> Fold | None:
    if kernel.prediction is kernels.BRIER.prediction:
        return _brier
    return _FOLDS.get(kernel.fold) or _FOLDS.get(kernel.shortcut) or _FOLDS.get(kernel.formula)
