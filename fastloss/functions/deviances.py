"""Deviances, scaled as in scikit-learn. In the formulas y is the truth and p the predicted mean."""

from fastloss.engine.calls import compute
from fastloss.functions.arguments import Axis, Data, NanPolicy, Out, Reduction, Result, plan_of


def poisson_deviance(
    y_true: Data,
    y_pred: Data,
    *,
    from_log: bool = False,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Poisson deviance: 2 (y log(y/p) - y + p).

    y and p are not negative. With `from_log`, y_pred is log(p) and may be any number.

    >>> poisson_deviance([0, 2], [1, 2])
    1.0
    """
    plan = plan_of(poisson_deviance, from_log)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def gamma_deviance(
    y_true: Data,
    y_pred: Data,
    *,
    from_log: bool = False,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Gamma deviance: 2 (log(p/y) + y/p - 1).

    y and p are above 0. With `from_log`, y_pred is log(p) and may be any number.

    >>> gamma_deviance([1, 2], [2, 1])
    0.5
    """
    plan = plan_of(gamma_deviance, from_log)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def tweedie_deviance(
    y_true: Data,
    y_pred: Data,
    *,
    power: float = 1.5,
    from_log: bool = False,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Tweedie deviance: 2 (max(y, 0)^a / (ab) - y p^b / b + p^a / a), with a = 2 - power and b = 1 - power.

    Power 0 is the squared error, 1 the Poisson and 2 the Gamma deviance; none lies between 0 and 1. From 1 to below 2,
    y and p are not negative. From 2, both are above 0. Below 0, p is above 0. With `from_log`, y_pred is log(p).

    >>> tweedie_deviance([0, 4], [1, 1])
    4.0
    """
    plan = plan_of(tweedie_deviance, power, from_log)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)
