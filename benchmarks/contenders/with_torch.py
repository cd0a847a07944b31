"""PyTorch: its own loss where it has one, else the formula; and the formula under `torch.compile`."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import torch

from benchmarks.contenders.job import Job, warmed
from benchmarks.workloads.cell import Cell
from benchmarks.workloads.data import aligned_copy, data_of
from benchmarks.workloads.expression import expression

_AS_IN_NUMPY = "amax arange exp float32 float64 isnan log log1p sqrt where"
NAMESPACE = SimpleNamespace(
    **{name: getattr(torch, name) for name in _AS_IN_NUMPY.split()},
    astype=lambda tensor, dtype: tensor.to(dtype),
    count_nonzero=lambda mask: torch.where(mask, 1.0, 0.0).sum(),  # Its own counts in int64, which is slower.
    maximum=torch.clamp_min,
    minimum=torch.clamp_max,
    take_along_axis=lambda tensor, indices, axis: tensor.gather(axis, indices),
)


def eager(cell: Cell) -> Job:
    options, tensors = cell.options, _tensors(cell)
    varied = options.labels or options.weighted or options.missing or options.axis is not None or options.five_losses
    if cell.entry.torch is None or varied or cell.is_half:
        return Job(partial(expression(cell, NAMESPACE), *tensors))
    name, arguments = cell.entry.torch
    y, p = tensors
    return Job(partial(getattr(torch.nn.functional, name), p, y, reduction=options.reduction, **arguments))


def compiled(cell: Cell) -> Job:
    torch.compiler.reset()  # Cells share code objects, and PyTorch stops recompiling one after a few shapes.
    function = torch.compile(expression(cell, NAMESPACE), fullgraph=True, dynamic=False)
    return warmed(Job(partial(function, *_tensors(cell))))


def _tensors(cell: Cell) -> list[torch.Tensor]:
    torch.set_num_threads(cell.options.threads)
    return [_tensor(aligned_copy(array)) for array in data_of(cell).arrays]


def _tensor(array: np.ndarray) -> torch.Tensor:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
