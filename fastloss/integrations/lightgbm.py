"""Objectives, metrics and starting scores for LightGBM, in both its native and its scikit-learn interface."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastloss.extras import require
from fastloss.integrations._boosting import best_constant, derivatives, measure, trainable
from fastloss.integrations._losses import Array
from fastloss.loss import Loss

if TYPE_CHECKING:
    import lightgbm
else:
    lightgbm = require("lightgbm")

__all__ = ["metric", "objective", "starting_model"]


def objective(loss: Loss | str) -> "_Objective":
    """An objective for the `objective` parameter of `lightgbm.train`, `LGBMRegressor` or `LGBMClassifier`.

    It applies the sample weights, halves `mse` and the deviances as the built-in objectives do, and replaces a Hessian
    that would stall training. The model predicts raw scores. Pair it with `starting_model`.
    """
    return _Objective(trainable(loss))


def metric(loss: Loss | str) -> "_Metric":
    """A metric for `lightgbm.train(feval=...)` or an estimator's `fit(eval_metric=...)`, named by the loss's text.

    It sees raw scores beside a custom objective, and transformed ones (probabilities, means) beside a built-in one.
    """
    return _Metric(Loss(loss))


def starting_model(loss: Loss | str, features: Any, y_true: Any, sample_weight: Any = None) -> "lightgbm.Booster":
    """A one-round model for `init_model=` that predicts the constant which minimises `loss`.

    LightGBM finds such a start itself only for built-in objectives. Unlike an `init_score`, this one becomes part of
    the trained model, so validation sets, predictions and saved files all include it. Only the width of `features` is
    used.
    """
    scores = best_constant(trainable(loss), y_true, sample_weight)
    outputs = {"objective": "multiclass", "num_class": len(scores)} if len(scores) > 1 else {"objective": "regression"}
    blank = lightgbm.Dataset(np.zeros((1, np.shape(features)[1])), label=[0])
    model = lightgbm.train({**outputs, "verbosity": -1}, blank, num_boost_round=1)
    for tree, score in enumerate(scores):
        model.set_leaf_output(tree, 0, score)
    return model


# The scikit-learn interface passes weights only to a callable with exactly three parameters, as these two have.
class _Objective:
    def __init__(self, loss: Loss) -> None:
        self.loss = loss

    def __call__(self, first: Array, second: Any, weight: Array | None = None) -> tuple[Array, Array]:
        return derivatives(self.loss, *_arrays(first, second, weight))

    def __repr__(self) -> str:
        return f"objective({str(self.loss)!r})"


class _Metric:
    def __init__(self, loss: Loss) -> None:
        self.loss = loss

    def __call__(self, first: Array, second: Any, weight: Array | None = None) -> tuple[str, float, bool]:
        return str(self.loss), measure(self.loss, *_arrays(first, second, weight)), self.loss.greater_is_better

    def __repr__(self) -> str:
        return f"metric({str(self.loss)!r})"


def _arrays(first: Array, second: Any, weight: Array | None) -> tuple[Any, Array, Any]:
    """Labels, scores and weights, from the native call (scores, Dataset) or scikit-learn's (labels, scores, weight)."""
    if isinstance(second, lightgbm.Dataset):
        return second.get_label(), first, second.get_weight()
    return first, second, weight
