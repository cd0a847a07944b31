"""Unit deviances. `p` is the mean, and `z` its logarithm.

For Tweedie's, a = 2 - power and b = 1 - power, and half the deviance is max(y, 0)^a/(ab) - y p^b/b + p^a/a.
`head` and `tail` add up to b, as `quick_power` takes it.
Where a shortcut takes the `absolute` of a difference, only rounding could make that negative.
"""

from fastloss.formulas.primitives import (
    INF,
    NAN,
    Pair,
    Parts,
    Real,
    absolute,
    bare_expm1,
    bare_inverse_sqrt,
    bare_log,
    bare_times_log_ratio,
    copysign,
    exp,
    exp_product,
    expm1,
    if_float32,
    in_float64,
    log,
    log_ratio,
    maximum,
    minimum,
    mul_add,
    quick_exp,
    quick_exp_multiple,
    quick_power,
    sqrt,
    times,
    unless_amplified,
    where,
)
from fastloss.formulas.regression import squared_error


def in_range(exponent: Real, value: Real) -> Real:
    """Decline a value built on an exponential close to overflow or underflow. Float32 reports those by itself."""
    return where(if_float32(0, absolute(exponent)) < 600, value, NAN)


def finite_or(value: Real, otherwise: Real) -> Real:
    return where(absolute(value) < INF, value, in_float64(otherwise))


def log_normal(y: Real, z: Real) -> Real:
    return squared_error(y, exp(z))


def log_normal_derivatives(y: Real, z: Real) -> Pair:
    mean = exp(z)
    return 2 * mean * (mean - y), 2 * mean * (2 * mean - y)


def poisson(y: Real, p: Real) -> Real:
    return where(p == INF, INF, 2 * maximum(times(y, log_ratio(y, p)) - (y - p), 0))


def poisson_shortcut(y: Real, p: Real) -> Real:
    half = bare_times_log_ratio(y, p) - (y - p)
    return where((y >= 0) & (p > if_float32(1e-30, 1e-280)), 2 * absolute(half), NAN)


def poisson_derivatives_shortcut(y: Real, p: Real) -> Pair:
    inverse = where(p < 1e100, 1 / p, NAN)
    return (p - y) * (2 * inverse), y * inverse * (2 * inverse)


def poisson_derivatives(y: Real, p: Real) -> Pair:
    slope = where((y == 0) | (p == INF), 1, (p - y) / absolute(p))
    return 2 * slope, where(y == 0, 0, 2 * (y / p / p))


def log_poisson_shortcut(y: Real, z: Real) -> Real:
    return poisson_shortcut(y, quick_exp(z))


def log_poisson(y: Real, z: Real) -> Real:
    extreme = finite_or(2 * (times(y, log(y) - z) - y + exp(z)), INF)
    return finite_or(log_poisson_shortcut(y, z), extreme)


def log_poisson_derivatives(y: Real, z: Real) -> Pair:
    mean = exp(z)
    return 2 * (mean - y), 2 * mean


def gamma(y: Real, p: Real) -> Real:
    return where(p == INF, INF, 2 * maximum((y - p) / p - log_ratio(y, p), 0))


def gamma_of_ratio(ratio: Real) -> Real:
    return where(ratio > if_float32(1e-37, 1e-300), 2 * absolute((ratio - 1) - bare_log(ratio)), NAN)


def factor_of_ratio(ratio: Real) -> Parts:
    """The floor keeps a run's product from passing through the subnormal numbers."""
    excess = where(ratio > 1e-9, ratio - 1, NAN)
    return ratio, excess, 2 * excess, -2


def gamma_shortcut(y: Real, p: Real) -> Real:
    return gamma_of_ratio(maximum(y, 0) / p)


def gamma_factor(y: Real, p: Real) -> Parts:
    return factor_of_ratio(maximum(y, 0) / p)


def gamma_derivatives_shortcut(y: Real, p: Real) -> Pair:
    inverse = 1 / p
    return (p - y) * inverse * (2 * inverse), (y - (p - y)) * inverse * (2 * inverse) * inverse


def gamma_derivatives(y: Real, p: Real) -> Pair:
    slope = 2 * ((p - y) / p) / p
    curvature = 2 * ((y + (y - p)) / p) / p / p
    return where(p == INF, 0, slope), where(p == INF, 0, curvature)


def log_gamma_shortcut(y: Real, z: Real) -> Real:
    return gamma_of_ratio(y * quick_exp(-z))


def log_gamma_factor(y: Real, z: Real) -> Parts:
    return factor_of_ratio(y * quick_exp(-z))


def log_gamma(y: Real, z: Real) -> Real:
    excess = log(y) - z
    return finite_or(log_gamma_shortcut(y, z), where(excess == INF, INF, 2 * (expm1(excess) - excess)))


def log_gamma_derivatives(y: Real, z: Real) -> Pair:
    root = exp(-0.5 * z)  # in two halves, since y may bring an exponential back into range
    ratio = y * root * root
    return 2 * (1 - ratio), 2 * ratio


def tweedie_in_range(y: Real, p: Real, z: Real, a: Real, b: Real) -> Real:
    # Whichever of a and b is nearer 0 goes into the exponents, so nothing cancels next to power 1 or 2.
    near_two = absolute(a) < absolute(b)
    inner = where(near_two, a, b)
    ratio = y / p
    positive = where(y > 0, ratio, 1)
    exponent = inner * bare_log(positive)
    growth = where(near_two, 1, ratio) * bare_expm1(exponent)
    bracket = mul_add(growth, 1 / inner, 1 - ratio) * (2 / where(near_two, b, a))
    bracket = absolute(where(y > 0, bracket, mul_add(ratio, -2 / b, 2 / a))) * where(near_two, 1, p)
    gain = maximum(absolute(exponent), absolute(inner * z))
    ordinary = (gain < if_float32(5, 600)) & (minimum(positive, p) > if_float32(1e-37, 1e-290)) & (p < INF)
    return where(ordinary, bracket * exp_product(inner, z), NAN)


