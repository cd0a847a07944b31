"""Scores, as functions of `s0`, `s1` and `s2`: the weighted means of their kernels' terms, in order."""

from fastloss.formulas.primitives import Parts, Real, exp, log, log1p, minimum, sqrt, times, where
from fastloss.formulas.regression import absolute_error, absolute_truth, residual, squared_error


def root(s0: Real) -> Real:
    return sqrt(s0)


def exponential(s0: Real) -> Real:
    return exp(s0)


def ratio(s0: Real, s1: Real) -> Real:
    """x/0 is inf and 0/0 is 0."""
    return where((s0 == 0) & (s1 == 0), 0, s0 / s1)


def r2(s0: Real, s1: Real) -> Real:
    """`s1` is the variance. A constant truth gives 1 for a perfect prediction, and otherwise 0."""
    return where(s1 == 0, where(s0 == 0, 1, 0), 1 - s0 / s1)


def normalized_entropy(s0: Real, s1: Real, s2: Real) -> Real:
    rarer = minimum(s1, s2)  # 1 less the commoner rate would lose its digits
    return ratio(s0, 0 - times(rarer, log(rarer)) - (1 - rarer) * log1p(-rarer))


# All of a cheap score's terms at once, so that one loop totals them.


def wape_terms(y: Real, p: Real) -> Parts:
    return absolute_error(y, p), absolute_truth(y, p), 0, 0


def r2_terms(y: Real, p: Real, centre: Real) -> Parts:
    return squared_error(y, p), squared_error(y, centre), residual(y, centre), 0
