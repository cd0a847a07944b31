"""Which compiled loops a kernel has. The build stamps them, and `recipes.pxi` finds them again by name."""

from typing import NamedTuple

from fastloss.catalogue import domains, kernels
from fastloss.catalogue.kernels import Formula, Kernel, Stages

ELEMENT = ("y", "p", "z")
STATE = ("first", "second", "s0", "s1", "s2", "s3")
ROUTES = ("fold", "omitting fold", "PLAIN", "OMITTING", "WEIGHTED", "WEIGHTED_OMITTING", "terms")
STAGES = ("terms", "peaks", "sums", "spread")
_NO_CHECKS = ("UNCHECKED", "UNCHECKED")


class Loop(NamedTuple):
    """A call of a template in `element_loops.pxi` or `row_loops.pxi`. `options` follow the formula and the operands."""

    template: str
    formula: Formula
    options: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "_".join((self.formula.__name__, self.template, *self.options))


def loops_of(kernel: Kernel) -> dict[str, Loop]:
    """By their place in `ROUTES` or `STAGES`. A shortcut's stages have "shortcut " in front."""
    checks = _check(kernel.truth), _check(kernel.prediction)
    loops = _stages(kernel.formula, checks, kernel.outputs)
    if kernel.shortcut:
        if kernel.by_row:  # these take labels, or decline what is not finite by themselves
            checks = "UNCHECKED", "RANGE" if kernel.prediction.sums_to_one else "UNCHECKED"
        elif kernel.hard_labels:
            checks = "BINARY", checks[1]
        loops |= {f"shortcut {stage}": loop for stage, loop in _stages(kernel.shortcut, checks, kernel.outputs).items()}
    if not isinstance(cheapest := kernel.shortcut or kernel.formula, Stages) and kernel.outputs == 1:
        loops |= _totals(kernel, cheapest, checks)
    return loops


def _check(domain: domains.Domain) -> str:
    """The member of `Check`, in `checks.pxi`."""
    if domain.whole:
        return "BINARY" if domain.low == 0 else "SIGNED"
    return "RANGE" if domain.high < domains.FINITE.high else "FLOOR"


def _stages(formula: Formula | Stages, checks: tuple[str, str], outputs: int) -> dict[str, Loop]:
    if not isinstance(formula, Stages):
        return {"terms": Loop("sweep", formula, ("STORING", *checks, str(outputs)))}
    loops = {"terms": Loop("finish_rows", formula.finish)}
    if formula.peaks:
        loops["peaks"] = Loop("reduce_rows", formula.peaks, ("True", *checks))
    if formula.parts:
        loops["sums"] = Loop("reduce_rows", formula.parts, ("False", *(_NO_CHECKS if formula.peaks else checks)))
    if formula.spread:
        loops["spread"] = Loop("spread_rows", formula.spread)
    return loops


def _totals(kernel: Kernel, formula: Formula, checks: tuple[str, str]) -> dict[str, Loop]:
    # A residual is not finite if the truth is not, or if either side is missing.
    unbounded = (kernel.truth, kernel.prediction) == (domains.FINITE, domains.REAL)
    needed = _NO_CHECKS if kernel.fused and kernel.residual and unbounded else checks
    loops = {
        mode: Loop("sweep", formula, (mode, *(checks if "OMITTING" in mode else needed), "1")) for mode in ROUTES[2:-1]
    }
    if kernel.fused:
        loops["squares"] = Loop("sweep_squares", formula, needed)
    if kernel.fold:
        loops["fold"] = Loop("fold", kernel.fold, ("PLAIN", *checks))
        loops["omitting fold"] = Loop("fold", kernel.fold, ("OMITTING", *checks))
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
