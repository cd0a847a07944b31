"""The values that an argument may hold."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_LARGEST = sys.float_info.max
_LOGITS = "; for logits pass from_logits=True"


class Domain(NamedTuple):
    """A closed interval, or only the whole numbers in it. `text` ends the sentence "it must be"."""

    low: float
    high: float
    text: str
    whole: bool = False
    sums_to_one: bool = False

    def excludes(self, values: NDArray[Any]) -> Any:
        """Which values are outside. NaN is missing, not outside."""
        values = values.astype(float, copy=False)  # float32 would round the bounds
        outside = (values < self.low) | (values > self.high)
        return outside | (np.floor(values) < values) if self.whole else outside

    def holds(self, values: NDArray[Any]) -> bool:
        """Whether all values are present and inside."""
        within = float(values.min()) >= self.low and float(values.max()) <= self.high
        return bool(within and (not self.whole or (np.floor(values) == values).all()))

    def admits(self, values: NDArray[Any]) -> bool:
        """Whether all values that are present are inside."""
        beyond = float(np.fmin.reduce(values, None)) < self.low or float(np.fmax.reduce(values, None)) > self.high
        return not (beyond or (self.whole and (np.floor(values) < values).any()))


REAL = Domain(-math.inf, math.inf, "a number")
FINITE = Domain(-_LARGEST, _LARGEST, "finite")
NON_NEGATIVE = Domain(0, _LARGEST, "finite and not negative")
POSITIVE = Domain(math.ulp(0), _LARGEST, "finite and above 0")
ABOVE_MINUS_ONE = Domain(math.nextafter(-1, 0), _LARGEST, "finite and above -1")
NON_NEGATIVE_MEAN = Domain(0, math.inf, "0 or more; for the log of the mean pass from_log=True")
POSITIVE_MEAN = Domain(math.ulp(0), math.inf, "above 0; for the log of the mean pass from_log=True")
ABOVE_MINUS_ONE_OR_INF = Domain(ABOVE_MINUS_ONE.low, math.inf, "above -1")
PROBABILITY = Domain(0, 1, "a probability in [0, 1]")
PROBABILITY_NOT_LOGIT = Domain(0, 1, PROBABILITY.text + _LOGITS)
SOFT_LABEL = Domain(0, 1, "a label in [0, 1]; for other labels pass pos_label")
BINARY_LABEL = Domain(0, 1, "the label 0 or 1; for other labels pass pos_label", whole=True)
SIGNED_LABEL = Domain(-1, 1, "the label 1, or -1 or 0; for other labels pass pos_label", whole=True)
DISTRIBUTION = PROBABILITY._replace(sums_to_one=True)
DISTRIBUTION_NOT_LOGITS = PROBABILITY_NOT_LOGIT._replace(sums_to_one=True)


def class_index(classes: int) -> Domain:
    return Domain(0, classes - 1, f"a class index from 0 to {classes - 1}", whole=True)
