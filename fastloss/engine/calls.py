"""What the public functions and `Loss` call."""

from collections.abc import Sequence
from typing import Any

from numpy import ndarray

from fastloss.backends.selection import current
from fastloss.catalogue.definitions import Plan
from fastloss.engine.faults import check_nan_policy
from fastloss.engine.outputs import write
from fastloss.engine.reductions import reduce
from fastloss.inputs.columns import Array
from fastloss.inputs.containers import as_columns, opened
from fastloss.inputs.jobs import Feature
from fastloss.inputs.pairing import pair, pair_columns


def compute(
    plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, reduction: str, axis: Any, nan_policy: str, out: Any
) -> Any:
    """A loss or a score."""
    if reduction == "mean" and nan_policy == "raise" and out is None:  # a small call feels each test
        value = current().quick_reduce(plan, y_true, y_pred, sample_weight, axis, True, "raise")
    else:
        value = _compute_quickly(plan, y_true, y_pred, sample_weight, reduction, axis, nan_policy, out)
    if value is not None:
        return value
    y, p, weights = opened(y_true, y_pred, sample_weight)
    if y is not y_true or p is not y_pred or weights is not sample_weight:
        return compute(plan, y, p, weights, reduction, axis, nan_policy, out)
    job = pair(plan, y, p, weights)
    if reduction == "none":
        return write(job, job.shape, nan_policy, [out])[0]
    return reduce(plan, job, reduction == "mean", axis, nan_policy, out)


def _compute_quickly(
    plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, reduction: str, axis: Any, nan_policy: str, out: Any
) -> Any:
    """Check the options, and give the backend's short way a try. None if that gives up."""
    check_nan_policy(nan_policy)
    if reduction in ("mean", "sum"):
        if out is not None:
            return None
        return current().quick_reduce(plan, y_true, y_pred, sample_weight, axis, reduction == "mean", nan_policy)
    if reduction != "none":
        raise ValueError(f'reduction must be "mean", "sum" or "none", not {reduction!r}')
    if axis is not None:
        raise ValueError('axis needs reduction="mean" or "sum"')
    results = current().quick_write(plan, y_true, y_pred, sample_weight, (out,), False, nan_policy != "raise")
    return results[0] if results else None


def differentiate(
    plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, nan_policy: str, outs: Sequence[Array | None]
) -> list[Array]:
    """The first derivative, or the first two, for as many as there are `outs`."""
    check_nan_policy(nan_policy)
    if plan.derivatives is None:
        remedy = " on probabilities; pass from_logits=True" if plan.name == "cross_entropy" else ""
        raise ValueError(f"{plan.name} has no derivatives{remedy}")
    if type(y_true) is not ndarray or type(y_pred) is not ndarray or sample_weight is not None:
        y_true, y_pred, sample_weight = opened(y_true, y_pred, sample_weight)
    if results := current().quick_write(plan, y_true, y_pred, sample_weight, outs, True, nan_policy != "raise"):
        return results
    truth, prediction, weights = as_columns(y_true, y_pred, sample_weight)
    job = pair_columns(plan, truth, prediction, weights)
    job.features = [Feature(plan.derivatives)]
    shape = job.columns[1].shape
    if len(prediction.shape) > len(shape):  # derivatives keep y_pred's shape
        flat = [out[:, 0] if getattr(out, "shape", None) == (*shape, 1) else out for out in outs]  # type: ignore[index]
        results = write(job, shape, nan_policy, flat)
        return [result[:, None] if out is None else out for out, result in zip(outs, results, strict=True)]
    return write(job, shape, nan_policy, outs)
