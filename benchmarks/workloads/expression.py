"""A cell's whole computation as array code, and its exact result."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from benchmarks.workloads.cell import Cell
from benchmarks.workloads.data import data_of
from benchmarks.workloads.formulas import Array, Namespace
from benchmarks.workloads.table import FIVE_ARITHMETIC, TABLE


def expression(cell: Cell, xp: Namespace) -> Callable[..., Array]:
    """The function of (y, p[, weights]) that computes the cell. It holds no step that the cell does not need."""
    compute = _derivatives(cell, xp) if cell.is_derivative else _reduced_loss(cell, xp)
    if not (cell.is_half or cell.options.labels):
        return compute
    real = xp.float64 if cell.dtype == "float64" else xp.float32
    if cell.entry.rows and not cell.options.soft:
        return lambda y, p: compute(y, xp.astype(p, real))
    if cell.is_half:
        return lambda y, p: compute(xp.astype(y, real), xp.astype(p, real))
    return lambda y, p: compute(xp.astype(y, real), p)


def _derivatives(cell: Cell, xp: Namespace) -> Callable[..., Array]:
    derivatives, count = cell.entry.derivatives, 2 if cell.interface == "hessian" else 1
    if cell.options.weighted:
        return lambda y, p, weights: tuple(weights * part for part in derivatives(xp, y, p)[:count])
    return lambda y, p: derivatives(xp, y, p)[:count]


def _reduced_loss(cell: Cell, xp: Namespace) -> Callable[..., Array]:
    formula, entry, options = cell.formula, cell.entry, cell.options

    def mean_of_present(y: Array, p: Array) -> Array:
        present = ~xp.isnan(p)
        return xp.where(present, formula(xp, y, p), 0.0).sum() / xp.count_nonzero(present)

    def five_with_squares(y: Array, p: Array) -> tuple[Array, ...]:
        """An interval needs the mean square beside the mean."""
        losses = (TABLE[name].formula(xp, y, p) for name in FIVE_ARITHMETIC)
        return tuple(mean for loss in losses for mean in (loss.mean(), (loss * loss).mean()))

    if options.five_losses:
        return five_with_squares
    if entry.score:
        return lambda y, p: entry.score(xp, formula(xp, y, p).mean(), *(term(y).mean() for term in entry.truth_terms))
    if options.weighted:
        return lambda y, p, weights: (weights * formula(xp, y, p)).sum() / weights.sum()
    if options.missing:
        return mean_of_present
    if options.reduction == "none":
        return lambda y, p: formula(xp, y, p)
    if options.axis is not None:
        return lambda y, p: formula(xp, y, p).mean(options.axis)
    return lambda y, p: formula(xp, y, p).mean()


@lru_cache(maxsize=1)
def exact_result(cell: Cell) -> tuple[np.ndarray, ...]:
    """The result for one block of the data, worked in a wider type than the cell's."""
    data = data_of(cell)
    wide = np.longdouble if cell.dtype == "float64" else np.float64
    y, *rest = (array[: data.block_rows] for array in data.arrays)
    is_index = y.ndim < data.p.ndim
    block = [y if is_index else y.astype(wide), *(array.astype(wide) for array in rest)]
    if cell.options.groups:
        keys, totals = data.keys[: data.block_rows], np.zeros(cell.options.groups, wide)
        np.add.at(totals, keys, cell.formula(np, *block))
        return (totals / np.bincount(keys),)
    return _parts((_derivatives if cell.is_derivative else _reduced_loss)(cell, np)(*block))


def relative_error(cell: Cell, result: Array) -> float:
    """The distance from the exact result over that result's size, both summed where it is an array."""
    errors = []
    for found, exact in zip(_parts(result), exact_result(cell), strict=False):  # A rival may give the gradient alone.
        last_block = found[-len(exact) :].astype(exact.dtype)
        errors.append(abs(last_block - exact).sum() / (abs(exact).sum() or 1))
    return float(np.max(errors))


def _parts(result: Array) -> tuple[np.ndarray, ...]:
    return tuple(np.atleast_1d(np.asarray(part)) for part in (result if isinstance(result, tuple) else (result,)))
