"""What the adapters need to know about a loss: what it expects a model to predict, and its value as one number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastloss.loss import Loss

Array = NDArray[Any]


def is_binary(loss: Loss) -> bool:
    return "pos_label" in loss.parameters


def is_multiclass(loss: Loss) -> bool:
    return "classes" in loss.parameters or loss.name == "kl_divergence"


def takes_probabilities(loss: Loss) -> bool:
    return loss.name == "brier" or not loss.parameters.get("from_logits", True)


def evaluate(loss: Loss, y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    """The loss as one number. R² of several targets is the mean of each one's, as in scikit-learn."""
    if loss.name == "r2" and np.ndim(y_true) == np.ndim(y_pred) == 2:
        return float(np.mean(loss(y_true, y_pred, sample_weight=sample_weight, axis=0)))
    return float(loss(y_true, y_pred, sample_weight=sample_weight))
