"""Types of the arguments that all losses share."""

from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

Data: TypeAlias = Any  # an array, list, series, table or tensor
Label: TypeAlias = str | bytes | float | None
Reduction: TypeAlias = Literal["mean", "sum", "none"]
Axis: TypeAlias = int | tuple[int, ...] | None
NanPolicy: TypeAlias = Literal["raise", "omit", "propagate"]
Out: TypeAlias = NDArray[Any] | None
Result: TypeAlias = Any  # a float for a full reduction, and otherwise an array
