"""Contenders that are whole processes, timed from start to exit."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.contenders.job import Job, warmed
from benchmarks.workloads.cell import Cell


def python(*arguments: str, values: Callable[[str], Any] | None = None) -> Job:
    # pip compiles what it installs. A checkout that may not cache its bytecode would be compiled at every start.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return warmed(
        Job(partial(subprocess.check_output, [sys.executable, *arguments], text=True, env=environment), values)
    )


def import_numpy(cell: Cell) -> Job:
    return python("-c", "import numpy")
