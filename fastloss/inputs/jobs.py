"""A job is all that a backend needs: columns of matching shapes, their weights, and the terms to compute."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastloss.catalogue.kernels import Kernel
from fastloss.inputs.columns import Array, Block, Column, Index, extent, view


class Feature(NamedTuple):
    """A kernel, and the two of the job's columns that it reads. `model` names the prediction in errors."""

    kernel: Kernel
    truth: int = 0
    prediction: int = 1
    model: str | None = None


class Piece(NamedTuple):
    """A job's data at one index. A row loss's blocks have one axis more than `shape`, except class indices."""

    shape: tuple[int, ...]
    blocks: list[Block]
    weights: Block | None
    features: Sequence[Feature]
    narrow: bool


@dataclass(slots=True)
class Job:
    """`shape` is that of the loss array and `dtype` that of its elements. `narrow` allows float32 arithmetic.

    The weights already include class weights, and are zero for what is ignored or masked.
    """

    shape: tuple[int, ...]
    columns: list[Column]
    weights: Column | None
    features: list[Feature]
    narrow: bool
    dtype: type[np.floating]
    masks: Sequence[Array] = ()

    @property
    def whole(self) -> Index:
        return tuple(map(slice, itertools.repeat(0), self.shape))

    @property
    def width(self) -> int:
        """Elements of a prediction for each element of the loss array."""
        return max(map(self._width_of, self.columns))

    def _width_of(self, column: Column) -> int:
        return math.prod(column.shape[len(self.shape) :])

    def read(self, index: Index) -> Piece:
        weights = None if self.weights is None else self.weights.read(index)
        return Piece(
            extent(index), [column.read(index) for column in self.columns], weights, self.features, self.narrow
        )

    def masked(self, index: Index) -> Array | None:
        """Which elements a `numpy.ma` mask leaves out."""
        return masked(self.masks, index) if self.masks else None

    @property
    def all_columns(self) -> list[Column]:
        return self.columns if self.weights is None else [*self.columns, self.weights]

    def memory_order(self) -> list[int]:
        """The axes, from the slowest in memory to the fastest."""
        axes = list(range(len(self.shape)))
        if len(axes) > 1:
            for column in reversed(self.columns):
                if column.array is not None and all(strides := column.array.strides):
                    return axes if column.array.flags.c_contiguous else sorted(axes, key=lambda at: -abs(strides[at]))
        return axes

    def indices(self, limit: int, box: Index | None = None, order: Sequence[int] | None = None) -> Iterable[Index]:
        """Cover a box, or all, with pieces of at most `limit` elements that each column can read cheaply."""
        box = self.whole if box is None else box
        for column in self.all_columns:
            size = math.prod(column.shape)
            if column.breaks or not 0 < size <= limit or size > column.limit:
                return self._cut(limit, box, self.memory_order() if order is None else order)
        return (box,)

    def _cut(self, limit: int, box: Index, order: Sequence[int]) -> Iterator[Index]:
        columns = self.all_columns
        limit = min(min(limit, column.limit) // max(1, self._width_of(column)) for column in columns)
        boxes = [box]
        if breaks := {at for column in columns for at in column.breaks if box[0].start < at < box[0].stop}:
            edges = [box[0].start, *sorted(breaks), box[0].stop]
            boxes = [(slice(start, stop), *box[1:]) for start, stop in itertools.pairwise(edges)]
        for part in boxes:
            yield from split(part, order, limit)


def masked(masks: Sequence[Array], index: Index) -> Array | None:
    """The union of the masks at an index. One masked element masks its row."""
    parts = [np.asarray(view(mask, index).any(axis=tuple(range(len(index), mask.ndim)))) for mask in masks]
    return functools.reduce(np.logical_or, parts) if parts else None


def split(box: Index, axes: Sequence[int], limit: int) -> Iterator[Index]:
    """Cut a box along the given axes, first ones first, until these span at most `limit` elements."""
    lengths = extent(box)
    if 0 in lengths:
        return
    cuts: list[Sequence[slice]] = [[part] for part in box]
    for axis in reversed(axes):
        if lengths[axis] > limit:
            start, stop, step = box[axis].start, box[axis].stop, max(1, limit)
            cuts[axis] = [slice(at, min(at + step, stop)) for at in range(start, stop, step)]
        limit //= lengths[axis]
    yield from itertools.product(*cuts)
