"""The careful way through a block that the programs declined: the full formulas as they stand, in float64."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastloss.backends.interface import Declined
from fastloss.catalogue.domains import NON_NEGATIVE, Domain, class_index
from fastloss.catalogue.kernels import Formula, Kernel, Stages, arguments_of
from fastloss.inputs.columns import Array, Block
from fastloss.inputs.jobs import Feature, Piece

EXACT = 2**53  # float64 holds the integers up to here
_CLASSES = 1 << 15  # of a long row, taken at a time


def weights_of(piece: Piece) -> Array | None:
    """The weights as float64, NaN where missing."""
    if piece.weights is None:
        return None
    weights = piece.weights.floats()
    if not NON_NEGATIVE.admits(weights):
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
    y, p = blocks[0].floats(), blocks[1].floats()
    dead = np.zeros(piece.shape, bool) if weights is None else weights == 0
    for values, domain in zip((y, p), domains_of(piece, feature), strict=True):
        if (domain.sums_to_one or not domain.admits(values)) and (outside(values, domain, ndim) & ~dead).any():
            raise Declined
    absent = [np.isnan(x) if x.ndim == ndim else np.isnan(x).any(axis=-1) for x in (y, p)]
    missing = np.asarray((absent[0] | absent[1]) & ~dead)

    long = _is_long_integer(blocks[0].values) or _is_long_integer(blocks[1].values)
    if long and kernel.residual:
        y, p = (y - p) + (_rounding(blocks[0], y) - _rounding(blocks[1], p)), np.zeros(())
    elif long and not kernel.by_row:
        y, p = blocks[0].floats(np.longdouble), blocks[1].floats(np.longdouble)
    outputs = [np.array(output, float) for output in outputs_of(kernel, kernel.formula, y, p)]
    for output in outputs:
        output[missing] = np.nan
        output[dead] = 0
    return outputs, missing if missing.any() else None


def all_missing(absent: list[Array | None], weights: Array | None) -> Array | None:
    masks = [mask for mask in absent if mask is not None]
    if weights is not None and np.isnan(weights.max()):
        masks.append(np.isnan(weights))
    return np.asarray(np.logical_or.reduce(masks)) if masks else None


def _is_long_integer(values: Array) -> bool:
    """Whether float64 would round some of the values."""
    return values.dtype.kind in "iu" and values.itemsize == 8 and max(-int(values.min()), int(values.max())) > EXACT


def _rounding(block: Block, rounded: Array) -> Any:
    """What float64 lost of 64-bit integers."""
    if not _is_long_integer(block.values):
        return 0
    low = block.values & 0xFFF
    return ((block.values - low).astype(np.float64) - rounded) + low


def call(formula: Formula, known: Mapping[str, Any]) -> Any:
    return formula(*(known[name] for name in arguments_of(formula)))


def outputs_of(kernel: Kernel, formula: Formula | Stages, y: Array, p: Array) -> list[Array]:
    if isinstance(formula, Stages):
        return _compute_rows(formula, y, p, kernel.constants)
    result = call(formula, {"y": y, "p": p, "z": p, **kernel.constants})
    return [_filled(output, y.shape, y.dtype) for output in ([result] if kernel.outputs == 1 else result)]


def _filled(result: Any, shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """A formula may give one number for all elements."""
    return np.asarray(result, dtype) if shape and np.shape(result) == shape else np.full(shape, result, dtype)


def _combined(combine: np.ufunc, part: Array) -> Any:
    """Along the first axis. Stages leave their unused parts at a constant 0, which takes no pass."""
    return np.float64(0) if not any(part.strides) and part.flat[0] == 0 else combine.reduce(part, dtype=float)


def _compute_rows(stages: Stages, y: Array, p: Array, constants: Mapping[str, float]) -> list[Array]:
    # NumPy is slow along a short last axis, so the classes go first.
    width, indexed = p.shape[-1], y.ndim < p.ndim
    known: dict[str, Any] = {"width": width, **constants}

    def classes_first(rows: Array) -> Array:
        return np.ascontiguousarray(np.moveaxis(rows, -1, 0)) if width < 32 else np.moveaxis(rows, -1, 0)

    def stage(formula: Formula) -> Any:
        for start in range(0, width, _CLASSES):
            some = classes_first(p[..., start : start + _CLASSES])
            if indexed:
                truth = np.empty_like(some)
                np.equal(np.arange(start, start + len(some)).reshape(-1, *(1,) * y.ndim), y, out=truth)
            else:
                truth = classes_first(y[..., start : start + _CLASSES])
            parts = call(formula, {"y": truth, "p": some, "z": some, **known})
            yield [part if np.shape(part) == some.shape else np.broadcast_to(part, some.shape) for part in parts]

    for formula, combine, names in (
        (stages.peaks, np.maximum, ("first", "second")),
        (stages.parts, np.add, ("s0", "s1", "s2", "s3")),
    ):
        if formula:
            runs = [[_combined(combine, part) for part in parts] for parts in stage(formula)]
            known.update(zip(names, (functools.reduce(combine, run) for run in zip(*runs, strict=True)), strict=True))
    value = _filled(call(stages.finish, known), p.shape[:-1])
    if stages.spread is None:
        return [value]
    spread = (np.concatenate(runs) for runs in zip(*stage(stages.spread), strict=True))
    return [np.moveaxis(np.where(np.isnan(value), np.nan, output), 0, -1) for output in spread]
