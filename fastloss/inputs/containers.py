"""Recognises each container without importing its library."""

import decimal
import numbers
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from fastloss.inputs.arrow import from_arrow
from fastloss.inputs.columns import BFLOAT16, Array, Block, Column, side_by_side

_DLPACK_HOST_MEMORY = (1, 3, 11)  # plain, and pinned for CUDA or ROCm


def as_column(data: Any, argument: str) -> Column:
    """Any supported container as a column. `argument` is its name in errors."""
    if type(data) is np.ndarray:
        return _from_array(data)
    if isinstance(data, Column):
        return data
    if isinstance(data, np.ndarray):
        mask = getattr(data, "mask", None)
        return replace(_from_array(np.asarray(data)), mask=mask if isinstance(mask, np.ndarray) else None)
    if _is(data, "pandas", "DataFrame"):
        return _from_pandas_frame(data)
    if _is(data, "pandas", "Series") or _is(data, "pandas", "Index"):
        return _from_pandas(data.array)
    if _is(data, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas(data)
    if _is(data, "polars", "DataFrame"):
        return side_by_side([_from_polars(series) for series in data], len(data))
    if _is(data, "polars", "Series"):
        return _from_polars(data)
    if hasattr(data, "__arrow_c_array__") or hasattr(data, "__arrow_c_stream__"):
        return from_arrow(data)
    if hasattr(data, "__dlpack_device__"):
        return _from_tensor(data, argument)
    return _from_sequence(data, argument)


def refuse_reordered(arguments: dict[str, Any]) -> None:
    """Elements pair by position, which is unlikely to be meant when pandas would pair them otherwise."""
    labelled = [item for item in arguments.items() if _is(item[1], "pandas.core.generic", "NDFrame")]
    for at, (name, data) in enumerate(labelled):
        for other_name, other in labelled[:at]:
            for part, ours, theirs in zip(("index", "columns"), data.axes, other.axes, strict=False):
                same_kind = len(ours) == len(theirs) and ours.nlevels == theirs.nlevels
                if same_kind and not ours.equals(theirs) and ours.isin(theirs).all() and theirs.isin(ours).all():
                    raise ValueError(
                        f"{other_name} and {name} have the same {part} labels in another order, so their pairing is "
                        "ambiguous; align them with reindex, or call .to_numpy() to pair them by position"
                    )


def _is(data: Any, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _from_array(array: Array) -> Column:
    if array.dtype.kind in "biu" or array.dtype.char in "efd":
        return Column.of(array)
    if array.dtype.kind in "OT":
        return _from_objects(array.astype(object, copy=False))
    if array.dtype.name == "bfloat16":
        return Column.of(array.view(BFLOAT16))
    if array.dtype.kind in "fV" and np.can_cast(array.dtype, np.longdouble):
        return Column.of(array).converted(np.float64, lambda block, _: Block(block.floats()))
    return Column.of(array)


def _from_objects(array: Array) -> Column:
    kinds = set(map(type, array.flat))
    absent = {type(None), type(getattr(sys.modules.get("pandas"), "NA", None))}
    numeric = all(issubclass(kind, (numbers.Real, decimal.Decimal, np.bool_)) for kind in kinds - absent)
    missing = None
    if kinds & absent or (not numeric and kinds != {str}):
        marks = (type(item) in absent or (isinstance(item, float) and item != item) for item in array.flat)
        missing = np.fromiter(marks, bool, array.size).reshape(array.shape)
        array = np.where(missing, False, array)
    if numeric:
        exact = np.array(array.tolist())
        array = exact.astype(np.float64) if exact.dtype.char in "Og" else exact
    return Column.of(array, missing)


def _from_sequence(data: Any, argument: str) -> Column:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} must have rows of one length: {error}") from None
    if array.dtype.kind in "US":  # NumPy would spell a NaN or a number among text as text
        array = np.asarray(data, object)
    return _from_array(array)


def _from_tensor(tensor: Any, argument: str) -> Column:
    torch = sys.modules["torch"] if _is(tensor, "torch", "Tensor") else None
    if not (tensor.is_cpu if torch else tensor.__dlpack_device__()[0] in _DLPACK_HOST_MEMORY):
        device = getattr(tensor, "device", "a GPU")
        raise TypeError(f"{argument} is on {device}, but fastloss reads CPU memory, not a GPU's; move it to the CPU")
    if torch is None:
        return _from_array(np.asarray(tensor) if hasattr(tensor, "__array__") else np.from_dlpack(tensor))
    if tensor.dtype == torch.bfloat16:
        return Column.of(tensor.detach().resolve_neg().view(torch.int16).numpy().view(BFLOAT16))
    return _from_array(tensor.numpy(force=True))


def _from_polars(series: Any) -> Column:
    try:
        return _from_array(series.to_numpy(allow_copy=False))
    except RuntimeError:
        return from_arrow(series)


def _from_pandas(array: Any) -> Column:
    if _is(array, "pandas.arrays", "ArrowExtensionArray"):
        return from_arrow(array.__arrow_array__())
    if _is(array, "pandas.core.arrays.masked", "BaseMaskedArray"):
        return Column.of(array._data, array._mask)  # every public way to these two copies them
    if _is(array, "pandas", "Categorical"):
        codes, categories = Column.of(array.codes), np.asarray(array.categories)
        return codes.converted(categories.dtype, lambda block, _: Block(block.values, block.values < 0, categories))
    return _from_array(np.asarray(array))


def _from_pandas_frame(frame: Any) -> Column:
    head = frame.iloc[:2]
    if head.size and np.may_share_memory(head.to_numpy(), np.asarray(head.iloc[:, 0])):  # one block, so no copy
        if all(isinstance(dtype, np.dtype) for dtype in set(frame.dtypes)):
            return _from_array(frame.to_numpy())
    return side_by_side([_from_pandas(series.array) for _, series in frame.items()], len(frame))
