"""A saved run, read from pytest-benchmark's JSON."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from benchmarks.workloads.cell import Cell


@dataclass(frozen=True)
class Timing:
    seconds: float
    """The median of the best lap."""
    contender: str
    role: str
    error: float | None
    memory: int | None
    bytes: int


@dataclass(frozen=True)
class Run:
    timings: dict[Cell, dict[str, Timing]]
    machine: dict[str, Any]
    date: str

    @classmethod
    def load(cls, path: Path) -> Self:
        saved, timings = json.loads(path.read_text()), defaultdict(dict)
        for benchmark in saved["benchmarks"]:
            timing = Timing(benchmark["stats"]["median"], **benchmark["extra_info"])
            known = timings[Cell.parse(benchmark["group"])]
            if timing.seconds <= known.get(timing.contender, timing).seconds:
                known[timing.contender] = timing
        return cls(dict(timings), saved["machine_info"], saved["datetime"][:10])

    def fastest(self, cell: Cell, role: str) -> Timing | None:
        timings = [timing for timing in self.timings.get(cell, {}).values() if timing.role == role]
        return min(timings, key=lambda timing: timing.seconds, default=None)

    def over(self, older: Self) -> Self:
        """This run, with whatever it did not time taken from the older one."""
        cells = older.timings | self.timings
        timings = {cell: older.timings.get(cell, {}) | self.timings.get(cell, {}) for cell in cells}
        return type(self)(timings, self.machine, self.date)
