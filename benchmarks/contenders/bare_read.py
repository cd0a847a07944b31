"""The floor under every contender: sum the cell's bytes as integers, and fill its outputs."""

from functools import partial

import numpy as np
from numba import njit, prange

from benchmarks.contenders.job import Job, warmed
from benchmarks.workloads.cell import Cell
from benchmarks.workloads.data import data_of, new_outputs, outputs_of

THREADED_FROM = 30_000
PIECE_WORDS = 2048


def _in_turn(inputs, outputs):
    total, pieces = np.uint64(0), max(1, len(inputs[1]) // PIECE_WORDS)
    for piece in prange(pieces):
        subtotal = np.uint64(0)
        for words in inputs:
            for i in range(np.uint64(piece * len(words) // pieces), np.uint64((piece + 1) * len(words) // pieces)):
                subtotal += words[i]
        for words in outputs:
            for i in range(np.uint64(piece * len(words) // pieces), np.uint64((piece + 1) * len(words) // pieces)):
                words[i] = subtotal
        total += subtotal
    return total


def _side_by_side(left, right):
    total = np.uint64(0)
    for i in prange(len(left)):
        total += left[i] + right[i]
    return total


def in_turn(cell: Cell) -> Job:
    loop, inputs = _compile(_in_turn, cell), _words(data_of(cell).buffers)
    if cell.options.reduction == "none":  # Every contender allocates this result, which is part of the cost.
        return warmed(Job(lambda: loop(inputs, _words(new_outputs(cell))), None))
    outputs = _words(outputs_of(cell) or [np.empty(0)])  # Numba cannot loop over an empty tuple.
    return warmed(Job(partial(loop, inputs, outputs), None))


def side_by_side(cell: Cell) -> Job:
    return warmed(Job(partial(_compile(_side_by_side, cell), *_words(data_of(cell).buffers)), None))


def _words(arrays: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    return tuple(np.frombuffer(array.view(np.uint8), np.uint64, array.nbytes // 8) for array in arrays)


def _compile(loop, cell: Cell):
    threaded = cell.size >= THREADED_FROM and cell.options.threads > 1
    loop.__qualname__ = f"{loop.__name__}_{threaded}"  # Numba's disk cache goes by name, and not by options.
    return njit(parallel=threaded, cache=True)(loop)
