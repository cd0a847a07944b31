"""Which compiled loops a kernel has. The build stamps them, and `recipes.pxi` finds them again by name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fastloss.catalogue import domains, kernels
from fastloss.catalogue.definitions import DEFINITIONS
from fastloss.catalogue.kernels import Formula, Kernel, Stages
from fastloss.formulas import primitives

ROUTES = ("fold", "omitting fold", "PLAIN", "OMITTING", "WEIGHTED", "WEIGHTED_OMITTING", "terms")
STAGES = ("terms", "peaks", "sums", "spread")
_NO_CHECKS = ("UNCHECKED", "UNCHECKED")
_BOUNDED = {(0.0, 1.0, False): "FRACTION", (0.0, 1.0, True): "BINARY", (-1.0, 1.0, True): "SIGNED"}


class Loop(NamedTuple):
    """A call of a template in `element_loops.pxi` or `row_loops.pxi`. `options` follow the formula and the operands."""

    template: str
    formula: Formula
    options: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "_".join((self.formula.__name__, self.template, *self.options))


def loops_of(kernel: Kernel) -> dict[str, Loop]:
    """By their place in `ROUTES` or `STAGES`, or their field of a recipe. A shortcut's stages begin "shortcut "."""
    checks = _check(kernel.truth), _check(kernel.prediction)
    if kernel.residual and kernel.truth == domains.FINITE:
        checks = "FINITE", "FINITE"
    loops = {} if kernel.totals > 1 else _stages(kernel.formula, _needed(kernel, checks), kernel.outputs)
    if kernel.shortcut:
        if kernel.by_row:  # these decline what is not finite by themselves
            checks = _if_distribution(kernel.truth), _if_distribution(kernel.prediction)
        elif kernel.hard_labels:
            checks = "BINARY", checks[1]
        stages = _stages(kernel.shortcut, _needed_by_cheapest(kernel, checks), kernel.outputs)
        loops |= {f"shortcut {stage}": loop for stage, loop in stages.items()}
    if storing := None if kernel.by_row else loops.get("shortcut terms", loops.get("terms")):
        for outputs in map(str, range(1, kernel.outputs + 1)):
            loops[f"{outputs} unweighted"] = storing._replace(options=("STORING", *storing.options[1:-1], outputs))
    if not isinstance(cheapest := kernel.shortcut or kernel.formula, Stages) and kernel.outputs == 1:
        loops |= _totals(kernel, cheapest, checks)
    return loops


def cost_of(kernel: Kernel) -> int:
    """Roughly, of an element, where plain arithmetic costs 1. It decides from what size threads pay."""
    cheapest = kernel.shortcut or kernel.formula
    if kernel.fold or isinstance(cheapest, Stages):
        return 3 if kernel.fold else 6
    names = " ".join(_primitives_in(cheapest))
    return 6 if re.search("exp|log|decay|power", names) else 3 if "sqrt" in names else kernel.outputs


def _primitives_in(formula: Formula) -> Iterator[str]:
    for name in formula.__code__.co_names:
        yield from [name] if hasattr(primitives, name) else _primitives_in(formula.__globals__[name])


def score_loop(finish: Formula) -> Loop:
    return Loop("finish_rows", finish)


def _needed(kernel: Kernel, checks: tuple[str, str]) -> tuple[str, str]:
    """Plain arithmetic shows a missing prediction in its result, and a residual also a truth that is not finite."""
    if not kernel.fused and checks == ("FINITE", "FINITE"):
        return "RESIDUAL", "UNCHECKED"
    if not kernel.fused or kernel.prediction != domains.REAL:
        return checks
    return "UNCHECKED" if kernel.residual and kernel.truth == domains.FINITE else checks[0], "UNCHECKED"


def _needed_by_cheapest(kernel: Kernel, checks: tuple[str, str]) -> tuple[str, str]:
    truth, prediction = _needed(kernel, checks)
    return "UNCHECKED" if "y" in kernel.self_checked else truth, "UNCHECKED" if kernel.self_checked else prediction


def _check(domain: domains.Domain) -> str:
    """The member of `Check`, in `checks.pxi`."""
    if domain.high >= domains.FINITE.high:
        return "FLOOR"
    return _BOUNDED[domain.low, domain.high, domain.whole]


def _if_distribution(domain: domains.Domain) -> str:
    return _check(domain) if domain.sums_to_one else "UNCHECKED"


def _stages(formula: Formula | Stages, checks: tuple[str, str], outputs: int) -> dict[str, Loop]:
    if not isinstance(formula, Stages):
        return {"terms": Loop("sweep", formula, ("WEIGHTED_STORING", *checks, str(outputs)))}
    loops, form = {"terms": Loop("finish_rows", formula.finish)}, formula.truth.upper()
    if formula.peaks:
        loops["peaks"] = Loop("reduce_rows", formula.peaks, (form, "True", *checks))
    if formula.parts:
        loops["sums"] = Loop("reduce_rows", formula.parts, (form, "False", *(_NO_CHECKS if formula.peaks else checks)))
    if formula.spread:
        loops["spread"] = Loop("spread_rows", formula.spread)
    return loops


def _totals(kernel: Kernel, formula: Formula, checks: tuple[str, str]) -> dict[str, Loop]:
    needed, totals = _needed_by_cheapest(kernel, checks), str(kernel.totals)
    # Beside a missing value, a bad one would not show.
    omitting = checks[0], _needed(kernel, checks)[1] if kernel.fused else checks[1]
    loops = {
        mode: Loop("sweep", formula, (mode, *(omitting if "OMITTING" in mode else needed), totals))
        for mode in ROUTES[2:-1]
    }
    if kernel.fused and kernel.totals == 1:
        loops["squares"] = Loop("sweep_squares", formula, ("PLAIN", *needed))
        loops["omitting squares"] = Loop("sweep_squares", formula, ("OMITTING", *checks))
    if kernel.fold:
        loops["fold"] = Loop("fold", kernel.fold, ("PLAIN", *needed))
        loops["omitting fold"] = Loop("fold", kernel.fold, ("OMITTING", *checks))
    cheapest, tolerant = loops.get("fold", loops["PLAIN"]), loops.get("omitting fold", loops["OMITTING"])
    if kernel.fold or (kernel.fused and kernel.totals == 1):
        loops["down"] = cheapest._replace(options=("DOWN", *cheapest.options[1:]))
        loops["omitting down"] = tolerant._replace(options=("DOWN_OMITTING", *tolerant.options[1:]))
    if kernel.truth.high == 1:
        loops["bytes"] = cheapest._replace(options=("BYTES", "UNCHECKED", *cheapest.options[2:]))
    return loops


def all_loops() -> list[Loop]:
    """Those of every kernel that the catalogue declares, and of their derivatives."""
    declared = [kernel for kernel in vars(kernels).values() if isinstance(kernel, Kernel)]
    variants = filter(None, [*declared, *(kernel.differentiated() for kernel in declared)])
    loops = [loop for kernel in variants for loop in loops_of(kernel).values()]
    loops += [score_loop(definition.finish) for definition in DEFINITIONS.values() if definition.finish]
    return list(dict.fromkeys(loops))
