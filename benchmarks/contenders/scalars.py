"""The array namespace for single numbers, through which Numba runs the formulas inside its loops."""

from math import exp, log, log1p, sqrt, tanh

from numba.extending import register_jitable
from numpy import sign

__all__ = ["exp", "full_like", "log", "log1p", "maximum", "minimum", "sign", "sqrt", "tanh", "where"]

maximum = max
minimum = min


@register_jitable
def where(condition: bool, chosen: float, otherwise: float) -> float:
    return chosen if condition else otherwise


@register_jitable
def full_like(like: float, value: float) -> float:
    return value
