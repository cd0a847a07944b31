"""Contenders that are whole processes, timed from start to exit."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.contenders.job import Job
from benchmarks.workloads.cell import Cell


def python(*arguments: str, values: Callable[[str], Any] | None = None) -> Job:
    return Job(partial(subprocess.check_output, [sys.executable, *arguments], text=True), values)


def import_numpy(cell: Cell) -> Job:
    return python("-c", "import numpy")
