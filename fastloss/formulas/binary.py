"""Losses for two classes. `p` is a probability or a score, and `z` a logit.

`cap` is -log(eps). Smoothing turns a label y into y * keep + spread. `alpha` and `beta` weigh the labels 1 and 0.
`head` and `tail` add up to `gamma`, as `quick_power` takes it.
"""

from fastloss.formulas.primitives import (
    NAN,
    Pair,
    Parts,
    Real,
    absolute,
    bare_log_distance,
    copysign,
    decay,
    exp_product,
    log1p_of_fraction,
    log_rest,
    log_share,
    log_shifted,
    maximum,
    minimum,
    mul_add,
    quick_exp_multiple,
    quick_power,
    times,
    where,
)
from fastloss.formulas.regression import squared_error


def side(y: Real) -> Real:
    """1 for the label 1, and -1 for the other."""
    return copysign(1, y - 0.5)


def signed(y: Real, p: Real) -> Real:
    return side(y) * p


def short_of_margin(y: Real, p: Real) -> Real:
    return mul_add(-side(y), p, 1)


def hinge(y: Real, p: Real) -> Real:
    return maximum(short_of_margin(y, p), 0)


def hinge_derivatives(y: Real, p: Real) -> Pair:
    return where(short_of_margin(y, p) > 0, -side(y), 0), 0


def squared_hinge(y: Real, p: Real) -> Real:
    shortfall = hinge(y, p)
    return shortfall * shortfall


def squared_hinge_derivatives(y: Real, p: Real) -> Pair:
    shortfall = hinge(y, p)
    return signed(y, -2 * shortfall), where(shortfall > 0, 2, 0)


def label_weights(y: Real, pos_weight: Real, keep: Real, spread: Real) -> Pair:
    """What the two terms of the log loss are multiplied by."""
    return mul_add(y, pos_weight * keep, pos_weight * spread), mul_add(1 - y, keep, spread)


def surprise(y: Real, p: Real, cap: Real) -> Real:
    """-log of the probability given to a label of 0 or 1."""
    return minimum(0 - log_shifted(1 - y, signed(y, p)), cap)


def quick_surprise(y: Real, p: Real, cap: Real) -> Real:
    """`surprise`. It declines a probability below about 1e-35, unless that meets the cap."""
    value = bare_log_distance(absolute((1 - y) - p), 1, -absolute(y - p))
    return where(value < minimum(cap, 80), value, where(cap < 80, cap, NAN))


def log_loss_shortcut(y: Real, p: Real, cap: Real, pos_weight: Real) -> Real:
    return mul_add(y, pos_weight, 1 - y) * quick_surprise(y, p, cap)


def log_loss_factor(y: Real, p: Real, eps: Real) -> Parts:
    return maximum(absolute((1 - y) - p), eps), -absolute(y - p), 0, -1


def log_loss(y: Real, p: Real, cap: Real, pos_weight: Real, keep: Real, spread: Real) -> Real:
    positive, negative = label_weights(y, pos_weight, keep, spread)
    return times(positive, minimum(0 - log_share(p), cap)) + times(negative, minimum(0 - log_rest(p), cap))


def log_slope(weight: Real, q: Real, eps: Real) -> Pair:
    """weight / q and weight / q², or 0 where the floor of eps makes the loss flat."""
    inverse = where(q >= eps, 1 / absolute(q), 0)
    slope = times(weight, inverse)
    return slope, times(slope, inverse)


def log_loss_derivatives_shortcut(y: Real, p: Real, eps: Real, pos_weight: Real) -> Pair:
    hit = absolute((1 - y) - p)
    inverse = where(hit >= eps, 1 / hit, 0)
    slope = mul_add(y, -pos_weight, 1 - y) * inverse
    return slope, absolute(slope) * inverse


def log_loss_derivatives(y: Real, p: Real, eps: Real, pos_weight: Real, keep: Real, spread: Real) -> Pair:
    positive, negative = label_weights(y, pos_weight, keep, spread)
    down, down_curvature = log_slope(positive, p, eps)
    up, up_curvature = log_slope(negative, 1 - p, eps)
    return up - down, up_curvature + down_curvature


def sigmoids(z: Real) -> Pair:
    """sigmoid(z) and sigmoid(-z), each with all its digits."""
    odds = decay(z)
    larger = 1 / (1 + odds)
    smaller = odds * larger
    return where(z < 0, smaller, larger), where(z < 0, larger, smaller)


def softplus(z: Real) -> Real:
    return log1p_of_fraction(decay(z)) + maximum(z, 0)


def logistic(y: Real, z: Real, pos_weight: Real, keep: Real, spread: Real) -> Real:
    positive, negative = label_weights(y, pos_weight, keep, spread)
    line = times(where(z < 0, positive, negative), absolute(z))
    return mul_add(positive + negative, log1p_of_fraction(decay(z)), line)


def logistic_factor(y: Real, z: Real) -> Parts:
    odds = decay(z)
    return 1 + odds, odds, (where(z < 0, 0, 1) - y) * z, 1


def logistic_derivatives_shortcut(y: Real, z: Real) -> Pair:
    """Without `pos_weight` or smoothing."""
    odds = decay(z)
    larger = 1 / (1 + odds)
    smaller = odds * larger
    return where(z < 0, smaller - y, (1 - y) - smaller), smaller * larger


def logistic_derivatives(y: Real, z: Real, pos_weight: Real, keep: Real, spread: Real) -> Pair:
    positive, negative = label_weights(y, pos_weight, keep, spread)
    p, complement = sigmoids(z)
    return negative * p - positive * complement, (positive + negative) * p * complement


def class_weight(y: Real, alpha: Real, beta: Real) -> Real:
    return where(y > 0, alpha, beta)


