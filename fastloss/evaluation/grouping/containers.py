"""Key columns from any container, as pieces that a vocabulary can number without a Python loop over rows."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastloss.backends.moments_keys import Keys, Spans, Views
from fastloss.evaluation.grouping import values

BARE_KEY = "group"


class Plain(NamedTuple):
    """Keys that are already in the form of `values`: integer counts, or bytes."""

    kind: str | None
    keys: Keys


class Fixed(NamedTuple):
    """A NumPy array whose distinct items need converting one by one. Its times are UTC if `zoned`."""

    array: NDArray[Any]
    zoned: bool = False


class Coded(NamedTuple):
    """Positions in a dictionary of `size` entries. `entries` gives the piece for some of them."""

    codes: NDArray[Any]
    size: int
    entries: Callable[[NDArray[Any]], "Piece"]


class Nullable(NamedTuple):
    """A piece for the rows that are `valid`. The others have the null key."""

    valid: NDArray[np.bool_]
    piece: "Piece"


Piece = Plain | Fixed | Coded | Nullable


class KeyColumn(NamedTuple):
    """`pieces(start, stop, compiled)` gives those rows in order, each piece with its length."""

    length: int
    pieces: Callable[[int, int, bool], Iterator[tuple[int, Piece]]]


def key_columns(by: Any) -> Mapping[Any, Any]:
    """The containers in an argument `by`, by name."""
    if isinstance(by, Mapping):
        return by
    names = getattr(by, "column_names", None) or getattr(by, "columns", None)
    return {BARE_KEY: by} if names is None else {name: by[name] for name in names}


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the column's name in front of errors, which this package words as "holds a ..." and the like."""
    try:
        yield
    except (TypeError, ValueError) as error:
        subject = "by" if name == BARE_KEY else f"by[{name!r}]"
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{subject} {error}") from None


def read_keys(containers: Mapping[str, Any], rows: int) -> dict[str, KeyColumn]:
    columns = {}
    for name, container in containers.items():
        with naming(name):
            columns[name] = _read(container)
            if columns[name].length != rows:
                raise ValueError(f"has {columns[name].length:,} keys, but there are {rows:,} rows")
    return columns


def _read(column: Any) -> KeyColumn:
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        return _from_pandas(column)
    if library == "polars":
        return _from_polars(column)
    if library == "pyarrow":
        return KeyColumn(len(column), lambda start, stop, compiled: _arrow_pieces(column[start:stop], compiled))
    if isinstance(column, Sequence) and not isinstance(column, str | bytes):
        return _sliced(column, _from_objects)
    array = np.asanyarray(column)
    if array.ndim == 0:
        raise TypeError(f"must be an array with a key for each row, not a {type(column).__name__}")
    if array.ndim > 1 and array.shape[1:] != (1,):
        raise ValueError(f"has the shape {array.shape}, but must be 1-D: pass several keys as a dict of arrays")
    return _sliced(array.reshape(-1), _from_numpy)


def _sliced(column: Any, convert: Callable[[Any], Piece]) -> KeyColumn:
    return KeyColumn(len(column), lambda start, stop, _: iter([(stop - start, convert(column[start:stop]))]))


def _from_objects(objects: Sequence[Any]) -> Piece:
    code_of: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(code_of.__getitem__, objects), np.int32, len(objects))
    except TypeError as error:
        raise TypeError(f"must hold one key for each row ({error}): pass several keys as a dict of arrays") from None
    return Coded(codes, len(code_of), lambda rows: Plain(*values.encode(list(code_of))))


def _from_numpy(array: NDArray[Any]) -> Piece:
    if isinstance(array, np.ma.MaskedArray):
        valid = ~np.ma.getmaskarray(array)
        return Nullable(valid, _from_numpy(array.data[valid]))
    if array.dtype.kind in "OT":
        return _from_objects(array.tolist())
    if array.dtype.kind not in "biufUSMm":
        raise TypeError(f"has the dtype {array.dtype}, but keys are numbers, text, booleans, dates or times")
    array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    if array.dtype.kind == "b":
        return Plain(values.BOOLEAN, (array != 0).view(np.uint8))
    if array.dtype.kind == "i" or (array.dtype.kind == "u" and (array.itemsize < 8 or array.max(initial=0) < 2**63)):
        return Plain(values.NUMBER, array)
    return Fixed(array)


def _from_pandas(column: Any) -> KeyColumn:
    pandas = sys.modules["pandas"]
    if isinstance(column, pandas.MultiIndex):
        raise ValueError("is a MultiIndex: pass several keys as a dict of arrays")
    array = getattr(column, "array", column)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return _read(array.__arrow_array__())
    if isinstance(array, pandas.Categorical):
        return _sliced(array.codes, lambda codes: _from_pandas_codes(codes, array.categories))
    if isinstance(array.dtype, np.dtype) or isinstance(array, pandas.arrays.NumpyExtensionArray):
        return _read(np.asarray(array))
    return _sliced(array, lambda rows: _from_pandas_codes(*rows.factorize()))


