"""Turns a graph into a list of calls, which reuse a few arrays so that all of them stay in cache."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastloss.backends.numpy import steps
from fastloss.backends.numpy.graph import ANY, LARGEST, Function, Graph, Value, is_whole

_STEPS: dict[Any, Function] = {
    np.where: steps.select,
    np.maximum: steps.maximum,
    np.minimum: steps.minimum,
    np.copysign: steps.with_sign,
}
# What gives a result that is not finite for any such argument, and what gives NaN for any NaN.
_PASS_INFINITY = {
    *(np.add, np.subtract, np.multiply, np.negative, np.absolute, np.sqrt, np.log, np.log1p),
    *(steps.copy, steps.widened, steps.transposed, steps.along, steps.dot, steps.logs_along, steps.scaled, steps.plus),
}
_PASS_NAN = {*_PASS_INFINITY, np.divide, np.exp, np.expm1, np.maximum, np.minimum, steps.peak, steps.odds_against}
_CHECKS = {steps.check_all, steps.check_mean}


class Program(NamedTuple):
    """A call fetches its arguments from a list of registers, and stores its result there. The inputs come first."""

    calls: Sequence[tuple[Function, Callable[[list[Any]], Any], int]]
    registers: list[Any]
    scratch: list[tuple[int, np.dtype[Any]]]
    results: Callable[[list[Any]], Any]

    def registers_for(self, shape: tuple[int, ...]) -> list[Any]:
        """For blocks of one shape. A call fills an empty register, but NumPy would not align it to a cache line."""
        registers = self.registers.copy()
        if (size := math.prod(shape)) >= 1 << 16:
            room = 8 * size + -8 * size % 64
            memory = np.empty(room * len(self.scratch) + 64, np.uint8)
            first = -memory.ctypes.data % 64
            for at, (register, dtype) in enumerate(self.scratch):
                registers[register] = np.ndarray(shape, dtype, memory, first + at * room)
        return registers

    def run(self, registers: list[Any], inputs: Sequence[Any]) -> Any:
        registers[: len(inputs)] = inputs
        for function, fetch, target in self.calls:
            registers[target] = function(*fetch(registers))
        return self.results(registers)


def program_of(graph: Graph, results: Sequence[Any], targets: Mapping[int, Value]) -> Program:
    """`targets` gives, by their positions, the inputs into which values are written."""
    order = list(_needed(graph, [*results, *(graph.values[at] for at in targets)]))[::-1]
    last_use = {x.at: value.at for value in order for x in _values(value.arguments)}
    places = {value.at: value.at for value in graph.values if value.function is None}
    kept = {*places, *targets, *(x.at for x in _values(results))}
    registers: list[Any] = [None] * len(places)
    free: dict[Any, list[int]] = defaultdict(list)

    def place(x: Any) -> int:
        if isinstance(x, Value):
            return places[x.at]
        registers.append(x)
        return len(registers) - 1

    calls, scratch = [], {}
    for value in order:
        sources = [place(x) for x in value.arguments]
        for x in {x.at: x for x in _values(value.arguments)}.values():
            if last_use[x.at] == value.at and x.at not in kept and x.dtype is not None:
                free[x.dtype, x.width].append(places[x.at])
        if value.at in targets:
            places[value.at] = targets[value.at].at
        else:
            spare = [] if value.dtype is None else free[value.dtype, value.width]
            places[value.at] = spare.pop() if spare else place(None)
            if value.dtype is not None and not value.width:
                scratch[places[value.at]] = value.dtype
        function = _STEPS.get(value.function, value.function)
        assert function
        calls.append((function, operator.itemgetter(*sources, places[value.at]), places[value.at]))
    return Program(calls, registers, list(scratch.items()), operator.itemgetter(*map(place, results)))


def _values(arguments: Sequence[Any]) -> list[Value]:
    return [x for x in arguments if isinstance(x, Value)]


def _needed(graph: Graph, results: Sequence[Any]) -> Iterator[Value]:
    """Backwards, the calls that the results and the demands need, with the checks that no later check makes idle."""
    needed = {x.at for x in _values(results)}
    finite: set[int] = set()
    present: set[int] = set()
    for value in graph.values[::-1]:
        if value.at in graph.demands:
            low, high = graph.demands[value.at]
            if value.at in finite:
                low, high = low if low > -LARGEST else -math.inf, high if high < LARGEST else math.inf
            if (low, high) != ANY or value.at not in present and not is_whole(value):
                needed.add(value.at)
                if (low, high) == (-LARGEST, LARGEST):
                    yield graph.step(steps.check_finite, value)
                else:
                    yield graph.step(steps.check_range, value, low, high)
            present.add(value.at)
            if max(low, value.range[0]) > -math.inf and min(high, value.range[1]) < math.inf:
                finite.add(value.at)
        if value.function and (value.at in needed or value.function in _CHECKS):
            yield value
            needed.update(x.at for x in _values(value.arguments))
        first_only = value.function in (np.divide, np.copysign)
        if value.at in finite and (first_only or value.function in _PASS_INFINITY):
            finite.update(x.at for x in _values(value.arguments[: 1 if first_only else None]))
        if value.at in present and (first_only or value.function in _PASS_NAN):
            present.update(x.at for x in _values(value.arguments[: 1 if value.function is np.copysign else None]))
