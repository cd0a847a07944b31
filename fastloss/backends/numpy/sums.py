"""Accurate sums with NumPy, whose own are pairwise only along contiguous memory and keep their terms' dtype."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastloss.inputs.columns import Array

SHORT = 12  # the most terms that float32 adds in sequence
_RUN = 256  # BLAS spreads a dot product this long over 32 lanes or more, so float32 adds only a few terms in sequence
_SHEET = 128, 64  # likewise over 8 lanes for each row of a matrix, which is too small for BLAS to start threads on
_LONG = 128 * 64
_ONES = {dtype: np.ones(_RUN, dtype) for dtype in "fd"}


def total(terms: Array) -> float:
    """In float32 it may overflow."""
    if terms.size < _LONG or terms.dtype.char not in _ONES:
        return _sum(terms if terms.ndim == 1 else terms.ravel("K"))
    terms, even = terms.ravel("K"), terms.size - terms.size % _LONG
    value = _sum(terms[:even].reshape(-1, *_SHEET) @ _ONES[terms.dtype.char][: _SHEET[1]])
    return value if even == len(terms) else value + _sum(terms[even:])


def dot(a: Array, b: Array) -> float:
    """Of two arrays of one shape. In float32 it may overflow."""
    if a.size >= _LONG:
        a, b, even = a.ravel(), b.ravel(), a.size - a.size % _RUN
        value = _sum(a[:even].reshape(-1, 1, _RUN) @ b[:even].reshape(-1, _RUN, 1))
        if abs(value) > 1e-25:  # BLAS need not report underflow
            return value if even == len(a) else value + _sum(a[even:] * b[even:])
    return total(a * b)


def along(terms: Array, axes: Sequence[int]) -> Any:
    """Likewise, over some axes."""
    if len(axes) == terms.ndim:
        return total(terms)
    runs = terms.transpose([*(axis for axis in range(terms.ndim) if axis not in axes), *axes])
    runs = runs.reshape(*runs.shape[: terms.ndim - len(axes)], -1)
    length = runs.shape[-1]
    if length <= SHORT and runs.dtype.char == "f":
        return (runs @ _ONES["f"][:length]).astype(float)
    if length <= 128 or runs.size < _LONG or runs.dtype.char not in _ONES:
        return _last_axis(runs)
    even = length - length % 8
    eighths = runs[..., :even].reshape(*runs.shape[:-1], 8, -1)
    contiguous = runs.strides[-1] == runs.itemsize
    value = _last_axis(_ONES[runs.dtype.char][:8] @ eighths if contiguous else np.add.reduce(eighths, -2))
    return value if even == length else value + _last_axis(runs[..., even:])


def _last_axis(runs: Array) -> Any:
    if runs.shape[-1] <= 128:
        return runs.astype(float, copy=False) @ _ONES["d"][: runs.shape[-1]]
    return np.add.reduce(np.ascontiguousarray(runs, float), -1)


def _sum(terms: Array) -> float:
    return float(np.add.reduce(terms, None, float))