def _from_pandas_codes(codes: NDArray[Any], dictionary: Any) -> Piece:
    def entries(rows: NDArray[Any]) -> Piece:
        taken = dictionary.take(rows)
        if isinstance(taken.dtype, np.dtype):
            return _from_numpy(np.asarray(taken))
        return Plain(*values.encode(taken.tolist()))

    if codes.min() >= 0:
        return Coded(np.ascontiguousarray(codes), len(dictionary), entries)
    valid = codes >= 0
    return Nullable(valid, Coded(codes[valid], len(dictionary), entries))


def _from_polars(column: Any) -> KeyColumn:
    from importlib.util import find_spec

    polars = sys.modules["polars"]
    if column.dtype in (polars.Object, polars.Int128) or str(column.dtype) == "UInt128" or not find_spec("pyarrow"):
        return _sliced(column, lambda rows: _from_objects(rows.to_list()))

    def pieces(start: int, stop: int, compiled: bool) -> Iterator[tuple[int, Piece]]:
        for chunk in column[start:stop].get_chunks():
            yield from _arrow_pieces(chunk.to_arrow(compat_level=polars.CompatLevel.newest()), compiled)

    return KeyColumn(len(column), pieces)


def _arrow_pieces(column: Any, compiled: bool) -> Iterator[tuple[int, Piece]]:
    for chunk in getattr(column, "chunks", [column]):
        if len(chunk):
            if not compiled and _is_text(chunk.type):
                chunk = chunk.cast("large_string").dictionary_encode()
            yield len(chunk), _from_arrow(chunk, None, compiled)


def _is_text(kind: Any) -> bool:
    types = sys.modules["pyarrow"].types
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def _from_arrow(array: Any, rows: NDArray[Any] | None, compiled: bool) -> Piece:
    """The piece for `rows` of an array, or for all of it. Buffers are read directly: `to_numpy` imports pandas."""
    if array.null_count == len(array):
        return Nullable(np.zeros(len(array if rows is None else rows), bool), Plain(None, Spans.of([])))
    if not array.null_count:
        return _from_valid_arrow(array, rows, compiled)
    valid = _bits(array, 0)
    if rows is None:
        return Nullable(valid, _from_valid_arrow(array, np.flatnonzero(valid), compiled))
    return Nullable(valid[rows], _from_valid_arrow(array, rows[valid[rows]], compiled))


def _from_valid_arrow(array: Any, rows: NDArray[Any] | None, compiled: bool) -> Piece:
    types, kind = sys.modules["pyarrow"].types, array.type

    def chosen(keys: Any) -> Any:
        return keys if rows is None else keys.take(rows)

    if types.is_dictionary(kind):
        codes, dictionary = chosen(_items(array, kind.index_type.to_pandas_dtype())), array.dictionary
        return Coded(codes, len(dictionary), lambda entries: _from_arrow(dictionary, entries, compiled))
    if _is_text(kind):
        return Plain(values.TEXT, chosen(_text(array, compiled)))
    if types.is_boolean(kind):
        return _from_numpy(chosen(_bits(array, 1)))
    if types.is_integer(kind) or types.is_floating(kind):
        return _from_numpy(chosen(_items(array, kind.to_pandas_dtype())))
    if types.is_date32(kind):
        return Plain(values.DATE, chosen(_items(array, np.int32)))
    if types.is_timestamp(kind):
        return Fixed(chosen(_items(array, f"M8[{kind.unit}]")), zoned=kind.tz is not None)
    if types.is_duration(kind):
        return Fixed(chosen(_items(array, f"m8[{kind.unit}]")))
    if types.is_nested(kind):
        raise TypeError(f"has the type {kind}, but keys are numbers, text, booleans, dates or times")
    if hasattr(kind, "storage_type") or types.is_run_end_encoded(kind) or types.is_binary_view(kind):
        return _from_objects(chosen(np.array(array.to_pylist(), dtype=object)).tolist())
    encoded = chosen(array).dictionary_encode()
    return Coded(_items(encoded, np.int32), len(encoded.dictionary), lambda _: _python_values(encoded.dictionary))


def _python_values(array: Any) -> Piece:
    return Plain(*values.encode(array.to_pylist()))


def _text(array: Any, compiled: bool) -> Spans | Views:
    types = sys.modules["pyarrow"].types
    if types.is_string_view(array.type) and not compiled:
        array = array.cast("large_string")
    data = [np.frombuffer(buffer or b"", np.uint8) for buffer in array.buffers()[2:]]
    if types.is_string_view(array.type):
        return Views(_items(array, "V16").view(np.int32).reshape(-1, 4), data)
    offsets = _items(array, np.int32 if types.is_string(array.type) else np.int64, extra=1)
    return Spans(data[0], offsets[:-1], offsets[1:])


def _items(array: Any, dtype: Any, extra: int = 0) -> NDArray[Any]:
    start = array.offset * np.dtype(dtype).itemsize
    return np.require(np.frombuffer(array.buffers()[1], dtype, len(array) + extra, start), requirements="A")


def _bits(array: Any, buffer: int) -> NDArray[np.bool_]:
    skipped, lead = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer], np.uint8, offset=skipped)
    return np.unpackbits(packed, count=lead + len(array), bitorder="little")[lead:].view(bool)
