"""Recognises each container without importing its library."""

import functools
import itertools
import numbers
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastloss.inputs.arrow import from_arrow, from_arrow_numbers
from fastloss.inputs.columns import BFLOAT16, NUMBERS, Array, Block, Column, Contents, side_by_side

_ABSENT = ("NoneType", "NAType")  # the types of None and pd.NA
_DLPACK_HOST_MEMORY = (1, 3, 11)  # plain, and pinned for CUDA or ROCm


def as_column(data: Any, argument: str) -> Column:
    """Any supported container as a column. `argument` is its name in errors."""
    found = _reader(type(data))(data, argument)  # type: ignore[arg-type]
    return found if isinstance(found, Column) else _from_array(found, argument)


def opened(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Contents, Contents, Contents | None]:
    """What a loss's three arguments hold. Opening that again changes nothing."""
    truth, prediction = _reader(type(y_true)), _reader(type(y_pred))  # type: ignore[arg-type]
    if sample_weight is None:
        if truth in _LABELLED and prediction in _LABELLED:
            _refuse_reordered_pair("y_true", y_true, "y_pred", y_pred)
        return truth(y_true, "y_true"), prediction(y_pred, "y_pred"), None
    refuse_reordered({"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight})
    weights = _reader(type(sample_weight))(sample_weight, "sample_weight")  # type: ignore[arg-type]
    return truth(y_true, "y_true"), prediction(y_pred, "y_pred"), weights


@functools.lru_cache(maxsize=256)
def _reader(kind: type) -> Callable[[Any, str], Contents]:
    """Decided once for each type, since asking every library takes longer than a small loss."""
    if kind in (np.ndarray, Column):
        return lambda contents, _: contents
    if issubclass(kind, np.ndarray):
        return _from_subclass
    if _is(kind, "pandas", "DataFrame"):
        return _from_pandas_frame
    if _is(kind, "pandas", "Series"):
        return _from_pandas_series
    if _is(kind, "pandas", "Index"):
        return lambda index, argument: _from_pandas(index.array, argument)
    if _is(kind, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas
    if _is(kind, "polars", "DataFrame"):
        return lambda frame, argument: side_by_side([as_column(series, argument) for series in frame], len(frame))
    if _is(kind, "polars", "Series"):
        return _from_polars
    if _is(kind, "torch", "Tensor"):
        return _from_torch
    if _is(kind, "pyarrow", "Scalar"):
        return lambda scalar, _: np.array(scalar.as_py(), object)
    if _is(kind, "pyarrow", "FloatingPointArray") or _is(kind, "pyarrow", "IntegerArray"):
        return from_arrow_numbers
    return _from_protocols


def as_columns(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Column, Column, Column | None]:
    """A loss's three arguments."""
    y_true, y_pred, sample_weight = opened(y_true, y_pred, sample_weight)
    weights = None if sample_weight is None else as_column(sample_weight, "sample_weight")
    return as_column(y_true, "y_true"), as_column(y_pred, "y_pred"), weights


def refuse_reordered(arguments: dict[str, Any]) -> None:
    """Elements pair by position, which is unlikely to be meant when pandas would pair them otherwise."""
    frames = getattr(sys.modules.get("pandas.core.generic"), "NDFrame", ())
    labelled = [item for item in arguments.items() if isinstance(item[1], frames)]
    for one, other in itertools.combinations(labelled, 2):
        _refuse_reordered_pair(*one, *other)


def _refuse_reordered_pair(name: str, data: Any, other_name: str, other: Any) -> None:
    for part in ("index", "columns") if data.ndim == other.ndim == 2 else ("index",):
        ours, theirs = getattr(data, part), getattr(other, part)
        if ours.equals(theirs) or len(ours) != len(theirs) or ours.nlevels != theirs.nlevels:
            continue
        if ours.isin(theirs).all() and theirs.isin(ours).all():
            raise ValueError(
                f"{name} and {other_name} have the same {part} labels in another order, so their pairing is "
                "ambiguous; align them with reindex, or call .to_numpy() to pair them by position"
            )


def _is(kind: type, module: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def _from_array(array: Array, argument: str) -> Column:
    dtype = array.dtype
    if dtype.char in NUMBERS:
        return Column.of(array)
    if dtype.kind in "OT":
        return _from_objects(array.astype(object, copy=False), argument)
    if dtype.name == "bfloat16":
        return Column.of(array.view(BFLOAT16))
    if dtype.kind in "fV" and np.can_cast(dtype, np.longdouble):
        return Column.of(array).converted(np.float64, lambda block, _: Block(block.floats()))
    return Column.of(array)


def _from_subclass(array: Array, argument: str) -> Contents:
    mask, array = getattr(array, "mask", None), np.asarray(array)
    return replace(_from_array(array, argument), mask=mask) if isinstance(mask, np.ndarray) else array


def _is_number(kind: type) -> bool:
    return issubclass(kind, (numbers.Real, np.bool_)) or _is(kind, "decimal", "Decimal")


def _is_missing(item: object) -> bool:
    return type(item).__name__ in _ABSENT or (isinstance(item, float) and item != item)


def _from_objects(array: Array, argument: str) -> Column:
    kinds = set(map(type, array.flat))
    if array.ndim == 1 and kinds & {list, tuple, np.ndarray}:
        return _from_rows(array, argument)
    absent = {kind for kind in kinds if kind.__name__ in _ABSENT}
    numeric = all(map(_is_number, kinds - absent))
    missing = None
    if kinds & absent or (not numeric and kinds != {str}):
        missing = np.fromiter(map(_is_missing, array.flat), bool, array.size).reshape(array.shape)
        array = np.where(missing, False, array)
    if numeric:
        exact = np.array(array.tolist()).reshape(array.shape)
        array = exact.astype(np.float64) if exact.dtype.char in "Og" else exact
    return Column.of(array, missing)


def _from_rows(rows: Array, argument: str) -> Column:
    """A column of lists or arrays, which is how pandas holds vectors. One of them may be missing as a whole."""
    present = np.array([isinstance(row, (list, tuple, np.ndarray)) for row in rows])
    if not all(map(_is_missing, rows[~present])):
        raise ValueError(f"{argument} must have rows of one length, but some are single values")
    found = as_column(rows[present].tolist(), argument)
    if present.all():
        return found
    block = found.read(()).each(lambda part: part[np.cumsum(present) - 1])
    missing = np.zeros(block.values.shape, bool) if block.missing is None else block.missing
    missing[~present] = True
    return Column.of(block.values, missing)


def _from_protocols(data: Any, argument: str) -> Contents:
    if hasattr(data, "__arrow_c_array__") or hasattr(data, "__arrow_c_stream__"):
        return from_arrow(data, argument)
    if not hasattr(data, "__dlpack_device__"):
        return _from_sequence(data, argument)
    if data.__dlpack_device__()[0] not in _DLPACK_HOST_MEMORY:
        raise _not_on_cpu(data, argument)
    return np.asarray(data) if hasattr(data, "__array__") else np.from_dlpack(data)


def _from_sequence(data: Any, argument: str) -> Contents:
    first: Any = type(data[0]) if isinstance(data, (list, tuple)) and data else object
    if _is(first, "torch", "Tensor"):  # NumPy refuses those that require grad
        data = [item.detach() if isinstance(item, first) else item for item in data]
    masked = first is not object and "numpy.ma" in sys.modules and np.ma.MaskedArray in map(type, data)
    try:
        array = np.ma.array(data) if masked else np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} must have rows of one length: {error}") from None
    if array.dtype == object and not array.ndim and not _is_number(type(data)):
        raise TypeError(f"{argument} must be a dense array, a list, a column or a tensor, not {type(data).__name__}")
    if array.dtype.kind in "US":  # NumPy would spell a NaN or a number among text as text
        array = np.asarray(data, object)
    return _from_subclass(array, argument) if masked else array


def _not_on_cpu(tensor: Any, argument: str) -> TypeError:
    device = getattr(tensor, "device", "a GPU")
    return TypeError(f"{argument} is on {device}, but fastloss reads CPU memory, not a GPU's; move it to the CPU")


def _from_torch(tensor: Any, argument: str) -> Contents:
    if not tensor.is_cpu:
        raise _not_on_cpu(tensor, argument)
    torch = sys.modules["torch"]
    if tensor.dtype is torch.bfloat16:
        return Column.of(tensor.detach().resolve_neg().view(torch.int16).numpy().view(BFLOAT16))
    return tensor.numpy(force=True)  # type: ignore[no-any-return]


def _from_polars(series: Any, argument: str) -> Contents:
    try:
        return series.to_numpy(allow_copy=False)  # type: ignore[no-any-return]
    except RuntimeError:
        pass
    if str(series.dtype) in ("Object", "Int128", "UInt128"):  # Arrow has none of these
        return _from_sequence(series.to_list(), argument)
    return from_arrow(series, argument)


def _from_pandas_series(series: Any, argument: str) -> Contents:
    values = series._values  # the public `values` takes longer than a loss of 10,000 numbers
    return values if type(values) is np.ndarray else _from_pandas(values, argument)


def _from_pandas(array: Any, argument: str) -> Contents:
    kind = type(array)
    if _is(kind, "pandas.arrays", "ArrowExtensionArray"):
        return from_arrow(array.__arrow_array__(), argument)
    if _is(kind, "pandas.core.arrays.masked", "BaseMaskedArray"):
        values, missing = array._data, array._mask  # every public way to these two copies them
        return Column.of(values, missing) if missing.any() else np.asarray(values)
    if _is(kind, "pandas", "Categorical"):
        codes, categories = Column.of(array.codes), np.asarray(array.categories)
        return codes.converted(categories.dtype, lambda block, _: Block(block.values, block.values < 0, categories))
    return np.asarray(array)


def _from_pandas_frame(frame: Any, argument: str) -> Contents:
    head = frame.iloc[:2]
    one_block = head.size and np.may_share_memory(head.to_numpy(), np.asarray(head.iloc[:, 0]))  # so no copy
    if one_block and all(isinstance(dtype, np.dtype) for dtype in set(frame.dtypes)):
        return np.asarray(frame.to_numpy())
    return side_by_side([as_column(series, argument) for _, series in frame.items()], len(frame))


_LABELLED = (_from_pandas_series, _from_pandas_frame)
