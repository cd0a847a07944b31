"""Scores that are functions of weighted sums. In the formulas y is the truth, p the prediction and r = y - p."""

from collections.abc import Iterable, Mapping
from typing import Any

from fastloss.engine.calls import compute
from fastloss.functions.arguments import Axis, Data, Label, NanPolicy, Result, plan_of


def rmse(
    y_true: Data,
    y_pred: Data,
    *,
    sample_weight: Data = None,
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
) -> Result:
    """Root mean squared error: the square root of `mse`.

    y is finite; p is any number.

    >>> rmse([0, 0], [1, 7])
    5.0
    """
    return compute(plan_of(rmse), y_true, y_pred, sample_weight, "mean", axis, nan_policy, None)


def rmsle(
    y_true: Data,
    y_pred: Data,
    *,
    sample_weight: Data = None,
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
) -> Result:
    """Root mean squared logarithmic error: the square root of `msle`.

    y and p are above -1.

    >>> round(rmsle([3, 9], [1, 9]), 4)
    0.4901
    """
    return compute(plan_of(rmsle), y_true, y_pred, sample_weight, "mean", axis, nan_policy, None)


def wape(
    y_true: Data,
    y_pred: Data,
    *,
    sample_weight: Data = None,
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
) -> Result:
    """Weighted absolute percentage error, as a fraction: Σ w abs(r) / Σ w abs(y).

    y is finite; p is any number. x/0 is inf and 0/0 is 0.

    >>> wape([2, 6], [3, 5])
    0.25
    """
    return compute(plan_of(wape), y_true, y_pred, sample_weight, "mean", axis, nan_policy, None)


def r2(
    y_true: Data,
    y_pred: Data,
    *,
    sample_weight: Data = None,
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
) -> Result:
    """Coefficient of determination: 1 - Σ w r² / Σ w (y - mean of y)². Greater is better.

    r is y - p. y is finite; p is any number. A constant truth gives 1 if the prediction is perfect, and otherwise 0.
    Several columns need `axis`.

    >>> r2([1, 2, 3], [1, 2, 4])
    0.5
    """
    return compute(plan_of(r2), y_true, y_pred, sample_weight, "mean", axis, nan_policy, None)


def perplexity(
    y_true: Data,
    y_pred: Data,
    *,
    from_logits: bool = False,
    eps: float = 1e-15,
    ignore_index: Label = None,
    label_smoothing: float = 0.0,
    class_weight: Iterable[float] | Mapping[Any, float] | None = None,
    classes: Iterable[Label] | None = None,
    sample_weight: Data = None,
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
) -> Result:
    """Perplexity: the exponential of the mean `cross_entropy`.

    The arguments are those of `cross_entropy`.

    >>> perplexity([0], [[0, 0, 0, 0]], from_logits=True)
    4.0
    """
    plan = plan_of(perplexity, from_logits, eps, ignore_index, label_smoothing, class_weight, classes)
    return compute(plan, y_true, y_pred, sample_weight, "mean", axis, nan_policy, None)


def normalized_entropy(
    y_true: Data,
    y_pred: Data,
    *,
    from_logits: bool = False,
    eps: float = 1e-15,
    pos_label: Label = None,
    sample_weight: Data = None,
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
) -> Result:
    """Mean `binary_cross_entropy` over the entropy of the weighted base rate. Below 1 beats a constant.

    y and p are in [0, 1], or with `from_logits` y_pred is any logit. x/0 is inf and 0/0 is 0.

    >>> round(normalized_entropy([1, 0], [0.8, 0.4]), 4)
    0.5294
    """
    plan = plan_of(normalized_entropy, from_logits, eps, pos_label)
    return compute(plan, y_true, y_pred, sample_weight, "mean", axis, nan_policy, None)
