"""Who runs in which cell. A contender's library is imported only when it is about to be timed."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

from benchmarks.contenders.job import Job
from benchmarks.workloads.cell import Cell

SMALL = 10_000
"""Up to this size one call into PyTorch's compiler or a thread pool costs more than the whole of a serial loop."""
ABSENT = [library for library in ("torch", "jax", "numkong") if not find_spec(library)]
"""The peers that only the `bench` extra brings, where they are not installed."""


@dataclass(frozen=True)
class Contender:
    name: str
    role: str
    """fastloss, fallback (its NumPy backend), expression, peer, or floor (moving the bytes and no more)."""
    builder: str
    enters: Callable[[Cell], object]

    def job(self, cell: Cell) -> Job:
        module, function = self.builder.split(":")
        return getattr(import_module(f"{__name__}.{module}"), function)(cell)


def _arrays(cell: Cell) -> bool:
    return not cell.is_process and not cell.options.groups


def _fallback(cell: Cell) -> bool:
    return not cell.is_process and not cell.options.file


def _expression(cell: Cell) -> bool:
    return _arrays(cell) and cell.interface != "gradient"  # The formulas would compute the Hessian too.


def _sklearn_metrics(cell: Cell) -> object:
    options = cell.options
    supported = cell.is_mean and not (options.missing or options.soft or cell.is_half)
    return _arrays(cell) and supported and (cell.entry.rows or len(cell.shape) == 1) and cell.entry.sklearn


def _sklearn_loss(cell: Cell) -> object:
    return cell.is_derivative and cell.entry.sklearn_loss


def _torch_eager(cell: Cell) -> bool:
    return _arrays(cell) and not cell.is_derivative


def _torch_compiled(cell: Cell) -> bool:
    return _torch_eager(cell) and cell.size > SMALL


def _jax(cell: Cell) -> bool:
    return _arrays(cell) and cell.options.layout != "strided"  # JAX has no strided arrays.


def _numba_serial(cell: Cell) -> bool:
    return _arrays(cell) and not (cell.is_half or cell.options.five_losses)


def _numba_parallel(cell: Cell) -> bool:
    return _numba_serial(cell) and cell.size >= SMALL and cell.options.threads > 1


def _numkong(cell: Cell) -> object:
    options = cell.options
    supported = cell.is_mean and not (options.weighted or options.missing or options.labels) and options.layout == "C"
    return _arrays(cell) and supported and cell.entry.numkong


def _grouped(cell: Cell) -> bool:
    return cell.options.groups > 0 and cell.loss == "bce"


def _grouped_call(cell: Cell) -> bool:
    return _grouped(cell) and not cell.is_process


def _unpaired(cell: Cell) -> bool:
    return _fallback(cell) and not (cell.options.text_keys or _paired(cell))


def _paired(cell: Cell) -> bool:
    options = cell.options
    return _arrays(cell) and cell.is_mean and not (options.labels or options.weighted or "class" in cell.entry.data)


CONTENDERS = {
    contender.name: contender
    for contender in [
        Contender("fastloss", "fastloss", "ours:compiled", lambda cell: True),
        Contender("numpy-backend", "fallback", "ours:fallback", _fallback),
        Contender("read", "floor", "bare_read:in_turn", _unpaired),
        Contender("read-paired", "floor", "bare_read:side_by_side", _paired),
        Contender("import-numpy", "floor", "processes:import_numpy", lambda cell: cell.interface == "help"),
        Contender("decode-pyarrow", "floor", "with_frames:decode_pyarrow", lambda cell: cell.options.file),
        Contender("decode-polars", "floor", "with_frames:decode_polars", lambda cell: cell.options.file),
        Contender("numba-prange", "peer", "with_numba:parallel", _numba_parallel),
        Contender("numba-serial", "peer", "with_numba:serial", _numba_serial),
        Contender("torch-compiled", "peer", "with_torch:compiled", _torch_compiled),
        Contender("torch-eager", "peer", "with_torch:eager", _torch_eager),
        Contender("jax", "peer", "with_jax:jitted", _jax),
        Contender("numkong", "peer", "with_numkong:distance", _numkong),
        Contender("scikit-learn", "peer", "with_sklearn:metric", _sklearn_metrics),
        Contender("sklearn-loss", "peer", "with_sklearn:derivatives", _sklearn_loss),
        Contender("polars-streaming", "peer", "with_frames:polars_streaming", _grouped),
        Contender("polars-in-memory", "peer", "with_frames:polars_in_memory", _grouped_call),
        Contender("duckdb", "peer", "with_frames:duckdb", _grouped),
        Contender("numpy-expression", "expression", "with_numpy:plain", _expression),
    ]
}


def contenders_of(cell: Cell) -> list[Contender]:
    present = (one for one in CONTENDERS.values() if one.name.partition("-")[0] not in ABSENT)
    return [contender for contender in present if contender.enters(cell)]
