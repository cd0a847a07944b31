"""Every loss under test. A new loss takes one row here and its definition in the oracle."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pytest

import fastloss as fl
from tests.support import oracle
from tests.support.domains import (
    ABOVE_MINUS_ONE,
    BINARY,
    CLASS_INDEX,
    COUNT,
    DISTRIBUTION,
    FORECAST,
    LOG_MEAN,
    ONE_HOT,
    OUTCOME,
    POSITIVE,
    PROBABILITY,
    REAL,
    SIGN,
    SIGN_AS_BINARY,
    Interval,
    Labels,
)


@dataclass(frozen=True, eq=False)
class Case:
    """A loss with one choice of parameters, and the domains of its arguments. Calling it calls fastloss."""

    name: str
    truth: Interval | Labels
    prediction: Interval
    by_row: bool = False
    # For a formula that cancels: the size of the terms that do, given the truth, the prediction and the parameters.
    cancelling: Callable | None = None
    parameters: dict = field(default_factory=dict)
    tag: str = ""

    def __call__(self, y_true, y_pred, **options):
        return getattr(fl, self.name)(y_true, y_pred, **self.parameters, **options)

    def __str__(self):
        settings = [f"{name}={value}" for name, value in self.parameters.items()]
        return "-".join(filter(None, [self.name, *settings, self.tag]))

    def exact(self, y, p, bits=oracle.BITS):
        """The oracle's loss for each element or row, rounded to float64."""
        definition = getattr(oracle, self.name)
        pairs = zip(y, p, strict=True)
        return np.array([float(oracle.exact(definition, *pair, bits, **self.parameters)) for pair in pairs])


def row(name, truth, prediction, *variants, **traits):
    """The cases of one loss: its defaults first, then each variant."""
    default = Case(name, truth, prediction, **traits)
    return [default, *(replace(default, **changes) for changes in variants)]


def also(truth=None, prediction=None, tag="", **parameters):
    """A variant: other parameters, and any domain that changes with them."""
    if parameters.get("from_logits"):
        prediction = REAL
    if parameters.get("from_log"):
        prediction = LOG_MEAN
    changes = {"truth": truth, "prediction": prediction, "tag": tag, "parameters": parameters}
    return {name: value for name, value in changes.items() if value}


def _log_terms(y, p):
    a, b = np.log1p(y), np.log1p(p)
    return (abs(a - b) + 1e-15 * abs(a)) * (abs(a) + abs(b))


def _deviance_terms(y, p, power=1.5, from_log=False):
    mean = np.exp(p) if from_log else p
    return np.where((y > mean / 2) & (y < 2 * mean), y ** (2 - power) * (1 + from_log * abs(p)), 0)


def _tweedie_terms(y, p, power=1.5, from_log=False):
    """Also, a power beyond e^300 multiplies the rounding of its exponent."""
    log_y, z, a, b = np.log(abs(y)), p if from_log else np.log(abs(p)), 2 - power, 1 - power
    exponent = max(abs(a), abs(b)) * np.maximum(np.where(y == 0, 0, abs(log_y)), abs(z))
    largest = np.exp(np.maximum(np.where(y > 0, a * log_y, -np.inf), np.maximum(log_y + b * z, a * z)))
    amplified = (exponent > 300) & np.isfinite(exponent + largest) & (power not in (0, 1, 2))
    return _deviance_terms(y, p, power, from_log) + np.where(amplified, largest * exponent / 2, 0)


def _poisson_terms(y, p, **parameters):
    return _deviance_terms(y, p, 1, **parameters)


def _gamma_terms(y, p, **parameters):
    return _deviance_terms(y, p, 2, **parameters)


def _entropy_terms(y, p, from_logits=False):
    return 1 - np.sum(y * np.log(np.where(y > 0, y, 1)), axis=-1)


def _unit_terms(y, p):
    return np.ones(y.shape[:-1])


