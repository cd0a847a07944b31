"""One declaration per loss, which turns its parameters into kernels."""

import functools
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from fastloss.catalogue import domains, kernels
from fastloss.catalogue.kernels import Kernel
from fastloss.catalogue.parameters import checked
from fastloss.formulas import scores

# What y_true holds: numbers, labels of two classes, rows like y_pred's, class indices, or either of the last two.
Truth = Literal["numbers", "labels", "rows", "indices", "indices or rows"]


class Definition(NamedTuple):
    """`choose` gives a loss's kernel, or a score's several; `finish` makes a score of their weighted means.

    `bounds` is the range of the value. A `centred` score's last kernel is the truth, whose variance it takes.
    A score made of squares has a `degree`: scaling y and p by s scales it by s to that power, at least where the
    squares underflow. A `joint` kernel gives all of a score's totals in one compiled loop.
    """

    choose: Callable[..., Kernel | tuple[Kernel, ...]]
    truth: Truth = "numbers"
    finish: Callable[..., Any] | None = None
    bounds: tuple[float, float] = (0, math.inf)
    centred: bool = False
    degree: int | None = None
    joint: Kernel | None = None


class Labelling(NamedTuple):
    """The parameters that say how to read y_true."""

    pos_label: Hashable = None
    classes: tuple[Hashable, ...] | None = None
    ignore_index: Hashable = None
    class_weight: tuple[float, ...] | None = None


@dataclass(frozen=True, eq=False)
class Plan:
    """A loss with its parameters checked and its kernels chosen."""

    name: str
    definition: Definition
    parameters: dict[str, Any]
    labelling: Labelling
    kernels: tuple[Kernel, ...]

    @functools.cached_property
    def unlabelled(self) -> bool:
        """Whether it takes y_true as it is."""
        return self.labelling == Labelling()

    @functools.cached_property
    def derivatives(self) -> Kernel | None:
        return None if self.definition.finish else self.kernels[0].differentiated()


def _cap(eps: float) -> float:
    if eps >= 1:
        raise ValueError(f"eps must be in [0, 1), not {eps!r}")
    return -math.log(eps) if eps else math.inf


def _in_parts(exponent: float) -> dict[str, float]:
    """Float32 would round the exponent, and a power would amplify that."""
    tail = math.remainder(exponent, 2**-10)
    return {"head": exponent - tail, "tail": tail}


def _pseudo_huber(delta: float) -> Kernel:
    kernel = kernels.PSEUDO_HUBER.given(delta=delta)
    return kernel if delta > 1e-15 else replace(kernel, shortcut=None)  # which squares delta


def _pinball(quantile: float) -> Kernel:
    kernel = kernels.PINBALL if 0 < quantile < 1 else kernels.ONE_SIDED_PINBALL
    return kernel.given(quantile=quantile, complement=1 - quantile)


def _tweedie(power: float, from_log: bool) -> Kernel:
    if power == 1:
        return kernels.LOG_POISSON if from_log else kernels.POISSON
    if power == 2:
        return kernels.LOG_GAMMA if from_log else kernels.GAMMA
    if power == 0:
        return kernels.LOG_NORMAL if from_log else kernels.SQUARED_ERROR
    if power == 1.5:
        kernel = kernels.LOG_TWEEDIE_HALFWAY if from_log else kernels.TWEEDIE_HALFWAY
    else:
        kernel = kernels.LOG_TWEEDIE if from_log else kernels.TWEEDIE
    kernel = kernel.given(a=2 - power, b=1 - power, **_in_parts(1 - power))
    if 1 < power < 2:
        return kernel
    truth = domains.FINITE if power < 0 else domains.POSITIVE
    return replace(kernel, truth=truth, prediction=domains.REAL if from_log else domains.POSITIVE_MEAN)


def _binary_cross_entropy(from_logits: bool, eps: float, pos_weight: float = 1, label_smoothing: float = 0) -> Kernel:
    kernel = (kernels.LOGISTIC if from_logits else kernels.LOG_LOSS).given(
        eps=eps, cap=_cap(eps), pos_weight=pos_weight, keep=1 - label_smoothing, spread=label_smoothing / 2
    )
    if label_smoothing:
        return replace(kernel, shortcut=None, derivatives_shortcut=None, fold=None)
    if from_logits and pos_weight != 1:
        kernel = replace(kernel, derivatives_shortcut=None)
    return kernel if pos_weight == 1 and eps < 0.25 else replace(kernel, fold=None)


