"""Records what a formula does to its arguments, in as few passes over them as will give the same values."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastloss.backends.numpy import steps

Function = Callable[..., Any]
Range = tuple[float, float]

BOOL = np.dtype(bool)
LARGEST = sys.float_info.max
ANY = (-math.inf, math.inf)

_ORDERS = {np.greater: np.less, np.greater_equal: np.less_equal, np.less: np.greater, np.less_equal: np.greater_equal}
_TESTS = {*_ORDERS, np.equal, np.not_equal, np.isnan, np.isinf, np.bitwise_and, np.bitwise_or, np.invert}
_COMMUTING = {np.add, np.multiply, np.maximum, np.minimum, np.equal, np.bitwise_and, np.bitwise_or}
_MONOTONE = {np.add, np.subtract, np.multiply, np.maximum, np.minimum, np.negative}
_RISING = {np.exp, np.expm1, np.log, np.log1p, np.sqrt}


@dataclass(eq=False, repr=False)
class Value(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for an array, the `at`th of its graph. Without a dtype it is a sum, or the nothing that a check gives.

    `width` is the length of its axis of classes, or 0. `range` holds all its elements but NaN. If it depends on labels
    alone, `labels` is their value, and `table` is what it is for each of the two.
    """

    graph: "Graph"
    at: int
    function: Function | None
    arguments: tuple[Any, ...]
    dtype: Any
    width: int
    range: Range = ANY
    labels: "Value | None" = None
    table: Any = None

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any) -> Any:
        return self.graph.apply(ufunc, *arguments)

    def __array_function__(self, function: Function, types: Any, arguments: Any, keywords: Any) -> Any:
        return self.graph.apply(function, *arguments)

    def __bool__(self) -> bool:
        raise TypeError("a formula may not branch on the data")


def made_by(x: Any, *functions: Function) -> bool:
    return isinstance(x, Value) and x.function in functions


def is_number(x: Any, number: float | None = None) -> bool:
    return not isinstance(x, Value) and (number is None or bool(x == number))


def is_whole(x: Value) -> bool:
    """Whether it is known to hold integers alone, and so no NaN."""
    return x.labels is x or (x.function is steps.copy and x.arguments[0].dtype.kind in "biu")


def range_of(x: Any) -> Range:
    return x.range if isinstance(x, Value) else (float(x), float(x))


def _is_unsigned(x: Any) -> bool:
    """Whether no element is negative, or -0."""
    if made_by(x, np.add, np.multiply, np.divide, np.log1p, np.sqrt) and all(map(_is_unsigned, x.arguments)):
        return True
    if made_by(x, np.where):
        return all(map(_is_unsigned, x.arguments[1:]))
    return not np.signbit(x) if is_number(x) else x.range[0] > 0 or made_by(x, np.absolute, np.exp)