# fmt: off
TABLE = [
    row("mse", REAL, REAL),
    row("mae", REAL, REAL),
    row("huber", REAL, REAL, also(delta=2.7), also(delta=0.01)),
    row("pseudo_huber", REAL, REAL, also(delta=0.3), also(delta=1e6)),
    row("log_cosh", REAL, REAL),
    row("pinball", REAL, REAL, also(quantile=0.1), also(quantile=0.9999)),
    row("msle", ABOVE_MINUS_ONE, ABOVE_MINUS_ONE, cancelling=_log_terms),
    row("mape", REAL, REAL, also(eps=0.7)),
    row("smape", REAL, REAL),
    row("poisson_deviance", COUNT, FORECAST, also(from_log=True), cancelling=_poisson_terms),
    row("gamma_deviance", POSITIVE, POSITIVE, also(from_log=True), cancelling=_gamma_terms),
    row("tweedie_deviance", COUNT, FORECAST, also(from_log=True), also(power=1.0), also(power=1 + 1e-10),
        also(power=2 - 1e-10), also(POSITIVE, POSITIVE, power=2.0), also(POSITIVE, POSITIVE, power=3.0),
        also(POSITIVE, power=2.4, from_log=True), also(REAL, REAL, power=0.0), also(REAL, POSITIVE, power=-0.7),
        cancelling=_tweedie_terms),
    row("binary_cross_entropy", OUTCOME, PROBABILITY, also(PROBABILITY, tag="soft"), also(eps=0.0), also(eps=0.02),
        also(pos_weight=3.3, label_smoothing=1e-3), also(from_logits=True),
        also(PROBABILITY, from_logits=True, tag="soft"), also(from_logits=True, pos_weight=0.2),
        also(from_logits=True, label_smoothing=1e-3)),
    row("hinge", SIGN, REAL, also(SIGN_AS_BINARY, tag="binary")),
    row("squared_hinge", SIGN, REAL, also(SIGN_AS_BINARY, tag="binary")),
    row("brier", OUTCOME, PROBABILITY, also(PROBABILITY, tag="soft")),
    row("focal", BINARY, PROBABILITY, also(gamma=0.0, eps=0.0), also(gamma=1.3, alpha=0.9999),
        also(from_logits=True), also(from_logits=True, gamma=0.5, alpha=0.25)),
    row("cross_entropy", CLASS_INDEX, DISTRIBUTION, also(ONE_HOT, tag="one-hot"), also(label_smoothing=0.1, eps=0.01),
        also(DISTRIBUTION, tag="soft"), also(from_logits=True), also(from_logits=True, label_smoothing=0.1),
        also(DISTRIBUTION, from_logits=True, tag="soft"), by_row=True),
    row("kl_divergence", DISTRIBUTION, DISTRIBUTION, also(from_logits=True), by_row=True, cancelling=_entropy_terms),
    row("multiclass_hinge", CLASS_INDEX, REAL, by_row=True),
    row("cosine_distance", REAL, REAL, by_row=True, cancelling=_unit_terms),
]

SCORE_TABLE = [
    row("rmse", REAL, REAL),
    row("rmsle", ABOVE_MINUS_ONE, ABOVE_MINUS_ONE),
    row("wape", REAL, REAL),
    row("r2", REAL, REAL),
    row("perplexity", CLASS_INDEX, DISTRIBUTION, also(from_logits=True, label_smoothing=0.1), by_row=True),
    row("normalized_entropy", OUTCOME, PROBABILITY, also(from_logits=True), also(PROBABILITY, eps=0.02)),
]
# fmt: on

CASES = [case for cases in TABLE for case in cases]
SCORES = [case for cases in SCORE_TABLE for case in cases]
ELEMENT_CASES = [case for case in CASES if not case.by_row]
ROW_CASES = [case for case in CASES if case.by_row]
# Enough for the shared rules: each loss as it comes, and on raw scores, which take other paths.
MAIN_CASES = [case for case in CASES if case.parameters in ({}, {"from_logits": True}, {"from_log": True})]


def each(cases):
    """Run a test once for each case."""
    return pytest.mark.parametrize("case", cases, ids=str)


each_precision = pytest.mark.parametrize("dtype", ["float32", "float64"])
