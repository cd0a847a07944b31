"""A kernel is a formula with its domain. The build stamps compiled loops for each one declared here."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from fastloss.catalogue import domains
from fastloss.catalogue.domains import Domain
from fastloss.formulas import binary, deviances, regression, rows, scores

Formula = Callable[..., Any]


@functools.cache
def arguments_of(formula: Formula) -> tuple[str, ...]:
    return formula.__code__.co_varnames[: formula.__code__.co_argcount]


class Stages(NamedTuple):
    """The formulas of a row loss. If `labelled`, it needs class indices, and `first` is the true class's prediction."""

    finish: Formula
    parts: Formula | None = None
    peaks: Formula | None = None
    spread: Formula | None = None
    labelled: bool = False
    truth: Literal["rows", "indices", "either"] = "rows"


@dataclass(frozen=True, eq=False)
class Kernel:
    """How to compute one term for each element or row.

    `fused` marks plain arithmetic, which passes NaN on. A `fold` gives a factor, the factor less 1, an addend and a
    constant scale, such that the term is scale·log factor + addend: many terms then share one logarithm. With
    `hard_labels`, the compiled shortcut and fold are tried on labels of 0 and 1 alone. A `residual` formula depends on
    y - p alone. The fold and the shortcut, or else the formula, give NaN or inf for any missing or refused value of the
    arguments named in `self_checked`, which spares their loops the check.
    """

    formula: Formula | Stages
    truth: Domain = domains.FINITE
    prediction: Domain = domains.REAL
    derivatives: Formula | Stages | None = None
    shortcut: Formula | Stages | None = None
    derivatives_shortcut: Formula | None = None
    fused: bool = False
    fold: Formula | None = None
    hard_labels: bool = False
    residual: bool = False
    self_checked: Literal["", "p", "yp"] = ""
    outputs: int = 1
    totals: int = 1
    constants: Mapping[str, float] = field(default_factory=dict)

    @property
    def by_row(self) -> bool:
        return isinstance(self.formula, Stages)

    def given(self, **constants: float) -> "Kernel":
        """This kernel with values for the constants that its formulas name."""
        return replace(self, constants=constants)

    def differentiated(self) -> "Kernel | None":
        """The kernel whose two outputs are this one's first and second derivative."""
        if self.derivatives is None:
            return None
        return replace(
            self,
            formula=self.derivatives,
            shortcut=self.derivatives_shortcut,
            derivatives=None,
            fused=False,
            fold=None,
            self_checked="",
            outputs=2,
        )


def _of_residual(formula: Formula, derivatives: Formula | None, **options: Any) -> Kernel:
    return Kernel(formula, derivatives=derivatives, residual=True, **options)


SQUARED_ERROR = _of_residual(regression.squared_error, regression.squared_error_derivatives, fused=True)
ABSOLUTE_ERROR = _of_residual(regression.absolute_error, regression.absolute_error_derivatives, fused=True)
HUBER = _of_residual(regression.huber, regression.huber_derivatives, fused=True)
PINBALL = _of_residual(regression.pinball, regression.pinball_derivatives, fused=True)
ONE_SIDED_PINBALL = _of_residual(regression.one_sided_pinball, regression.pinball_derivatives)
PSEUDO_HUBER = _of_residual(
    regression.pseudo_huber, regression.pseudo_huber_derivatives, shortcut=regression.pseudo_huber_shortcut, fused=True
)
LOG_COSH = _of_residual(
    regression.log_cosh, regression.log_cosh_derivatives, fold=regression.log_cosh_factor, self_checked="yp"
)
RESIDUAL = _of_residual(regression.residual, None, fused=True)
TRUTH = Kernel(regression.truth, fused=True)
ABSOLUTE_TRUTH = Kernel(regression.absolute_truth, fused=True)
COMPLEMENT_OF_TRUTH = Kernel(regression.complement_of_truth, fused=True)
WAPE_TERMS = Kernel(scores.wape_terms, fused=True, residual=True, totals=2)
R2_TERMS = Kernel(scores.r2_terms, fused=True, residual=True, totals=3)
SQUARED_LOG_ERROR = Kernel(
    regression.squared_log_error,
    domains.ABOVE_MINUS_ONE,
    domains.ABOVE_MINUS_ONE_OR_INF,
    regression.squared_log_error_derivatives,
    regression.squared_log_error_shortcut,
    regression.squared_log_error_derivatives_shortcut,
)
PERCENTAGE_ERROR = Kernel(
    regression.percentage_error, derivatives=regression.percentage_error_derivatives, fused=True, self_checked="yp"
)
SYMMETRIC_PERCENTAGE_ERROR = Kernel(
    regression.symmetric_percentage_error,
    derivatives=regression.symmetric_percentage_error_derivatives,
    shortcut=regression.symmetric_percentage_error_shortcut,
    fused=True,
    self_checked="yp",
)