def raised(log_x: Real, exponent: Real) -> Real:
    """x to a power, with 0 to the power 0 as 1."""
    return where(exponent == 0, 1, exp_product(exponent, log_x))


def focal_squared(y: Real, p: Real, cap: Real, alpha: Real, beta: Real) -> Real:
    miss = absolute(y - p)
    return times(class_weight(y, alpha, beta), miss * miss * surprise(y, p, cap))


def focal(y: Real, p: Real, cap: Real, alpha: Real, beta: Real, gamma: Real) -> Real:
    return times(class_weight(y, alpha, beta), raised(-surprise(1 - y, p, 1e300), gamma) * surprise(y, p, cap))


def focal_squared_shortcut(y: Real, p: Real, cap: Real, alpha: Real, beta: Real) -> Real:
    return class_weight(y, alpha, beta) * squared_error(y, p) * quick_surprise(y, p, cap)


def focal_shortcut(y: Real, p: Real, cap: Real, alpha: Real, beta: Real, head: Real, tail: Real) -> Real:
    focus = quick_power(where(y == p, 1, absolute(y - p)), head, tail)
    return class_weight(y, alpha, beta) * focus * quick_surprise(y, p, cap)


def focal_squared_derivatives_shortcut(y: Real, p: Real, cap: Real, eps: Real, alpha: Real, beta: Real) -> Pair:
    weight = class_weight(y, alpha, beta)
    hit = absolute((1 - y) - p)
    odds = where(hit >= eps, absolute(y - p) / hit, 0)
    pull = mul_add(2, quick_surprise(y, p, cap), odds)
    return weight * (p - y) * pull, weight * mul_add(odds, odds + 3, pull)


def focal_derivatives_shortcut(
    y: Real, p: Real, cap: Real, eps: Real, alpha: Real, beta: Real, gamma: Real, head: Real, tail: Real
) -> Pair:
    hit = absolute((1 - y) - p)
    miss = absolute(y - p)
    inverse = where(hit >= eps, 1 / hit, 0)
    rate = gamma / miss
    pull = rate * quick_surprise(y, p, cap)
    focus = class_weight(y, alpha, beta) * quick_power(miss, head, tail)
    bend = mul_add(inverse, mul_add(2, rate, inverse), (gamma - 1) * pull / miss)
    return copysign(focus * (pull + inverse), p - y), focus * bend


def focal_derivatives(y: Real, p: Real, cap: Real, eps: Real, alpha: Real, beta: Real, gamma: Real) -> Pair:
    weight = class_weight(y, alpha, beta)
    miss = absolute(y - p)
    log_miss = log_shifted(y, signed(y, -p))
    inverse, inverse_squared = log_slope(1, where(y > 0, p, 1 - p), eps)
    ratio = where(miss == 0, 1, minimum(surprise(y, p, cap) / miss, 1000))  # only an infinite ratio is above 1000
    focus = raised(log_miss, gamma)
    bend = times(gamma, raised(log_miss, gamma - 1) * ((gamma - 1) * ratio + 2 * inverse))
    return signed(y, -times(weight, focus * (gamma * ratio + inverse))), times(weight, bend + focus * inverse_squared)


def logit_focal_squared(y: Real, z: Real, alpha: Real, beta: Real) -> Real:
    against = signed(y, -z)
    miss, _ = sigmoids(against)
    return times(class_weight(y, alpha, beta), miss * miss * softplus(against))


def logit_focal(y: Real, z: Real, alpha: Real, beta: Real, gamma: Real) -> Real:
    against = signed(y, -z)
    return times(class_weight(y, alpha, beta), raised(-softplus(-against), gamma) * softplus(against))


def logit_focal_squared_shortcut(y: Real, z: Real, alpha: Real, beta: Real) -> Real:
    against = mul_add(y, -2, 1) * z
    odds = decay(z)
    miss = where(against < 0, odds, 1) / (1 + odds)
    return miss * miss * class_weight(y, alpha, beta) * (log1p_of_fraction(odds) + maximum(against, 0))


def quick_focus(against: Real, head: Real, tail: Real) -> Real:
    return quick_exp_multiple(minimum(against, 0), -log1p_of_fraction(decay(against)), head, tail)


def logit_focal_shortcut(y: Real, z: Real, alpha: Real, beta: Real, head: Real, tail: Real) -> Real:
    against = signed(y, -z)
    return class_weight(y, alpha, beta) * quick_focus(against, head, tail) * softplus(against)


def focused_derivatives(y: Real, against: Real, focus: Real, gamma: Real) -> Pair:
    miss, hit = sigmoids(against)
    pull = gamma * times(hit, softplus(against))
    return signed(y, -focus * (pull + miss)), focus * (pull * (gamma * hit - miss) + (2 * gamma + 1) * miss * hit)


def logit_focal_squared_derivatives(y: Real, z: Real, alpha: Real, beta: Real) -> Pair:
    against = signed(y, -z)
    miss, _ = sigmoids(against)
    return focused_derivatives(y, against, class_weight(y, alpha, beta) * miss * miss, 2)


def logit_focal_derivatives_shortcut(
    y: Real, z: Real, alpha: Real, beta: Real, gamma: Real, head: Real, tail: Real
) -> Pair:
    against = signed(y, -z)
    return focused_derivatives(y, against, class_weight(y, alpha, beta) * quick_focus(against, head, tail), gamma)


def logit_focal_derivatives(y: Real, z: Real, alpha: Real, beta: Real, gamma: Real) -> Pair:
    against = signed(y, -z)
    return focused_derivatives(y, against, class_weight(y, alpha, beta) * raised(-softplus(-against), gamma), gamma)
