"""The short way for an update without keys, whose own work may take less time than pairing its arguments does."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastloss.backends.selection import current
from fastloss.inputs.columns import Block
from fastloss.inputs.jobs import Feature, Piece


class Reading(NamedTuple):
    """A job without its data. `places` says which of the arguments its columns are."""

    places: list[int]
    features: Sequence[Feature]
    narrow: bool


class Repeat(NamedTuple):
    """How an earlier update was paired. NumPy arrays of the same dtypes and row shapes pair the same way."""

    models: list[str] | None  # None for a bare array.
    weighted: bool
    forms: list[tuple[np.dtype[Any], tuple[int, ...]]]  # Of the truth, each prediction, and any weights.
    readings: list[Reading]

    def pieces(self, y_true: Any, y_pred: Any, sample_weight: Any) -> list[Piece] | None:
        """A piece for each panel, or None if the arguments have another form."""
        models = list(y_pred) if type(y_pred) is dict else None
        if models != self.models or (sample_weight is not None) != self.weighted or type(y_true) is not np.ndarray:
            return None
        arrays = (y_true, *y_pred.values(), sample_weight) if models else (y_true, y_pred, sample_weight)
        shape, limit, blocks = y_true.shape[:1], current().limit, []
        for array, (dtype, row) in zip(arrays, self.forms, strict=False):
            alike = type(array) is np.ndarray and array.dtype == dtype and array.shape == shape + row
            if not (alike and shape and 0 < array.size <= limit):
                return None
            blocks.append(Block(array))
        weights = blocks[-1] if self.weighted else None
        return [
            Piece(shape, [blocks[place] for place in places], weights, features, narrow)
            for places, features, narrow in self.readings
        ]
