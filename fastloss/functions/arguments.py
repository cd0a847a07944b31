"""Types of the arguments that all losses share."""

import functools
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

from fastloss.backends.selection import current
from fastloss.catalogue.definitions import Plan, bind, plan

Data: TypeAlias = Any  # an array, list, series, table or tensor
Label: TypeAlias = str | bytes | float | None
Reduction: TypeAlias = Literal["mean", "sum", "none"]
Axis: TypeAlias = int | tuple[int, ...] | None
NanPolicy: TypeAlias = Literal["raise", "omit", "propagate"]
Out: TypeAlias = NDArray[Any] | None
Result: TypeAlias = Any  # a float for a full reduction, and otherwise an array


@current().remembering
def plan_of(function: Callable[..., Any], *parameters: Any) -> Plan:
    """The plan for a function's own parameters, in the order of its signature. Keywords would slow a small call."""
    try:
        return _cached_plan(function, *parameters)
    except TypeError:
        return bind(function.__name__, **_named(function, parameters))


def _named(function: Callable[..., Any], parameters: tuple[Any, ...]) -> dict[str, Any]:
    return dict(zip(function.__kwdefaults__ or (), parameters, strict=False))


@functools.lru_cache(maxsize=256, typed=True)
def _cached_plan(function: Callable[..., Any], *parameters: Any) -> Plan:
    return plan(function.__name__, **_named(function, parameters))
