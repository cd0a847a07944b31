"""Scores as functions of the weighted means of their kernels' terms."""

from typing import Any

import numpy as np


def ratio(numerator: Any, denominator: Any) -> Any:
    """x/0 is inf and 0/0 is 0."""
    return np.where((numerator == 0) & (denominator == 0), 0.0, np.divide(numerator, denominator))


def r2(squared_error: Any, variance: Any) -> Any:
    """A constant truth gives 1 for a perfect prediction, and otherwise 0."""
    return np.where(variance == 0, 1.0 * (squared_error == 0), 1 - np.divide(squared_error, variance))


def normalized_entropy(log_loss: Any, positives: Any, negatives: Any) -> Any:
    rarer = np.minimum(positives, negatives)  # 1 less the commoner rate would lose its digits
    entropy = np.where(rarer == 0, 0.0, -rarer * np.log(rarer) - (1 - rarer) * np.log1p(-rarer))
    return ratio(log_loss, entropy)
