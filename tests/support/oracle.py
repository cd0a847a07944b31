"""The textbook definition of every loss in mpmath, sharing nothing with the package.

Each definition has the name and parameters of its fastloss function. It takes `mpf` values (lists of them for a row)
and works at mpmath's current precision, so it can be differentiated. `exact` calls one on plain numbers.
"""

import numpy as np
from mpmath import fsum, inf, log, mp, mpf, sqrt

# Naive formulas cancel. These bits leave 1 + x with all the digits of an x as small as the least float64.
BITS = 1200


def exact(definition, y, p, bits=BITS, **parameters):
    """The loss of one element or row as an `mpf`. An infinite prediction gives the limit."""
    with mp.workprec(bits):
        parameters = {name: mpf(value) if type(value) is float else value for name, value in parameters.items()}
        if not np.isinf(p).any():
            return definition(_lift(y), _lift(p), **parameters)
        far, farther = (definition(_lift(y), _lift(p, mpf(10) ** digits), **parameters) for digits in (2000, 4000))
        return inf if farther > far + 1 else farther


def _lift(value, infinity=inf):
    value = np.asarray(value).tolist()
    if isinstance(value, list):
        return [_lift(item, infinity) for item in value]
    return {np.inf: infinity, -np.inf: -infinity}.get(value) or mpf(value)


def exp(x):
    # So far from 1 that nothing cancels against it, and mpmath would take seconds at full precision.
    return mp.exp(x, prec=200) if abs(x) > 1e4 else mp.exp(x)


def _power(x, exponent):
    return exp(exponent * log(x)) if exponent else mpf(1)


def _xlogy(x, y):
    return x * log(y) if x else mpf(0)


def _ratio(top, bottom):
    if bottom:
        return top / bottom
    return inf if top else mpf(0)


def _both_probabilities(p, from_logits):
    """The probabilities of label 1 and of label 0."""
    return (1 / (1 + exp(-p)), 1 / (1 + exp(p))) if from_logits else (p, 1 - p)


def _softmax(logits):
    top = max(logits)
    powers = [exp(logit - top) for logit in logits]
    total = fsum(powers)
    return [power / total for power in powers]


def mse(y, p):
    return (y - p) ** 2


def mae(y, p):
    return abs(y - p)


def huber(y, p, delta=1):
    r = abs(y - p)
    return r**2 / 2 if r <= delta else delta * (r - mpf(delta) / 2)


def pseudo_huber(y, p, delta=1):
    return delta**2 * (sqrt(1 + ((y - p) / delta) ** 2) - 1)


def log_cosh(y, p):
    return log((exp(y - p) + exp(p - y)) / 2)


def pinball(y, p, quantile=0.5):
    return quantile * (y - p) if y >= p else (1 - mpf(quantile)) * (p - y)


def msle(y, p):
    return (log(1 + y) - log(1 + p)) ** 2


def mape(y, p, eps=0):
    return _ratio(abs(y - p), max(abs(y), eps))


def smape(y, p):
    return _ratio(2 * abs(y - p), abs(y) + abs(p))


def poisson_deviance(y, p, from_log=False):
    return tweedie_deviance(y, p, 1, from_log)


def gamma_deviance(y, p, from_log=False):
    return tweedie_deviance(y, p, 2, from_log)


def tweedie_deviance(y, p, power=1.5, from_log=False):
    mean = exp(p) if from_log else p
    if power == 0:
        return (y - mean) ** 2
    if mean == 0:
        return inf if y else mpf(0)
    if power == 1:
        return 2 * (_xlogy(y, y / mean) - y + mean)
    if power == 2:
        return 2 * (log(mean / y) + y / mean - 1)
    a, b = 2 - mpf(power), 1 - mpf(power)
    value = 2 * (max(y, 0) ** a / (a * b) - y * _power(mean, b) / b + _power(mean, a) / a)
    # The terms can be so large that their rounding error would show in place of a zero.
    return value if y != mean else mpf(0)


def binary_cross_entropy(y, p, from_logits=False, eps=1e-15, pos_weight=1, label_smoothing=0):
    y = y * (1 - mpf(label_smoothing)) + mpf(label_smoothing) / 2
    one, zero = _both_probabilities(p, from_logits)
    floor = 0 if from_logits else mpf(eps)
    return -(_xlogy(pos_weight * y, max(one, floor)) + _xlogy(1 - y, max(zero, floor)))


def hinge(y, p):
    return max(mpf(0), 1 - (p if y == 1 else -p))


def squared_hinge(y, p):
    return hinge(y, p) ** 2


def brier(y, p):
    return (y - p) ** 2


def focal(y, p, gamma=2, alpha=None, from_logits=False, eps=1e-15):
    one, zero = _both_probabilities(p, from_logits)
    right, wrong = (one, zero) if y == 1 else (zero, one)
    balance = 1 if alpha is None else alpha if y == 1 else 1 - mpf(alpha)
    return -_xlogy(balance * _power(wrong, gamma), right if from_logits else max(right, mpf(eps)))


def cross_entropy(y, p, from_logits=False, eps=1e-15, label_smoothing=0):
    shares = y if isinstance(y, list) else [int(column == y) for column in range(len(p))]
    shares = [share * (1 - mpf(label_smoothing)) + mpf(label_smoothing) / len(p) for share in shares]
    p = _softmax(p) if from_logits else [max(value, mpf(eps)) for value in p]
    return -fsum(map(_xlogy, shares, p))


def kl_divergence(y, p, from_logits=False):
    p = _softmax(p) if from_logits else p
    return fsum(_xlogy(share, _ratio(share, value)) for share, value in zip(y, p, strict=True))


def multiclass_hinge(y, p):
    others = [score for column, score in enumerate(p) if column != y]
    return max(mpf(0), 1 + (max(others) - p[int(y)]))


def cosine_distance(y, p):
    lengths = sqrt(fsum(y, squared=True) * fsum(p, squared=True))
    return 1 - mp.fdot(y, p) / lengths if lengths else mpf(1)


# Scores take whole columns: the truth, the predictions and the weights.


def exact_score(definition, y, p, weights, **parameters):
    """A score of one-dimensional data (rows, for perplexity) as a float."""
    with mp.workprec(BITS):
        return float(definition(_lift(y), _lift(p), _lift(weights), **parameters))


def _mean(loss, y, p, w, **parameters):
    return mp.fdot(w, [loss(*pair, **parameters) for pair in zip(y, p, strict=True)]) / fsum(w)


def rmse(y, p, w):
    return sqrt(_mean(mse, y, p, w))


def rmsle(y, p, w):
    return sqrt(_mean(msle, y, p, w))


def wape(y, p, w):
    return _ratio(_mean(mae, y, p, w), _mean(mae, y, [0] * len(y), w))


def r2(y, p, w):
    error = _mean(mse, y, p, w)
    spread = _mean(mse, y, [mp.fdot(w, y) / fsum(w)] * len(y), w)
    return 1 - error / spread if spread else mpf(error == 0)


def perplexity(y, p, w, **parameters):
    return exp(_mean(cross_entropy, y, p, w, **parameters))


def normalized_entropy(y, p, w, **parameters):
    rate = mp.fdot(w, y) / fsum(w)
    entropy = -(_xlogy(rate, rate) + _xlogy(1 - rate, 1 - rate))
    return _ratio(_mean(binary_cross_entropy, y, p, w, **parameters), entropy)
