"""Substitutes for Hessians that are zero, negative or vanishing, on which a booster would stall or overshoot.

A leaf moves by -Σ gradient / Σ hessian. Each substitute raises the Hessian until that step is a sensible one. None
changes where the gradient is zero, so the model still minimises the loss itself.
"""

import numpy as np

from fastloss.integrations._losses import Array
from fastloss.loss import Loss

# Losses that level off as the residual grows. Their scores are in the target's unit, whatever that is.
_FLAT_TAILED = {"mae", "pinball", "huber", "pseudo_huber", "log_cosh", "mape", "smape", "msle"}
# Losses of a margin or a logit, for which a step of 1 is a large one.
_FLAT_MARGIN = {"hinge", "focal"}


def substitute(loss: Loss, labels: Array, scores: Array, weight: Array | None, gradient: Array, hessian: Array) -> None:
    """Make the weighted `gradient` and `hessian` fit for boosting, in place. Most losses need no change."""
    if loss.name in _FLAT_TAILED:
        weight = _per_element(weight, scores)
        reach = _reach(labels, scores, weight)
        _limit_step(gradient, hessian, reach)
        if loss.name == "pinball":
            # Alone, the many rows on the shallow side would draw a leaf all the way to their labels, and overfit.
            quantile = loss.parameters["quantile"]
            _limit_step(weight * (quantile * (1 - quantile)) ** 0.5, hessian, reach)
        _normalise(gradient, hessian, weight)
    elif loss.name == "tweedie_deviance" and loss.parameters["from_log"] and not 1 <= loss.parameters["power"] <= 2:
        _limit_step(gradient, hessian, 1.0)
        _normalise(gradient, hessian, _per_element(weight, scores))
    elif loss.name in _FLAT_MARGIN:
        _limit_step(gradient, hessian, 1.0)


def _per_element(weight: Array | None, scores: Array) -> Array:
    return np.broadcast_to(np.ones(1, scores.dtype) if weight is None else weight, scores.T.shape).T


def _reach(labels: Array, scores: Array, weight: Array) -> Array:
    """How far each element may pull its leaf: as far as its label, or a typical residual if that is further.

    The typical residual is the geometric mean of those that are not zero, which outliers barely move.
    """
    distance: Array = np.abs(labels - scores)
    missed = distance > 0
    counted = weight * missed
    total = counted.sum(axis=0, dtype=np.float64)
    logs = (counted * np.log(distance + ~missed)).sum(axis=0, dtype=np.float64)
    typical = np.exp(logs / np.where(total > 0, total, 1))
    np.maximum(distance, typical.astype(distance.dtype), out=distance)
    return distance


def _limit_step(gradient: Array, hessian: Array, limit: Array | float) -> None:
    np.maximum(hessian, np.abs(gradient) / limit, out=hessian)


def _normalise(gradient: Array, hessian: Array, weight: Array) -> None:
    """Scale both until the Hessian averages 1, as that of squared error does.

    The step stays the same, and the booster's minimum leaf weight and L2 penalty no longer depend on the target's unit.
    """
    total = hessian.sum(dtype=np.float64)
    if total > 0:
        factor = float(weight.sum(dtype=np.float64) / total)
        gradient *= factor
        hessian *= factor
