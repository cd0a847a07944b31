"""Losses of a residual. Each `*_derivatives` gives the first and second derivative in the prediction."""

from fastloss.formulas.primitives import (
    INF,
    Pair,
    Parts,
    Real,
    absolute,
    bare_expm1,
    bare_log1p,
    bare_log_distance,
    copysign,
    exp,
    if_float32,
    log1p,
    maximum,
    minimum,
    mul_add,
    rough_ratio,
    sqrt,
    times,
    where,
)


def sign(x: Real) -> Real:
    return where(x == 0, 0, copysign(1, x))


def clip(x: Real, bound: Real) -> Real:
    return minimum(maximum(x, -bound), bound)


def squared_error(y: Real, p: Real) -> Real:
    residual = y - p
    return residual * residual


def squared_error_derivatives(y: Real, p: Real) -> Pair:
    return 2 * (p - y), 2


def absolute_error(y: Real, p: Real) -> Real:
    return absolute(y - p)


def absolute_error_derivatives(y: Real, p: Real) -> Pair:
    return sign(p - y), 0


def huber(y: Real, p: Real, delta: Real) -> Real:
    error = absolute(y - p)
    capped = minimum(error, delta)
    return capped * (error - 0.5 * capped)


def huber_derivatives(y: Real, p: Real, delta: Real) -> Pair:
    return clip(p - y, delta), where(absolute(p - y) <= delta, 1, 0)


def pseudo_huber(y: Real, p: Real, delta: Real) -> Real:
    error = absolute(y - p)
    capped = minimum(error, 1e9 * delta)  # a straight line from here on, and the square below cannot overflow
    scaled = capped * (1 / delta)
    return capped * (capped / (sqrt(1 + scaled * scaled) + 1)) + delta * (error - capped)


def pseudo_huber_shortcut(y: Real, p: Real, delta: Real) -> Real:
    """A step of Newton's method restores what the subtraction cancels. So small a step needs no true division."""
    square = squared_error(y, p)
    root = sqrt(mul_add(y - p, y - p, delta * delta))
    rise = root - delta
    return mul_add(mul_add(rise, -delta - root, square), rough_ratio(0.5 * delta, root), delta * rise)


def pseudo_huber_derivatives(y: Real, p: Real, delta: Real) -> Pair:
    scaled = clip((p - y) * (1 / delta), 1e150)
    cosine = 1 / sqrt(1 + scaled * scaled)
    return delta * (scaled * cosine), cosine * cosine * cosine


def log_cosh_factor(y: Real, p: Real) -> Parts:
    error = absolute(y - p)
    capped = minimum(error, if_float32(9, 20))  # a straight line from here on
    growth = bare_expm1(capped)
    excess = growth * growth / mul_add(growth, 2, 2)
    return 1 + excess, excess, error - capped, 1


def log_cosh(y: Real, p: Real) -> Real:
    _, excess, line, _ = log_cosh_factor(y, p)
    return bare_log1p(excess) + line


def log_cosh_derivatives(y: Real, p: Real) -> Pair:
    exponent = maximum(-2 * absolute(p - y), -709)
    small = exp(exponent)
    scale = 1 / (1 + small)
    return copysign(bare_expm1(exponent) * scale, p - y), 4 * small * scale * scale


def pinball(y: Real, p: Real, quantile: Real, complement: Real) -> Real:
    residual = y - p
    return maximum(quantile * residual, -complement * residual)


def one_sided_pinball(y: Real, p: Real, quantile: Real, complement: Real) -> Real:
    """At quantile 0 or 1 an infinite residual on the free side costs nothing."""
    return times(where(y > p, quantile, complement), absolute(y - p))


def pinball_derivatives(y: Real, p: Real, quantile: Real, complement: Real) -> Pair:
    return where(p < y, -quantile, where(p > y, complement, 0)), 0


def log_distance(y: Real, p: Real) -> Real:
    """abs(log1p(y) - log1p(p)) by one logarithm, which cannot cancel."""
    gap = absolute(y - p)
    base = 1 + minimum(y, p)
    scale = where(gap > 1e36 * base, 1e-17, 1)  # keeps the ratio from overflowing
    return log1p(scale * gap / base) + where(scale < 1, 39.14394658089878, 0)


def squared_log_error(y: Real, p: Real) -> Real:
    distance = log_distance(y, p)
    return distance * distance


def squared_log_error_shortcut(y: Real, p: Real) -> Real:
    distance = bare_log_distance(1 + y, 1 + p, y - p)
    return distance * distance


def squared_log_error_derivatives_shortcut(y: Real, p: Real) -> Pair:
    excess = copysign(bare_log_distance(1 + y, 1 + p, y - p), p - y)
    slope = 1 / (1 + p)
    return 2 * slope * excess, 2 * slope * (slope * (1 - excess))


def squared_log_error_derivatives(y: Real, p: Real) -> Pair:
    excess = copysign(log_distance(y, p), p - y)
    slope = 1 / (1 + p)
    return 2 * times(slope, excess), 2 * slope * times(slope, 1 - excess)


def percentage_error(y: Real, p: Real, eps: Real) -> Real:
    return where(y - p == 0, 0, absolute(y - p) / maximum(absolute(y), eps))


def percentage_error_derivatives(y: Real, p: Real, eps: Real) -> Pair:
    return times(sign(p - y), 1 / maximum(absolute(y), eps)), 0


def symmetric_percentage_error(y: Real, p: Real) -> Real:
    scale = where(maximum(absolute(y), absolute(p)) > 1e38, 0.25, 1)  # keeps the sum below from overflowing
    ratio = absolute(scale * y - scale * p) / (scale * absolute(y) + scale * absolute(p))
    return where(y == p, 0, where(absolute(p) == INF, 2, 2 * ratio))


def symmetric_percentage_error_shortcut(y: Real, p: Real) -> Real:
    size = absolute(y) + absolute(p)
    return mul_add(where(size == 0, 0, absolute(y - p) / size), 2, size - size)  # NaN if the sum overflows


def symmetric_percentage_error_derivatives(y: Real, p: Real) -> Pair:
    flat = (y == 0) | (y == p) | (copysign(1, y) * p < 0)
    scale = where(flat, 0, 1 / (y + p))
    slope = copysign(4 * (y * scale) * scale, p - y)
    return slope, -2 * slope * scale


# Terms that scores are made of.


def residual(y: Real, p: Real) -> Real:
    return y - p


def truth(y: Real, p: Real) -> Real:
    return y


def absolute_truth(y: Real, p: Real) -> Real:
    return absolute(y)


def complement_of_truth(y: Real, p: Real) -> Real:
    return 1 - y
