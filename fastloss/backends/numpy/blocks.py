"""Runs programs over blocks that stay in cache."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastloss.backends.numpy.programs import Program
from fastloss.backends.numpy.sums import SHORT
from fastloss.backends.numpy.tasks import FLOAT32, SMALL, Sink, Source, Task, decoded_dtype, recipes_for
from fastloss.backends.numpy.tracing import trace
from fastloss.inputs.columns import Array, Block, Index, extent
from fastloss.inputs.jobs import Piece, split

BLOCK = 1 << 19  # bytes of each array: a smaller block spends more on Python than it gains from the cache
_CAREFUL = 1 << 15  # elements in a part of a declined block, since a formula as it stands keeps many arrays
_PATIENCE = 16  # blocks, after which the cheaper programs get another chance
_NO_ERRORS: dict[str, Any] = {"all": "ignore"}
_FLOAT32_ERRORS = _NO_ERRORS | {"under": "raise", "over": "raise"}  # a later step could hide either


class Programs:
    """A task's, each traced when it is first needed. A block has at most `rows` elements of the loss."""

    def __init__(self, task: Task) -> None:
        self.task, self.recipes = task, list(recipes_for(task))
        itemsize = self.recipes[0].real.itemsize if self.recipes else 8
        self.rows = max(1, BLOCK // itemsize // max(1, task.width))
        self.traced: dict[tuple[int, bool], Program] = {}


class Runner:
    """Remembers which program the last block needed, and keeps that program's arrays for the next."""

    _blocks = _at = 0
    _gaps = False
    _last: Any = None
    _registers: list[Any]

    def __init__(self, programs: Programs) -> None:
        self._programs = programs

    def run(self, arrays: Sequence[Array]) -> Any:
        """The results of the first program that does not decline the block, or None."""
        programs = self._programs
        self._blocks += 1
        if not self._blocks % _PATIENCE:
            self._at, self._gaps = 0, False
        examined, shape = self._gaps, arrays[0].shape[-programs.task.ndim :]
        while self._at < len(programs.recipes):
            key = self._at, self._gaps
            if (program := programs.traced.get(key)) is None:
                program = programs.traced[key] = trace(programs.task, programs.recipes[self._at], self._gaps)
            if self._last != (key, shape):
                self._last, self._registers = (key, shape), program.registers_for(shape)
            with np.errstate(**_FLOAT32_ERRORS if programs.recipes[self._at].real is FLOAT32 else _NO_ERRORS):
                try:
                    return program.run(self._registers, arrays)
                except FloatingPointError:
                    if not examined and _has_gaps(programs.task, arrays):
                        self._gaps = True
                    else:
                        self._at += 1
                    examined, self._last, self._registers = True, None, []
        return None


def _has_gaps(task: Task, arrays: Sequence[Array]) -> bool:
    if task.weighted and not arrays[task.inputs - 1].all():
        return True
    inputs = arrays[: task.inputs]
    return any(x.dtype.kind == "f" and x.ndim == task.ndim and np.count_nonzero(np.isnan(x)) for x in inputs)


@functools.lru_cache(maxsize=256)
def programs_of(features: Any, sources: tuple[Any, ...], *rest: Any) -> Programs:
    """From the fields of a task as plain tuples, which are quicker to make."""
    return Programs(Task(features, tuple(itertools.starmap(Source, sources)), *rest))


class Blocks:
    """Iterates over the blocks of a piece: each one's index, and its results, or None if all programs declined it.

    The axes are put in the `order` of memory, to which the indices and a sink's axes refer.
    """

    def __init__(self, piece: Piece, order: Sequence[int], sink: Sink, outputs: Sequence[Array] = ()) -> None:
        self._piece, self._sink, self._outputs = piece, sink, len(outputs)
        self._shape = shape = [piece.shape[axis] for axis in order] or [1]
        blocks = [*piece.blocks, *([] if piece.weights is None else [piece.weights]), *map(Block, outputs)]
        if not piece.shape:
            blocks = [block.each(lambda x: x[None]) for block in blocks]
        elif list(order) != sorted(order):
            blocks = [block.each(lambda x: x.transpose(*order, *range(len(shape), x.ndim))) for block in blocks]
        self._blocks = blocks

    def __iter__(self) -> Iterator[tuple[Index, Any]]:
        piece, ndim, size = self._piece, len(self._shape), math.prod(self._shape)
        blocks, sources = [], []
        for block in self._blocks:
            values = block.values
            width = values.shape[-1] if values.ndim > ndim else 0
            decoded = block.missing is not None or values.dtype.kind == "V"
            strided = not (width or decoded or values.strides[-1] in (0, values.itemsize))
            sources.append((values.dtype, width, strided, decoded))
            blocks.append((block.each(lambda x: x.transpose(ndim, *range(ndim))) if width else block, decoded))
        terms = math.prod([self._shape[axis] for axis in self._sink]) if isinstance(self._sink, tuple) else size
        fields = piece.weights is not None, self._outputs, ndim, piece.narrow, terms <= SMALL, self._sink
        programs = programs_of(tuple(piece.features), tuple(sources), *fields)
        runner = Runner(programs)
        for index in (
            [tuple(map(slice, [0] * ndim, self._shape))] if size <= programs.rows else self._cut(programs.rows)
        ):
            at = ..., *index
            results = runner.run([_decoded(block, at) if decoded else block.values[at] for block, decoded in blocks])
            if results is None:
                parts = split(index, range(ndim), _CAREFUL // max(1, programs.task.width))
                yield from ((part, None) for part in parts)
            else:
                yield index, results

    def _cut(self, rows: int) -> Iterator[Index]:
        """A block reaches a little way along the slowest axis if that is summed, so that it has fewer sums to add."""
        steps = [1] * len(self._shape)
        if isinstance(self._sink, tuple) and 0 in self._sink:
            steps[0] = min(self._shape[0], SHORT, rows)
            rows //= steps[0]
        for axis, length in reversed(list(enumerate(self._shape))):
            steps[axis] *= max(1, min(length, rows))
            rows //= length
        pairs = zip(self._shape, steps, strict=True)
        return itertools.product(*([slice(at, min(at + step, n)) for at in range(0, n, step)] for n, step in pairs))

    def part(self, index: Index) -> tuple[Piece, list[Array]]:
        """A block as a piece of its own, and its part of each output."""
        blocks = [block.each(lambda x: x[index]) for block in self._blocks]
        outputs = [blocks.pop().values for _ in range(self._outputs)][::-1]
        weights = None if self._piece.weights is None else blocks.pop()
        return self._piece._replace(shape=extent(index), blocks=blocks, weights=weights), outputs


def _decoded(block: Block, index: Any) -> Array:
    return block.each(lambda x: x[index]).floats(decoded_dtype(block.values.dtype).type)
