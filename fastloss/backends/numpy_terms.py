"""Runs the formulas with NumPy, on one piece."""

import contextlib
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastloss.backends.interface import Declined
from fastloss.catalogue.domains import FINITE, NON_NEGATIVE, REAL, Domain, class_index
from fastloss.catalogue.kernels import FOCAL, LOG_TWEEDIE, LOGIT_FOCAL, TWEEDIE, Formula, Kernel, Stages, arguments_of
from fastloss.inputs.columns import Array, Block
from fastloss.inputs.jobs import Feature, Piece

BLOCK = 1 << 15  # a formula's temporaries stay in cache
_EXACT = 2**53
_POWERS = {  # they amplify float32's rounding
    formula
    for kernel in (TWEEDIE, LOG_TWEEDIE, FOCAL, LOGIT_FOCAL)
    for formula in (kernel.formula, kernel.shortcut, kernel.derivatives, kernel.derivatives_shortcut)
}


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


def are_inside(kernel: Kernel, y: Array, p: Array, truth: Domain | None = None) -> bool:
    """Whether all values are present and allowed, given that the kernel's outputs are finite."""
    truth, prediction = truth or kernel.truth, kernel.prediction
    if kernel.fused and kernel.residual and truth is FINITE:  # arithmetic on y - p shows a fault in its result
        return True
    if not ("y" in kernel.self_checked or truth.holds(y)):
        return False
    return "p" in kernel.self_checked or (not math.isnan(p.max()) if prediction is REAL else prediction.holds(p))


@functools.lru_cache(maxsize=256)
def suits_float32(kernel: Kernel) -> bool:
    """A formula declines what overflows float32, and NumPy reports what underflows, except among the constants."""
    if (kernel.shortcut or kernel.formula) in _POWERS:
        return False
    return all(value == 0 or abs(value) > 1e-30 for value in kernel.constants.values())


def cheapest(kernel: Kernel, y: Array) -> Formula | Stages:
    """The shortcut, unless there is none or it is sure to decline."""
    if kernel.shortcut is None or (kernel.hard_labels and 0 < y.flat[0] < 1):
        return kernel.formula
    return kernel.shortcut


def terms_of(
    piece: Piece, feature: Feature, weights: Array | None, *, narrow: bool = False
) -> tuple[list[Array], Array | None]:
    """A feature's unweighted outputs, and where they are missing. They are NaN there, and 0 where the weight is 0.

    They are float64, or with `narrow` float32 if that loses nothing.
    """
    kernel = feature.kernel
    blocks = piece.blocks[feature.truth], piece.blocks[feature.prediction]
    long = is_long_integer(blocks[0].values) or is_long_integer(blocks[1].values)
    if narrow and not (long or kernel.by_row) and suits_float32(kernel):
        with contextlib.suppress(FloatingPointError), np.errstate(under="raise"):
            y, p = (block.floats(np.float32) for block in blocks)
            return _terms(piece, feature, weights, y, p, (y, p))
    y, p = arguments = blocks[0].floats(), blocks[1].floats()
    if long and kernel.residual:
        arguments = (y - p) + (_rounding(blocks[0], y) - _rounding(blocks[1], p)), np.zeros(())
    elif long and not kernel.by_row:
        arguments = blocks[0].floats(np.longdouble), blocks[1].floats(np.longdouble)
    return _terms(piece, feature, weights, y, p, arguments)


def _terms(
    piece: Piece, feature: Feature, weights: Array | None, y: Array, p: Array, arguments: tuple[Array, Array]
) -> tuple[list[Array], Array | None]:
    """`y` and `p` are checked, and `arguments` are what the formula takes for them."""
    kernel, ndim, domains = feature.kernel, len(piece.shape), domains_of(piece, feature)
    outputs = outputs_of(kernel, cheapest(kernel, y), *arguments)
    if all(map(_is_finite, outputs)) and are_inside(kernel, y, p, domains[0]):
        return outputs, None

    dead = np.zeros(piece.shape, bool) if weights is None else weights == 0
    for values, domain in zip((y, p), domains, strict=True):
        if (domain.sums_to_one or not domain.admits(values)) and (outside(values, domain, ndim) & ~dead).any():
            raise Declined
    absent = [np.isnan(x) if x.ndim == ndim else np.isnan(x).any(axis=-1) for x in (y, p)]
    missing = np.asarray((absent[0] | absent[1]) & ~dead)

    def declined() -> bool:
        return not all((np.isfinite(output) | missing | dead).all() for output in outputs)

    if kernel.shortcut and declined() and not (p.dtype == np.float32 and kernel.formula in _POWERS):
        outputs = outputs_of(kernel, kernel.formula, *arguments)
    if p.dtype == np.float32 and declined():
        raise FloatingPointError
    outputs = [np.array(output) for output in outputs]
    for output in outputs:
        output[missing] = np.nan
        if weights is not None:
            output[dead] = 0
    return outputs, missing if missing.any() else None


def _is_finite(output: Array) -> bool:
    return bool(np.isfinite(output).all())


def is_long_integer(values: Array) -> bool:
    """Whether float64 would round some of the values."""
    return values.dtype.kind in "iu" and values.itemsize == 8 and max(-int(values.min()), int(values.max())) > _EXACT


def _rounding(block: Block, rounded: Array) -> Any:
    """What float64 lost of 64-bit integers."""
    if not is_long_integer(block.values):
        return 0
    low = block.values & 0xFFF
    return ((block.values - low).astype(np.float64) - rounded) + low


def _call(formula: Formula, known: Mapping[str, Any]) -> Any:
    return formula(*(known[name] for name in arguments_of(formula)))


def outputs_of(kernel: Kernel, formula: Formula | Stages, y: Array, p: Array) -> list[Array]:
    if isinstance(formula, Stages):
        usable = kernel.formula if formula.labelled and y.ndim == p.ndim else formula
        assert isinstance(usable, Stages)
        return _compute_rows(usable, y, p, kernel.constants)
    result = _call(formula, {"y": y, "p": p, "z": p, **kernel.constants})
    return [_filled(output, y.shape, y.dtype) for output in ([result] if kernel.outputs == 1 else result)]


def _filled(result: Any, shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """A formula may give one number for all elements."""
    return np.asarray(result) if shape and np.shape(result) == shape else np.full(shape, result, dtype)


def _combined(combine: np.ufunc, part: Array) -> Any:
    """Along the first axis. Stages leave their unused parts at a constant 0, which takes no pass."""
    return np.float64(0) if not any(part.strides) and part.flat[0] == 0 else combine.reduce(part, dtype=float)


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
            parts = _call(formula, {"y": truth, "p": some, "z": some, **known})
            yield [part if np.shape(part) == some.shape else np.broadcast_to(part, some.shape) for part in parts]

    for formula, combine, names in (
        (stages.peaks, np.maximum, ("first", "second")),
        (stages.parts, np.add, ("s0", "s1", "s2", "s3")),
    ):
        if formula:
            runs = [[_combined(combine, part) for part in parts] for parts in stage(formula)]
            known.update(zip(names, (functools.reduce(combine, run) for run in zip(*runs, strict=True)), strict=True))
    value = _filled(_call(stages.finish, known), p.shape[:-1])
    if stages.spread is None:
        return [value]
    spread = (np.concatenate(runs) for runs in zip(*stage(stages.spread), strict=True))
    return [np.moveaxis(np.where(np.isnan(value), np.nan, output), 0, -1) for output in spread]
