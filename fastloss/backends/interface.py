"""What the engine asks of a backend."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from fastloss.catalogue.definitions import Plan
from fastloss.inputs.columns import Array
from fastloss.inputs.jobs import Piece

LEAST_SQUARE = 1e-280  # a mean of squares below this may have lost digits to underflow


class Declined(Exception):  # noqa: N818
    """The piece holds a bad value, or one that only the NumPy backend can treat. The engine finds out which."""


class Backend(Protocol):
    """Missing values are left out and counted; what that means is for the engine to decide."""

    name: str
    limit: int  # the most elements in one piece

    def remembering(self, function: Callable[..., Plan], /) -> Callable[..., Plan]:
        """The same function. It may keep the last result for each first argument, for when all are the same."""

    def quick_reduce(self, plan: Plan, y: Any, p: Any, w: Any, axis: Any, mean: bool, nan_policy: str, /) -> Any:
        """A call's result straight from its arguments, or None unless all is plain and well."""

    def quick_write(
        self, plan: Plan, y: Any, p: Any, w: Any, outs: Sequence[Any], derivatives: bool, keep_missing: bool, /
    ) -> list[Array] | None:
        """Likewise for the unreduced loss or its derivatives, one for each of `outs`: an array to fill, or None."""

    def sums(self, piece: Piece, axes: Sequence[int], order: Sequence[int]) -> Array:
        """Over `axes`: the weighted sum of each feature, the weight and the count omitted, stacked on a new axis.

        `order` lists all axes from the slowest in memory to the fastest.
        """

    def write(self, piece: Piece, outputs: Sequence[Array], order: Sequence[int]) -> int:
        """Store the weighted outputs of the piece's one feature, NaN where missing; return how many are missing."""
