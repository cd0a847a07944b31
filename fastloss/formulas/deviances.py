"""Unit deviances. `p` is the mean, and `z` its logarithm.

For Tweedie's, a = 2 - power and b = 1 - power, and half the deviance is max(y, 0)^a/(ab) - y p^b/b + p^a/a.
"""

from fastloss.formulas.primitives import (
    INF,
    NAN,
    Pair,
    Real,
    absolute,
    copysign,
    exp,
    exp_product,
    expm1,
    in_float64,
    log,
    log_ratio,
    maximum,
    sqrt,
    times,
    unless_amplified,
    where,
)
from fastloss.formulas.regression import squared_error


def in_range(exponent: Real, value: Real) -> Real:
    """Decline a value built on an exponential close to overflow or underflow."""
    return where(absolute(exponent) < 600, value, NAN)


def finite_or(value: Real, otherwise: Real) -> Real:
    return where(absolute(value) < INF, value, in_float64(otherwise))


def log_normal(y: Real, z: Real) -> Real:
    return squared_error(y, exp(z))


def log_normal_derivatives(y: Real, z: Real) -> Pair:
    mean = exp(z)
    return 2 * mean * (mean - y), 2 * mean * (2 * mean - y)


def poisson(y: Real, p: Real) -> Real:
    return where(p == INF, INF, 2 * maximum(times(y, log_ratio(y, p)) - (y - p), 0))


def poisson_derivatives(y: Real, p: Real) -> Pair:
    slope = where((y == 0) | (p == INF), 1, (p - y) / absolute(p))
    return 2 * slope, where(y == 0, 0, 2 * (y / p / p))


def log_poisson_shortcut(y: Real, z: Real) -> Real:
    return in_range(z, poisson(y, exp(z)))


def log_poisson(y: Real, z: Real) -> Real:
    extreme = finite_or(2 * (times(y, log(y) - z) - y + exp(z)), INF)
    return finite_or(log_poisson_shortcut(y, z), extreme)


def log_poisson_derivatives(y: Real, z: Real) -> Pair:
    mean = exp(z)
    return 2 * (mean - y), 2 * mean


def gamma(y: Real, p: Real) -> Real:
    return where(p == INF, INF, 2 * maximum((y - p) / p - log_ratio(y, p), 0))


def gamma_derivatives(y: Real, p: Real) -> Pair:
    slope = 2 * ((p - y) / p) / p
    curvature = 2 * ((y + (y - p)) / p) / p / p
    return where(p == INF, 0, slope), where(p == INF, 0, curvature)


def log_gamma_shortcut(y: Real, z: Real) -> Real:
    return in_range(z, gamma(y, exp(z)))


def log_gamma(y: Real, z: Real) -> Real:
    excess = log(y) - z
    return finite_or(log_gamma_shortcut(y, z), where(excess == INF, INF, 2 * (expm1(excess) - excess)))


def log_gamma_derivatives(y: Real, z: Real) -> Pair:
    root = exp(-0.5 * z)  # in two halves, since y may bring an exponential back into range
    ratio = y * root * root
    return 2 * (1 - ratio), 2 * ratio


def tweedie_in_range(y: Real, p: Real, z: Real, a: Real, b: Real) -> Real:
    # Whichever of a and b is nearer 0 goes inside expm1, so nothing cancels next to power 1 or 2.
    near_two = absolute(a) < absolute(b)
    inner = where(near_two, a, b)
    outer = where(near_two, b, a)
    exponent = inner * log_ratio(y, p)
    growth = where(near_two, p, y) * unless_amplified(exponent, expm1(exponent)) * (1 / inner)
    bracket = where(y > 0, (growth - (y - p)) * (1 / outer), p * (1 / a) - y * (1 / b))
    return in_range(maximum(absolute(b * z), absolute(z)), 2 * exp_product(b, z) * maximum(bracket, 0))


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
    return tweedie_in_range(y, p, log(p), a, b)


def tweedie(y: Real, p: Real, a: Real, b: Real) -> Real:
    return finite_or(tweedie_shortcut(y, p, a, b), tweedie_extreme(y, log(p), log_ratio(y, p), a, b))


def log_tweedie_shortcut(y: Real, z: Real, a: Real, b: Real) -> Real:
    return tweedie_in_range(y, exp(z), z, a, b)


def log_tweedie(y: Real, z: Real, a: Real, b: Real) -> Real:
    return finite_or(log_tweedie_shortcut(y, z, a, b), tweedie_extreme(y, z, log(y) - z, a, b))


def tweedie_halfway(y: Real, p: Real) -> Real:
    """For power 1.5 the deviance is 4 (√y - √p)² / √p."""
    root = sqrt(absolute(p))  # not -0
    gap = (y - p) / (sqrt(y) + root)
    return where(y == p, 0, where(p == INF, INF, 4 * gap * (gap / root)))


def tweedie_halfway_derivatives_shortcut(y: Real, p: Real) -> Pair:
    inverse = 1 / p
    scale = where((p > 1e-100) & (p < 1e100), sqrt(inverse) * inverse, NAN)
    return 2 * scale * (p - y), scale * (2 * y - (p - y)) * inverse


def log_tweedie_halfway_shortcut(y: Real, z: Real) -> Real:
    root = exp(0.5 * z)
    gap = sqrt(y) - root
    return in_range(z, 4 * gap * (gap / root))


def log_tweedie_halfway_derivatives_shortcut(y: Real, z: Real) -> Pair:
    root = exp(0.5 * z)
    ratio = y / root
    return in_range(z, 2 * (root - ratio)), root + ratio


def power_difference(first: Real, second: Real, exponent: Real, z: Real) -> Real:
    """2 (first p^exponent - second p^(exponent - 1)), where either power may be out of range."""
    higher = times(first, exp(times(exponent, z)))
    lower = where(second == 0, 0, copysign(exp(log(absolute(second)) + times(exponent - 1, z)), second))
    both_infinite = (absolute(higher) == INF) & (absolute(lower) == INF)
    return 2 * where(both_infinite, where(z > log(absolute(second / first)), higher, -lower), higher - lower)


def tweedie_derivatives_shortcut(y: Real, p: Real, a: Real, b: Real) -> Pair:
    z = log(p)
    scale = in_range((absolute(b) + 2) * z, 2 * exp_product(b, z) / p)
    return scale * (p - y), scale * (b * (p - y) + y) / p


def tweedie_derivatives(y: Real, p: Real, a: Real, b: Real) -> Pair:
    slope, curvature = tweedie_derivatives_shortcut(y, p, a, b)
    extreme_slope = power_difference(1, y, b, log(p))
    extreme_curvature = power_difference(b, (b - 1) * y, b - 1, log(p))
    return finite_or(slope, extreme_slope), finite_or(curvature, extreme_curvature)


def log_tweedie_derivatives_shortcut(y: Real, z: Real, a: Real, b: Real) -> Pair:
    mean = exp(z)
    scale = in_range((absolute(b) + 1) * z, 2 * exp_product(b, z))
    return scale * (mean - y), scale * (a * mean - b * y)


def log_tweedie_derivatives(y: Real, z: Real, a: Real, b: Real) -> Pair:
    slope, curvature = log_tweedie_derivatives_shortcut(y, z, a, b)
    return finite_or(slope, power_difference(1, y, a, z)), finite_or(curvature, power_difference(a, b * y, a, z))
