"""What formulas are made of, for NumPy. Their twins are in `kernels/`: primitives, vector_math and quick_math.pxi.

The NumPy backend traces them, so they may ask for an argument's dtype, but never branch on its values.
"""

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
copysign: Callable[[Real, Real], Real] = np.copysign
where: Callable[[Real, Real, Real], Real] = np.where

# Compiled, these two pass on a NaN in their first argument only.
maximum: Callable[[Real, Real], Real] = np.maximum
minimum: Callable[[Real, Real], Real] = np.minimum

# Compiled, these are cheaper than the above, and wrong outside the range that kernels/quick_math.pxi gives for each.
bare_expm1 = expm1
bare_log = log
bare_log1p = log1p
log1p_of_fraction = log1p
rough_ratio: Callable[[Real, Real], Real] = np.divide


def times(factor: Real, x: Real) -> Real:
    """factor * x, and 0 for a zero factor whatever x is."""
    product = factor * x
    return where(np.isnan(product) & (factor == 0), 0, product)


def mul_add(a: Real, b: Real, c: Real) -> Real:
    """a * b + c, in one operation where the processor has it."""
    return a * b + c


def _is_float32(x: Real) -> bool:
    return bool(getattr(x, "dtype", None) == np.float32)


def if_float32(narrow: Real, wide: Real) -> Real:
    """A limit that depends on the precision. NumPy needs none for float32, since it reports what underflows."""
    return wide


def decay(x: Real) -> Real:
    """exp(-abs(x))."""
    return exp(-absolute(x))


def quick_exp(x: Real) -> Real:
    """exp(x), declined close to overflow or underflow."""
    return exp(where((x > -600) & (x < 600), x, NAN))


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
    """exp(a - b). Float32 does not round the difference, and when compiled underflows to 0."""
    return exp(a) * exp(-b) if _is_float32(a) else exp(a - b)


def bare_inverse_sqrt(x: Real) -> Real:
    """1 / sqrt(x), for a normal x above 0."""
    return 1 / sqrt(x)


def log_share(p: Real) -> Real:
    """log(p) for p from 0 to 1. Compiled, it shares its work with `log_rest`."""
    return log(p)


def log_rest(p: Real) -> Real:
    """log(1 - p), likewise."""
    return log1p(-p)


def log_shifted(shift: Real, x: Real) -> Real:
    """log(shift + x) for a shift of 0 or 1, with the digits that the sum would round away."""
    total = shift + x
    return log(total) + (x - (total - shift)) / maximum(total, 0.5)


def log_ratio(a: Real, b: Real) -> Real:
    """log(a / b), accurate next to a = b and where the ratio is out of range."""
    size = log1p(absolute(a - b) / absolute(minimum(a, b)))
    return copysign(where(np.isinf(size) & (a > 0), absolute(log(a) - log(b)), size), a - b)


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
    return NAN if _is_float32(x) else x


def exp_in_reach(a: Real, b: Real) -> Real:
    """`exp_difference` with no checks, for abs(a - b) up to 87 and abs(b) up to 8000."""
    return exp(a - b)
