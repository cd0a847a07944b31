"""The losses as a careful user would write them, once, over an array namespace `xp`.

NumPy, PyTorch, JAX and Numba all run these. Each is the cheapest form that is right for the benchmark's data, with
its parameters as constants. None of them comes from fastloss, so they also check its results.
"""

from typing import Any, TypeAlias

Array: TypeAlias = Any
Namespace: TypeAlias = Any


def mse(xp: Namespace, y: Array, p: Array) -> Array:
    return (y - p) ** 2


def mae(xp: Namespace, y: Array, p: Array) -> Array:
    return abs(y - p)


def huber(xp: Namespace, y: Array, p: Array) -> Array:
    error = abs(y - p)
    capped = xp.minimum(error, 1.0)
    return capped * (error - 0.5 * capped)


def pseudo_huber(xp: Namespace, y: Array, p: Array) -> Array:
    return xp.sqrt(1.0 + (y - p) ** 2) - 1.0


def log_cosh(xp: Namespace, y: Array, p: Array) -> Array:
    error = abs(y - p)
    return error + xp.log(0.5 + 0.5 * xp.exp(-2.0 * error))


def pinball(xp: Namespace, y: Array, p: Array) -> Array:
    residual = y - p
    return xp.maximum(0.9 * residual, -0.1 * residual)


def msle(xp: Namespace, y: Array, p: Array) -> Array:
    return xp.log((1.0 + y) / (1.0 + p)) ** 2


def mape(xp: Namespace, y: Array, p: Array) -> Array:
    return abs((y - p) / y)


def smape(xp: Namespace, y: Array, p: Array) -> Array:
    return 2.0 * abs(y - p) / (abs(y) + abs(p))


def poisson(xp: Namespace, y: Array, p: Array) -> Array:
    return 2.0 * (y * xp.log(xp.maximum(y / p, 1e-30)) - y + p)


def poisson_from_log(xp: Namespace, y: Array, z: Array) -> Array:
    return 2.0 * (y * (xp.log(xp.maximum(y, 1e-30)) - z) - y + xp.exp(z))


def gamma(xp: Namespace, y: Array, p: Array) -> Array:
    ratio = y / p
    return 2.0 * (ratio - xp.log(ratio) - 1.0)


def gamma_from_log(xp: Namespace, y: Array, z: Array) -> Array:
    return 2.0 * (y * xp.exp(-z) - xp.log(y) + z - 1.0)


def tweedie(xp: Namespace, y: Array, p: Array) -> Array:
    """At the default power, 1.5, square roots are enough."""
    root = xp.sqrt(p)
    return 4.0 * (xp.sqrt(y) - root) ** 2 / root


def tweedie_from_log(xp: Namespace, y: Array, z: Array) -> Array:
    root = xp.exp(0.5 * z)
    return 4.0 * (xp.sqrt(y) - root) ** 2 / root


def tweedie_any_power(xp: Namespace, y: Array, p: Array) -> Array:
    """At power 1.3. The compilers' exp and log together are faster than their power function."""
    return xp.exp(-0.3 * xp.log(p)) * (y / 0.15 + p / 0.35) - xp.exp(0.7 * xp.log(xp.maximum(y, 1e-30))) / 0.105


def hinge(xp: Namespace, y: Array, p: Array) -> Array:
    return xp.maximum(1.0 - y * p, 0.0)


def squared_hinge(xp: Namespace, y: Array, p: Array) -> Array:
    return xp.maximum(1.0 - y * p, 0.0) ** 2


def log_loss(xp: Namespace, y: Array, p: Array) -> Array:
    """Labels of 0 and 1 need one logarithm, and arithmetic picks its argument without a branch."""
    return -xp.log(xp.maximum(abs(1.0 - y - p), 1e-15))


def soft_log_loss(xp: Namespace, y: Array, p: Array) -> Array:
    return -(y * xp.log(xp.maximum(p, 1e-15)) + (1.0 - y) * xp.log(xp.maximum(1.0 - p, 1e-15)))


def logistic(xp: Namespace, y: Array, z: Array) -> Array:
    return xp.maximum(z, 0.0) - y * z + xp.log1p(xp.exp(-abs(z)))


def focal(xp: Namespace, y: Array, p: Array) -> Array:
    right = abs(1.0 - y - p)
    return -((1.0 - right) ** 2) * xp.log(xp.maximum(right, 1e-15))


def focal_from_logits(xp: Namespace, y: Array, z: Array) -> Array:
    odds_wrong = xp.exp((1.0 - 2.0 * y) * z)
    return (odds_wrong / (1.0 + odds_wrong)) ** 2 * xp.log1p(odds_wrong)


# Row losses give one value for each row of the last axis.


def cross_entropy(xp: Namespace, y: Array, p: Array) -> Array:
    return -xp.log(xp.maximum(_pick(xp, p, y), 1e-15))


def softmax_cross_entropy(xp: Namespace, y: Array, z: Array) -> Array:
    return _log_sum_exp(xp, z) - _pick(xp, z, y)


def soft_softmax_cross_entropy(xp: Namespace, y: Array, z: Array) -> Array:
    return _log_sum_exp(xp, z) * y.sum(-1) - (y * z).sum(-1)


def kl_divergence(xp: Namespace, y: Array, p: Array) -> Array:
    return (y * xp.log(xp.maximum(y / p, 1e-30))).sum(-1)


def kl_from_logits(xp: Namespace, y: Array, z: Array) -> Array:
    return _log_sum_exp(xp, z) * y.sum(-1) + (y * (xp.log(xp.maximum(y, 1e-30)) - z)).sum(-1)


def multiclass_hinge(xp: Namespace, y: Array, p: Array) -> Array:
    rival = xp.amax(xp.where(xp.arange(p.shape[-1]) == y[..., None], -1e30, p), -1)
    return xp.maximum(1.0 + rival - _pick(xp, p, y), 0.0)


def cosine_distance(xp: Namespace, y: Array, p: Array) -> Array:
    return 1.0 - (y * p).sum(-1) / xp.sqrt((y * y).sum(-1) * (p * p).sum(-1))


def _pick(xp: Namespace, rows: Array, columns: Array) -> Array:
    return xp.take_along_axis(rows, columns[..., None], -1)[..., 0]


def _log_sum_exp(xp: Namespace, z: Array) -> Array:
    top = xp.amax(z, -1)
    return top + xp.log(xp.exp(z - top[..., None]).sum(-1))


# A score is a function of means: that of its loss, and those of up to two terms in the truth alone.


def square_root(xp: Namespace, loss: Array) -> Array:
    return xp.sqrt(loss)


def exponential(xp: Namespace, loss: Array) -> Array:
    return xp.exp(loss)


def ratio(xp: Namespace, loss: Array, scale: Array) -> Array:
    return loss / scale


def explained_share(xp: Namespace, loss: Array, mean: Array, mean_square: Array) -> Array:
    return 1.0 - loss / (mean_square - mean**2)


def over_entropy(xp: Namespace, loss: Array, rate: Array) -> Array:
    return -loss / (rate * xp.log(rate) + (1.0 - rate) * xp.log(1.0 - rate))


def truth(y: Array) -> Array:
    return y


def absolute_truth(y: Array) -> Array:
    return abs(y)


def squared_truth(y: Array) -> Array:
    return y * y
