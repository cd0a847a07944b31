"""fastloss's times in one run against those in an earlier one."""

from dataclasses import dataclass

from benchmarks.reports.run import Run, Timing
from benchmarks.reports.text import table, time_of
from benchmarks.workloads.cell import Cell


@dataclass(frozen=True)
class Change:
    cell: Cell
    before: Timing
    after: Timing

    @property
    def slowdown(self) -> float:
        return self.after.seconds / self.before.seconds


def changes(before: Run, after: Run) -> list[Change]:
    """Every timing of either backend that both runs hold, with the greatest slowdown first."""
    found = [
        Change(cell, old, new)
        for cell in after.timings
        for role in ("fastloss", "fallback")
        if (old := before.fastest(cell, role)) and (new := after.fastest(cell, role))
    ]
    return sorted(found, key=lambda change: -change.slowdown)


def change_table(found: list[Change]) -> str:
    rows = [[str(c.cell), c.after.contender, time_of(c.before), time_of(c.after), f"{c.slowdown:.2f}"] for c in found]
    return table(["Cell", "Contender", "Before", "After", "After / before"], rows)
