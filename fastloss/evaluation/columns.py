"""The columns of a report."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ESTIMATE = ("value", "stderr", "ci_low", "ci_high")
TALLY = ("count", "weight", "omitted")
DIFFERENCE = ("diff", "diff_stderr", "diff_ci_low", "diff_ci_high")
RESERVED = ("model", "loss", *ESTIMATE, *TALLY, *DIFFERENCE)


class Column(NamedTuple):
    """Values, and which of them are null. NaN is a value: it is not null."""

    values: NDArray[Any]
    null: NDArray[np.bool_]

    @classmethod
    def full(cls, values: NDArray[Any]) -> "Column":
        """A column without nulls."""
        return cls(values, np.zeros(len(values), dtype=bool))

    def take(self, rows: NDArray[Any] | slice) -> "Column":
        return Column(self.values[rows], self.null[rows])

    def to_list(self) -> list[Any]:
        """Plain Python values, with None for null."""
        # datetime has no nanoseconds, and NumPy would give bare integers in its place.
        exact = self.values.dtype == np.dtype("datetime64[ns]")
        items: list[Any] = list(self.values) if exact else self.values.tolist()
        for row in np.flatnonzero(self.null).tolist():
            items[row] = None
        return items


def key_headings(names: tuple[str, ...]) -> list[str]:
    """The report's heading for each key: its name, behind `by_` where that is taken."""
    headings: list[str] = []
    for name in names:
        heading = name
        while heading in RESERVED or heading in headings or (heading != name and heading in names):
            heading = f"by_{heading}"
        headings.append(heading)
    return headings
