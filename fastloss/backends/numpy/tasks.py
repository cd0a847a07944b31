"""What a program is to compute, and the recipes for it, from the cheapest to the most tolerant."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fastloss.catalogue.kernels import (
    COSINE_DISTANCE,
    DIVERGENCE,
    FOCAL,
    LOG_TWEEDIE,
    LOGIT_FOCAL,
    SOFTMAX_DIVERGENCE,
    TWEEDIE,
    Formula,
    Kernel,
    Stages,
)
from fastloss.inputs.columns import BFLOAT16
from fastloss.inputs.jobs import Feature

Sink: TypeAlias = Literal["total", "terms", "outputs"] | tuple[int, ...]
Labels: TypeAlias = tuple[int, int]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
SMALL = 4096  # elements, up to which a call of NumPy costs more than its arithmetic

_WIDEST = 1 << 17  # classes, beyond which a few whole rows would take too much memory
_POWERS = {  # they amplify float32's rounding
    formula
    for kernel in (TWEEDIE, LOG_TWEEDIE, FOCAL, LOGIT_FOCAL)
    for formula in (kernel.formula, kernel.shortcut, kernel.derivatives, kernel.derivatives_shortcut)
}
_CANCELLING = {kernel.formula for kernel in (DIVERGENCE, SOFTMAX_DIVERGENCE, COSINE_DISTANCE)}  # as p nears y


def decoded_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Of the floats that are made of bfloat16, or of values with a mask."""
    return FLOAT32 if dtype == BFLOAT16 else np.promote_types(dtype, FLOAT32)


class Source(NamedTuple):
    """An array, or if `decoded` the floats made of it. `width` is the length of its axis of classes, or 0."""

    dtype: np.dtype[Any]
    width: int
    strided: bool
    decoded: bool


class Task(NamedTuple):
    """The `sources` are the features' columns, then any weights, then any outputs. The loss has `ndim` axes.
    In a `small` task, a sum has few terms.

    A program gives something for each feature, for the weights and for what is missing. The sinks "total" and a tuple
    of axes give sums. "terms" gives arrays, the features' unweighted, and None where there are no weights or gaps.
    "outputs" fills those instead, and gives only the number missing.
    """

    features: tuple[Feature, ...]
    sources: tuple[Source, ...]
    weighted: bool
    outputs: int
    ndim: int
    narrow: bool
    small: bool
    sink: Sink

    @property
    def inputs(self) -> int:
        return len(self.sources) - self.outputs

    @property
    def width(self) -> int:
        return max(source.width for source in self.sources)


class Recipe(NamedTuple):
    """A formula for each feature. It takes only the two `labels`, if it names any. `Graph` explains `hopeful`."""

    real: np.dtype[Any]
    formulas: tuple[Formula | Stages, ...]
    labels: Labels | None = None
    hopeful: bool = True
    multiplied: bool = False  # whether the factors of a fold share logarithms


def takes_labels(kernel: Kernel) -> bool:
    return kernel.truth.whole or (kernel.hard_labels and kernel.shortcut is not None)


def recipes_for(task: Task) -> Iterator[Recipe]:
    kernels = [feature.kernel for feature in task.features]
    full = tuple(kernel.formula for kernel in kernels)
    short = tuple(_shortcut(feature, task) for feature in task.features)
    folded = tuple(_fold(feature, task) or shortcut for feature, shortcut in zip(task.features, short, strict=True))
    cheap = [(short, False)]
    if folded != short:
        cheap[:0] = [(folded, not (task.weighted or task.small)), (folded, False)]
    labels: list[Labels | None] = [(0, 1) if any(map(takes_labels, kernels)) else None]
    if any(kernel.truth.whole and kernel.truth.low < 0 for kernel in kernels):
        labels.insert(0, (-1, 1))
    narrow = task.narrow and all(_suits_float32(feature, task) for feature in task.features)
    for real in (FLOAT32, FLOAT64) if narrow else (FLOAT64,):
        recipes = [Recipe(real, formulas, pair, True, multiplied) for formulas, multiplied in cheap for pair in labels]
        recipes += [Recipe(real, full), Recipe(real, full, hopeful=False)]
        yield from (recipe for recipe in dict.fromkeys(recipes) if _is_usable(recipe, task))


def _is_usable(recipe: Recipe, task: Task) -> bool:
    labelled = all(getattr(formula, "labelled", False) for formula in recipe.formulas)  # these copy a row only once
    if task.width > (4 * _WIDEST if labelled else _WIDEST):
        return False
    return recipe.real is FLOAT64 or _POWERS.isdisjoint(recipe.formulas)


def _suits_float32(feature: Feature, task: Task) -> bool:
    kernel = feature.kernel
    if kernel.formula in _CANCELLING:
        return False
    if kernel.by_row and kernel.outputs == 2 and (task.sources[feature.truth].width or kernel.constants["smoothing"]):
        return False  # with soft labels, a gradient is a small difference of probabilities
    return all(x == 0 or abs(x) > 1e-30 for x in kernel.constants.values())  # NumPy reports all other underflow


def _fold(feature: Feature, task: Task) -> Formula | None:
    """A fold may decline a small loss, and a short sum gains too little over a shortcut to risk that."""
    kernel = feature.kernel
    return None if task.sink in ("terms", "outputs") or (task.small and kernel.shortcut) else kernel.fold


def _shortcut(feature: Feature, task: Task) -> Formula | Stages:
    shortcut = feature.kernel.shortcut
    if isinstance(shortcut, Stages) and shortcut.labelled and task.sources[feature.truth].width:
        return feature.kernel.formula
    return shortcut or feature.kernel.formula
