"""The values that an argument may hold: ordinary ones, extreme ones, and ones that must be refused."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

# Each sits where something gives way in float32 or float64: a square, an exp, or 1 + x.
# The largest is under half of float64's range, since a difference beyond that range is an infinite residual.
MAGNITUDES = (
    *(0, 1e-310, 1e-160, 1e-42, 1e-25, 1e-9, 1e-4, 0.3, 1 - 2**-24, 1 - 2**-53),
    *(1, 7, 19, 41, 95, 730, 1e9, 1e25, 3e38, 1e160, 8e307),
)


@dataclass(frozen=True)
class Interval:
    """Numbers from `low` to `high`. `draw(rng, shape)` gives ordinary ones."""

    draw: Callable
    low: float = -np.inf
    high: float = np.inf
    excludes_low: bool = False

    def contains(self, values):
        return (values > self.low if self.excludes_low else values >= self.low) & (values <= self.high)

    def extremes(self, dtype):
        magnitudes = np.array([value for value in MAGNITUDES if value <= float(np.finfo(dtype).max)], dtype)
        values = np.unique([magnitudes, -magnitudes])
        return values[self.contains(values)]

    @property
    def outside(self):
        below = [self.low - 2.25, self.low if self.excludes_low else self.low - 2**-20]
        return [value for value in (*below, self.high + 2.25, self.high + 2**-20) if np.isfinite(value)]

    def strategy(self, dtype):
        limit = min(float(np.finfo(dtype).max), MAGNITUDES[-1])
        low, high = max(self.low, -limit), min(self.high, limit)
        values = st.floats(low, high, exclude_min=self.excludes_low, width=np.finfo(dtype).bits)
        return values.filter(lambda x: x == 0 or abs(x) >= MAGNITUDES[1])  # Below that a float has too few digits.


@dataclass(frozen=True)
class Labels:
    """A few allowed values."""

    values: tuple
    outside: tuple

    def draw(self, rng, shape):
        return rng.choice(self.values, shape)

    def contains(self, values):
        return np.isin(values, self.values)

    def extremes(self, dtype):
        return np.array(self.values, dtype)

    def strategy(self, dtype):
        return st.sampled_from(self.values)


def _counts(rng, shape):
    return rng.poisson(2, shape) * rng.choice([1, 1.37], shape)


REAL = Interval(lambda rng, shape: rng.normal(0, 3, shape))
LOG_MEAN = Interval(lambda rng, shape: rng.normal(0.5, 1, shape))
POSITIVE = Interval(lambda rng, shape: rng.lognormal(0.5, 1, shape), low=0, excludes_low=True)
FORECAST = Interval(POSITIVE.draw, low=0)
COUNT = Interval(_counts, low=0)
ABOVE_MINUS_ONE = Interval(lambda rng, shape: rng.lognormal(0.5, 1, shape) - 0.99, low=-1, excludes_low=True)
PROBABILITY = Interval(lambda rng, shape: rng.uniform(0.001, 0.999, shape), low=0, high=1)
# Mostly hard labels, as in real data. PROBABILITY serves for soft ones.
OUTCOME = Interval(lambda rng, shape: rng.integers(0, 2, shape), low=0, high=1)
BINARY = Labels((0, 1), outside=(-1, 0.25, 3))
SIGN = Labels((-1, 1), outside=(-2, 0.25, 3))
SIGN_AS_BINARY = Labels((0, 1), outside=SIGN.outside)

# For row losses the last axis of `shape` counts the classes.
CLASS_INDEX = Interval(lambda rng, shape: rng.integers(0, shape[-1], shape[:-1]), low=0)
DISTRIBUTION = Interval(lambda rng, shape: rng.dirichlet(np.ones(shape[-1]), shape[:-1]), low=0, high=1)
ONE_HOT = Interval(lambda rng, shape: np.arange(shape[-1]) == CLASS_INDEX.draw(rng, shape)[..., None], low=0, high=1)
