"""Measures one update's rows into tables of their own, so that a failure leaves the evaluator untouched."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fastloss.backends import moments
from fastloss.backends.interface import Declined
from fastloss.backends.moments_keys import Ids
from fastloss.backends.moments_numpy import count_omitted
from fastloss.backends.moments_table import PIVOT, WEIGHT, Layout, Table, read_sum, share
from fastloss.backends.selection import current, use_backend
from fastloss.engine.faults import raise_first_fault, raise_missing
from fastloss.evaluation import scales
from fastloss.evaluation.scheme import Panel
from fastloss.inputs.columns import Array, Index
from fastloss.inputs.jobs import Job, Piece

POOLED = 1 << 15  # Rows whose elements are pooled at a time.
STRIPE_WORK = 1 << 12  # The fewest elements that may repay a thread.
STRIPE_BYTES = 1 << 24  # All the stripes should fit in cache.
MOST_STRIPES = 64

# From a range of rows to the record of each, and the number of records so far.
Grouping = Callable[[int, int], tuple[Ids, int]]


def slab_rows() -> int:
    """The rows whose groups are found at a time. NumPy needs several times the memory for each."""
    return 1 << 19 if moments.is_compiled() else 1 << 17


def measure(
    layouts: Sequence[Layout], jobs: Sequence[Job], nan_policy: str, grouping: Grouping | None, before: Sequence[Table]
) -> list[Table]:
    """A table for each job, perhaps with spare records. `before` has the same groups' earlier records, for pivots."""

    def attempt() -> list[Table]:
        pivots = [table[:, PIVOT] for table in before]
        tables = _measure(layouts, jobs, nan_policy, grouping, pivots)
        better = [_better_pivots(layout, table) for layout, table in zip(layouts, tables, strict=True)]
        if all(own is None for own in better):
            return tables
        pivots = [old if new is None else new for old, new in zip(pivots, better, strict=True)]
        return _measure(layouts, jobs, nan_policy, grouping, pivots)

    try:
        return attempt()
    except Declined:
        pass
    for job in jobs:
        raise_first_fault(job, nan_policy)
    try:
        with use_backend("numpy"):
            return attempt()
    except Declined:
        raise ValueError("the input changed while it was being read") from None


def measure_piece(panel: Panel, piece: Piece, nan_policy: str, before: Table) -> Table | None:
    """What `measure` gives for one piece without groups, or None if anything about it needs care."""
    layout = panel.layout
    stripes = _new_stripes(layout, piece.blocks[-1].values.size, 1, before[:, PIVOT])
    adder = moments.sink().Adder(layout, stripes, piece.shape[0])
    try:
        if adder.add_piece(piece, nan_policy != "propagate", None) and nan_policy == "raise":
            return None
    except Declined:
        return None
    table = adder.total()
    (record,) = table.tolist()  # Most records are plainly good, and Python's floats tell that sooner than arrays do.
    if not scales.is_ordinary(panel, record):
        return None
    if layout.centred:
        offset, square = record[layout.total(layout.deviation)], record[layout.total(layout.deviation + 1)]
        if not offset * offset < 0.5 * square * record[WEIGHT] < math.inf and _better_pivots(layout, table) is not None:
            return None
    return table


def _better_pivots(layout: Layout, table: Table) -> Array | None:
    """The mean truths, if a pivot is so far from its own that the variance about it would cancel."""
    if not layout.centred:
        return None
    with np.errstate(all="ignore"):
        offset, square = (
            share(read_sum(table, layout.total(layout.deviation + at)), table[:, WEIGHT]) for at in (0, 1)
        )
        far = (offset * offset > 0.75 * square) | np.isinf(square)
        return table[:, PIVOT] + np.nan_to_num(offset, posinf=0, neginf=0) if far.any() else None


def _measure(
    layouts: Sequence[Layout], jobs: Sequence[Job], nan_policy: str, grouping: Grouping | None, pivots: Sequence[Array]
) -> list[Table]:
    rows = jobs[0].shape[0]
    tallies = [_Tally(layout, job, nan_policy, own) for layout, job, own in zip(layouts, jobs, pivots, strict=True)]
    step = slab_rows() if grouping else rows
    for start in range(0, rows, step):
        stop = min(rows, start + step)
        groups, records = grouping(start, stop) if grouping else (None, 1)
        for tally in tallies:
            tally.reserve(records, rows - start, more_to_come=stop < rows)
            tally.add(start, stop, groups)
    return [tally.table() for tally in tallies]


