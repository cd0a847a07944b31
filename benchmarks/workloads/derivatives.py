"""The gradient and Hessian of the losses in `formulas`, worked out by hand, which is faster than autodiff."""

from benchmarks.workloads.formulas import Array, Namespace

Pair = tuple[Array, Array]


def mse(xp: Namespace, y: Array, p: Array) -> Pair:
    return 2.0 * (p - y), xp.full_like(p, 2.0)


def mae(xp: Namespace, y: Array, p: Array) -> Pair:
    return xp.sign(p - y), xp.full_like(p, 0.0)


def huber(xp: Namespace, y: Array, p: Array) -> Pair:
    error = p - y
    return xp.minimum(xp.maximum(error, -1.0), 1.0), xp.where(abs(error) <= 1.0, xp.full_like(p, 1.0), 0.0)


def pseudo_huber(xp: Namespace, y: Array, p: Array) -> Pair:
    error = p - y
    shrink = 1.0 / xp.sqrt(1.0 + error**2)
    return error * shrink, shrink * shrink * shrink


def log_cosh(xp: Namespace, y: Array, p: Array) -> Pair:
    slope = xp.tanh(p - y)
    return slope, 1.0 - slope**2


def pinball(xp: Namespace, y: Array, p: Array) -> Pair:
    return xp.where(y > p, xp.full_like(p, -0.9), 0.1), xp.full_like(p, 0.0)


def msle(xp: Namespace, y: Array, p: Array) -> Pair:
    error, inverse = xp.log((1.0 + p) / (1.0 + y)), 1.0 / (1.0 + p)
    return 2.0 * error * inverse, 2.0 * (1.0 - error) * inverse**2


def mape(xp: Namespace, y: Array, p: Array) -> Pair:
    return xp.sign(p - y) / abs(y), xp.full_like(p, 0.0)


def smape(xp: Namespace, y: Array, p: Array) -> Pair:
    """For positive values."""
    inverse = 1.0 / (y + p)
    slope = 4.0 * xp.sign(p - y) * y * inverse**2
    return slope, -2.0 * slope * inverse


def poisson(xp: Namespace, y: Array, p: Array) -> Pair:
    inverse = 1.0 / p
    return 2.0 - 2.0 * y * inverse, 2.0 * y * inverse**2


def poisson_from_log(xp: Namespace, y: Array, z: Array) -> Pair:
    mean = xp.exp(z)
    return 2.0 * (mean - y), 2.0 * mean


def gamma(xp: Namespace, y: Array, p: Array) -> Pair:
    inverse = 1.0 / p
    return 2.0 * (p - y) * inverse**2, 2.0 * (2.0 * y * inverse - 1.0) * inverse**2


def gamma_from_log(xp: Namespace, y: Array, z: Array) -> Pair:
    ratio = y * xp.exp(-z)
    return 2.0 - 2.0 * ratio, 2.0 * ratio


def tweedie(xp: Namespace, y: Array, p: Array) -> Pair:
    scale = 1.0 / (p * xp.sqrt(p))
    return 2.0 * (p - y) * scale, (3.0 * y / p - 1.0) * scale


def tweedie_from_log(xp: Namespace, y: Array, z: Array) -> Pair:
    root = xp.exp(0.5 * z)
    return 2.0 * (root - y / root), root + y / root


def tweedie_any_power(xp: Namespace, y: Array, p: Array) -> Pair:
    scale = 2.0 * xp.exp(-1.3 * xp.log(p))
    return (p - y) * scale, (1.3 * y / p - 0.3) * scale


def hinge(xp: Namespace, y: Array, p: Array) -> Pair:
    return xp.where(y * p < 1.0, -y, 0.0), xp.full_like(p, 0.0)


def squared_hinge(xp: Namespace, y: Array, p: Array) -> Pair:
    shortfall = xp.maximum(1.0 - y * p, 0.0)
    return -2.0 * y * shortfall, 2.0 * xp.sign(shortfall)


def log_loss(xp: Namespace, y: Array, p: Array) -> Pair:
    slope = 1.0 / (1.0 - y - p)
    return slope, slope**2


def logistic(xp: Namespace, y: Array, z: Array) -> Pair:
    p = 1.0 / (1.0 + xp.exp(-z))
    return p - y, p * (1.0 - p)


def focal(xp: Namespace, y: Array, p: Array) -> Pair:
    right = abs(1.0 - y - p)
    log, odds_wrong = xp.log(right), (1.0 - right) / right
    return (2.0 * y - 1.0) * (1.0 - right) * (2.0 * log - odds_wrong), odds_wrong * (4.0 + odds_wrong) - 2.0 * log


def focal_from_logits(xp: Namespace, y: Array, z: Array) -> Pair:
    side = 2.0 * y - 1.0
    right = 1.0 / (1.0 + xp.exp(-side * z))
    log, wrong = xp.log(right), 1.0 - right
    slope = side * wrong**2 * (2.0 * right * log - wrong)
    return slope, right * wrong**2 * (wrong * (2.0 * log + 5.0) - 4.0 * right * log)


def softmax_cross_entropy(xp: Namespace, y: Array, z: Array) -> Pair:
    scaled = xp.exp(z - xp.amax(z, -1)[..., None])
    p = scaled / scaled.sum(-1)[..., None]
    return xp.where(xp.arange(z.shape[-1]) == y[..., None], p - 1.0, p), p * (1.0 - p)
