"""Runs the formulas with NumPy, in float64, on one piece."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastloss.backends.interface import Declined
from fastloss.catalogue.domains import NON_NEGATIVE, REAL, Domain, class_index
from fastloss.catalogue.kernels import Formula, Kernel, Stages
from fastloss.inputs.columns import Array, Block
from fastloss.inputs.jobs import Feature, Piece

BLOCK = 1 << 14  # a formula's temporaries stay in cache, and below the size at which malloc maps fresh pages
_EXACT = 2**53


def weights_of(piece: Piece) -> Array | None:
    """The weights as float64, NaN where missing."""
    if piece.weights is None:
        return None
    weights = piece.weights.floats()
    if not NON_NEGATIVE.holds(weights) and NON_NEGATIVE.excludes(weights).any():
        raise Declined
    return weights


def domains_of(piece: Piece, feature: Feature) -> tuple[Domain, Domain]:
    truth, prediction = piece.blocks[feature.truth].values, piece.blocks[feature.prediction].values
    indexed = truth.ndim < prediction.ndim
    return class_index(prediction.shape[-1]) if indexed else feature.kernel.truth, feature.kernel.prediction


def outside(values: Array, domain: Domain, ndim: int) -> Any:
    """Which elements of a loss array with `ndim` axes have a value, or a sum of values, outside the domain."""
    excluded = domain.excludes(values)
    if values.ndim == ndim:
        return excluded
    return excluded.any(axis=-1) | (domain.sums_to_one and abs(values.sum(axis=-1) - 1) > 0.05)


def terms_of(piece: Piece, feature: Feature, weights: Array | None) -> tuple[list[Array], Array | None]:
    """A feature's unweighted outputs, and where they are missing. They are NaN there, and 0 where the weight is 0."""
    kernel, ndim = feature.kernel, len(piece.shape)
    blocks = piece.blocks[feature.truth], piece.blocks[feature.prediction]
    y, p = values = [block.floats() for block in blocks]
    domains = domains_of(piece, feature)
    if kernel.residual and any(map(_is_long_integer, blocks)):
        y, p = (y - p) + (_rounding(blocks[0], y) - _rounding(blocks[1], p)), np.zeros(())

    def finite(outputs: list[Array]) -> bool:
        return all(np.isfinite(output.sum()) for output in outputs)

    outputs = _compute(kernel, kernel.shortcut or kernel.formula, y, p)
    unchecked = (REAL, Kernel.truth) if kernel.fused else ()  # arithmetic shows these in its result
    if finite(outputs) and all(d in unchecked or d.holds(x) for x, d in zip(values, domains, strict=True)):
        if not kernel.fused or not np.isnan(p.max()):
            return outputs, None

    live = np.True_ if weights is None else weights != 0
    if any((outside(x, domain, ndim) & live).any() for x, domain in zip(values, domains, strict=True)):
        raise Declined
    absent = [np.isnan(x) if x.ndim == ndim else np.isnan(x).any(axis=-1) for x in values]
    missing = np.asarray((absent[0] | absent[1]) & live)
    if kernel.shortcut and not all((np.isfinite(output) | missing | ~live).all() for output in outputs):
        outputs = _compute(kernel, kernel.formula, y, p)
    outputs = [np.array(output) for output in outputs]
    for output in outputs:
        output[missing] = np.nan
        if weights is not None:
            output[~live] = 0
    return outputs, missing


def _is_long_integer(block: Block) -> bool:
    values = block.values
    return values.dtype.kind in "iu" and values.itemsize == 8 and max(-int(values.min()), int(values.max())) > _EXACT


def _rounding(block: Block, rounded: Array) -> Any:
    """What float64 lost of 64-bit integers."""
    if not _is_long_integer(block):
        return 0
    low = block.values & 0xFFF
    return ((block.values - low).astype(np.float64) - rounded) + low


@functools.cache
def arguments_of(formula: Formula) -> tuple[str, ...]:
    return formula.__code__.co_varnames[: formula.__code__.co_argcount]


def _call(formula: Formula, known: Mapping[str, Any]) -> Any:
    return formula(*(known[name] for name in arguments_of(formula)))


def _compute(kernel: Kernel, formula: Formula | Stages, y: Array, p: Array) -> list[Array]:
    if isinstance(formula, Stages):
        usable = kernel.formula if formula.labelled and y.ndim == p.ndim else formula
        assert isinstance(usable, Stages)
        return _compute_rows(usable, y, p, kernel.constants)
    result = _call(formula, {"y": y, "p": p, "z": p, **kernel.constants})
    if kernel.outputs == 1:
        return [np.asarray(result)]
    return [np.broadcast_to(np.asarray(output, np.float64), y.shape) for output in result]


def _compute_rows(stages: Stages, y: Array, p: Array, constants: Mapping[str, float]) -> list[Array]:
    # NumPy is slow along a short last axis, so the classes go first.
    width, indexed = p.shape[-1], y.ndim < p.ndim
    known: dict[str, Any] = {"width": width, **constants}
    if stages.labelled:
        positions = np.where((y >= 0) & (y < width), y, 0).astype(np.intp)
        known["first"] = np.take_along_axis(p, positions[..., None], -1)[..., 0]

    def classes_first(rows: Array) -> Array:
        return np.ascontiguousarray(np.moveaxis(rows, -1, 0)) if width < 32 else np.moveaxis(rows, -1, 0)

    def stage(formula: Formula) -> Any:
        for start in range(0, width, BLOCK):
            some = classes_first(p[..., start : start + BLOCK])
            if indexed:
                truth = np.empty_like(some)
                np.equal(np.arange(start, start + len(some)).reshape(-1, *(1,) * y.ndim), y, out=truth)
            else:
                truth = classes_first(y[..., start : start + BLOCK])
            yield _call(formula, {"y": truth, "p": some, "z": some, **known})

    for formula, combine, names in (
        (stages.peaks, np.maximum, ("first", "second")),
        (stages.parts, np.add, ("s0", "s1", "s2", "s3")),
    ):
        if formula:
            runs = [[combine.reduce(part) if np.ndim(part) else part for part in parts] for parts in stage(formula)]
            known.update(zip(names, (functools.reduce(combine, run) for run in zip(*runs, strict=True)), strict=True))
    value = np.asarray(_call(stages.finish, known))
    if stages.spread is None:
        return [value]
    spread = (np.concatenate(runs) for runs in zip(*stage(stages.spread), strict=True))
    return [np.moveaxis(np.where(np.isnan(value), np.nan, output), 0, -1) for output in spread]
