"""NumKong: its SIMD distances, for the losses that are one."""

from functools import partial

import numkong
import numpy as np

from benchmarks.contenders.job import Job
from benchmarks.workloads.cell import Cell
from benchmarks.workloads.data import data_of


def distance(cell: Cell) -> Job:
    run = partial(getattr(numkong, cell.entry.numkong), *data_of(cell).arrays)
    if cell.entry.rows:
        return Job(lambda: np.asarray(run()).mean())
    if cell.entry.score:
        return Job(run, lambda total: cell.entry.score(np, total / cell.size))
    return Job(run, lambda total: total / cell.size)
