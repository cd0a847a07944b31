"""docs/performance.md, filled in from one run."""

from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from string import Template

from benchmarks.reports.ranking import verdict_table
from benchmarks.reports.run import Run, Timing
from benchmarks.reports.targets import NOISE, SMALL_CALL, fallback_verdicts, verdicts
from benchmarks.reports.text import name_of, table, time_of
from benchmarks.workloads.cell import Cell

TEMPLATE = Path(__file__).with_name("page.md")
CONTENDER_HEADERS = ["fastloss", "NumPy backend", "NumPy expression", "scikit-learn"]

HEADLINES = {
    "Squared error, 1e3 float64": "function/mse/float64/1e3/plain",
    "Squared error, 1e6 float32": "function/mse/float32/1e6/plain",
    "Huber, 3e7 float64": "function/huber/float64/3e7/plain",
    "Log loss, 1e6 float64": "function/bce/float64/1e6/plain",
    "Log loss from logits, 1e6 float32": "function/bce_logits/float32/1e6/plain",
    "Softmax cross-entropy, 1e5 rows of 10 float32": "function/ce_logits/float32/1e6/plain",
    "Logistic gradient and Hessian, 1e6 float32": "hessian/bce_logits/float32/1e6/plain",
    "Log loss in 100 groups, 1e7 rows": "evaluator/bce/float64/1e7/100-int-keys",
    "Grouped log loss from Parquet, 1e7 rows": "evaluate/bce/float64/1e7/parquet",
}

SECTIONS: dict[str, Callable[[Cell], bool]] = {
    "Evaluators, tables, files and the command": lambda cell: (
        cell.interface in ("evaluator", "evaluate", "command", "help")
    ),
    "Derivatives": lambda cell: cell.is_derivative,
    "Labels, weights, gaps, layouts and containers": lambda cell: cell != cell.plain,
    "Calls below 1e6 elements": lambda cell: cell.size < 1e6,
    "Arrays beyond the cache": lambda cell: cell.size > 1e7,
    "Every loss at 1e6 elements": lambda cell: True,
}
"""A cell goes to the first section that takes it. The page has them in the opposite order."""


def page(run: Run) -> str:
    cpu, found, fallback = run.machine["cpu"], verdicts(run), fallback_verdicts(run)
    missed = [verdict for verdict in found if verdict.missed]
    contested = [cell for cell in run.timings if cell.size > SMALL_CALL and _lead(run, cell)]
    not_won = sorted((cell for cell in contested if _lead(run, cell) <= NOISE), key=lambda cell: _lead(run, cell))
    lost = sum(_lead(run, cell) < 1 / NOISE for cell in not_won)
    return Template(TEMPLATE.read_text()).substitute(
        date=run.date,
        form=run.machine["form"],
        cpu=f"{cpu['brand_raw']} (family {cpu.get('family')})",
        system=f"{run.machine['system']} {run.machine['machine']}, Python {run.machine['python_version']}",
        backend=run.machine["backend"],
        versions=", ".join(f"{name} {version}" for name, version in run.machine["versions"].items()),
        headlines=_speed_table(run, headlines(run)),
        contested=len(contested),
        won=len(contested) - len(not_won),
        tied=len(not_won) - lost,
        lost=lost,
        mean_lead=f"{geometric_mean(_lead(run, cell) for cell in contested):.1f}",
        not_won=_lead_table(run, not_won),
        targets=len(found),
        met=len(found) - len(missed),
        missed=verdict_table(missed),
        fallback_cells=len(fallback),
        fallback_won=sum(verdict.distance < 1 / NOISE for verdict in fallback),
        fallback_lost=sum(verdict.missed for verdict in fallback),
        fallback_lead=f"{geometric_mean(1 / verdict.distance for verdict in fallback):.1f}",
        memory=_memory_table(run),
        sections=_sections(run),
    )


def headlines(run: Run) -> dict[str, Cell]:
    cells = {title: Cell.parse(name) for title, name in HEADLINES.items()}
    return {title: cell for title, cell in cells.items() if _lead(run, cell)}


def _lead(run: Run, cell: Cell) -> float | None:
    ours, peer = run.fastest(cell, "fastloss"), run.fastest(cell, "peer")
    return peer.seconds / ours.seconds if ours and peer else None


def _lead_text(run: Run, cell: Cell) -> str:
    return f"{lead:.2f}" if (lead := _lead(run, cell)) else ""


def _contenders(run: Run, cell: Cell) -> list[Timing | None]:
    timings = run.timings[cell]
    sklearn = timings.get("scikit-learn") or timings.get("sklearn-loss")
    return [*(run.fastest(cell, role) for role in ("fastloss", "fallback", "expression")), sklearn]


def _with_error(timing: Timing | None) -> str:
    if timing is None or timing.error is None:
        return time_of(timing)
    return f"{time_of(timing)} ({timing.error:.0e})".replace("0e+00", "0").replace("e-0", "e-")


def _speed_table(run: Run, cells: dict[str, Cell]) -> str:
    rows = []
    for title, cell in cells.items():
        peer, floor = run.fastest(cell, "peer"), run.fastest(cell, "floor")
        rivals = f"{name_of(peer)} {_with_error(peer)}", time_of(floor), _lead_text(run, cell)
        rows.append([title, *map(_with_error, _contenders(run, cell)), *rivals])
    return table(["Cell", *CONTENDER_HEADERS, "Fastest peer", "Floor", "Lead"], rows)


def _lead_table(run: Run, cells: list[Cell]) -> str:
    rows = []
    for cell in cells:
        ours, peer, floor = (run.fastest(cell, role) for role in ("fastloss", "peer", "floor"))
        rivals = f"{name_of(peer)} {_with_error(peer)}", time_of(floor), _lead_text(run, cell)
        rows.append([str(cell), _with_error(ours), *rivals])
    return table(["Cell", "fastloss", "Fastest peer", "Floor", "Lead"], rows)


def _memory_table(run: Run) -> str:
    rows = []
    for cell in run.timings:
        if cell.size > 1e7 and cell.interface == "function" and (peer := run.fastest(cell, "peer")):
            sizes = [f"{timing.memory / 1e6:.0f}" if timing else "" for timing in [*_contenders(run, cell), peer]]
            rows.append([str(cell), *sizes])
    return table(["Cell", *CONTENDER_HEADERS, "Fastest peer"], rows)


def _sections(run: Run) -> str:
    members = {title: {} for title in SECTIONS}
    for cell in sorted(run.timings, key=lambda cell: (cell.interface, cell.loss, cell.dtype, float(cell.elements))):
        members[next(title for title, takes in SECTIONS.items() if takes(cell))][str(cell)] = cell
    return "\n\n".join(
        f"### {title}\n\n{_speed_table(run, cells)}" for title, cells in reversed(members.items()) if cells
    )