@dataclass
class Graph:
    """Values with an axis of classes have the dtype `real`, and the others `row_real`.

    `demands` are the ranges that values must be checked to have. A `hopeful` graph demands that NaN and infinities do
    not arise, and leaves out what a formula does about them.
    """

    real: np.dtype[Any]
    row_real: np.dtype[Any]
    hopeful: bool
    values: list[Value] = field(default_factory=list)
    demands: dict[int, Range] = field(default_factory=dict)
    _known: dict[Any, Value] = field(default_factory=dict)

    def step(self, function: Function | None, *arguments: Any, dtype: Any = None, width: int = 0) -> Value:
        """A call as it stands, unless it has been made before. Without a function it is an input."""
        key = function, *(x.at if isinstance(x, Value) else repr(x) for x in arguments)
        if key not in self._known:
            self._known[key] = Value(self, len(self.values), function, arguments, dtype, width)
            self.values.append(self._known[key])
        return self._known[key]

    def real_for(self, width: int) -> np.dtype[Any]:
        return self.real if width else self.row_real

    def converted(self, x: Value, dtype: Any, function: Function = steps.copy) -> Value:
        copy = self.step(function, x, dtype, dtype=dtype, width=x.width)
        copy.range = max(x.range[0], copy.range[0]), min(x.range[1], copy.range[1])
        return copy

    def cast(self, x: Any, dtype: Any) -> Any:
        if is_number(x):
            return np.asarray(x).astype(dtype)
        if made_by(x, steps.copy) and x.arguments[0].dtype is dtype and dtype.itemsize < x.dtype.itemsize:
            return x.arguments[0]
        return x if x.dtype is dtype else self.converted(x, dtype)

    def demand(self, x: Value, low: float = -LARGEST, high: float = LARGEST) -> None:
        """That no element is NaN or outside a range."""
        before = self.demands.get(x.at, ANY)
        self.demands[x.at] = (
            max(low, before[0]) if low > x.range[0] else before[0],
            min(high, before[1]) if high < x.range[1] else before[1],
        )
        # Later values may stand in for a check of finiteness, so they must not rely on it.
        x.range = (
            max(x.range[0], low if low > -LARGEST else ANY[0]),
            min(x.range[1], high if high < LARGEST else ANY[1]),
        )

    def apply(self, function: Function, *arguments: Any) -> Any:
        if all(map(is_number, arguments)):
            return function(*arguments)
        if is_number(arguments[0]) and (function in _COMMUTING or function in _ORDERS):
            function, arguments = _ORDERS.get(function, function), arguments[::-1]
        values = [x for x in arguments if isinstance(x, Value)]
        if (labels := values[0].labels) is not None and all(x.labels is labels for x in values):
            return self._of_labels(labels, function, arguments)
        simpler = self._choice(*arguments) if function is np.where else self._simplified(function, *arguments)
        return self.call(function, *arguments) if simpler is None else simpler

    def call(self, function: Function, *arguments: Any) -> Value:
        """Of a ufunc or `np.where`, with the arguments brought to one dtype."""
        width = max(x.width for x in arguments if isinstance(x, Value))
        real = self.real_for(width)
        alike = [x if isinstance(x, Value) and x.dtype is BOOL else self.cast(x, real) for x in arguments]
        value = self.step(function, *alike, dtype=BOOL if function in _TESTS else real, width=width)
        if value.range is ANY:
            value.range = _range(function, alike, real)
        return value

    def _of_labels(self, labels: Value, function: Function, arguments: tuple[Any, ...]) -> Any:
        """Work it out for both labels. A choice between two numbers is mostly a straight line through them."""
        table = function(*(x.table if isinstance(x, Value) else x for x in arguments))
        if table.dtype is not BOOL:
            table = table.astype(labels.dtype)
        if table[0] == table[1]:
            return table[0].item()
        if table.dtype is not BOOL and np.array_equal(table, labels.table):
            return labels
        if function is not np.where:
            value = self._simplified(function, *arguments)
            return self._tabled(self.call(function, *arguments) if value is None else value, labels, table)
        slope = np.diff(table) / np.diff(labels.table)
        offset = table[:1] - slope * labels.table[:1]
        if np.array_equal(labels.table * slope + offset, table):
            return labels * slope.item() + offset.item()
        return self._tabled(self.call(np.where, labels > 0, table[1], table[0]), labels, table)

    def _tabled(self, value: Value, labels: Value, table: Any) -> Value:
        value.labels, value.table, value.range = labels, table, (float(table.min()), float(table.max()))
        return value

    def _simplified(self, function: Function, a: Any, b: Any = math.nan) -> Any:
        """None if nothing is simpler. Of two arguments that may change places, a number is the second."""
        match function:
            case np.add | np.subtract if is_number(b, 0):
                return a
            case np.add | np.subtract if made_by(b, np.negative):
                return self.apply(np.subtract if function is np.add else np.add, a, b.arguments[0])
            case np.multiply if is_number(b, 1) or is_number(b, -1):
                return a if b > 0 else -a
            case np.multiply if is_number(b) and made_by(a, np.negative):
                return a.arguments[0] * -b
            case np.negative if made_by(a, np.negative):
                return a.arguments[0]
            case np.absolute if made_by(a, np.negative):
                return abs(a.arguments[0])
            case np.absolute if _is_unsigned(a):
                return a
            case np.absolute if made_by(a, np.multiply) and getattr(a.arguments[0], "labels", None) is not None:
                return abs(a.arguments[0]) * abs(a.arguments[1])
            case np.divide if made_by(a, np.absolute) and made_by(b, np.absolute):
                return abs(a.arguments[0] / b.arguments[0])
            case np.multiply if a is b and made_by(a, np.absolute):
                return a.arguments[0] * a.arguments[0]
            case np.invert if made_by(a, np.equal):
                return a.arguments[0] != a.arguments[1]
            case np.maximum if is_number(b) and a.range[0] >= b:
                return a
            case np.minimum if is_number(b) and a.range[1] <= b:
                return a
            case np.copysign:
                return self.call(function, abs(a), b)
            case np.bitwise_and | np.bitwise_or if is_number(b):
                return a if bool(b) == (function is np.bitwise_and) else b
            case np.isnan | np.isinf if self.hopeful:
                self.demand(a)
                return False
            case np.equal | np.less if self.hopeful and is_number(b) and math.isinf(b):
                self.demand(a)
                return function is np.less and b > 0
            case np.subtract if self.hopeful and a is b:
                self.demand(a)
                return 0
        return None

    def _choice(self, condition: Any, a: Any, b: Any) -> Any:
        if is_number(condition):
            return a if condition else b
        if self.hopeful and is_number(b) and math.isnan(b):
            self._expect(condition)
            return a
        for x, other, sign in (a, b, 1), (b, a, -1):
            if made_by(other, np.negative) and other.arguments[0] is x:
                return x * np.where(condition, sign, -sign)
        if self.hopeful and condition.function is np.less and condition.arguments[0] is a and is_number(b):
            return np.minimum(a, b) if is_number(condition.arguments[1], a.dtype.type(b)) else None
        if is_number(a, 0) and not is_number(b, 0):
            return np.where(~condition, b, 0)
        if is_number(a, 1) and is_number(b, 0):
            return self.converted(condition, self.real_for(condition.width))
        return None

    def _expect(self, condition: Value) -> None:
        """Demand that it is true everywhere. A bound is checked by the least or the greatest element."""
        if condition.function is np.bitwise_and:
            for part in condition.arguments:
                self._expect(part)
        elif condition.function in _ORDERS and is_number(condition.arguments[1]):
            x, bound = condition.arguments[0], float(condition.arguments[1])
            above = condition.function in (np.greater, np.greater_equal)
            if condition.function in (np.greater, np.less):
                bound = math.nextafter(bound, math.inf if above else -math.inf)
            both = made_by(x, np.minimum if above else np.maximum) and not is_number(x.arguments[1])
            for part in x.arguments if both else (x,):
                self.demand(part, *((bound, math.inf) if above else (-math.inf, bound)))
        else:
            self.step(steps.check_all, condition)


def _range(function: Function, arguments: list[Any], dtype: Any) -> Range:
    ranges = [range_of(x) for x in arguments]
    low, high = ranges[0]
    if function in _TESTS:
        return 0, 1
    if function is np.absolute:
        return max(low, -high, 0), max(-low, high)
    if function is np.where:
        ends = np.array(ranges[1:])
    elif function is np.copysign:
        ends = np.array([-high, high])
    elif function in _RISING:
        ends = function(np.array(ranges[0], dtype))
        return ANY if np.isnan(ends).any() else (float(ends[0]), float(ends[1]))
    elif function is np.divide and _is_unsigned(arguments[1]):
        ends = np.divide(*np.ix_(np.array(ranges[0], dtype), abs(np.array(ranges[1], dtype).clip(0))))
    elif function in _MONOTONE:
        ends = function(*np.ix_(*np.array(ranges, dtype)))
    else:
        return ANY
    low, high = float(np.fmin.reduce(ends, None)), float(np.fmax.reduce(ends, None))
    if function is np.multiply and arguments[0] is arguments[1]:
        low = max(low, 0)
    return (low, high) if low <= high else ANY