def gradual_exp(x: Real) -> Real:
    """exp(x), also where that is subnormal."""
    root = exp(0.5 * x)
    return root * root


def rise(low: Real, high: Real, t: Real) -> Real:
    """high - low, where t is log(high / low)."""
    return where(absolute(t) < 1, times(expm1(t), low), high - low)


def tweedie_extreme(y: Real, z: Real, t: Real, a: Real, b: Real) -> Real:
    """From y^a, y p^b and p^a, which may be in range where p^b is not. t is log(y / p)."""
    root = exp(0.25 * b * z)
    truth = gradual_exp(a * log(y))
    cross = y * root * root * root * root
    mean = gradual_exp(a * z)
    growth = where(absolute(a) < absolute(b), rise(mean, truth, a * t) / a, rise(cross, truth, b * t) / b)
    positive = (growth - rise(mean, cross, t)) / where(absolute(a) < absolute(b), b, a)
    half = where(y > 0, positive, mean / a - where(y == 0, 0, cross / b))
    return finite_or(2 * maximum(half, 0), INF)


def tweedie_shortcut(y: Real, p: Real, a: Real, b: Real) -> Real:
    return tweedie_in_range(y, p, bare_log(p), a, b)


def tweedie(y: Real, p: Real, a: Real, b: Real) -> Real:
    return finite_or(tweedie_shortcut(y, p, a, b), tweedie_extreme(y, log(p), log_ratio(y, p), a, b))


def log_tweedie_shortcut(y: Real, z: Real, a: Real, b: Real) -> Real:
    return tweedie_in_range(y, quick_exp(z), z, a, b)


def log_tweedie(y: Real, z: Real, a: Real, b: Real) -> Real:
    return finite_or(log_tweedie_shortcut(y, z, a, b), tweedie_extreme(y, z, log(y) - z, a, b))


def tweedie_halfway(y: Real, p: Real) -> Real:
    """For power 1.5 the deviance is 4 (√y - √p)² / √p."""
    root = sqrt(absolute(p))  # not -0
    gap = (y - p) / (sqrt(y) + root)
    return where(y == p, 0, where(p == INF, INF, 4 * gap * (gap / root)))


def tweedie_halfway_shortcut(y: Real, p: Real) -> Real:
    inverse = bare_inverse_sqrt(p)
    gap = (y - p) / mul_add(p, inverse, sqrt(y))
    return gap * (gap * where(p > if_float32(1e-37, 1e-100), 4 * inverse, NAN))


def tweedie_halfway_derivatives_shortcut(y: Real, p: Real) -> Pair:
    inverse = 1 / p
    scale = where((p > 1e-100) & (p < 1e100), sqrt(inverse) * inverse, NAN)
    return 2 * scale * (p - y), scale * (2 * y - (p - y)) * inverse


def log_tweedie_halfway_shortcut(y: Real, z: Real) -> Real:
    root = quick_exp(0.5 * z)
    gap = sqrt(y) - root
    return 4 * gap * (gap / root)


def log_tweedie_halfway_derivatives_shortcut(y: Real, z: Real) -> Pair:
    root = quick_exp(0.5 * z)
    ratio = y / root
    return 2 * (root - ratio), root + ratio


def power_difference(first: Real, second: Real, exponent: Real, z: Real) -> Real:
    """2 (first p^exponent - second p^(exponent - 1)), where either power may be out of range."""
    higher = times(first, exp(times(exponent, z)))
    lower = where(second == 0, 0, copysign(exp(log(absolute(second)) + times(exponent - 1, z)), second))
    both_infinite = (absolute(higher) == INF) & (absolute(lower) == INF)
    return 2 * where(both_infinite, where(z > log(absolute(second / first)), higher, -lower), higher - lower)


def tweedie_derivatives_shortcut(y: Real, p: Real, b: Real, head: Real, tail: Real) -> Pair:
    scale = in_range((absolute(b) + 2) * log(p), unless_amplified(absolute(b), 2) * quick_power(p, head, tail) / p)
    return scale * (p - y), scale * (b * (p - y) + y) / p


def tweedie_derivatives(y: Real, p: Real, b: Real, head: Real, tail: Real) -> Pair:
    slope, curvature = tweedie_derivatives_shortcut(y, p, b, head, tail)
    extreme_slope = power_difference(1, y, b, log(p))
    extreme_curvature = power_difference(b, (b - 1) * y, b - 1, log(p))
    return finite_or(slope, extreme_slope), finite_or(curvature, extreme_curvature)


def log_tweedie_derivatives_shortcut(y: Real, z: Real, a: Real, b: Real, head: Real, tail: Real) -> Pair:
    mean = exp(z)
    scale = in_range((absolute(b) + 1) * z, unless_amplified(absolute(b), 2) * quick_exp_multiple(z, 0, head, tail))
    return scale * (mean - y), scale * (a * mean - b * y)


def log_tweedie_derivatives(y: Real, z: Real, a: Real, b: Real, head: Real, tail: Real) -> Pair:
    slope, curvature = log_tweedie_derivatives_shortcut(y, z, a, b, head, tail)
    return finite_or(slope, power_difference(1, y, a, z)), finite_or(curvature, power_difference(a, b * y, a, z))
