"""What formulas are made of, for NumPy. `kernels/primitives.pxi` and `kernels/vector_math.pxi` hold their twins."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Real: TypeAlias = Any  # an array or a number under NumPy; a C float or double once compiled
Pair: TypeAlias = tuple[Real, Real]
Parts: TypeAlias = tuple[Real, Real, Real, Real]

INF = np.inf
NAN = np.nan

absolute: Callable[[Real], Real] = np.absolute
copysign: Callable[[Real, Real], Real] = np.copysign
exp: Callable[[Real], Real] = np.exp
expm1: Callable[[Real], Real] = np.expm1
log: Callable[[Real], Real] = np.log
log1p: Callable[[Real], Real] = np.log1p
sqrt: Callable[[Real], Real] = np.sqrt


def where(condition: Real, a: Real, b: Real) -> Real:
    """`np.where`, which branches on each element. A long, mixed condition is many times quicker to apply to bits.

    A uniform condition gives `a` or `b` as it is, so the result may be one number.
    """
    count, size = np.count_nonzero(condition), np.size(condition)
    if count in (0, size):
        return a if count else b
    dtype = np.result_type(a, b, 0.0)
    a, b = np.asarray(a, dtype), np.asarray(b, dtype)
    if size < 1024 or dtype.char not in "fd":
        return np.where(condition, a, b)
    bits = np.dtype(f"i{dtype.itemsize}")
    return ((a.view(bits) ^ b.view(bits)) * condition ^ b.view(bits)).view(dtype)


# Compiled, these two pass on a NaN in their first argument only. Against one number, NumPy clips much faster.
def maximum(a: Real, b: Real) -> Real:
    return a.clip(b, INF) if type(b) in (int, float) and type(a) is np.ndarray else np.maximum(a, b)


def minimum(a: Real, b: Real) -> Real:
    return a.clip(-INF, b) if type(b) in (int, float) and type(a) is np.ndarray else np.minimum(a, b)


def times(factor: Real, x: Real) -> Real:
    """factor * x, and 0 for a zero factor whatever x is."""
    product = factor * x
    return where(factor == 0, 0.0, product) if np.isnan(product).any() else product


def exp_product(a: Real, b: Real) -> Real:
    """exp(a * b). Float32 declines where the rounding of the product would show."""
    return exp(a * b)


def exp_difference(a: Real, b: Real) -> Real:
    """exp(a - b). Float32 carries the rounding of the difference, and underflows to 0."""
    return exp(a - b)


def log_shifted(shift: Real, x: Real) -> Real:
    """log(shift + x) for a shift of 0 or 1, with the digits that the sum would round away."""
    total = shift + x
    return log(total) + (x - (total - shift)) / maximum(total, 0.5)


def log_ratio(a: Real, b: Real) -> Real:
    """log(a / b), accurate next to a = b and where the ratio is out of range."""
    size = log1p(absolute(a - b) / absolute(minimum(a, b)))
    overflowed = np.isinf(size) & (a > 0)
    if overflowed.any():
        size = where(overflowed, absolute(log(a) - log(b)), size)
    return copysign(size, a - b)


def unless_tiny(x: Real) -> Real:
    """x. Float32 declines a value so small that terms lost to underflow could matter."""
    return x


def unless_amplified(gain: Real, x: Real) -> Real:
    """x. Float32 declines it if it has multiplied a rounding error by a gain of 5 or more."""
    return x


def in_float64(x: Real) -> Real:
    """x. Float32 always declines it."""
    return x


def exp_in_reach(a: Real, b: Real) -> Real:
    """`exp_difference` with no checks, for abs(a - b) up to 87 and abs(b) up to 8000."""
    return exp(a - b)