class _Tally:
    """One job's sums so far."""

    def __init__(self, layout: Layout, job: Job, nan_policy: str, pivots: Array) -> None:
        self._layout, self._job, self._nan_policy, self._pivots = layout, job, nan_policy, pivots
        self._records = 0

    def reserve(self, records: int, rows: int, more_to_come: bool) -> None:
        """Make room for so many records, before the first of the `rows` that are left is added."""
        if records <= self._records:
            return
        if more_to_come:
            records += records // 2 if self._records else records // 16
        stripes = _new_stripes(self._layout, rows * self._job.width, records, self._pivots)
        if self._records:
            stripes[0, : self._records] = self.table()
        self._records, self._first_stripe = records, stripes[0]
        self._adder: moments.Adder = moments.sink().Adder(self._layout, stripes, rows)

    def table(self) -> Table:
        return self._adder.total()

    def add(self, start: int, stop: int, groups: Ids | None) -> None:
        job = self._job

        def groups_of(rows: slice) -> Ids | None:
            return None if groups is None else groups[rows.start - start : rows.stop - start]

        if len(job.shape) == 1:
            for index in job.indices(current().limit, (slice(start, stop),)):
                self._add_plain(index, groups_of(index[0]))
        else:
            for first in range(start, stop, POOLED):
                rows = slice(first, min(stop, first + POOLED))
                self._add_pooled((rows, *job.whole[1:]), groups_of(rows))

    def _add_plain(self, index: Index, groups: Ids | None) -> None:
        job, omit = self._job, self._nan_policy != "propagate"
        omitted = self._adder.add_piece(job.read(index), omit, groups)
        if omitted and self._nan_policy == "raise":
            raise_missing(job)
        if (masked := job.masked(index)) is not None:
            count_omitted(self._first_stripe, groups, np.flatnonzero(masked))

    def _add_pooled(self, box: Index, groups: Ids | None) -> None:
        """A row's value is the weighted mean of its elements, and its weight is their total weight."""
        job = self._job
        sums = _row_sums(job, box)
        values, weights, absent = sums[:-2], sums[-2], sums[-1] > 0
        if absent.any() and self._nan_policy == "raise":
            raise_missing(job)
        if absent.any() and self._nan_policy == "propagate":  # A missing value spoils its own model alone.
            alone = np.array([_row_sums(replace(job, features=[feature]), box) for feature in job.features])
            values = np.where(alone[:, -1] > 0, np.nan, alone[:, 0])
            weights = np.where(alone[:, -1].all(axis=0), np.nan, alone[:, -2].max(axis=0))
        for mask in job.masks:
            absent |= mask[box[0]].any(axis=tuple(range(1, mask.ndim)))
        count_omitted(self._first_stripe, groups, np.flatnonzero(absent & (weights == 0)))
        with np.errstate(all="ignore"):
            self._adder.add_values(np.where(weights, values / weights, 0), weights, groups)


def _new_stripes(layout: Layout, work: int, records: int, pivots: Array) -> Table:
    """Empty tables for `work` elements.

    Threads add to separate stripes, whose number depends on the data alone, and which are merged in order: so the
    thread count changes no bit.
    """
    fitting = max(2, STRIPE_BYTES // (8 * records * layout.width))
    count = min(MOST_STRIPES, fitting, work // max(STRIPE_WORK, 4 * records)) if moments.is_compiled() else 1
    stripes = np.zeros((1 << (count >> 1).bit_length(), records, layout.width))
    if layout.centred:
        stripes[:, : len(pivots), PIVOT] = pivots[:records]
    return stripes


def _row_sums(job: Job, box: Index) -> Array:
    """For each row: the weighted sum of each feature, the weight, and the number of missing elements."""
    backend, order, start = current(), job.memory_order(), box[0].start
    sums = np.zeros((len(job.features) + 2, box[0].stop - start))
    for index in job.indices(backend.limit, box):
        sums[:, index[0].start - start : index[0].stop - start] += backend.sums(
            job.read(index), range(1, len(box)), order
        )
    return sums
