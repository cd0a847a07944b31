"""The interface of `Backend`, on programs and on the careful way."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastloss.backends.numpy.blocks import Blocks
from fastloss.backends.numpy.quick import quick_along, quick_outputs, quick_total
from fastloss.backends.numpy.sums import along
from fastloss.backends.numpy.terms import all_missing, terms_of, weights_of
from fastloss.catalogue.definitions import Plan
from fastloss.inputs.columns import Array
from fastloss.inputs.jobs import Piece


class NumpyBackend:
    name = "numpy"
    limit = 1 << 21  # so few blocks that their sums can be added in sequence

    def remembering(self, function: Callable[..., Plan], /) -> Callable[..., Plan]:
        return function

    def quick_reduce(self, plan: Plan, y: Any, p: Any, w: Any, axis: Any, mean: bool, nan_policy: str, /) -> Any:
        if axis is None:
            return quick_total(plan, y, p, w, mean, nan_policy == "omit")
        return quick_along(plan, y, p, axis, mean) if w is None else None

    def quick_write(
        self, plan: Plan, y: Any, p: Any, w: Any, outs: Sequence[Any], derivatives: bool, keep_missing: bool, /
    ) -> list[Array] | None:
        if outs[0] is not None or outs[-1] is not None:
            return None
        return quick_outputs(plan, y, p, w, len(outs), derivatives, keep_missing)

    def sums(self, piece: Piece, axes: Sequence[int], order: Sequence[int]) -> Any:
        kept = [axis for axis in order if axis not in axes]
        summed = tuple([at for at, axis in enumerate(order) if axis in axes]) if order else (0,)
        blocks = Blocks(piece, order, summed if kept else "total")
        sums: Any = np.zeros((len(piece.features) + 2, *[piece.shape[axis] for axis in kept]))
        with np.errstate(all="ignore"):
            for index, results in blocks:
                parts = results or _careful_sums(blocks.part(index)[0], summed)
                if not kept:
                    sums += parts
                    continue
                cells: list[Any] = [part for at, part in enumerate(index) if at not in summed]
                first = not any(index[at].start for at in summed)
                for at, part in enumerate(parts[:-1] if type(parts[-1]) is int else parts):  # 0 if none is missing
                    if first:
                        sums[at, *cells] = part
                    else:
                        sums[at, *cells] += part
        return sums if len(kept) < 2 else sums.transpose(0, *[1 + kept.index(axis) for axis in sorted(kept)])

    def write(self, piece: Piece, outputs: Sequence[Array], order: Sequence[int]) -> int:
        blocks, omitted = Blocks(piece, order, "outputs", outputs), 0
        for index, missing in blocks:
            omitted += _careful_write(*blocks.part(index)) if missing is None else missing
        return omitted


def _careful_sums(piece: Piece, axes: Sequence[int]) -> list[Any]:
    weights = weights_of(piece)
    computed = [terms_of(piece, feature, weights) for feature in piece.features]
    terms = [outputs[0] if weights is None else outputs[0] * weights for outputs, _ in computed]
    missing = all_missing([absent for _, absent in computed], weights)
    terms.append(np.ones(piece.shape) if weights is None else weights)
    if missing is None:
        return [*(along(term, axes) for term in terms), 0]
    return [*(along(np.where(missing, 0, term), axes) for term in terms), along(missing, axes)]


def _careful_write(piece: Piece, outputs: Sequence[Array]) -> int:
    with np.errstate(all="ignore"):
        weights = weights_of(piece)
        terms, absent = terms_of(piece, piece.features[0], weights)
        for output, term in zip(outputs, terms, strict=False):
            rows = weights if weights is None or term.ndim == weights.ndim else weights[..., None]
            output[...] = term if rows is None else term * rows
        missing = all_missing([absent], weights)
        return 0 if missing is None else int(np.count_nonzero(missing))
