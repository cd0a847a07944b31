"""A mean loss does not depend on how much data there is."""

import math

import numpy as np
import pytest

import fastloss as fl
from tests.support.samples import REDUCED_BOUND
from tests.support.table import each_precision


@each_precision
def test_means_are_the_same_at_every_length(backend, dtype):
    for length in [*range(4, 501, 2), 10_000_000]:
        y, p = np.zeros((2, length), dtype)
        y[: length // 2] = 1
        assert fl.mse(y, p) == 0.5
        assert fl.binary_cross_entropy(y, p) == pytest.approx(-math.log(1e-15) / 2, rel=REDUCED_BOUND[dtype], abs=0)
