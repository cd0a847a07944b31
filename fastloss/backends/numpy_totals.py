"""The NumPy backend's way to the mean or sum of plain arrays, with nothing between one block and the next."""

import math
from typing import Any

import numpy as np

from fastloss.backends.numpy_folds import Weights, fold_of
from fastloss.backends.numpy_sums import total
from fastloss.backends.numpy_terms import BLOCK, are_inside, cheapest, is_long_integer, outputs_of, suits_float32
from fastloss.catalogue.definitions import Plan
from fastloss.catalogue.kernels import Kernel
from fastloss.inputs.columns import NUMBERS, Array
from fastloss.inputs.pairing import precision


def quick_total(plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, mean: bool) -> float | None:
    """None unless the arrays are alike and every value is present, allowed and in range."""
    kernel = plan.kernels[0]
    if not (plan.unlabelled and len(plan.kernels) == 1 and _are_alike(kernel, y_true, y_pred, sample_weight)):
        return None
    narrow = precision(plan, y_true.dtype, y_pred.dtype, kernel.by_row)[0] and suits_float32(kernel)
    dtype = np.float32 if narrow else np.float64
    y, p = y_true.reshape(-1), y_pred.reshape(-1, *y_pred.shape[y_true.ndim :])
    w = None if sample_weight is None else sample_weight.reshape(-1)
    step = max(1, (2 if narrow else 1) * BLOCK * len(y) // p.size)
    sums, weights = [], []
    with np.errstate(all="ignore", under="raise" if narrow else "ignore"):
        try:
            for start in range(0, len(y), step):
                at = slice(start, start + step)
                own = Weights(None, len(y[at])) if w is None else _weights(w[at], dtype)
                sums.append(_block_total(kernel, y[at], p[at], own, dtype))
                weights.append(own.total)
                if not math.isfinite(sums[-1] + own.total):
                    return None
            value, weight = math.fsum(sums), math.fsum(weights)
        except (FloatingPointError, OverflowError):
            return None
        if weight < 1e-100 or (narrow and value < 1e-25 and w is not None):  # products may have underflowed
            return None
        if not plan.definition.finish:
            return value / weight if mean else value
        # A score may be in range while its squares are not.
        return float(plan.definition.finish(value / weight)) if 1e-280 < value / weight < math.inf else None


def _are_alike(kernel: Kernel, y: Any, p: Any, w: Any) -> bool:
    for array in (y, p) if w is None else (y, p, w):
        if type(array) is not np.ndarray or array.dtype.char not in NUMBERS:
            return False
        if not array.size or not (array.ndim == 1 or array.flags.c_contiguous):
            return False
    if kernel.by_row and not (y.dtype.kind in "iu" and p.ndim and p.shape[-1] <= 16 * BLOCK and fold_of(kernel)):
        return False
    return bool(y.shape == (p.shape[:-1] if kernel.by_row else p.shape) and (w is None or w.shape == y.shape))


def _weights(values: Array, dtype: type[np.floating]) -> Weights:
    values = values.astype(np.result_type(values, dtype), copy=False)
    return Weights(values, total(values) if values.min() >= 0 else math.nan)


def _block_total(kernel: Kernel, y: Array, p: Array, weights: Weights, dtype: type[np.floating]) -> float:
    """NaN declines."""
    if dtype is np.float64 and (is_long_integer(y) or is_long_integer(p)):
        return math.nan
    y, p = y if kernel.by_row else y.astype(dtype, copy=False), p.astype(dtype, copy=False)
    if fold := fold_of(kernel):
        value = fold(y, p, weights, kernel.constants)
        if 1e-25 < value < math.inf:
            return value
    if kernel.by_row:
        return math.nan
    terms = outputs_of(kernel, cheapest(kernel, y), y, p)[0]
    return weights.sum(terms) if are_inside(kernel, y, p) else math.nan
