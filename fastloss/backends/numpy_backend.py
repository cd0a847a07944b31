"""The backend that needs no compiler."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastloss.backends.numpy_terms import BLOCK, terms_of, weights_of
from fastloss.catalogue.definitions import Plan
from fastloss.inputs.columns import Array
from fastloss.inputs.jobs import Piece


class NumpyBackend:
    name = "numpy"
    limit = BLOCK

    def __init__(self) -> None:
        self.quick_total = _no_quick_total

    def sums(self, piece: Piece, axes: Sequence[int], order: Sequence[int]) -> Array:
        with np.errstate(all="ignore"):
            weights = weights_of(piece)
            computed = [terms_of(piece, feature, weights) for feature in piece.features]
            terms = [outputs[0] if weights is None else outputs[0] * weights for outputs, _ in computed]
            missing = _union([absent for _, absent in computed], weights)
            kept = [length for axis, length in enumerate(piece.shape) if axis not in axes]
            sums = np.zeros((len(terms) + 2, *kept))
            if missing is not None:
                terms = [np.where(missing, 0, term) for term in terms]
                weights = None if weights is None else np.where(missing, 0, weights)
                sums[-1] = _sum(missing.astype(np.float64), axes)
            for at, term in enumerate(terms):
                sums[at] = _sum(term, axes)
            sums[-2] = terms[0].size / sums[0].size - sums[-1] if weights is None else _sum(weights, axes)
            return sums

    def write(self, piece: Piece, outputs: Sequence[Array], order: Sequence[int]) -> int:
        with np.errstate(all="ignore"):
            weights = weights_of(piece)
            terms, absent = terms_of(piece, piece.features[0], weights)
            for output, term in zip(outputs, terms, strict=False):
                rows = weights if weights is None or term.ndim == weights.ndim else weights[..., None]
                output[...] = term if rows is None else term * rows
            missing = _union([absent], weights)
            return 0 if missing is None else int(missing.sum())


def _no_quick_total(plan: Plan, y_true: Any, y_pred: Any, sample_weight: Any, mean: bool) -> float | None:
    return None


def _union(absent: list[Array | None], weights: Array | None) -> Array | None:
    masks = [mask for mask in absent if mask is not None]
    if weights is not None and np.isnan(weights.max()):
        masks.append(np.isnan(weights))
    return np.asarray(np.logical_or.reduce(masks)) if masks else None


def _sum(terms: Array, axes: Sequence[int]) -> Any:
    """NumPy adds pairwise only along contiguous memory, so long runs are laid out that way first."""
    if len(axes) == terms.ndim:
        return terms.ravel("K").sum()
    runs = np.moveaxis(terms, axes, range(-len(axes), 0))
    runs = runs.reshape(*runs.shape[: terms.ndim - len(axes)], -1)
    return np.einsum("...i->...", runs) if runs.shape[-1] <= 128 else np.ascontiguousarray(runs).sum(axis=-1)
