"""Times and tables as text that reads well both in a terminal and as Markdown."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate

from benchmarks.reports.run import Timing


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 0.9995e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def time_of(timing: Timing | None) -> str:
    return duration(timing.seconds) if timing else ""


def name_of(timing: Timing | None) -> str:
    return timing.contender if timing else ""


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return tabulate(rows, headers, tablefmt="github", disable_numparse=True)
