"""Gradients and Hessians against mpmath's differentiation of each loss's definition."""

import functools

import numpy as np
import pytest
from mpmath import mp, mpf

import fastloss as fl
from tests.support import oracle
from tests.support.samples import ELEMENT_BOUND, LONG, PLACES, ROUNDINGS, assert_close, draw, some_weights
from tests.support.table import CASES, ELEMENT_CASES, each, each_precision

pytestmark = pytest.mark.usefixtures("backend")

SOFTMAX_CASES = [case for case in CASES if case.name == "cross_entropy" and case.parameters.get("from_logits")]
LOGIT_CASES = [case for case in ELEMENT_CASES if case.parameters.get("from_logits")]
SATURATED = [17.0, 40.0, 80.0, 110.0, 700.0]


def differentiate(case, y, p, bits):
    """The first three derivatives by each prediction, along a new first axis."""
    definition = getattr(oracle, case.name)
    parameters = {name: mpf(value) if type(value) is float else value for name, value in case.parameters.items()}

    def loss_by(index, value):
        truth = y[index[0]].tolist()
        if not case.by_row:
            return definition(mpf(truth), value, **parameters)
        scores = [value if column == index[1] else mpf(score) for column, score in enumerate(p[index[0]].tolist())]
        return definition([mpf(share) for share in truth] if y.ndim == 2 else truth, scores, **parameters)

    with mp.workprec(bits):
        table = [
            [float(mp.diff(functools.partial(loss_by, index), mpf(float(p[index])), order)) for order in (1, 2, 3)]
            for index in np.ndindex(p.shape)
        ]
    # A difference quotient leaves a speck where the derivative is exactly zero.
    return np.where(np.abs(table) < 2.0**-bits, 0, table).T.reshape(3, *p.shape)


@functools.cache
def ordinary(case, dtype, classes=5):
    y, p = draw(case, dtype, count=max(40 // classes, 1) if case.by_row else 40, classes=classes)
    smooth = np.ones(len(p), bool) if case.by_row else (y != p) & (p != 0)
    return y[smooth], p[smooth], differentiate(case, y[smooth], p[smooth], bits=150)


@functools.cache
def saturated(case, dtype):
    logits = np.array([*SATURATED, *np.negative(SATURATED)], dtype)
    if case.by_row:
        y, p = draw(case, dtype, count=len(logits), classes=3)
        p[:, 0] = logits
    else:
        y, p = np.repeat([0, 1], len(logits)).astype(dtype), np.tile(logits, 2)
    return y, p, differentiate(case, y, p, bits=1050)


def check(case, y, p, exact, weight=None):
    """Both methods agree with the oracle.

    Next to one of its zeros a derivative is a difference of large terms. There it may be off by as much as a few
    roundings of the prediction would move it.
    """
    loss = fl.Loss(case.name, **case.parameters)
    if weight is not None:
        exact = exact * (weight[:, None] if case.by_row else weight)
    raw = case.parameters.get("from_logits") or case.parameters.get("from_log")
    rounding = ROUNDINGS * float(np.finfo(p.dtype).eps) * (1 if raw else np.abs(p))
    gradient, hessian = loss.gradient_hessian(y, p, sample_weight=weight)
    for result, order in [(loss.gradient(y, p, sample_weight=weight), 0), (gradient, 0), (hessian, 1)]:
        assert (result.shape, result.dtype) == (p.shape, p.dtype)
        assert_close(result, exact[order], ELEMENT_BOUND[p.dtype.name], rounding * np.abs(exact[order + 1]))


@each(ELEMENT_CASES + SOFTMAX_CASES)
@each_precision
@pytest.mark.parametrize("weighted", [False, True])
def test_ordinary_values(case, dtype, weighted):
    y, p, exact = ordinary(case, dtype)
    rows = np.random.default_rng(0).integers(len(p), size=LONG)
    check(case, y[rows], p[rows], exact[:, rows], some_weights(LONG, dtype) if weighted else None)


@each(SOFTMAX_CASES)
@each_precision
@pytest.mark.parametrize("classes", [2, 37])
def test_few_and_many_classes(case, dtype, classes):
    check(case, *ordinary(case, dtype, classes))


@each(LOGIT_CASES + SOFTMAX_CASES)
@each_precision
def test_saturated_logits(case, dtype):
    check(case, *saturated(case, dtype))


@each(LOGIT_CASES)
@each_precision
def test_a_saturated_logit_among_ordinary_ones(case, dtype):
    rows = np.random.default_rng(0).integers(len(ordinary(case, dtype)[1]), size=LONG)
    y, p, exact = (array[..., rows] for array in ordinary(case, dtype))
    for array, rare in zip((y, p, exact), saturated(case, dtype), strict=True):
        array[..., PLACES] = rare[..., [4, 8, 12]]
    check(case, y, p, exact)


@each_precision
@pytest.mark.parametrize("size", [1e4, 1e30, np.inf])
@pytest.mark.parametrize("name", ["binary_cross_entropy", "focal"])
def test_enormous_logits_give_the_limit(name, size, dtype):
    logits = np.array([size, -size, size, -size], dtype)
    gradient, hessian = fl.Loss(name, from_logits=True).gradient_hessian([1, 0, 0, 1], logits)
    assert gradient.tolist() == [0, 0, 1, -1]
    assert hessian.tolist() == [0, 0, 0, 0]


@each_precision
def test_a_masked_class_has_no_derivatives(dtype):
    logits = np.array([[0, -np.inf, 0]], dtype)
    gradient, hessian = fl.Loss("cross_entropy", from_logits=True).gradient_hessian([0], logits)
    assert gradient.tolist() == [[-0.5, 0, 0.5]]
    assert hessian.tolist() == [[0.25, 0, 0.25]]


@each_precision
@pytest.mark.parametrize(
    ("loss", "y", "p", "gradient", "hessian"),
    [
        ("mae", 2, 2, 0, 0),
        ("pinball:quantile=0.75", 2, 2, 0, 0),
        ("mape", 2, 2, 0, 0),
        ("mape", 0, 0, 0, 0),
        ("smape", 2, 2, 0, 0),
        ("smape", 0, 0, 0, 0),
        ("smape", 2, 0, -2, 2),
        ("huber:delta=2", 1, 3, 2, 1),
        ("huber:delta=2", 1, -1, -2, 1),
        ("hinge", 1, 1, 0, 0),
        ("hinge", -1, -1, 0, 0),
        ("squared_hinge", 1, 1, 0, 0),
        ("binary_cross_entropy:eps=0.25", 1, 0.125, 0, 0),
        ("binary_cross_entropy:eps=0.25", 1, 0.25, -4, 16),
    ],
)
def test_kinks_take_the_documented_values(loss, y, p, gradient, hessian, dtype):
    result = fl.Loss(loss).gradient_hessian(np.array([y], dtype), np.array([p], dtype))
    assert np.ravel(result).tolist() == [gradient, hessian]
