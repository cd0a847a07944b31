"""The NumPy backend's way to the mean or sum of plain arrays, which spares a small call the cost of a job."""

import functools
import math
from typing import Any

import numpy as np

from fastloss.backends.numpy_blocks import Programs, Runner, programs_of
from fastloss.backends.numpy_tasks import SMALL
from fastloss.catalogue.definitions import Plan
from fastloss.inputs.columns import NUMBERS
from fastloss.inputs.jobs import Feature
from fastloss.inputs.pairing import precision


def quick_total(plan: Plan, y: Any, p: Any, w: Any, mean: bool, omit: bool) -> float | None:
    """None unless the arrays are alike and every value is allowed and in range."""
    arrays = [y, p] if w is None else [y, p, w]
    forms: list[Any] = []
    for x in arrays:
        if type(x) is not np.ndarray or not ((contiguous := x.flags.c_contiguous) or x.ndim == 1):
            return None
        forms += x.dtype, contiguous
    shape, width = (p.shape[:-1], sum(p.shape[-1:])) if plan.kernels[0].by_row else (p.shape, 0)
    if not (shape and p.size and y.shape in (shape, p.shape) and (w is None or w.shape == shape)):
        return None
    if width or len(shape) > 1:
        arrays = [x.reshape(-1, *x.shape[len(shape) :]).T for x in arrays]
    if (programs := _programs(plan, width, y.ndim < p.ndim, p.size <= SMALL, *forms)) is None:
        return None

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
    if not 1e-280 < totals[0] / weight < math.inf:  # a score may be in range while its squares are not
        return None
    with np.errstate(all="ignore"):
        return float(plan.definition.finish(*(np.float64(total) / weight for total in totals)))


@functools.lru_cache(maxsize=256)
def _programs(plan: Plan, width: int, indexed: bool, small: bool, *forms: Any) -> Programs | None:
    """`forms` has each array's dtype, and then whether it is contiguous."""
    dtypes = forms[::2]
    if not plan.unlabelled or plan.definition.centred or any(dtype.char not in NUMBERS for dtype in dtypes):
        return None
    if width and ("indices" if indexed else "rows") not in plan.definition.truth:
        return None
    widths = 0 if indexed else width, width, 0
    sources = tuple((dtype, widths[at], not forms[2 * at + 1], False) for at, dtype in enumerate(dtypes))
    narrow, _ = precision(plan, dtypes[0], dtypes[1], indexed)
    return programs_of(tuple(map(Feature, plan.kernels)), sources, len(dtypes) > 2, 0, 1, narrow, small, "total")
