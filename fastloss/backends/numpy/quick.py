"""The short way from plain arrays to a result, which spares a call the microseconds of a job.

It gives None unless the arrays are alike and every value is allowed and in range.
"""

import functools
import math
from typing import Any

import numpy as np

from fastloss.backends.interface import LEAST_SQUARE
from fastloss.backends.numpy.blocks import Programs, Runner, programs_of
from fastloss.backends.numpy.tasks import SMALL, Sink
from fastloss.catalogue.definitions import Plan
from fastloss.inputs.columns import NUMBERS, Array
from fastloss.inputs.jobs import Feature
from fastloss.inputs.pairing import precision


def quick_total(plan: Plan, y: Any, p: Any, w: Any, mean: bool, omit: bool) -> float | None:
    arrays = [y, p] if w is None else [y, p, w]
    if type(p) is np.ndarray and p.flags.fnc and not plan.kernels[0].by_row:
        arrays = [x.T if type(x) is np.ndarray else x for x in arrays]
    if not (programs := _programs_for(plan, arrays, "total")):
        return None
    if p.ndim > 1:  # one axis, after that of any classes
        ndim = p.ndim - plan.kernels[0].by_row
        arrays = [x.reshape(-1, *x.shape[ndim:]).T for x in arrays]
    runner, size, step = Runner(programs), arrays[0].shape[-1], programs.rows
    blocks = []
    for start in range(0, size, step):
        sums = runner.run(arrays if size <= step else [x[..., start : start + step] for x in arrays])
        if sums is None or (sums[-1] and not omit):
            return None
        blocks.append(sums)
    try:
        *totals, weight, _ = blocks[0] if size <= step else map(math.fsum, zip(*blocks, strict=True))
    except OverflowError:
        return None
    if weight < 1e-100:  # products may have underflowed
        return None
    if not plan.definition.finish:
        return float(totals[0] / weight if mean else totals[0])
    if not LEAST_SQUARE < totals[0] / weight < math.inf:  # a score may be in range while its squares are not
        return None
    with np.errstate(all="ignore"):
        return float(plan.definition.finish(*[np.float64(total) / weight for total in totals]))


def quick_along(plan: Plan, y: Any, p: Any, axis: Any, mean: bool) -> Array | None:
    """For an element loss of one block, with no weights and nothing missing."""
    if not (type(p) is np.ndarray and type(axis) is int and p.ndim > 1 and -p.ndim <= axis < p.ndim):
        return None
    programs = None if plan.definition.finish else _programs_for(plan, [y, p], (axis % p.ndim,))
    sums = Runner(programs).run([y, p]) if programs and p.size <= programs.rows else None
    if sums is None or type(sums[-1]) is not int:
        return None
    with np.errstate(under="ignore"):
        return np.asarray(sums[0] / sums[1] if mean else sums[0])


def quick_outputs(plan: Plan, y: Any, p: Any, w: Any, count: int, derivatives: bool, omit: bool) -> list[Array] | None:
    """New arrays, for an element loss of one block."""
    arrays = [y, p] if w is None else [y, p, w]
    if not (programs := _programs_for(plan, arrays, "outputs", count, derivatives)) or p.size > programs.rows:
        return None
    outputs = [np.empty(p.shape, programs.task.sources[-1].dtype) for _ in range(count)]
    missing = Runner(programs).run(arrays + outputs)
    return None if missing is None or (missing and not omit) else outputs


def _programs_for(
    plan: Plan, arrays: list[Any], sink: Sink, outputs: int = 0, derivatives: bool = False
) -> Programs | None:
    forms: list[Any] = []
    for x in arrays:
        if type(x) is not np.ndarray or not ((contiguous := x.flags.c_contiguous) or x.ndim == 1):
            return None
        forms += x.dtype, contiguous
    y, p = arrays[0], arrays[1]
    shape, width = (p.shape[:-1], sum(p.shape[-1:])) if plan.kernels[0].by_row else (p.shape, 0)
    if not (shape and p.size and y.shape in (shape, p.shape) and (len(arrays) == 2 or arrays[2].shape == shape)):
        return None
    if sink == "total":
        return _cached(plan, width, y.ndim < p.ndim, 1, p.size <= SMALL, sink, 0, False, *forms)
    return None if width else _cached(plan, 0, False, p.ndim, True, sink, outputs, derivatives, *forms)


@functools.lru_cache(maxsize=256)
def _cached(
    plan: Plan,
    width: int,
    indexed: bool,
    ndim: int,
    small: bool,
    sink: Sink,
    outputs: int,
    derivatives: bool,
    *forms: Any,
) -> Programs | None:
    """`forms` has each array's dtype, and then whether it is contiguous."""
    dtypes = forms[::2]
    if not plan.unlabelled or plan.definition.centred or any(dtype.char not in NUMBERS for dtype in dtypes):
        return None
    if width and ("indices" if indexed else "rows") not in plan.definition.truth:
        return None
    narrow, result = precision(plan, dtypes[0], dtypes[1], indexed)
    widths = 0 if indexed else width, width, 0
    sources = [(dtype, widths[at], not forms[2 * at + 1], False) for at, dtype in enumerate(dtypes)]
    sources += [(np.dtype(result), 0, False, False)] * outputs
    features = tuple(map(Feature, [plan.derivatives] if derivatives and plan.derivatives else plan.kernels))
    return programs_of(features, tuple(sources), len(dtypes) > 2, outputs, ndim, narrow, small, sink)
