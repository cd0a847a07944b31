"""Arrow arrays and tables, read from their buffers."""

import functools
import math
from typing import Any

import numpy as np

from fastloss.extras import require
from fastloss.inputs.columns import (
    CONVERTED,
    UNLIMITED,
    Array,
    Block,
    Column,
    Contents,
    Index,
    chunk_breaks,
    side_by_side,
)

_DTYPES: dict[type, np.dtype[Any]] = {}  # by an array's class, which is quicker to look up than its Arrow type


class _UnevenRowsError(Exception):
    pass


def from_arrow_numbers(array: Any, argument: str) -> Contents:
    """An array of integers or floats."""
    return _numbers(array) if len(array) and not array.null_count else _from_chunks(array, argument)


def from_arrow(data: Any, argument: str) -> Contents:
    """Anything that exports an Arrow array or stream."""
    pa = require("pyarrow")
    if isinstance(data, pa.ChunkedArray) and data.num_chunks == 1:
        data = data.chunk(0)
    is_numbers = isinstance(data, (pa.FloatingPointArray, pa.IntegerArray))
    return from_arrow_numbers(data, argument) if is_numbers else _from_chunks(data, argument)


def _from_chunks(data: Any, argument: str) -> Column:
    pa = require("pyarrow")
    if isinstance(data, pa.Array):
        data = pa.chunked_array([data])
    elif not isinstance(data, pa.ChunkedArray):
        data = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
    if isinstance(data.type, pa.BaseExtensionType):
        storage = pa.chunked_array([chunk.storage for chunk in data.chunks], data.type.storage_type)
        return _from_chunks(storage, argument)
    if pa.types.is_struct(data.type):
        return side_by_side([_from_chunks(field, argument) for field in data.flatten()], len(data))
    width, leaf = _row_shape(data)

    def read(index: Index) -> Block:
        part = data[index[0]]
        try:
            block = _block(part.chunk(0) if part.num_chunks == 1 else part.combine_chunks(), width)
        except _UnevenRowsError as error:
            raise ValueError(f"{argument} must have rows of one length, but {error}") from None
        return block.each(lambda values: values[:, *index[1:]])

    in_place = not width and (pa.types.is_integer(leaf) or pa.types.is_floating(leaf))
    limit = (16 * CONVERTED if data.null_count else UNLIMITED) if in_place else 4 * CONVERTED
    breaks = chunk_breaks([len(chunk) for chunk in data.chunks], width)
    memory = (np.frombuffer(buffer, np.uint8) for chunk in data.chunks for buffer in chunk.buffers() if buffer)
    return Column((len(data), *width), _dtype(leaf), read, limit=limit, breaks=breaks, memory=list(memory))


def _row_shape(data: Any) -> tuple[tuple[int, ...], Any]:
    """The lengths of nested lists, taken from the first that is present, and the type inside them."""
    types = require("pyarrow").types
    kind, width = data.type, []
    first = next((row for row in data if row.is_valid), None) if types.is_nested(kind) else None
    while types.is_nested(kind) and hasattr(kind, "value_field"):
        width.append(getattr(kind, "list_size", 1) if first is None else len(first))
        first = None if first is None else next((row for row in first if row.is_valid), None)
        kind = kind.value_type
    return tuple(width), kind


@functools.lru_cache(maxsize=64)
def _dtype(kind: Any) -> np.dtype[Any]:
    types = require("pyarrow").types
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return _dtype(kind.value_type)
    if types.is_integer(kind) or types.is_floating(kind):
        letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
        return np.dtype(f"{letter}{kind.bit_width // 8}")
    if types.is_boolean(kind) or types.is_null(kind):
        return np.dtype(bool)
    return np.dtype(np.float64 if types.is_decimal(kind) else "M8" if types.is_temporal(kind) else object)


def _bits(buffer: Any, offset: int, count: int, *, invert: bool = False) -> Array:
    packed = np.frombuffer(buffer, np.uint8)[offset // 8 : (offset + count + 7) // 8]
    return np.unpackbits(~packed if invert else packed, bitorder="little")[offset % 8 :][:count].view(bool)


def _numbers(array: Any) -> Array:
    """`to_numpy` would import pandas."""
    if (dtype := _DTYPES.get(type(array))) is None:
        dtype = _DTYPES[type(array)] = _dtype(array.type)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def _block(array: Any, width: tuple[int, ...] = ()) -> Block:
    pa = require("pyarrow")
    count, dtype = len(array), _dtype(array.type)
    if pa.types.is_null(array.type) or not count:
        return Block(np.zeros((count, *width), dtype), np.ones((count, *width), bool))
    missing = _bits(array.buffers()[0], array.offset, count, invert=True) if array.null_count else None
    if width:
        return _rows(array, width, missing)
    if pa.types.is_run_end_encoded(array.type):
        return _block(require("pyarrow.compute").run_end_decode(array))
    if pa.types.is_dictionary(array.type):
        return _categories(array, missing)
    if pa.types.is_decimal(array.type):  # by way of text, since the direct cast does not round correctly
        return _block(array.cast(pa.string()).cast(pa.float64()))
    if dtype.kind == "b":
        return Block(_bits(array.buffers()[1], array.offset, count), missing)
    if dtype.kind in "iuf":
        return Block(_numbers(array), missing)
    return _categories(array.dictionary_encode(), missing)


def _categories(array: Any, missing: Array | None) -> Block:
    codes, dictionary = _block(array.indices).values, array.dictionary
    if dictionary.null_count:
        absent = _block(dictionary.is_null()).values.take(codes, mode="clip")
        missing = absent if missing is None else absent | missing
    if _dtype(dictionary.type).kind in "biuf":
        return Block(codes, missing, _block(dictionary).values)
    return Block(codes, missing, np.fromiter(dictionary.to_pylist(), object))


def _rows(array: Any, width: tuple[int, ...], absent: Array | None) -> Block:
    compute = require("pyarrow.compute")
    lengths = compute.min_max(compute.list_value_length(array)).as_py()
    if other := set(lengths.values()) - {width[0], None}:
        raise _UnevenRowsError(f"{width[0]} and {other.pop()} occur")
    present = _block(array.flatten(), width[1:]).each(lambda part: part.reshape(part.size // math.prod(width), *width))
    if absent is None:
        return present
    values = np.zeros((len(array), *width), present.values.dtype)
    missing = np.ones(values.shape, bool)
    values[~absent], missing[~absent] = present.values, False if present.missing is None else present.missing
    return Block(values, missing, present.categories)
