"""Losses with one value for each row, where the last axis of y_pred holds classes or features."""

from collections.abc import Iterable, Mapping
from typing import Any

from fastloss.engine.calls import compute
from fastloss.functions.arguments import Axis, Data, Label, NanPolicy, Out, Reduction, Result, plan_of


def cross_entropy(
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
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Cross-entropy: -Σ y log(max(p, eps)) over the last axis.

    y_true holds class indices, labels from `classes`, or rows of probabilities. y_pred holds rows of probabilities or,
    with `from_logits`, of logits. Smoothing mixes in the uniform distribution. `class_weight[label]` multiplies a row's
    weight, and rows labelled `ignore_index` are left out.

    >>> round(cross_entropy([0, 1], [[0.5, 0.5], [0.2, 0.8]]), 4)
    0.4581
    """
    plan = plan_of(cross_entropy, from_logits, eps, ignore_index, label_smoothing, class_weight, classes)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def kl_divergence(
    y_true: Data,
    y_pred: Data,
    *,
    from_logits: bool = False,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Kullback-Leibler divergence: Σ y log(y/p) over the last axis, with 0 log(0) = 0.

    Both hold rows of probabilities; with `from_logits`, y_pred holds logits.

    >>> round(kl_divergence([[0.5, 0.5]], [[0.2, 0.8]]), 4)
    0.2231
    """
    plan = plan_of(kl_divergence, from_logits)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def multiclass_hinge(
    y_true: Data,
    y_pred: Data,
    *,
    classes: Iterable[Label] | None = None,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Crammer and Singer's hinge loss: max(0, 1 + best other score - true score).

    y_true holds class indices or labels from `classes`, and y_pred rows of scores.

    >>> multiclass_hinge([0, 1], [[2, 0], [1, 0.5]])
    0.75
    """
    plan = plan_of(multiclass_hinge, classes)
    return compute(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)


def cosine_distance(
    y_true: Data,
    y_pred: Data,
    *,
    sample_weight: Data = None,
    reduction: Reduction = "mean",
    axis: Axis = None,
    nan_policy: NanPolicy = "raise",
    out: Out = None,
) -> Result:
    """Cosine distance: 1 - cos(y, p) over the last axis, and 1 where either row is all zero.

    Both hold rows of finite numbers.

    >>> round(cosine_distance([[3, 4]], [[4, 3]]), 4)
    0.04
    """
    return compute(plan_of(cosine_distance), y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)
