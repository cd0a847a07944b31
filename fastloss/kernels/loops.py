"""Which compiled loops a kernel has. The build stamps them, and `recipes.pxi` finds them again by name."""

from typing import NamedTuple

from fastloss.catalogue import domains, kernels
from fastloss.catalogue.kernels import Formula, Kernel, Stages

ELEMENT = ("y", "p", "z")
STATE = ("first", "second", "s0", "s1", "s2", "s3")
ROUTES = ("fold", "omitting fold", "plain", "weighted", "omitting", "terms")
STAGES = ("terms", "peaks", "sums", "spread")


class Loop(NamedTuple):
    """A call of a template in `element_loops.pxi` or `row_loops.pxi`. `options` follow the formula and the operands."""

    template: str
    formula: Formula
    options: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "_".join((self.formula.__name__, self.template, *self.options))


def check_of(kernel: Kernel) -> str:
    return "LABELS" if kernel.truth.whole else "RANGE"


def loops_of(kernel: Kernel) -> dict[str, Loop]:
    """By their place in `ROUTES` or `STAGES`. A shortcut's stages have "shortcut " in front."""
    loops = _stages(kernel, kernel.formula, check_of(kernel))
    if kernel.shortcut:
        # A row's shortcut declines what is not finite by itself.
        is_open = kernel.by_row and kernel.prediction in (domains.REAL, domains.FINITE)
        shortcuts = _stages(kernel, kernel.shortcut, "UNCHECKED" if is_open else check_of(kernel))
        loops |= {f"shortcut {stage}": loop for stage, loop in shortcuts.items()}
    if not isinstance(cheapest := kernel.shortcut or kernel.formula, Stages) and kernel.outputs == 1:
        loops |= _totals(kernel, cheapest)
    return loops


def _stages(kernel: Kernel, formula: Formula | Stages, check: str) -> dict[str, Loop]:
    if not isinstance(formula, Stages):
        return {"terms": Loop("sweep", formula, ("STORING", check, str(kernel.outputs)))}
    loops = {"terms": Loop("finish_rows", formula.finish)}
    if formula.peaks:
        loops["peaks"] = Loop("reduce_rows", formula.peaks, ("True", check))
    if formula.parts:
        loops["sums"] = Loop("reduce_rows", formula.parts, ("False", "UNCHECKED" if formula.peaks else check))
    if formula.spread:
        loops["spread"] = Loop("spread_rows", formula.spread)
    return loops


def _totals(kernel: Kernel, formula: Formula) -> dict[str, Loop]:
    check = check_of(kernel)
    # A residual is not finite if the truth is not, or if either side is missing.
    shows_faults = (
        kernel.fused and kernel.residual and (kernel.truth, kernel.prediction) == (domains.FINITE, domains.REAL)
    )
    loops = {
        "plain": Loop("sweep", formula, ("PLAIN", "UNCHECKED" if shows_faults else check, "1")),
        "weighted": Loop("sweep", formula, ("WEIGHTED", "UNCHECKED" if shows_faults else check, "1")),
        "omitting": Loop("sweep", formula, ("OMITTING", check, "1")),
    }
    if kernel.fold:
        loops["fold"] = Loop("fold", kernel.fold, ("PLAIN", check))
        loops["omitting fold"] = Loop("fold", kernel.fold, ("OMITTING", check))
    return loops


def all_loops() -> list[Loop]:
    """Those of every kernel that the catalogue declares, and of their derivatives."""
    declared = [kernel for kernel in vars(kernels).values() if isinstance(kernel, Kernel)]
    variants = filter(None, [*declared, *(kernel.differentiated() for kernel in declared)])
    return list(dict.fromkeys(loop for kernel in variants for loop in loops_of(kernel).values()))


def arguments_of(formula: Formula) -> tuple[str, ...]:
    return formula.__code__.co_varnames[: formula.__code__.co_argcount]


# Every constant that a formula names has one place, the same in all kernels.
CONSTANTS = (
    "width",
    *sorted({name for loop in all_loops() for name in arguments_of(loop.formula)} - {*ELEMENT, *STATE, "width"}),
)
