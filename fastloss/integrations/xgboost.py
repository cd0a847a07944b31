"""Objectives, metrics and starting scores for XGBoost, in both its native and its scikit-learn interface."""

import json
import re
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from fastloss.extras import require
from fastloss.integrations._boosting import best_constant, derivatives, measure, trainable
from fastloss.integrations._losses import Array
from fastloss.loss import Loss

if TYPE_CHECKING:
    import xgboost
else:
    xgboost = require("xgboost")

__all__ = ["metric", "objective", "starting_score"]

_MAXIMISED_PREFIXES = ("auc", "pre", "map", "ndcg")  # early stopping takes its direction from a metric's name
_COARSELY_ROUNDED = 1e-4  # XGBoost keeps six decimals of a custom metric: under three digits from here down


def objective(loss: Loss | str) -> "_Objective":
    """An objective for `xgboost.train(obj=...)` or `XGBRegressor(objective=...)` and `XGBClassifier`.

    It applies the sample weights, halves `mse` and the deviances as the built-in objectives do, and replaces a Hessian
    that would stall training. Pair it with `starting_score`.
    """
    return _Objective(trainable(loss))


def metric(loss: Loss | str) -> "_Metric":
    """A metric for `xgboost.train(custom_metric=...)` or an estimator's `eval_metric`.

    It sees raw scores beside a custom objective, and transformed ones (probabilities, means) beside a built-in one.
    It is named so that early stopping goes the right way.
    """
    return _Metric(Loss(loss))


def starting_score(loss: Loss | str, y_true: Any, sample_weight: Any = None) -> "xgboost.callback.TrainingCallback":
    """A callback that starts the model at the constant which minimises `loss`, and stores it as the `base_score`.

    XGBoost does this itself only for built-in objectives, and it tells a callback nothing of the labels.
    """
    return _StartingScore(best_constant(trainable(loss), y_true, sample_weight))


class _Objective:
    def __init__(self, loss: Loss) -> None:
        self.loss = loss

    def __call__(self, first: Array, second: Any, sample_weight: Array | None = None) -> tuple[Array, Array]:
        return derivatives(self.loss, *_arrays(first, second, sample_weight))

    def __repr__(self) -> str:
        return f"objective({str(self.loss)!r})"


class _Metric:
    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self.__name__ = _metric_name(loss)

    def __call__(self, first: Array, second: Any, sample_weight: Array | None = None) -> Any:
        value = measure(self.loss, *_arrays(first, second, sample_weight))
        if 0 < value < _COARSELY_ROUNDED and not self.loss.greater_is_better:
            warnings.warn(
                f"{self.loss} is below {_COARSELY_ROUNDED}, and XGBoost rounds a custom metric to six decimals, "
                "so early stopping may come too soon: scale the target up, or watch a root such as rmse",
                stacklevel=2,
            )
        return (self.__name__, value) if isinstance(second, xgboost.DMatrix) else value

    def __repr__(self) -> str:
        return f"metric({str(self.loss)!r})"


class _StartingScore(xgboost.callback.TrainingCallback):
    def __init__(self, scores: Array) -> None:
        super().__init__()
        self.scores = scores

    def before_training(self, model: Any) -> Any:
        if model.num_boosted_rounds() == 0:  # a model that is trained further keeps its own start
            booster = model.cvfolds[0].bst if hasattr(model, "cvfolds") else model
            built_in = json.loads(booster.save_config())["learner"]["objective"]["name"]
            model.set_param("base_score", str(_through_link(built_in, self.scores).tolist()))
        return model


def _through_link(built_in: str, scores: Array) -> Array:
    """`base_score` is on the scale of the built-in objective's predictions, even while a custom one stands in."""
    if built_in in {"binary:logistic", "reg:logistic"}:
        return np.asarray(1 / (1 + np.exp(-scores)))
    if built_in in {"count:poisson", "reg:gamma", "reg:tweedie"}:
        return np.asarray(np.exp(scores))
    return scores


def _arrays(first: Array, second: Any, weight: Array | None) -> tuple[Array, Array, Array | None]:
    """Labels, scores and weights, from the native call (scores, DMatrix) or scikit-learn's (labels, scores)."""
    if not isinstance(second, xgboost.DMatrix):
        return first, second, weight
    weight = second.get_weight()
    return second.get_label(), first, weight if weight.size else None


def _metric_name(loss: Loss) -> str:
    """The loss's text without colons and spaces, at which XGBoost splits its log, under a prefix that steers it."""
    name, _, parameters = str(loss).partition(":")
    if parameters:
        name += "(" + re.sub(r"[:\s]", "_", parameters) + ")"
    if loss.greater_is_better:
        return f"predictive_{name}"
    return f"loss_{name}" if name != "mape" and name.startswith(_MAXIMISED_PREFIXES) else name
