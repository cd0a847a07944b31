"""The backend that needs no compiler."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastloss.backends.numpy_sums import along
from fastloss.backends.numpy_terms import BLOCK, terms_of, weights_of
from fastloss.backends.numpy_totals import quick_total
from fastloss.catalogue.definitions import Plan
from fastloss.inputs.columns import Array
from fastloss.inputs.jobs import Piece


class NumpyBackend:
    name = "numpy"
    limit = BLOCK

    def quick_reduce(self, plan: Plan, y: Any, p: Any, w: Any, axis: Any, mean: bool, omit: bool, /) -> float | None:
        return quick_total(plan, y, p, w, mean) if axis is None else None

    def quick_write(self, *arguments: Any) -> None:
        """NumPy's own calls cost more than a job does."""

    def sums(self, piece: Piece, axes: Sequence[int], order: Sequence[int]) -> Array:
        with np.errstate(all="ignore"):
            weights = weights_of(piece)
            computed = [terms_of(piece, feature, weights, narrow=piece.narrow) for feature in piece.features]
            terms = [outputs[0] if weights is None else outputs[0] * weights for outputs, _ in computed]
            missing = _union([absent for _, absent in computed], weights)
            kept = [length for axis, length in enumerate(piece.shape) if axis not in axes]
            sums = np.zeros((len(terms) + 2, *kept))
            if missing is not None:
                terms = [np.where(missing, 0, term) for term in terms]
                weights = None if weights is None else np.where(missing, 0, weights)
                sums[-1] = along(missing, axes)
            for at, term in enumerate(terms):
                sums[at] = along(term, axes)
            sums[-2] = terms[0].size / sums[0].size - sums[-1] if weights is None else along(weights, axes)
            return sums

    def write(self, piece: Piece, outputs: Sequence[Array], order: Sequence[int]) -> int:
        with np.errstate(all="ignore"):
            weights = weights_of(piece)
            terms, absent = terms_of(piece, piece.features[0], weights, narrow=piece.narrow)
            for output, term in zip(outputs, terms, strict=False):
                rows = weights if weights is None or term.ndim == weights.ndim else weights[..., None]
                output[...] = term if rows is None else term * rows
            missing = _union([absent], weights)
            return 0 if missing is None else int(np.count_nonzero(missing))


def _union(absent: list[Array | None], weights: Array | None) -> Array | None:
    masks = [mask for mask in absent if mask is not None]
    if weights is not None and np.isnan(weights.max()):
        masks.append(np.isnan(weights))
    return np.asarray(np.logical_or.reduce(masks)) if masks else None
