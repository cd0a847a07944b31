"""Losses for regression. In the formulas y is the truth, p the prediction and r = y - p."""

from fastloss.engine.calls import compute
from fastloss.functions.arguments import Axis, Data, NanPolicy, Out, Reduction, Result, plan_of


def mse(
    y_true: Data,
    y_pred: Data,
    *,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Mean squared error: r², not halved.

    r is y - p. y is finite; p is any number.

    >>> mse([1, 2], [1, 4])
    2.0
    """
    return compute(plan_of(mse), y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def mae(
    y_true: Data,
    y_pred: Data,
    *,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Mean absolute error: abs(r).

    r is y - p. y is finite; p is any number.

    >>> mae([1, 2], [1, 5])
    1.5
    """
    return compute(plan_of(mae), y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def huber(
    y_true: Data,
    y_pred: Data,
    *,
    delta: float = 1.0,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Huber loss: r²/2 up to abs(r) = delta, and delta (abs(r) - delta/2) beyond.

    r is y - p. y is finite; p is any number; delta is above 0.

    >>> huber([0, 0], [1, 4], delta=2)
    3.25
    """
    return compute(plan_of(huber, delta), y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def pseudo_huber(
    y_true: Data,
    y_pred: Data,
    *,
    delta: float = 1.0,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Pseudo-Huber loss, a smooth Huber: delta² (sqrt(1 + (r/delta)²) - 1).

    y is finite; p is any number; delta is above 0.

    >>> pseudo_huber([0], [3], delta=4)
    4.0
    """
    plan = plan_of(pseudo_huber, delta)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def log_cosh(
    y_true: Data,
    y_pred: Data,
    *,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Log-cosh loss: log(cosh(r)).

    r is y - p. y is finite; p is any number.

    >>> round(log_cosh([0, 0], [1, 3]), 4)
    1.3716
    """
    return compute(plan_of(log_cosh), y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def pinball(
    y_true: Data,
    y_pred: Data,
    *,
    quantile: float = 0.5,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Pinball loss for a quantile: quantile r if r ≥ 0, and otherwise (quantile - 1) r.

    r is y - p. y is finite; p is any number; quantile is in [0, 1].

    >>> pinball([4, 0], [0, 4], quantile=0.75)
    2.0
    """
    plan = plan_of(pinball, quantile)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def msle(
    y_true: Data,
    y_pred: Data,
    *,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Mean squared logarithmic error: (log1p(y) - log1p(p))².

    y and p are above -1.

    >>> round(msle([3, 9], [1, 9]), 4)
    0.2402
    """
    return compute(plan_of(msle), y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def mape(
    y_true: Data,
    y_pred: Data,
    *,
    eps: float = 0.0,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Mean absolute percentage error, as a fraction: abs(r) / max(abs(y), eps).

    r is y - p. y is finite; p is any number. 0/0 is 0, and any other error at y = 0 is inf unless eps is set.

    >>> mape([4, 8], [5, 4])
    0.375
    """
    return compute(plan_of(mape, eps), y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def smape(
    y_true: Data,
    y_pred: Data,
    *,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Symmetric mean absolute percentage error, from 0 to 2: 2 abs(r) / (abs(y) + abs(p)).

    r is y - p. y is finite; p is any number. 0/0 is 0.

    >>> smape([1, 0], [3, 0])
    0.5
    """
    return compute(plan_of(smape), y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)
