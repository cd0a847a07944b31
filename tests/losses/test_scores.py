"""Scores that are functions of sums."""

import functools
from math import inf

import numpy as np
import pytest

import fastloss as fl
from tests.support import oracle
from tests.support.errors import refused
from tests.support.samples import LONG, REDUCED_BOUND, assert_close, draw, some_weights
from tests.support.table import SCORES, each, each_precision

pytestmark = pytest.mark.usefixtures("backend")


def exact(case, y, p, weights):
    return oracle.exact_score(getattr(oracle, case.name), y, p, weights, **case.parameters)


@functools.cache
def two_columns(case, dtype):
    """Arguments with two columns of losses, and each column's exact score without and with the weights."""
    y, p = (array.reshape(20, 2, *array.shape[1:]) for array in draw(case, dtype, 40))
    weights = some_weights(20)
    plain, weighted = ([exact(case, y[:, i], p[:, i], w) for i in (0, 1)] for w in (np.ones(20), weights))
    return y, p, weights, plain, weighted


@each(SCORES)
@each_precision
@pytest.mark.parametrize("repeats", [1, 53, 3001])
def test_against_the_oracle(case, dtype, repeats):
    *arguments, plain, weighted = two_columns(case, dtype)
    y, p, weights = (np.repeat(array, repeats, axis=0) for array in arguments)
    bound = REDUCED_BOUND[dtype]
    assert type(case(y[:, 0], p[:, 0])) is float
    assert_close(case(y[:, 0], p[:, 0]), plain[0], bound)
    assert_close(case(y[:, 1].copy(), p[:, 1].copy(), sample_weight=weights), weighted[1], bound)
    assert_close(case(y, p, axis=0, sample_weight=weights), weighted, bound)
    assert_close(case(y.swapaxes(0, 1).copy(), p.swapaxes(0, 1).copy(), axis=1), plain, bound)


@each([case for case in SCORES if case.name != "r2"])
def test_columns_are_pooled(case):
    y, p = draw(case, count=40)
    assert_close(case(y.reshape(20, 2), p.reshape(20, 2, *p.shape[1:])), case(y, p), 1e-13)


def test_r2_does_not_pool_columns():
    with refused("axis", error=ValueError):
        fl.r2([[1, 100], [2, 200]], [[1, 100], [2, 100]])
    assert fl.r2([[1], [3]], [[1], [2]]) == 0.5


@each(SCORES)
@pytest.mark.parametrize("how", ["omitted", "weightless", "masked"])
def test_an_element_left_out_is_left_out_of_every_sum(case, how):
    y, p = draw(case, count=LONG)
    kept = np.arange(LONG) % 7 != 0
    expected = case(y[kept], p[kept])
    p[~kept] = np.nan
    if how == "masked":
        y = np.ma.array(y, mask=~kept)
    options = {"omitted": {"nan_policy": "omit"}, "weightless": {"sample_weight": kept}, "masked": {}}[how]
    assert_close(case(y, p, **options), expected, 1e-13)


@each(SCORES)
def test_nothing_to_score(case):
    y, p = draw(case, count=0)
    with refused("empty", error=ValueError):
        case(y, p)
    y, p, _, plain, _ = two_columns(case, "float64")
    assert_close(case(y, p, axis=0, sample_weight=np.tile([1, 0], (20, 1))), [plain[0], np.nan], 1e-13)


@pytest.mark.parametrize(("dtype", "offset"), [("float64", 1e9), ("float64", -3e14), ("float32", 1e5)])
@pytest.mark.parametrize("first", [0, 1e6], ids=["plain", "outlier first"])
def test_r2_far_from_zero(dtype, offset, first):
    rng = np.random.default_rng(5)
    y = offset + rng.normal(0, 2, 50)
    y[0] += first
    y, p = y.astype(dtype), (y + rng.normal(0, 1, 50)).astype(dtype)
    counts = np.array([1] + [1500] * 49)
    expected = oracle.exact_score(oracle.r2, y, p, counts)
    assert_close(fl.r2(y, p, sample_weight=counts), expected, REDUCED_BOUND[dtype])
    assert_close(fl.r2(np.repeat(y, counts), np.repeat(p, counts)), expected, REDUCED_BOUND[dtype])


