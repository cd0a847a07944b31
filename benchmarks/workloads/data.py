"""The seeded data of each cell.

A large array repeats one block, long enough to defeat a branch predictor. It is then quick to make, and its exact
result can be had from the block alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
from numpy.random import Generator

from benchmarks.workloads.cell import Cell, Variation

Shape = tuple[int, ...]
Pair = tuple[np.ndarray, np.ndarray]

BLOCK = 250_000
GROUPED_BLOCK = 1_000_000


@dataclass(frozen=True)
class Data:
    y: np.ndarray
    p: np.ndarray
    weights: np.ndarray | None
    keys: np.ndarray | None
    block_rows: int

    @property
    def arrays(self) -> list[np.ndarray]:
        """The arguments of a formula."""
        return [array for array in (self.y, self.p, self.weights) if array is not None]

    @property
    def buffers(self) -> list[np.ndarray]:
        """The memory that has to be read, which for a strided view includes its gaps."""
        arrays = self.arrays if self.keys is None else [*self.arrays, self.keys]
        return [(array if array.flags.forc else array.base).ravel("K") for array in arrays]


def _reals(rng: Generator, shape: Shape, options: Variation) -> Pair:
    y = rng.normal(0, 2, shape)
    return y, y + rng.normal(0, 1e-3 if options.model == "near-perfect" else 1, shape)


def _positives(rng: Generator, shape: Shape, options: Variation) -> Pair:
    y = 0.1 + rng.gamma(2, 2, shape)
    return y, y * rng.lognormal(0, 0.5, shape)


def _counts(rng: Generator, shape: Shape, options: Variation) -> Pair:
    mean = 0.1 + rng.gamma(2, 1, shape)
    return rng.poisson(mean).astype(float), mean


def _logits(rng: Generator, shape: Shape, options: Variation) -> Pair:
    if options.model == "ordinary":
        z = rng.normal(0, 2, shape)
    else:
        z = rng.normal(-9, 1, shape) * (rng.choice([-1, 1], shape) if options.model == "near-perfect" else 1)
    y = _sigmoid(z + rng.normal(0, 1, shape)) if options.soft else rng.random(shape) < _sigmoid(z)
    return y.astype(float), z


def _class_logits(rng: Generator, shape: Shape, options: Variation) -> Pair:
    if options.soft:
        return _distribution_logits(rng, shape, options)
    z = rng.normal(0, 2, shape)
    return (z + rng.gumbel(size=shape)).argmax(-1), z


def _distribution_logits(rng: Generator, shape: Shape, options: Variation) -> Pair:
    z = rng.normal(0, 2, shape)
    return _softmax(z + rng.normal(0, 1, shape)), z


def _sigmoid(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-z))


def _softmax(z: np.ndarray) -> np.ndarray:
    return np.exp(z) / np.exp(z).sum(-1, keepdims=True)


def _mapped(generator: Callable[..., Pair], y: Callable = np.asarray, p: Callable = np.asarray) -> Callable[..., Pair]:
    def generate(rng: Generator, shape: Shape, options: Variation) -> Pair:
        truth, prediction = generator(rng, shape, options)
        return y(truth), p(prediction)

    return generate


GENERATORS = {
    "reals": _reals,
    "positives": _positives,
    "positives_from_log": _mapped(_positives, p=np.log),
    "counts": _counts,
    "counts_from_log": _mapped(_counts, p=np.log),
    "logits": _logits,
    "probabilities": _mapped(_logits, p=_sigmoid),
    "margins": _mapped(_logits, y=lambda label: 2 * label - 1),
    "class_logits": _class_logits,
    "class_probabilities": _mapped(_class_logits, p=_softmax),
    "distribution_logits": _distribution_logits,
    "distributions": _mapped(_distribution_logits, p=_softmax),
}


@lru_cache(maxsize=1)
def data_of(cell: Cell) -> Data:
    options, rng, rows = cell.options, np.random.default_rng(0), cell.shape[0]
    most = max(1, cell.size // (GROUPED_BLOCK if options.groups else BLOCK))
    repeats = max(count for count in range(1, most + 1) if rows % count == 0)
    block_rows = rows // repeats

    y, p = GENERATORS[cell.entry.data](rng, (block_rows, *cell.shape[1:]), options)
    if options.missing:
        p[rng.random(p.shape) < options.missing] = np.nan
    weights = rng.uniform(0.5, 2, block_rows) if options.weighted else None
    keys = rng.permutation(block_rows) % options.groups if options.groups else None

    def laid_out(block: np.ndarray | None, dtype: str) -> np.ndarray | None:
        if block is None:
            return None
        array = np.concatenate([block.astype(dtype)] * repeats)
        return np.repeat(array, 2)[::2] if options.layout == "strided" else np.asarray(array, order=options.layout)

    label_dtype = options.labels or ("int64" if y.dtype.kind == "i" else cell.dtype)
    arrays = laid_out(y, label_dtype), laid_out(p, cell.dtype), laid_out(weights, cell.dtype), laid_out(keys, "int64")
    return Data(*arrays, block_rows)


def outputs_of(cell: Cell) -> list[np.ndarray]:
    """The contenders' arrays for derivatives, wiped. They share them, since a time depends on where the pages lie."""
    for output in (outputs := _shared_outputs(cell)):
        output.fill(np.nan)
    return outputs


@lru_cache(maxsize=1)
def _shared_outputs(cell: Cell) -> list[np.ndarray]:
    return new_outputs(cell)


def new_outputs(cell: Cell) -> list[np.ndarray]:
    """Arrays for the results that are as long as the input."""
    if cell.is_derivative:
        return [np.empty(cell.shape, cell.dtype) for _ in range(2 if cell.interface == "hessian" else 1)]
    if cell.options.reduction == "none":
        return [np.empty(cell.shape[0], cell.dtype)]
    return []


def bytes_moved(cell: Cell) -> int:
    return sum(array.nbytes for array in data_of(cell).buffers + new_outputs(cell))


def aligned_copy(array: np.ndarray) -> np.ndarray:
    """The array as PyTorch and JAX would place it, on a cache line, and still in the huge pages that NumPy asks for."""
    if not array.flags.forc:
        return array
    space = np.empty(array.nbytes + 64, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, space, -space.ctypes.data % 64, array.strides)
    copy[...] = array
    return copy.view(np.uint8) if copy.dtype == bool else copy  # They turn bytes into floats faster than booleans.
