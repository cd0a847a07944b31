"""What the public functions and `Loss` call."""

import operator
from collections.abc import Sequence
from typing import Any

from fastloss.backends.selection import current
from fastloss.catalogue.definitions import Plan
from fastloss.engine.faults import NAN_POLICIES, check_nan_policy
from fastloss.engine.outputs import write
from fastloss.engine.reductions import reduce
from fastloss.inputs.columns import Array, Column
from fastloss.inputs.containers import as_columns
from fastloss.inputs.jobs import Feature
from fastloss.inputs.pairing import pair_columns


def compute(
    plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, reduction: str, axis: Any, nan_policy: str, out: Any
) -> Any:
    """A loss or a score."""
    if nan_policy not in NAN_POLICIES:
        check_nan_policy(nan_policy)
    if reduction == "mean" or reduction == "sum":
        if out is None:
            mean, omit = reduction == "mean", nan_policy == "omit"
            if (value := current().quick_reduce(plan, y_true, y_pred, sample_weight, axis, mean, omit)) is not None:
                return value
    elif reduction != "none":
        raise ValueError(f'reduction must be "mean", "sum" or "none", not {reduction!r}')
    elif axis is not None:
        raise ValueError('axis needs reduction="mean" or "sum"')
    elif results := current().quick_write(plan, y_true, y_pred, sample_weight, (out,), False, nan_policy != "raise"):
        return results[0]

    columns = as_columns(y_true, y_pred, sample_weight)
    if plan.unlabelled and (arrays := _unwrapped((y_true, y_pred, sample_weight), *columns)):
        return compute(plan, arrays[0], arrays[1], arrays[2], reduction, axis, nan_policy, out)
    job = pair_columns(plan, *columns)
    if reduction == "none":
        return write(job, job.shape, nan_policy, [out])[0]
    return reduce(plan, job, reduction == "mean", axis, nan_policy, out)


def _unwrapped(given: tuple[Any, ...], truth: Column, prediction: Column, weights: Column | None) -> list[Any] | None:
    """The NumPy arrays inside other containers, which may take the quick way, if these hold nothing else."""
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
