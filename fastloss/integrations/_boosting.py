"""What XGBoost and LightGBM share: the derivatives that a booster trains on, and the score that it starts from."""

import math
from typing import Any

import numpy as np

from fastloss.extras import require
from fastloss.integrations._curvature import substitute
from fastloss.integrations._losses import Array, evaluate, is_binary, is_multiclass, takes_probabilities
from fastloss.loss import Loss

_DEVIANCES = {"poisson_deviance", "gamma_deviance", "tweedie_deviance"}
_HALVED = {"mse", *_DEVIANCES}  # as in the built-in objectives, so that regularisation settings carry over
_RAREST = 1e-6  # the starting rate of a class or event that never occurs


def trainable(loss: Loss | str) -> Loss:
    """The loss, if a booster can minimise it over raw scores, which may be any real number."""
    loss = Loss(loss)
    has_logit_form = "from_logits" in loss.parameters and loss.replace(from_logits=True).differentiable
    if not (loss.differentiable or has_logit_form):
        raise ValueError(f"{loss.name} has no derivatives, so it can be a metric but not an objective")
    if takes_probabilities(loss):
        remedy = loss.replace(from_logits=True) if has_logit_form else "binary_cross_entropy:from_logits=true"
        raise ValueError(
            f"{loss} takes probabilities, but a booster hands its objective raw scores: "
            f"train on '{remedy}' (from_logits=True)"
        )
    if loss.name in _DEVIANCES and not loss.parameters["from_log"] and loss.parameters.get("power") != 0:
        raise ValueError(
            f"{loss} takes positive means, but a booster hands its objective raw scores, which may be negative: "
            f"train on '{loss.replace(from_log=True)}' (from_log=True) and take exp of the predictions"
        )
    if any(isinstance(label, (str, bytes)) for label in _labels_named(loss)):
        raise ValueError(
            f"{loss} names labels by text, but a booster hands its objective class indices: drop pos_label or classes"
        )
    return loss


def _labels_named(loss: Loss) -> tuple[Any, ...]:
    return loss.parameters.get("classes") or (loss.parameters.get("pos_label"),)


def _check_outputs(loss: Loss, scores: Array) -> None:
    """A row loss would take one score for each row as a single row."""
    if is_multiclass(loss) and scores.ndim == 1:
        raise ValueError(
            f"{loss.name} needs a score for each class, but the booster has one output: "
            "set num_class, or for two classes use binary_cross_entropy"
        )


def measure(loss: Loss, labels: Array, scores: Array, weight: Array | None) -> float:
    """The value of a metric."""
    _check_outputs(loss, scores)
    return evaluate(loss, labels, scores, weight)


def derivatives(loss: Loss, labels: Array, scores: Array, weight: Array | None) -> tuple[Array, Array]:
    """The gradient and Hessian for one round. Boosters apply no weights to a custom objective, so these carry them."""
    _check_outputs(loss, scores)
    if loss.name == "msle":
        # A sum of trees can stray below -1, where the loss has no value. Such a score is pulled back as if from here.
        scores = np.maximum(scores, (min(float(labels.min()), 0.0) - 1) / 2)
    gradient, hessian = loss.gradient_hessian(labels, scores, sample_weight=weight)
    if not (np.isfinite(gradient).all() and np.isfinite(hessian).all()):
        remedy = (
            "a label is 0, so set eps"
            if loss.name == "mape"
            else "the scores have overflowed, so begin at the loss's starting score or set max_delta_step"
        )
        raise ValueError(f"the derivatives of {loss} are not finite: {remedy}")
    if loss.name in _HALVED:
        gradient *= 0.5
        hessian *= 0.5
    substitute(loss, labels, scores, weight, gradient, hessian)
    return gradient, hessian


def best_constant(loss: Loss, y_true: Any, sample_weight: Any) -> Array:
    """The raw score, one for each class or target, that minimises the loss when every row gets it."""
    labels = np.asarray(y_true)
    if not labels.size:
        raise ValueError("y_true is empty, so it has no starting score")
    if (is_binary(loss) or is_multiclass(loss)) and isinstance(labels.flat[0], (str, bytes)):
        labels = np.unique(labels, return_inverse=True)[1].ravel()  # as LGBMClassifier numbers them
    labels = labels.astype(np.float64)
    weight = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    if is_multiclass(loss):
        return _log_class_shares(loss, labels, weight)
    return np.array([_best_score(loss, column, weight) for column in labels.reshape(len(labels), -1).T])


def _log_class_shares(loss: Loss, labels: Array, weight: Array | None) -> Array:
    """At equal logits a row's gradient is w (1/K - target), which gives the shares with smoothing and class weights."""
    classes = labels.shape[1] if labels.ndim == 2 else max(int(labels.max()) + 1, 2)
    gradient, hessian = loss.gradient_hessian(labels, np.zeros((len(labels), classes)), sample_weight=weight)
    total_weight = hessian[:, 0].sum() * classes**2 / (classes - 1)
    logs: Array = np.log(np.maximum(1 / classes - gradient.sum(axis=0) / total_weight, _RAREST))
    return logs


def _best_score(loss: Loss, labels: Array, weight: Array | None) -> float:
    loss(labels, 1.0, sample_weight=weight)  # bad labels and weights get the loss's own error
    if loss.parameters.get("from_log"):
        mean = float(np.average(labels, weights=weight))
        return math.log(mean if mean > 0 else _RAREST)

    def slope(score: float) -> float:
        return float(loss.gradient(labels, np.full_like(labels, score), sample_weight=weight).sum())

    low, high = (math.log(_RAREST), -math.log(_RAREST)) if is_binary(loss) else (labels.min(), labels.max())
    if slope(low) >= 0:
        return float(low)
    if slope(high) <= 0:
        return float(high)
    return float(require("scipy.optimize").brentq(slope, low, high, xtol=1e-15 * (high - low), maxiter=500))
