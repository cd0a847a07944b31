"""Numba: the formula fused into one loop with `fastmath`, serial or under `prange`."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType

import numpy as np
from numba import njit, prange

from benchmarks.contenders import row_loops, scalars
from benchmarks.contenders.job import Job, warmed
from benchmarks.workloads import derivatives, formulas
from benchmarks.workloads.cell import Cell
from benchmarks.workloads.data import data_of, outputs_of

KEEPING_NAN = frozenset({"nsz", "arcp", "contract", "afn", "reassoc"})
SOURCES = "".join(inspect.getsource(module) for module in (formulas, derivatives, row_loops, scalars))
VERSION = hashlib.sha256(SOURCES.encode()).hexdigest()[:8]

# The loops below read these as constants. `_compile` gives each loop its own values.
real = term = first = second = width = threads = None


def _mean(y, p):
    total = real(0)
    for i in prange(len(p)):
        total += term(scalars, real(y[i]), p[i])
    return total / len(p)


def _weighted_mean(y, p, weights):
    total, weight = real(0), real(0)
    for i in prange(len(p)):
        total += weights[i] * term(scalars, real(y[i]), p[i])
        weight += weights[i]
    return total / weight


def _mean_of_present(y, p):
    total, count = real(0), 0
    for i in prange(len(p)):
        present = p[i] == p[i]
        total += scalars.where(present, term(scalars, real(y[i]), p[i]), real(0))
        count += present
    return total / count


def _means_for_score(y, p):
    total, first_total, second_total = real(0), real(0), real(0)
    for i in prange(len(p)):
        total += term(scalars, y[i], p[i])
        first_total += first(y[i])
        second_total += second(y[i])
    return total / len(p), first_total / len(p), second_total / len(p)


def _elements(y, p):
    out = np.empty(len(p), real)
    for i in prange(len(p)):
        out[i] = term(scalars, y[i], p[i])
    return out


def _means_along_rows(y, p):
    out = np.empty(len(p), real)
    for i in prange(len(p)):
        total = real(0)
        for k in range(width):
            total += term(scalars, y[i, k], p[i, k])
        out[i] = total / real(width)
    return out


def _means_down_columns(y, p):
    shares = np.empty((threads, width), real)
    for share in prange(threads):
        totals = np.zeros(width, real)
        for i in range(np.uint64(share * len(p) // threads), np.uint64((share + 1) * len(p) // threads)):
            for k in range(width):
                totals[k] += term(scalars, y[i, k], p[i, k])
        shares[share] = totals
    return shares.sum(axis=0) / len(p)


def _gradient(y, p, gradient):
    for i in prange(len(p)):
        gradient[i] = term(scalars, y[i], p[i])[0]
    return gradient


def _hessian(y, p, gradient, hessian):
    for i in prange(len(p)):
        gradient[i], hessian[i] = term(scalars, y[i], p[i])
    return gradient, hessian


def _weighted_hessian(y, p, weights, gradient, hessian):
    for i in prange(len(p)):
        slope, curvature = term(scalars, y[i], p[i])
        gradient[i], hessian[i] = weights[i] * slope, weights[i] * curvature
    return gradient, hessian


def _row_mean(y, p):
    total = real(0)
    for i in prange(len(p)):
        total += term(y, p, i, width)
    return total / len(p)


def _weighted_row_mean(y, p, weights):
    total, weight = real(0), real(0)
    for i in prange(len(p)):
        total += weights[i] * term(y, p, i, width)
        weight += weights[i]
    return total / weight


def _rows(y, p):
    out = np.empty(len(p), real)
    for i in prange(len(p)):
        out[i] = term(y, p, i, width)
    return out


def _softmax_derivatives(y, z, gradient, hessian=None):
    for i in prange(len(z)):
        top, total = z[i, 0], real(0)
        for k in range(width):
            top = max(top, z[i, k])
        for k in range(width):
            gradient[i, k] = np.exp(z[i, k] - top)
            total += gradient[i, k]
        for k in range(width):
            gradient[i, k] /= total
            if hessian is not None:
                hessian[i, k] = gradient[i, k] * (real(1) - gradient[i, k])
        gradient[i, y[i]] -= real(1)
    return gradient, hessian


def _nothing(y):
    return 0.0


def serial(cell: Cell) -> Job:
    return _job(cell, threads=1)


def parallel(cell: Cell) -> Job:
    return _job(cell, threads=cell.options.threads)


def _job(cell: Cell, threads: int) -> Job:
    entry, axis, arrays = cell.entry, cell.options.axis, data_of(cell).arrays
    if not entry.rows and cell.options.layout == "F":
        arrays, axis = [array.T for array in arrays], None if axis is None else 1 - axis
    if not entry.rows and axis is None and len(cell.shape) > 1:
        arrays = [array.ravel() for array in arrays]
    loop = _compile(cell, _loop_for(cell, axis), arrays[1].shape[-1] if arrays[1].ndim > 1 else 0, threads)
    run = partial(loop, *arrays, *(outputs_of(cell) if cell.is_derivative else []))
    if entry.score:
        count = 1 + len(entry.truth_terms)
        return warmed(Job(run, lambda means: entry.score(np, *np.atleast_1d(means)[:count])))
    return warmed(Job(run))


def _loop_for(cell: Cell, axis: int | None) -> Callable:
    options = cell.options
    if cell.entry.rows:
        if cell.is_derivative:
            return _softmax_derivatives
        return _rows if options.reduction == "none" else _weighted_row_mean if options.weighted else _row_mean
    if cell.is_derivative:
        return _gradient if cell.interface == "gradient" else _weighted_hessian if options.weighted else _hessian
    if axis is not None:
        return _means_along_rows if axis else _means_down_columns
    if cell.entry.truth_terms:
        return _means_for_score
    if options.reduction == "none":
        return _elements
    return _weighted_mean if options.weighted else _mean_of_present if options.missing else _mean


def _compile(cell: Cell, loop: Callable, width: int, threads: int) -> Callable:
    """Compile a copy of the loop with its own constants. Numba's disk cache tells the copies apart by name alone."""
    if cell.entry.rows:
        formula = getattr(row_loops, cell.formula.__name__)
    else:
        formula = cell.entry.derivatives if cell.is_derivative else cell.formula
    real, fastmath = np.dtype(cell.dtype).type, KEEPING_NAN if cell.options.missing else True
    terms = formula, *cell.entry.truth_terms, _nothing, _nothing
    term, first, second = (_in_precision(function, real, fastmath) for function in terms[:3])
    constants = {"real": real, "term": term, "first": first, "second": second, "width": width, "threads": threads}
    copy = FunctionType(loop.__code__, globals() | constants, argdefs=loop.__defaults__)
    names = [function.__name__ for function in (loop, *terms[:3])]
    copy.__qualname__ = "_".join(map(str, [*names, cell.dtype, width, threads, VERSION]))
    return njit(parallel=threads > 1, cache=True, **_options(fastmath))(copy)


@cache
def _in_precision(function: Callable, real: type, fastmath: bool | frozenset[str]) -> Callable:
    """Give the function's literals the cell's type: a plain 0.5 would turn float32 code into float64."""
    literals = tuple(real(value) if type(value) is float else value for value in function.__code__.co_consts)
    typed = FunctionType(function.__code__.replace(co_consts=literals), function.__globals__)
    return njit(forceinline=True, **_options(fastmath))(typed)


def _options(fastmath: bool | frozenset[str]) -> dict[str, object]:
    return {"fastmath": fastmath is True or set(fastmath), "error_model": "numpy"}
