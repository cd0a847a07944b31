"""The public functions, one file for each family. Their signatures are where parameters get their defaults."""

from fastloss.functions.binary import binary_cross_entropy, brier, focal, hinge, squared_hinge
from fastloss.functions.deviances import gamma_deviance, poisson_deviance, tweedie_deviance
from fastloss.functions.regression import huber, log_cosh, mae, mape, mse, msle, pinball, pseudo_huber, smape
from fastloss.functions.rows import cosine_distance, cross_entropy, kl_divergence, multiclass_hinge
from fastloss.functions.scores import normalized_entropy, perplexity, r2, rmse, rmsle, wape

__all__ = [
    "binary_cross_entropy",
    "brier",
    "cosine_distance",
    "cross_entropy",
    "focal",
    "gamma_deviance",
    "hinge",
    "huber",
    "kl_divergence",
    "log_cosh",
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
    "smape",
    "squared_hinge",
    "tweedie_deviance",
    "wape",
]
