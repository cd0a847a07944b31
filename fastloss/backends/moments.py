"""What an evaluator asks of a backend. `moments_numpy` and each compiled module have these functions."""

from typing import Any, Protocol

from fastloss.backends import moments_numpy
from fastloss.backends.moments_keys import Ids, KeyIndex, Keys
from fastloss.backends.moments_table import Layout, Table
from fastloss.backends.selection import current
from fastloss.backends.threads import get_num_threads
from fastloss.inputs.columns import Array
from fastloss.inputs.jobs import Piece


class Sink(Protocol):
    """`groups` gives each row's record, or is None for record 0.

    `stripes` has the shape (stripes, copies, records, width). A row may be added to any of these tables.
    """

    def add_piece(
        self, layout: Layout, piece: Piece, omit: bool, groups: Ids | None, stripes: Table, threads: int
    ) -> int:
        """Add the rows of a 1-D piece, and return how many it omitted. Without `omit`, a missing value is NaN."""

    def add_values(
        self, layout: Layout, values: Array, weights: Array | None, groups: Ids | None, stripes: Table, threads: int
    ) -> None:
        """Add rows whose sources are already computed: `values` has a line for each."""

    def merge_tables(self, layout: Layout, table: Table, others: Table, threads: int) -> None:
        """Add a stack of tables to `table`, in order."""


def sink() -> Any:
    return getattr(current(), "module", moments_numpy)


def is_compiled() -> bool:
    return sink() is not moments_numpy


def new_index() -> KeyIndex:
    index: KeyIndex = sink().KeyIndex()
    return index


def add_keys(index: KeyIndex, keys: Keys, out: Ids) -> None:
    index.add(keys, out, get_num_threads())


def translate(table: Ids, codes: Array, out: Ids) -> int:
    status: int = sink().translate(table, codes, out, get_num_threads())
    return status


def merge(layout: Layout, table: Table, other: Table) -> None:
    sink().merge_tables(layout, table, other[None], get_num_threads() if len(other) > 1 else 1)
