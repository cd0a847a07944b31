"""What formulas are made of, for NumPy. Their twins are in `kernels/`: primitives, vector_math and quick_math.pxi."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Real: TypeAlias = Any  # an array or a number under NumPy; a C float or double once compiled
Pair: TypeAlias = tuple[Real, Real]
Parts: TypeAlias = tuple[Real, Real, Real, Real]

INF = np.inf
NAN = np.nan

absolute: Callable[[Real], Real] = np.absolute
exp: Callable[[Real], Real] = np.exp
expm1: Callable[[Real], Real] = np.expm1
log: Callable[[Real], Real] = np.log
log1p: Callable[[Real], Real] = np.log1p
sqrt: Callable[[Real], Real] = np.sqrt

# Compiled, these are cheaper than the above, and wrong outside the range that kernels/quick_math.pxi gives for each.
bare_expm1 = expm1
bare_log = log
bare_log1p = log1p
bare_sqrt = sqrt
log1p_of_fraction = log1p
rough_ratio: Callable[[Real, Real], Real] = np.divide


def _is_number(x: Real) -> bool:
    return type(x) in (int, float)


def where(condition: Real, a: Real, b: Real) -> Real:
    """`np.where`, which branches on each element. A long, mixed condition is many times quicker to apply to bits.

    A uniform condition gives `a` or `b` as it is, so the result may be one number.
    """
    if _is_number(a) and _is_number(b) and a == b:
        return a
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
    return a.clip(b, INF) if _is_number(b) and type(a) is np.ndarray else np.maximum(a, b)


def minimum(a: Real, b: Real) -> Real:
    return a.clip(-INF, b) if _is_number(b) and type(a) is np.ndarray else np.minimum(a, b)


def copysign(size: Real, sign: Real) -> Real:
    """`np.copysign`, which is not vectorised."""
    dtype = np.result_type(size, sign, 0.0)
    if np.size(sign) < 1024 or dtype.char not in "fd":
        return np.copysign(size, sign)
    bits = np.dtype(f"i{dtype.itemsize}")
    signs = np.asarray(sign, dtype).view(bits) & np.iinfo(bits).min
    return (absolute(np.asarray(size, dtype)).view(bits) | signs).view(dtype)


def times(factor: Real, x: Real) -> Real:
    """factor * x, and 0 for a zero factor whatever x is."""
    product = factor * x
    return where(factor == 0, 0.0, product) if np.isnan(product).any() else product


def mul_add(a: Real, b: Real, c: Real) -> Real:
    """a * b + c, in one operation where the processor has it."""
    product = a if _is_number(b) and b == 1 else a * b
    return product if _is_number(c) and c == 0 else product + c


def if_float32(narrow: Real, wide: Real) -> Real:
    """A limit that depends on the precision. NumPy needs none for float32, since it reports what underflows."""
    return wide


def decay(x: Real) -> Real:
    """exp(-abs(x))."""
    return exp(-absolute(x))


def quick_exp(x: Real) -> Real:
    """exp(x), declined close to overflow or underflow."""
    return exp(x if x.min() > -600 and x.max() < 600 else where(absolute(x) < 600, x, NAN))


def quick_exp_multiple(large: Real, small: Real, head: Real, tail: Real) -> Real:
    """exp((head + tail) (large + small)), for a head in 1024ths and a small tail, declined like `quick_exp`."""
    return quick_exp((head + tail) * (large + small))


def quick_power(x: Real, head: Real, tail: Real) -> Real:
    """x^(head + tail), likewise."""
    return quick_exp((head + tail) * log(x))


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


def bare_log_distance(a: Real, b: Real, difference: Real) -> Real:
    """abs(log(a / b)) for normal numbers above 0, given a - b as it was before they were rounded."""
    return log1p(absolute(difference) / minimum(a, b))


def bare_times_log_ratio(a: Real, b: Real) -> Real:
    """a log(a / b) for a of 0 or more and a normal b above 0. Where a is far below b, to within a rounding of b."""
    excess = (a - b) / b
    return a * log1p(maximum(excess, float(np.finfo(excess.dtype).epsneg) - 1))


def unless_tiny(x: Real) -> Real:
    """x. Float32 declines a value so small that terms lost to underflow could matter."""
    return x


def unless_amplified(gain: Real, x: Real) -> Real:
    """x. Float32 declines it if it has multiplied a rounding error by a gain of 5 or more."""
    return x


def in_float64(x: Real) -> Real:
    """x. Float32 always declines it."""
    return NAN if np.result_type(x) == np.float32 else x


def exp_in_reach(a: Real, b: Real) -> Real:
    """`exp_difference` with no checks, for abs(a - b) up to 87 and abs(b) up to 8000."""
    return exp(a - b)
