"""The plain NumPy expression."""

from functools import partial

import numpy as np

from benchmarks.contenders.job import Job
from benchmarks.workloads.cell import Cell
from benchmarks.workloads.data import data_of
from benchmarks.workloads.expression import expression


def plain(cell: Cell) -> Job:
    return Job(partial(expression(cell, np), *data_of(cell).arrays))