def _focal(gamma: float, alpha: float | None, from_logits: bool, eps: float) -> Kernel:
    if from_logits:
        kernel = kernels.LOGIT_FOCAL_SQUARED if gamma == 2 else kernels.LOGIT_FOCAL
    else:
        kernel = kernels.FOCAL_SQUARED if gamma == 2 else kernels.FOCAL
    alpha, beta = (1, 1) if alpha is None else (alpha, 1 - alpha)
    kernel = kernel.given(gamma=gamma, alpha=alpha, beta=beta, eps=eps, cap=_cap(eps), **_in_parts(gamma))
    if gamma > 4:  # the shortcuts multiply the rounding of a probability by gamma
        return replace(kernel, shortcut=None, derivatives_shortcut=None)
    return kernel


def _cross_entropy(from_logits: bool, eps: float, label_smoothing: float) -> Kernel:
    kernel = (kernels.SOFTMAX_CROSS_ENTROPY if from_logits else kernels.CROSS_ENTROPY).given(
        cap=_cap(eps), keep=1 - label_smoothing, smoothing=label_smoothing
    )
    return replace(kernel, shortcut=None) if label_smoothing else kernel


def _kl_divergence(from_logits: bool) -> Kernel:
    return kernels.SOFTMAX_DIVERGENCE.given(keep=1, smoothing=0) if from_logits else kernels.DIVERGENCE


def _normalized_entropy(from_logits: bool, eps: float) -> tuple[Kernel, ...]:
    return _binary_cross_entropy(from_logits, eps), kernels.TRUTH, kernels.COMPLEMENT_OF_TRUTH


DEFINITIONS = {
    "mse": Definition(kernels.SQUARED_ERROR.given),
    "mae": Definition(kernels.ABSOLUTE_ERROR.given),
    "huber": Definition(kernels.HUBER.given),
    "pseudo_huber": Definition(_pseudo_huber),
    "log_cosh": Definition(kernels.LOG_COSH.given),
    "pinball": Definition(_pinball),
    "msle": Definition(kernels.SQUARED_LOG_ERROR.given),
    "mape": Definition(kernels.PERCENTAGE_ERROR.given),
    "smape": Definition(kernels.SYMMETRIC_PERCENTAGE_ERROR.given, bounds=(0, 2)),
    "poisson_deviance": Definition(functools.partial(_tweedie, 1)),
    "gamma_deviance": Definition(functools.partial(_tweedie, 2)),
    "tweedie_deviance": Definition(_tweedie),
    "binary_cross_entropy": Definition(_binary_cross_entropy, "labels"),
    "hinge": Definition(kernels.HINGE.given, "labels"),
    "squared_hinge": Definition(kernels.SQUARED_HINGE.given, "labels"),
    "brier": Definition(kernels.BRIER.given, "labels", bounds=(0, 1)),
    "focal": Definition(_focal, "labels"),
    "cross_entropy": Definition(_cross_entropy, "indices or rows"),
    "kl_divergence": Definition(_kl_divergence, "rows"),
    "multiclass_hinge": Definition(kernels.MULTICLASS_HINGE.given, "indices"),
    "cosine_distance": Definition(kernels.COSINE_DISTANCE.given, "rows", bounds=(0, 2)),
    "rmse": Definition(kernels.SQUARED_ERROR.given, finish=scores.root, degree=1),
    "rmsle": Definition(kernels.SQUARED_LOG_ERROR.given, finish=scores.root, degree=1),
    "wape": Definition(
        lambda: (kernels.ABSOLUTE_ERROR, kernels.ABSOLUTE_TRUTH), finish=scores.ratio, joint=kernels.WAPE_TERMS
    ),
    "r2": Definition(
        lambda: (kernels.SQUARED_ERROR, kernels.TRUTH),
        finish=scores.r2,
        bounds=(-math.inf, 1),
        centred=True,
        degree=0,
        joint=kernels.R2_TERMS,
    ),
    "perplexity": Definition(_cross_entropy, "indices or rows", scores.exponential, bounds=(1, math.inf)),
    "normalized_entropy": Definition(_normalized_entropy, "labels", scores.normalized_entropy),
}


@functools.lru_cache(maxsize=256, typed=True)
def plan(name: str, /, **parameters: Any) -> Plan:
    """The plan for a loss, given all its parameters. The cache keeps small calls cheap."""
    if any(hasattr(value, "__array__") and not isinstance(value, np.generic) for value in parameters.values()):
        raise TypeError("a tensor is hashable, but may change while it is cached")
    definition = DEFINITIONS[name]
    parameters = checked(parameters)
    labelling = Labelling(**{key: value for key, value in parameters.items() if key in Labelling._fields})
    chosen = definition.choose(**{key: value for key, value in parameters.items() if key not in Labelling._fields})
    terms = chosen if isinstance(chosen, tuple) else (chosen,)
    return Plan(name, definition, parameters, labelling, terms)


def bind(name: str, /, **parameters: Any) -> Plan:
    """`plan`, also for parameters that a cache cannot hold, such as lists."""
    try:
        return plan(name, **parameters)
    except TypeError:
        pass
    return plan(name, **checked(parameters))
