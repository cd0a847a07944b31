"""The one form that every container takes."""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Index: TypeAlias = tuple[slice, ...]  # each slice has its start and stop; axes left out are taken whole

BFLOAT16 = np.dtype([("bfloat16", np.uint16)])  # NumPy has none, so its bits travel under this name
NUMBERS = "fde?" + np.typecodes["AllInteger"]  # the codes of the dtypes that every backend reads as they are
UNLIMITED = 1 << 62
CONVERTED = 1 << 17  # elements in a block that has to be made, so that it stays in cache


class Block(NamedTuple):
    """Part of a column. With `categories`, the values are positions in it."""

    values: Array
    missing: Array | None = None
    categories: Array | None = None

    def each(self, change: Callable[[Array], Array]) -> "Block":
        """Rearrange the elements."""
        return Block(change(self.values), None if self.missing is None else change(self.missing), self.categories)

    def decoded(self) -> "Block":
        if self.categories is None:
            return self
        categories = self.categories if len(self.categories) else np.zeros(1, self.categories.dtype)
        return Block(categories.take(self.values, mode="clip"), self.missing)

    def numbers(self) -> Array:
        """The values, as a dtype that NumPy can compute with."""
        if self.values.dtype != BFLOAT16:
            return self.values
        return np.asarray(self.values.view(np.uint16).astype(np.uint32) << 16).view(np.float32)

    def floats(self, dtype: type[np.floating] = np.float64) -> Array:
        """The values as floats, with NaN for the missing ones."""
        values = self.numbers().astype(dtype, copy=False)
        return values if self.missing is None else np.where(self.missing, dtype(np.nan), values)


@dataclass(eq=False, slots=True)
class Column:
    """An array of any container. `dtype` is that of its decoded values, and `array` is set if it is plain memory.

    One `read` should take at most `limit` elements and not cross `breaks` along the first axis, as it would copy.
    `mask` is that of a `numpy.ma` array. `complaint` words the error for a position whose label was translated.
    `memory` is what reading touches, which an output must not overwrite. With `gaps`, `array` lacks its nulls.
    `labels` are those of a binary truth: the other label once it has been read, then `pos_label`.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], Block]
    array: Array | None = None
    limit: int = UNLIMITED
    breaks: Sequence[int] = ()
    mask: Array | None = None
    complaint: Callable[[Index], str] | None = None
    memory: Sequence[Array] = ()
    gaps: bool = False
    labels: Sequence[Hashable] = ()

    @staticmethod
    def of(array: Array, missing: Array | None = None) -> "Column":
        def read(index: Index) -> Block:
            return Block(view(array, index), None if missing is None else view(missing, index))

        column = Column(array.shape, array.dtype, read, array)
        column.memory, column.gaps = (array,), missing is not None
        return column

    @property
    def plain(self) -> Array | None:
        """The array, if it says all that there is to say."""
        return None if self.gaps or self.mask is not None else self.array

    @property
    def numeric(self) -> bool:
        return self.dtype.kind in "biuf" or self.dtype == BFLOAT16

    def converted(self, dtype: Any, convert: Callable[[Block, Index], Block]) -> "Column":
        """A column of the same shape whose blocks are made from this one's as they are read."""
        return replace(
            self,
            dtype=np.dtype(dtype),
            read=lambda index: convert(self.read(index), index),
            array=None,
            limit=min(self.limit, CONVERTED),
        )

    def squeezed(self) -> "Column":
        """Without its last axis, which has length 1."""
        return replace(
            self,
            shape=self.shape[:-1],
            read=lambda index: self.read(index).each(lambda part: part[..., 0]),
            array=None if self.array is None else self.array[..., 0],
            mask=None if self.mask is None else self.mask[..., 0],
        )

    def spread(self, shape: tuple[int, ...]) -> "Column":
        """Repeated along new last axes."""
        own = len(self.shape)

        def stretch(part: Array, target: tuple[int, ...]) -> Array:
            return np.broadcast_to(part.reshape(part.shape + (1,) * (len(shape) - own)), target)

        def read(index: Index) -> Block:
            return self.read(index[:own]).each(lambda part: stretch(part, extent(index, shape)))

        mask = None if self.mask is None else stretch(self.mask, shape)
        return replace(self, shape=shape, read=read, array=None, mask=mask)


Contents: TypeAlias = Array | Column  # of a container: an array where that says it all, which is quicker to come by


def view(array: Array, index: Index) -> Array:
    """The part of an array at an index, which stays an array even where it has no axes."""
    return array[index] if index else array


def extent(index: Index, shape: tuple[int, ...] = ()) -> tuple[int, ...]:
    """The shape of the block at an index."""
    return (*[part.stop - part.start for part in index], *shape[len(index) :])


def side_by_side(columns: Sequence[Column], rows: int) -> Column:
    """The columns of a table as one (rows, columns) array."""
    dtype = next((column.dtype for column in columns if not column.numeric), None)
    if dtype is None:
        dtype = np.result_type(bool, *(column.dtype for column in columns))

    def read(index: Index) -> Block:
        blocks = [column.read(index[:1]).decoded() for column in (columns[index[1]] if len(index) > 1 else columns)]
        values = np.array([block.values for block in blocks], dtype).T
        if all(block.missing is None for block in blocks):
            return Block(values)
        none = np.zeros(len(values), bool)
        return Block(values, np.array([none if block.missing is None else block.missing for block in blocks]).T)

    memory = [part for column in columns for part in column.memory]
    return Column((rows, len(columns)), dtype, read, limit=4 * CONVERTED, memory=memory)


def chunk_breaks(lengths: Sequence[int], width: Sequence[int] = ()) -> list[int]:
    """Where to end reads, so that long chunks are read in place and short ones are joined a few at a time."""
    long = max(1, CONVERTED // 4 // max(1, math.prod(width)))
    breaks = [0]
    for length, end in zip(lengths, itertools.accumulate(lengths), strict=True):
        if length >= long:
            breaks += [end - length, end]
        elif end - breaks[-1] >= 4 * long:
            breaks.append(end)
    return breaks
