"""What the public functions and `Loss` call."""

import operator
from collections.abc import Sequence
from typing import Any

from fastloss.backends.selection import current
from fastloss.catalogue.definitions import Plan
from fastloss.engine.faults import NAN_POLICIES, check_nan_policy
from fastloss.engine.outputs import quick_write, write
from fastloss.engine.reductions import is_in_range, quick_score, reduce
from fastloss.inputs.columns import Array, Column
from fastloss.inputs.containers import as_columns
from fastloss.inputs.jobs import Feature
from fastloss.inputs.pairing import pair_columns


def compute(
    plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, reduction: str, axis: Any, nan_policy: str, out: Any
) -> Any:
    """A loss or a score."""
    total = axis is None and out is None and nan_policy in NAN_POLICIES and reduction in ("mean", "sum")
    if total:
        value = current().quick_total(plan, y_true, y_pred, sample_weight, reduction == "mean", nan_policy == "omit")
        if value is not None and (plan.definition.degree is None or is_in_range(value * value)):
            return value
        if len(plan.kernels) > 1 and (value := quick_score(plan, y_true, y_pred, sample_weight)) is not None:
            return value
    check_nan_policy(nan_policy)
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f'reduction must be "mean", "sum" or "none", not {reduction!r}')
    if reduction == "none" and axis is None and out is None and nan_policy == "raise":
        outputs = quick_write(plan, plan.kernels[0], y_true, y_pred, sample_weight, 1)
        if outputs:
            return outputs[0]
    truth, prediction, weights = as_columns(y_true, y_pred, sample_weight)
    if (
        total
        and plan.parts[0].plain
        and (arrays := _unwrapped((y_true, y_pred, sample_weight), truth, prediction, weights))
    ):
        return compute(plan, arrays[0], arrays[1], arrays[2], reduction, axis, nan_policy, out)
    job = pair_columns(plan, truth, prediction, weights)
    if reduction != "none":
        return reduce(plan, job, reduction == "mean", axis, nan_policy, out)
    if axis is not None:
        raise ValueError('axis needs reduction="mean" or "sum"')
    return write(job, job.shape, nan_policy, [out])[0]


def _unwrapped(given: tuple[Any, ...], truth: Column, prediction: Column, weights: Column | None) -> list[Any] | None:
    """The NumPy arrays inside other containers, which `quick_total` may take, if these hold nothing else."""
    arrays = [truth.plain, prediction.plain, weights and weights.plain]
    if arrays[0] is None or arrays[1] is None or (weights and arrays[2] is None):
        return None
    return None if all(map(operator.is_, arrays, given)) else arrays


def differentiate(
    plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, nan_policy: str, outs: Sequence[Array | None]
) -> list[Array]:
    """The first derivative, or the first two, for as many as there are `outs`."""
    check_nan_policy(nan_policy)
    if plan.derivatives is None:
        remedy = " on probabilities; pass from_logits=True" if plan.name == "cross_entropy" else ""
        raise ValueError(f"{plan.name} has no derivatives{remedy}")
    if outs[0] is None and outs[-1] is None and nan_policy == "raise":
        outputs = quick_write(plan, plan.derivatives, y_true, y_pred, sample_weight, len(outs))
        if outputs:
            return outputs
    truth, prediction, weights = as_columns(y_true, y_pred, sample_weight)
    job = pair_columns(plan, truth, prediction, weights)
    job.features = [Feature(plan.derivatives)]
    shape = job.columns[1].shape
    if len(prediction.shape) > len(shape):  # derivatives keep y_pred's shape
        flat = [out[:, 0] if getattr(out, "shape", None) == (*shape, 1) else out for out in outs]  # type: ignore[index]
        results = write(job, shape, nan_policy, flat)
        return [result[:, None] if out is None else out for out, result in zip(outs, results, strict=True)]
    return write(job, shape, nan_policy, outs)
