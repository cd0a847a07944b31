"""The build's translation of formulas takes straight-line arithmetic, and refuses anything else."""

import math

import pytest

from fastloss.formulas import regression
from fastloss.formulas.primitives import Real, maximum
from fastloss.kernels.translation import Translation


def test_a_formula_becomes_typed_cython_with_its_literals_cast():
    assert str(Translation(regression.huber)).splitlines() == [
        "cdef inline real formula_huber(real y_, real p_, real delta_) noexcept nogil:",
        "    cdef real error_",
        "    cdef real capped_",
        "    error_ = absolute((y_ - p_))",
        "    capped_ = minimum(error_, delta_)",
        "    return (capped_ * (error_ - ((<real>0.5) * capped_)))",
    ]


def branch(y: Real) -> Real:
    if y > 0:
        return y
    return -y


def conditional(y: Real) -> Real:
    return y if y > 0 else 0


def update(y: Real) -> Real:
    y += 1
    return y


def power(y: Real) -> Real:
    return y**2


def chained_comparison(y: Real) -> Real:
    return 0 < y < 1


def short_circuit(y: Real) -> Real:
    return y > 0 or y < -1


def builtin(y: Real) -> Real:
    return abs(y)


def attribute(y: Real) -> Real:
    return math.exp(y)


def keyword(y: Real) -> Real:
    return maximum(y, b=0)


def text(y: Real) -> Real:
    return y + "1"


@pytest.mark.parametrize(
    "formula",
    [branch, conditional, update, power, chained_comparison, short_circuit, builtin, attribute, keyword, text],
)
def test_anything_else_is_refused_by_name(formula):
    with pytest.raises(SyntaxError, match=f"the formula {formula.__name__} is not straight-line"):
        Translation(formula)
