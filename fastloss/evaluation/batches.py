"""Measures one update's rows into tables of their own, so that a failure leaves the evaluator untouched."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fastloss.backends import moments
from fastloss.backends.interface import Declined
from fastloss.backends.moments_keys import Ids
from fastloss.backends.moments_numpy import count_omitted
from fastloss.backends.moments_table import PIVOT, WEIGHT, Layout, Table, read_sum, share
from fastloss.backends.selection import current, use_backend
from fastloss.backends.threads import get_num_threads
from fastloss.engine.faults import raise_first_fault, raise_missing
from fastloss.inputs.columns import Array, Index
from fastloss.inputs.jobs import Job

SLAB = 1 << 20  # Rows whose groups are found at a time.
POOLED = 1 << 15  # Rows whose elements are pooled at a time.
STRIPE_ROWS = 1 << 14  # The fewest rows that repay a thread.
STRIPE_BYTES = 1 << 24  # All the stripes should fit in cache.
MOST_STRIPES = 64
COPIES, COPIED_BYTES = 8, 1 << 13  # Rows in few groups would queue for the same records, so small tables get copies.

# From a range of rows to the record of each (None if there are no groups), and the number of records so far.
Grouping = Callable[[int, int], tuple[Ids | None, int]]


def measure(
    layouts: Sequence[Layout], jobs: Sequence[Job], nan_policy: str, grouping: Grouping, before: Sequence[Table]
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
    layouts: Sequence[Layout], jobs: Sequence[Job], nan_policy: str, grouping: Grouping, pivots: Sequence[Array]
) -> list[Table]:
    rows = jobs[0].shape[0]
    tallies = [_Tally(layout, job, nan_policy, own) for layout, job, own in zip(layouts, jobs, pivots, strict=True)]
    for start in range(0, rows, SLAB):
        stop = min(rows, start + SLAB)
        groups, records = grouping(start, stop)
        for tally in tallies:
            tally.reserve(records, rows - start, more_to_come=stop < rows)
            tally.add(start, stop, groups)
    return [tally.table() for tally in tallies]


class _Tally:
    """One job's sums so far. Threads add to separate stripes, whose number depends on the data alone, and which are
    merged in order: so the thread count changes no bit."""

    def __init__(self, layout: Layout, job: Job, nan_policy: str, pivots: Array) -> None:
        self._layout, self._job, self._nan_policy, self._pivots = layout, job, nan_policy, pivots
        self._sink: moments.Sink = moments.sink()
        self._threads = get_num_threads()
        self._stripes = np.empty((1, 1, 0, layout.width))

    def reserve(self, records: int, rows: int, more_to_come: bool) -> None:
        if records <= self._stripes.shape[2]:
            return
        layout, so_far = self._layout, self.table()
        if more_to_come:
            records += records // 2 if len(so_far) else records // 16
        self._stripes = np.zeros(_stripes_for(rows * self._job.width, records, layout.width))
        if layout.centred:
            self._stripes[:, :, : min(records, len(self._pivots)), PIVOT] = self._pivots[:records]
        self._stripes[0, 0, : len(so_far)] = so_far

    def table(self) -> Table:
        stripes, copies, records, width = self._stripes.shape
        tables = self._stripes.reshape(stripes * copies, records, width)
        table: Table = tables[0]
        if len(tables) > 1:
            table = table.copy()  # A view would keep every stripe alive.
            self._sink.merge_tables(self._layout, table, tables[1:], self._threads)
        return table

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
        omitted = self._sink.add_piece(self._layout, job.read(index), omit, groups, self._stripes, self._threads)
        if omitted and self._nan_policy == "raise":
            raise_missing(job)
        if (masked := job.masked(index)) is not None:
            count_omitted(self._stripes[0, 0], groups, np.flatnonzero(masked))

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
        count_omitted(self._stripes[0, 0], groups, np.flatnonzero(absent & (weights == 0)))
        with np.errstate(all="ignore"):
            self._sink.add_values(self._layout, values / weights, weights, groups, self._stripes, self._threads)


def _stripes_for(work: int, records: int, width: int) -> tuple[int, int, int, int]:
    """The shape of the tables that `work` elements are added to."""
    size = 8 * records * width
    if not moments.is_compiled() or work < STRIPE_ROWS:
        return 1, 1, records, width
    copies = COPIES if records > 1 and size <= COPIED_BYTES else 1
    count = max(1, min(MOST_STRIPES, max(2, STRIPE_BYTES // size), work // STRIPE_ROWS, work // (4 * records)))
    # The spare record keeps two threads from writing to one cache line.
    return 1 << (count.bit_length() - 1), copies, records + (records == 1), width


def _row_sums(job: Job, box: Index) -> Array:
    """For each row: the weighted sum of each feature, the weight, and the number of missing elements."""
    backend, order, start = current(), job.memory_order(), box[0].start
    sums = np.zeros((len(job.features) + 2, box[0].stop - start))
    for index in job.indices(backend.limit, box):
        sums[:, index[0].start - start : index[0].stop - start] += backend.sums(
            job.read(index), range(1, len(box)), order
        )
    return sums
