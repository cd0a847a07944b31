"""Accurate sums with NumPy, whose own are pairwise only along contiguous memory and keep their terms' dtype."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastloss.inputs.columns import Array

_RUN = 256  # BLAS spreads a dot product this long over 32 lanes or more, so float32 adds only a few terms in sequence
_ONES = {dtype: np.ones((_RUN, 1), dtype) for dtype in "fd"}


def total(terms: Array) -> float:
    terms = terms.ravel("K")
    if len(terms) >= 32 * _RUN and not len(terms) % _RUN and terms.dtype.char in _ONES:
        value = _sum(terms.reshape(-1, 1, _RUN) @ _ONES[terms.dtype.char])
        if math.isfinite(value):
            return value
    return _sum(terms)


def dot(a: Array, b: Array) -> float:
    """Of two vectors. In float32 it may overflow or underflow."""
    even = len(a) - len(a) % _RUN
    value = _sum(a[:even].reshape(-1, 1, _RUN) @ b[:even].reshape(-1, _RUN, 1))
    return value if even == len(a) else value + _sum(a[even:] * b[even:])


def along(terms: Array, axes: Sequence[int]) -> Any:
    if len(axes) == terms.ndim:
        return total(terms)
    runs = terms.transpose([*(axis for axis in range(terms.ndim) if axis not in axes), *axes])
    runs = runs.reshape(*runs.shape[: terms.ndim - len(axes)], -1)
    if runs.shape[-1] <= 128:
        return runs.astype(float, copy=False) @ _ONES["d"][: runs.shape[-1], 0]
    return np.ascontiguousarray(runs, float).sum(axis=-1)


def _sum(terms: Array) -> float:
    return float(np.add.reduce(terms, None, float))
