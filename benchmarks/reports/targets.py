"""The speed target of each cell, as a time that follows from the other timings of the same run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from benchmarks.reports.run import Run, Timing
from benchmarks.workloads.cell import Cell

SMALL_CALL = 1_000
LARGE = 900_000
BEYOND_CACHE = 9_000_000
NEAR_FLOOR = 1.15
NOISE = 1.05
"""Two times that are closer than this are level."""


@dataclass(frozen=True)
class Verdict:
    cell: Cell
    ours: Timing
    peer: Timing | None
    floor: Timing | None
    target: float
    rule: str

    @property
    def distance(self) -> float:
        """Our time over the target's: above 1 is a miss."""
        return self.ours.seconds / self.target

    @property
    def missed(self) -> bool:
        return self.distance > NOISE


def verdicts(run: Run, cells: Iterable[Cell] | None = None) -> list[Verdict]:
    """The compiled backend against its targets, worst first."""
    found = []
    for cell in run.timings if cells is None else cells:
        if (ours := run.fastest(cell, "fastloss")) and (limits := _limits(run, cell, ours)):
            rule = min(limits, key=limits.get)
            found.append(Verdict(cell, ours, run.fastest(cell, "peer"), run.fastest(cell, "floor"), limits[rule], rule))
    return sorted(found, key=lambda verdict: -verdict.distance)


def fallback_verdicts(run: Run, cells: Iterable[Cell] | None = None) -> list[Verdict]:
    """The NumPy backend against the plain expression on large arrays, worst first."""
    found = []
    for cell in run.timings if cells is None else cells:
        ours, plain = run.fastest(cell, "fallback"), run.fastest(cell, "expression")
        if ours and plain and cell.size >= LARGE:
            found.append(Verdict(cell, ours, plain, run.fastest(cell, "floor"), plain.seconds, "NumPy expression"))
    return sorted(found, key=lambda verdict: -verdict.distance)


def _limits(run: Run, cell: Cell, ours: Timing) -> dict[str, float]:
    """Every time that the cell must stay within, by the name of its rule. A rule with nothing to go by is left out."""
    options = cell.options
    peer, floor = run.fastest(cell, "peer"), run.fastest(cell, "floor")
    level = _scaled("level with peer", peer, 1)

    if cell.interface == "help":
        return _scaled("2x import numpy", floor, 2)
    if options.five_losses:
        return level | _scaled("2x mse alone", run.fastest(cell.plain, "fastloss"), 2)
    if cell.interface == "evaluator" and not options.groups:
        function = run.fastest(replace(cell, interface="function"), "fastloss")
        return {"2x function + 10 µs": 2 * function.seconds + 10e-6} if function else {}
    if cell.size <= SMALL_CALL:
        return _scaled("5x NumPy expression", run.fastest(cell, "expression"), 1 / 5)
    if cell.size < LARGE or options.threads == 1 or options.neighbour:
        return level
    if cell != cell.plain and not (options.groups or (cell.entry.rows and options.columns)):
        plain = run.fastest(cell.plain, "fastloss")
        return level | (_scaled("2x plain per byte", plain, 2 * ours.bytes / plain.bytes) if plain else {})

    near_floor = _scaled("near decoding" if options.file else "near bare read", floor, NEAR_FLOOR)
    if cell.entry.arithmetic and not (cell.is_derivative or options.groups):
        return level | (near_floor if cell.size >= BEYOND_CACHE else {})
    lead = 2 if options.file else 3
    either = _scaled(f"{lead}x peer", peer, 1 / lead) | near_floor
    return level | dict([max(either.items(), key=lambda limit: limit[1])]) if peer else {}


def _scaled(rule: str, timing: Timing | None, factor: float) -> dict[str, float]:
    return {rule: factor * timing.seconds} if timing else {}
