"""Results with one value for each element: unreduced losses and derivatives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastloss.backends.interface import Backend
from fastloss.engine.faults import raise_missing, run
from fastloss.inputs.columns import Array, Index, view
from fastloss.inputs.jobs import Job


def check_out(out: Any, shape: tuple[int, ...]) -> None:
    if not isinstance(out, np.ndarray) or out.dtype.kind != "f":
        raise TypeError(f"out must be a NumPy array of floats, not {getattr(out, 'dtype', type(out).__name__)}")
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, not {out.shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")


def write(job: Job, shape: tuple[int, ...], nan_policy: str, outs: Sequence[Array | None]) -> list[Array]:
    """The outputs of the job's one feature, in `outs` where these are given."""
    order, targets, copies = job.memory_order(), [], []
    for out in outs:
        if out is not None:
            check_out(out, shape)
        if out is not None and _is_separate(out, job):
            targets.append(np.asarray(out))
        else:
            targets.append(_allocate(job, shape, order))
            if out is not None:
                copies.append((out, targets[-1]))
        if targets[-1].itemsize == 8:  # a float64 array gets float64's digits
            job.narrow = False
    if len(outs) == 2 and outs[0] is not None and outs[1] is not None and np.shares_memory(outs[0], outs[1]):
        raise ValueError("the two arrays in out must not overlap")

    def work(backend: Backend, index: Index) -> int:
        return backend.write(job.read(index), [view(target, index) for target in targets], order)

    for index, omitted in run(job, nan_policy, work):
        if omitted and nan_policy == "raise":
            raise_missing(job)
        if job.masks:
            for target in targets:
                view(target, index)[job.masked(index)] = np.nan
    for out, target in copies:
        out[...] = target
    return [targets[at] if out is None else out for at, out in enumerate(outs)]


def _is_separate(out: Array, job: Job) -> bool:
    """Whether `out` can be written while the inputs are being read."""
    if not (out.dtype.isnative and out.dtype.char in "fd" and out.flags.aligned):
        return False
    return not any(np.may_share_memory(out, memory) for column in job.all_columns for memory in column.memory)


def _allocate(job: Job, shape: tuple[int, ...], order: Sequence[int]) -> Array:
    """In the memory order of the inputs, as NumPy would."""
    if len(order) < 2:
        return np.empty(shape, job.dtype)
    order = [*order, *range(len(order), len(shape))]
    return np.empty([shape[axis] for axis in order], job.dtype).transpose(
        sorted(range(len(order)), key=order.__getitem__)
    )
