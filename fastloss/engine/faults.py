"""Backends only notice that a value is bad. Here it is found and put into words, the same way for all of them."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from fastloss.backends.interface import Backend, Declined
from fastloss.backends.numpy.terms import domains_of, outside
from fastloss.backends.selection import NUMPY, current
from fastloss.catalogue.domains import NON_NEGATIVE, Domain
from fastloss.errors import DataError
from fastloss.inputs.columns import CONVERTED, Block, Column, Index
from fastloss.inputs.jobs import Job, Piece

T = TypeVar("T")

NAN_POLICIES = ("raise", "omit", "propagate")
_MISSING = 'is missing (NaN or null); pass nan_policy="omit" to leave such values out'


def check_nan_policy(nan_policy: str) -> None:
    if nan_policy not in NAN_POLICIES:
        raise ValueError(f'nan_policy must be "raise", "omit" or "propagate", not {nan_policy!r}')


def run(
    job: Job, nan_policy: str, work: Callable[[Backend, Index], T], box: Index | None = None
) -> Iterator[tuple[Index, T]]:
    """Do `work` on each piece of a box. Coming back to Python between pieces is what lets Ctrl-C through."""
    backend, examined = current(), False
    for index in job.indices(backend.limit, box):
        try:
            yield index, work(backend, index)
            continue
        except Declined:
            pass
        if not examined:
            raise_first_fault(job, nan_policy)
            examined = True
        try:
            yield from ((part, work(NUMPY, part)) for part in job.indices(NUMPY.limit, index))
        except Declined:
            raise ValueError("the input changed while it was being read") from None


def raise_missing(job: Job) -> None:
    """For nan_policy="raise", once a backend has counted a missing value."""
    raise_first_fault(job, "raise")
    raise ValueError("the input changed while it was being read")


def raise_first_fault(job: Job, nan_policy: str) -> None:
    """Raise for the first bad value in C order, if there is one."""
    for index in job.indices(CONVERTED, order=range(len(job.shape))):
        with np.errstate(all="ignore"):
            if errors := list(_faults(job, index, nan_policy == "raise")):
                raise min(errors, key=lambda error: error.position or ())


def _faults(job: Job, index: Index, refuse_missing: bool) -> Iterator[DataError]:
    """Each argument's first fault in a piece."""
    piece = job.read(index)
    live = np.True_ if piece.weights is None else piece.weights.floats() != 0
    for argument, model, column, block, domain in _arguments(job, piece):
        values = block.floats()
        faulty = outside(values, domain, len(index))
        if refuse_missing:
            faulty = faulty | np.isnan(values).any(axis=tuple(range(len(index), values.ndim)))
        if not np.any(faulty & live):
            continue
        local = np.unravel_index(np.argmax(faulty & live), piece.shape)
        position = tuple(int(at) + part.start for at, part in zip(local, index, strict=True))
        culprits = domain.excludes(values[local]) | (refuse_missing & np.isnan(values[local]))
        if not culprits.any():
            problem = f"sums to {values[local].sum():.6g}, but a row of probabilities must sum to 1, within 0.05"
            yield DataError(argument, problem + "".join(domain.text.partition(";")[1:]), position, model)
            continue
        within = (int(culprits.argmax()),) if values.ndim > len(index) else ()
        if np.isnan(values[local + within]):
            problem = _MISSING
        elif column.complaint:
            problem = column.complaint(tuple(slice(at, at + 1) for at in position))
        else:
            problem = f"is {block.numbers()[local + within]!s}, but must be {domain.text}"
        yield DataError(argument, problem, position + within, model)


def _arguments(job: Job, piece: Piece) -> Iterator[tuple[str, str | None, Column, Block, Domain]]:
    for feature in job.features:
        truth, prediction = domains_of(piece, feature)
        yield "y_true", None, job.columns[feature.truth], piece.blocks[feature.truth], truth
        yield "y_pred", feature.model, job.columns[feature.prediction], piece.blocks[feature.prediction], prediction
    if job.weights is not None and piece.weights is not None:
        yield "sample_weight", None, job.weights, piece.weights, NON_NEGATIVE


def nothing_to_average(job: Job, omitted: Any) -> ValueError:
    if 0 in job.shape:
        cause = "the input is empty"
    elif omitted:
        cause = "all values" + " with a weight" * (job.weights is not None) + " are missing, and were omitted"
    else:
        cause = "all values are masked, and were omitted" if job.masks else "all weights are zero, or all rows ignored"
    return ValueError(f"nothing to average: {cause}")
