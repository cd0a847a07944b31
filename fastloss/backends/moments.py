"""What an evaluator asks of a backend. `moments_numpy` and each compiled module have these functions."""

from collections.abc import Callable
from typing import Protocol, cast

from fastloss.backends import moments_numpy
from fastloss.backends.moments_keys import Ids, KeyIndex
from fastloss.backends.moments_table import Layout, Table
from fastloss.backends.selection import current
from fastloss.inputs.columns import Array
from fastloss.inputs.jobs import Piece


class Adder(Protocol):
    """Adds rows to a stack of tables, of the shape (stripes, records, width). A row may go to any of the stripes.

    `groups` gives each row's record, or is None for record 0.
    """

    def add_piece(self, piece: Piece, omit: bool, groups: Ids | None) -> int:
        """Add the rows of a 1-D piece, and return how many it omitted. Without `omit`, a missing value is NaN."""

    def add_values(self, values: Array, weights: Array, groups: Ids | None) -> None:
        """Add rows whose sources are already computed: `values` has a line for each, with 0 where the weight is 0."""

    def total(self) -> Table:
        """All that the stripes held and that has been added, as one table."""


class Sink(Protocol):
    """Every array is C-contiguous, but for those of a piece."""

    Adder: Callable[[Layout, Table, int], Adder]  # From the stripes, and the number of rows to expect.
    KeyIndex: Callable[[], KeyIndex]

    def translate(self, table: Ids, codes: Array, out: Ids) -> int:
        """See `moments_keys.translate`."""

    def merge(self, layout: Layout, table: Table, other: Table) -> None:
        """See `moments_table.merge`."""


def sink() -> Sink:
    return cast("Sink", getattr(current(), "module", moments_numpy))


def is_compiled() -> bool:
    return hasattr(current(), "module")