@each_precision
@pytest.mark.parametrize("length", [1, 3, LONG])
@pytest.mark.parametrize("weighted", [False, True])
def test_r2_of_a_constant_truth(dtype, length, weighted):
    y, weights = np.full(length, 0.1, dtype), some_weights(length) if weighted else None
    assert fl.r2(y, y, sample_weight=weights) == 1
    assert fl.r2(y, y + 1, sample_weight=weights) == 0


@each([case for case in SCORES if case.name in ("rmse", "wape", "r2")])
@pytest.mark.parametrize(
    ("dtype", "scale"), [("float32", 1e30), ("float32", 1e-30), ("float64", 1e200), ("float64", 1e-200)]
)
def test_data_of_any_scale(case, dtype, scale):
    y, p = ((array * scale).astype(dtype) for array in draw(case, count=30))
    assert_close(case(y, p), exact(case, y, p, np.ones(30)), REDUCED_BOUND[dtype])


@pytest.mark.parametrize("label", [0, 1])
def test_normalized_entropy_of_a_rare_class(label):
    y, p, weights = np.array([label, 1 - label]), np.array([0.5, 1 - label]), np.array([1, 1e11])
    expected = oracle.exact_score(oracle.normalized_entropy, y, p, weights)
    assert_close(fl.normalized_entropy(y, p, sample_weight=weights), expected, 1e-13)


@pytest.mark.parametrize(
    ("score", "y", "p", "value"),
    [
        (fl.wape, [0, 0], [0, 1], inf),
        (fl.wape, [0, 0], [0, 0], 0),
        (fl.wape, [-6, 2], [-5, 3], 0.25),
        (fl.normalized_entropy, [1, 1], [0.5, 1], inf),
        (fl.normalized_entropy, [0, 0], [0, 0], 0),
        (fl.normalized_entropy, [0, 0, 0, 1], 0.25, 1),
        (fl.perplexity, [0, 3], [[0.25] * 4] * 2, 4),
        (fl.rmse, [1, 2], [1, inf], inf),
        (fl.r2, [1, 2], [1, -inf], -inf),
        (fl.r2, [1, 3], 2, 0),
    ],
)
def test_known_values(score, y, p, value):
    assert_close(score(y, p), value, 1e-13)


def test_perplexity_takes_the_options_of_cross_entropy():
    y, p = [[0, 1], [-1, 1]], np.log([[[0.5, 0.5], [0.875, 0.125]], [[0.5, 0.5], [0.875, 0.125]]])
    assert_close(fl.perplexity(y, p, from_logits=True, ignore_index=-1, class_weight=[2, 1]), 4, 1e-13)
    assert fl.perplexity([0], [[0.0, 800.0]], from_logits=True) == inf


def test_each_column_of_a_score_has_its_own_scale():
    scales = np.array([1e200, 1, 1e-200])
    y, p = np.outer([1, 3], scales), np.outer([2, 3], scales)
    assert_close(fl.rmse(y, p, axis=0), scales * 0.5**0.5, 1e-13)
    assert_close(fl.r2(y, p, axis=0), [0.5] * 3, 1e-13)
    assert fl.rmse(y, y) == 0


@each_precision
@pytest.mark.parametrize("level", [0, 30, 95, 110, 1e4])
def test_r2_of_a_truth_at_any_level(dtype, level):
    y, p = (np.random.default_rng(5).normal(size=(2, 200)) * [[1], [0.7]]).astype(dtype)
    y += level
    expected = oracle.exact_score(oracle.r2, y, y + p, np.ones(200))
    assert_close(fl.r2(y, y + p), expected, REDUCED_BOUND[dtype])
