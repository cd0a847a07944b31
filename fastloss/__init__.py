"""Fast, accurate machine-learning losses on the CPU.

Every loss takes the truth, the prediction, its own parameters, and then these:

sample_weight
    Finite weights that are not negative, in the shape of the loss array or 1-D along its first axis.
reduction
    "mean" is Σ w·loss / Σ w, "sum" is Σ w·loss, and "none" is the array of w·loss.
axis
    The axes of the loss array to reduce; all by default.
nan_policy
    What a missing value does: "raise", "omit" or "propagate".
out
    An array to receive an array result.
"""

import importlib
from typing import TYPE_CHECKING

from fastloss.backends.selection import info, use_backend
from fastloss.backends.threads import get_num_threads, set_num_threads, use_threads
from fastloss.errors import DataError
from fastloss.functions import (
    binary_cross_entropy,
    brier,
    cosine_distance,
    cross_entropy,
    focal,
    gamma_deviance,
    hinge,
    huber,
    kl_divergence,
    log_cosh,
    mae,
    mape,
    mse,
    msle,
    multiclass_hinge,
    normalized_entropy,
    perplexity,
    pinball,
    poisson_deviance,
    pseudo_huber,
    r2,
    rmse,
    rmsle,
    smape,
    squared_hinge,
    tweedie_deviance,
    wape,
)
from fastloss.loss import Loss, losses

if TYPE_CHECKING:
    from fastloss.evaluation import Evaluator, Report
    from fastloss.sources import evaluate

__version__ = "0.1.1"
__all__ = [
    "DataError",
    "Evaluator",
    "Loss",
    "Report",
    "binary_cross_entropy",
    "brier",
    "cosine_distance",
    "cross_entropy",
    "evaluate",
    "focal",
    "gamma_deviance",
    "get_num_threads",
    "hinge",
    "huber",
    "info",
    "kl_divergence",
    "log_cosh",
    "losses",
    "mae",
    "mape",
    "mse",
    "msle",
    "multiclass_hinge",
    "normalized_entropy",
    "perplexity",
    "pinball",
    "poisson_deviance",
    "pseudo_huber",
    "r2",
    "rmse",
    "rmsle",
    "set_num_threads",
    "smape",
    "squared_hinge",
    "tweedie_deviance",
    "use_backend",
    "use_threads",
    "wape",
]

_ON_FIRST_USE = {"Evaluator": "evaluation", "Report": "evaluation", "evaluate": "sources"}  # keeps the import quick

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module 'fastloss' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"fastloss.{_ON_FIRST_USE[name]}"), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *_ON_FIRST_USE})