LOG_NORMAL = Kernel(deviances.log_normal, derivatives=deviances.log_normal_derivatives)
POISSON = Kernel(
    deviances.poisson,
    domains.NON_NEGATIVE,
    domains.NON_NEGATIVE_MEAN,
    deviances.poisson_derivatives,
    deviances.poisson_shortcut,
    deviances.poisson_derivatives_shortcut,
    self_checked="yp",
)
LOG_POISSON = Kernel(
    deviances.log_poisson,
    domains.NON_NEGATIVE,
    derivatives=deviances.log_poisson_derivatives,
    shortcut=deviances.log_poisson_shortcut,
    self_checked="yp",
)
GAMMA = Kernel(
    deviances.gamma,
    domains.POSITIVE,
    domains.POSITIVE_MEAN,
    deviances.gamma_derivatives,
    deviances.gamma_shortcut,
    deviances.gamma_derivatives_shortcut,
    fold=deviances.gamma_factor,
    self_checked="yp",
)
LOG_GAMMA = Kernel(
    deviances.log_gamma,
    domains.POSITIVE,
    derivatives=deviances.log_gamma_derivatives,
    shortcut=deviances.log_gamma_shortcut,
    fold=deviances.log_gamma_factor,
    self_checked="yp",
)
TWEEDIE = Kernel(
    deviances.tweedie,
    domains.NON_NEGATIVE,
    domains.NON_NEGATIVE_MEAN,
    deviances.tweedie_derivatives,
    deviances.tweedie_shortcut,
    deviances.tweedie_derivatives_shortcut,
)
LOG_TWEEDIE = Kernel(
    deviances.log_tweedie,
    domains.NON_NEGATIVE,
    domains.REAL,
    deviances.log_tweedie_derivatives,
    deviances.log_tweedie_shortcut,
    deviances.log_tweedie_derivatives_shortcut,
)
TWEEDIE_HALFWAY = replace(
    TWEEDIE,
    formula=deviances.tweedie_halfway,
    shortcut=deviances.tweedie_halfway_shortcut,
    derivatives_shortcut=deviances.tweedie_halfway_derivatives_shortcut,
    self_checked="yp",
)
LOG_TWEEDIE_HALFWAY = replace(
    LOG_TWEEDIE,
    shortcut=deviances.log_tweedie_halfway_shortcut,
    derivatives_shortcut=deviances.log_tweedie_halfway_derivatives_shortcut,
    self_checked="yp",
)

HINGE = Kernel(binary.hinge, domains.SIGNED_LABEL, derivatives=binary.hinge_derivatives, fused=True)
SQUARED_HINGE = Kernel(
    binary.squared_hinge, domains.SIGNED_LABEL, derivatives=binary.squared_hinge_derivatives, fused=True
)
BRIER = replace(SQUARED_ERROR, truth=domains.SOFT_LABEL, prediction=domains.PROBABILITY)
LOG_LOSS = Kernel(
    binary.log_loss,
    domains.SOFT_LABEL,
    domains.PROBABILITY_NOT_LOGIT,
    binary.log_loss_derivatives,
    binary.log_loss_shortcut,
    binary.log_loss_derivatives_shortcut,
    fold=binary.log_loss_factor,
    hard_labels=True,
)
LOGISTIC = Kernel(
    binary.logistic,
    domains.SOFT_LABEL,
    derivatives=binary.logistic_derivatives,
    derivatives_shortcut=binary.logistic_derivatives_shortcut,
    fold=binary.logistic_factor,
    self_checked="p",
)
FOCAL = Kernel(
    binary.focal,
    domains.BINARY_LABEL,
    domains.PROBABILITY_NOT_LOGIT,
    binary.focal_derivatives,
    binary.focal_shortcut,
    binary.focal_derivatives_shortcut,
)
FOCAL_SQUARED = replace(
    FOCAL,
    formula=binary.focal_squared,
    shortcut=binary.focal_squared_shortcut,
    derivatives_shortcut=binary.focal_squared_derivatives_shortcut,
)
LOGIT_FOCAL = Kernel(
    binary.logit_focal,
    domains.BINARY_LABEL,
    derivatives=binary.logit_focal_derivatives,
    shortcut=binary.logit_focal_shortcut,
    derivatives_shortcut=binary.logit_focal_derivatives_shortcut,
)
LOGIT_FOCAL_SQUARED = Kernel(
    binary.logit_focal_squared,
    domains.BINARY_LABEL,
    derivatives=binary.logit_focal_squared_derivatives,
    shortcut=binary.logit_focal_squared_shortcut,
    self_checked="p",
)

CROSS_ENTROPY = Kernel(
    Stages(rows.distributions_finish, rows.cross_entropy_parts, truth="either"),
    domains.DISTRIBUTION,
    domains.DISTRIBUTION_NOT_LOGITS,
    shortcut=Stages(rows.labelled_finish, rows.labelled_parts, labelled=True, truth="indices"),
)
SOFTMAX_CROSS_ENTROPY = Kernel(
    Stages(rows.softmax_finish, rows.softmax_parts, rows.softmax_peaks, truth="either"),
    domains.DISTRIBUTION,
    derivatives=Stages(
        rows.softmax_finish, rows.softmax_parts, rows.softmax_peaks, rows.softmax_spread, truth="either"
    ),
    shortcut=Stages(rows.labelled_softmax_finish, rows.labelled_softmax_parts, labelled=True, truth="indices"),
)
DIVERGENCE = Kernel(
    Stages(rows.distributions_finish, rows.divergence_parts),
    domains.DISTRIBUTION,
    domains.DISTRIBUTION_NOT_LOGITS,
    shortcut=Stages(rows.distributions_finish, rows.divergence_shortcut_parts),
)
SOFTMAX_DIVERGENCE = Kernel(
    Stages(rows.softmax_finish, rows.softmax_divergence_parts, rows.softmax_peaks), domains.DISTRIBUTION
)
MULTICLASS_HINGE = Kernel(Stages(rows.margin_finish, peaks=rows.margin_peaks, truth="indices"))
COSINE_DISTANCE = Kernel(
    Stages(rows.cosine_finish, rows.scaled_cosine_parts, rows.magnitude_peaks),
    domains.FINITE,
    domains.FINITE,
    shortcut=Stages(rows.cosine_shortcut_finish, rows.cosine_parts),
)
