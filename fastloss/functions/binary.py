"""Losses for two classes. In the formulas y is the label and p the prediction."""

from fastloss.engine.calls import compute
from fastloss.functions.arguments import Axis, Data, Label, NanPolicy, Out, Reduction, Result, plan_of


def binary_cross_entropy(
    y_true: Data,
    y_pred: Data,
    *,
    from_logits: bool = False,
    eps: float = 1e-15,
    pos_weight: float = 1.0,
    label_smoothing: float = 0.0,
    pos_label: Label = None,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Log loss: -(pos_weight y log(max(p, eps)) + (1 - y) log(max(1 - p, eps))).

    y and p are in [0, 1]. With `from_logits`, y_pred is any logit and eps does not apply. Smoothing s makes y into y (1
    - s) + s/2. `pos_label` names the positive one of two other labels.

    >>> round(binary_cross_entropy([1, 0], [0.8, 0.4]), 4)
    0.367
    """
    plan = plan_of(binary_cross_entropy, from_logits, eps, pos_weight, label_smoothing, pos_label)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def hinge(
    y_true: Data,
    y_pred: Data,
    *,
    pos_label: Label = None,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Hinge loss: max(0, 1 - t p), where t is 1 for the label 1, and -1 for the label -1 or 0.

    p is any score. `pos_label` names the positive one of two other labels.

    >>> hinge([1, 0], [0.5, -3])
    0.25
    """
    plan = plan_of(hinge, pos_label)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def squared_hinge(
    y_true: Data,
    y_pred: Data,
    *,
    pos_label: Label = None,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Squared hinge loss: max(0, 1 - t p)², where t is 1 for the label 1, and -1 for the label -1 or 0.

    p is any score. `pos_label` names the positive one of two other labels.

    >>> squared_hinge([1, 0], [0.5, -3])
    0.125
    """
    plan = plan_of(squared_hinge, pos_label)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def brier(
    y_true: Data,
    y_pred: Data,
    *,
    pos_label: Label = None,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Brier score: (y - p)².

    y and p are in [0, 1]. `pos_label` names the positive one of two other labels.

    >>> brier(["rain", "dry"], [0.5, 0.25], pos_label="rain")
    0.15625
    """
    plan = plan_of(brier, pos_label)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def focal(
    y_true: Data,
    y_pred: Data,
    *,
    gamma: float = 2.0,
    alpha: float | None = None,
    from_logits: bool = False,
    eps: float = 1e-15,
    pos_label: Label = None,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Focal loss: -a (1 - q)^gamma log(max(q, eps)), where q is the probability given to the true label.

    y is 0 or 1, and p is in [0, 1] or, with `from_logits`, any logit. a is alpha for the label 1 and 1 - alpha for the
    label 0, or 1 without alpha. `pos_label` names the positive one of two other labels.

    >>> round(focal([1, 0], [0.8, 0.4]), 4)
    0.0453
    """
    plan = plan_of(focal, gamma, alpha, from_logits, eps, pos_label)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)
