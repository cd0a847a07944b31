"""All that an evaluator has seen: its groups, and a table of moments for each panel."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastloss.backends import moments
from fastloss.backends.moments_keys import Ids
from fastloss.backends.moments_table import PIVOT, Table, agree_on_pivots
from fastloss.evaluation import batches, labels, scales
from fastloss.evaluation.grouping.containers import KeyColumn
from fastloss.evaluation.grouping.groups import Groups, StoredGroups
from fastloss.evaluation.scheme import Scheme
from fastloss.inputs.jobs import Job, Piece


class State:
    """Record i of each table is group i's; spare records at the end are empty. Without keys there is one record.
    After the panels' own tables come any copies that `scales` calls for.

    Each change is worked out beside the tables and put in place last, so one that fails leaves no trace.
    """

    def __init__(self, scheme: Scheme, keys: tuple[str, ...]) -> None:
        self.scheme, self.keys = scheme, keys
        self.layouts = [panel.layout for panel in scheme.panels]
        self.groups = Groups(keys) if keys else None
        self.tables = [np.zeros((0 if keys else 1, layout.width)) for layout in self.layouts]
        self.other_labels: labels.OtherLabels = {}

    @property
    def size(self) -> int:
        return 1 if self.groups is None else len(self.groups)

    @property
    def scalings(self) -> int:
        return len(self.tables) // len(self.layouts)

    def snapshot(self) -> tuple[StoredGroups, list[Table], labels.OtherLabels]:
        """A copy of the groups, of their records and of the labels."""
        groups = {} if self.groups is None else self.groups.store()
        return groups, [table[: self.size].copy() for table in self.tables], self.other_labels

    def add_rows(self, jobs: Sequence[Job], keys: Mapping[str, KeyColumn], nan_policy: str) -> None:
        rows = jobs[0].shape[0]
        with self._transaction():
            if self.groups is None or self.size <= 2 * rows:
                ids, before, grouping = None, self.tables, self._among_all(keys, rows)
            else:
                ids, grouping = self._among_few(self.groups, keys, rows)
                before = self._records(ids)
            tables = self._joined(self._measure(jobs, nan_policy, grouping, before), before)
            other_labels = labels.joined(self.other_labels, labels.met_in(jobs))
        self._put(ids, tables, other_labels)

    def add_pieces(self, pieces: Sequence[Piece], nan_policy: str) -> bool:
        """Add a piece to each panel's one record. Where that is declined, `add_rows` finds the result or the error."""
        if len(self.tables) > len(pieces):
            return False
        tables = []
        for panel, piece, before in zip(self.scheme.panels, pieces, self.tables, strict=True):
            if (table := batches.measure_piece(panel, piece, nan_policy, before)) is None:
                return False
            moments.sink().merge(panel.layout, table, before)
            tables.append(table)
        self.tables = tables
        return True

    def add_records(self, groups: StoredGroups, tables: Sequence[Table], other_labels: labels.OtherLabels) -> None:
        """Merge a snapshot, which is used up."""
        other_labels = labels.joined(self.other_labels, other_labels.items())
        with self._transaction():
            ids = np.zeros(1, np.int32) if self.groups is None else self.groups.number_stored(groups)
            tables = self._joined(tables, self._records(ids))
        self._put(ids, tables, other_labels)

    def _measure(
        self, jobs: Sequence[Job], nan_policy: str, grouping: batches.Grouping | None, before: Sequence[Table]
    ) -> list[Table]:
        panels = self.scheme.panels
        tables = batches.measure(self.layouts, jobs, nan_policy, grouping, before[: len(jobs)])
        # Beside extreme data, even an ordinary batch may be too far from a pivot for its table to be copied.
        count = self.scalings if self.scalings == scales.ALL_SCALED else max(map(scales.needed, panels, jobs, tables))
        if count > scales.UNSCALED:
            scaled = scales.scaled_jobs(panels, jobs, count)
            before = scales.extended(panels, before, count)[len(jobs) : count * len(jobs)]
            with np.errstate(all="ignore"):
                tables += batches.measure(self.layouts * (count - 1), scaled, nan_policy, grouping, before)
        return tables

    def _transaction(self) -> Any:
        return contextlib.nullcontext() if self.groups is None else self.groups.transaction()

    def _among_all(self, keys: Mapping[str, KeyColumn], rows: int) -> batches.Grouping | None:
        """The batch gets a record for every group."""
        if (groups := self.groups) is None:
            return None
        buffer = np.empty(min(rows, batches.slab_rows()), np.int32)

        def grouping(start: int, stop: int) -> tuple[Ids, int]:
            groups.number_rows(keys, start, buffer[: stop - start])
            return buffer[: stop - start], len(groups)

        return grouping

    @staticmethod
    def _among_few(groups: Groups, keys: Mapping[str, KeyColumn], rows: int) -> tuple[Ids, batches.Grouping]:
        """The batch gets records for its own groups only, so its cost does not grow with the state."""
        ids, places, present = np.empty(rows, np.int32), np.empty(rows, np.int32), moments.sink().KeyIndex()
        groups.number_rows(keys, 0, ids)
        present.add(ids, places)
        return np.frombuffer(present.export(0)[0], np.int32), lambda start, stop: (places[start:stop], len(present))

    def _records(self, ids: Ids) -> list[Table]:
        for at, table in enumerate(self.tables):
            if len(table) < self.size:
                grown = np.zeros((max(self.size, len(table) + len(table) // 2), table.shape[1]))
                grown[: len(table)] = table
                self.tables[at] = grown
        return [table.take(ids, axis=0) for table in self.tables]

    def _joined(self, tables: Sequence[Table], before: Sequence[Table]) -> list[Table]:
        """`tables`, with the earlier records added to them."""
        count = max(len(tables), len(before)) // len(self.layouts)
        tables, before = (scales.extended(self.scheme.panels, own, count) for own in (tables, before))
        for layout, table, earlier in zip(self.layouts * count, tables, before, strict=True):
            shared = min(len(table), len(earlier))
            table, earlier = table[:shared], earlier[:shared]
            if layout.centred and not np.array_equal(table[:, PIVOT], earlier[:, PIVOT]):
                earlier = earlier.copy()
                agree_on_pivots(layout, table, earlier)
            moments.sink().merge(layout, table, earlier)
        return tables

    def _put(self, ids: Ids | None, tables: list[Table], other_labels: labels.OtherLabels) -> None:
        self.other_labels = other_labels
        if ids is None:
            self.tables = tables
        else:
            self.tables = scales.extended(self.scheme.panels, self.tables, len(tables) // len(self.layouts))
            for table, records in zip(self.tables, tables, strict=True):
                table[ids] = records[: len(ids)]
