"""Cells in order of their distance from their targets."""

from collections.abc import Collection

from benchmarks.reports.run import Run
from benchmarks.reports.targets import Verdict, fallback_verdicts, verdicts
from benchmarks.reports.text import duration, name_of, table, time_of
from benchmarks.workloads.cell import Cell

HEADERS = ["Cell", "fastloss", "Fastest peer", "Its time", "Floor", "Target", "Rule", "Time / target"]


def ranking(run: Run, cells: Collection[Cell] | None = None, with_fallback: bool = True) -> str:
    sections = {"Compiled backend": verdicts(run, cells)}
    if with_fallback:
        sections["NumPy backend"] = fallback_verdicts(run, cells)
    return "\n\n".join(
        f"{title}: {sum(v.missed for v in found)} of {len(found)} cells miss their target\n\n{verdict_table(found)}"
        for title, found in sections.items()
        if found
    )


def verdict_table(found: list[Verdict]) -> str:
    return table(HEADERS, map(_row, found))


def _row(verdict: Verdict) -> list[str]:
    times = time_of(verdict.ours), name_of(verdict.peer), time_of(verdict.peer), time_of(verdict.floor)
    return [str(verdict.cell), *times, duration(verdict.target), verdict.rule, f"{verdict.distance:.2f}"]
