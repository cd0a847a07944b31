"""`sample_weight`."""

import numpy as np
import pytest

import fastloss as fl
from tests.support.errors import refused
from tests.support.samples import LONG, PLACES, draw, ordinary, some_weights
from tests.support.table import CASES, MAIN_CASES, SCORES, each, each_precision

pytestmark = pytest.mark.usefixtures("backend")


def test_a_weighted_mean_divides_by_the_weights():
    y, p, w = [1, 11], [0, 1], [8, 1]
    assert fl.mae(y, p, sample_weight=w) == 2
    assert fl.mae(y, p, sample_weight=w, reduction="sum") == 18
    assert fl.mae(y, p, sample_weight=w, reduction="none").tolist() == [8, 10]


@each(CASES)
@each_precision
def test_each_reduction(case, dtype):
    sample = ordinary(case, LONG, dtype)
    for weights in (some_weights(LONG, "float32"), some_weights(LONG, "float64"), some_weights(LONG, "int64")):
        sample.check_elements(case(sample.y, sample.p, sample_weight=weights, reduction="none"), weights)
        sample.check_reduced(case(sample.y, sample.p, sample_weight=weights, reduction="sum"), weights, "sum")
        sample.check_reduced(case(sample.y, sample.p, sample_weight=weights), weights)


@each(MAIN_CASES)
@pytest.mark.parametrize("shape", [(6, 6), (700, 2, 3)], ids=str)
def test_flat_weights_run_along_the_first_axis(case, shape):
    sample, weights = ordinary(case, shape), some_weights(shape[0])
    spread = weights.reshape(-1, *[1] * (len(shape) - 1))
    sample.check_elements(case(sample.y, sample.p, sample_weight=weights, reduction="none"), spread)
    for axis in (None, 0, -1):
        result = case(sample.y, sample.p, sample_weight=weights, axis=axis, reduction="sum")
        sample.check_reduced(result, spread, "sum", axis)


@each(MAIN_CASES)
@pytest.mark.parametrize(
    ("dtype", "weight_dtype", "scale"),
    [
        ("float32", "float32", 5e37),
        ("float32", "float32", 1e-41),
        ("float32", "float64", 1e60),
        ("float32", "float64", 1e-60),
        ("float64", "float64", 1e-290),
        ("float64", "float64", 1e290),
    ],
)
def test_the_scale_of_the_weights_does_not_matter(case, dtype, weight_dtype, scale):
    sample, weights = ordinary(case, 1500, dtype), (some_weights(1500) * scale).astype(weight_dtype)
    sample.check_reduced(case(sample.y, sample.p, sample_weight=weights), weights)


@each(MAIN_CASES)
@each_precision
def test_a_zero_weight_hides_whatever_the_element_holds(case, dtype):
    sample, weights = ordinary(case, LONG, dtype), np.ones(LONG, dtype)
    weights[list(PLACES)] = 0
    for junk in (np.nan, np.inf, -7):
        y, p = sample.y.astype(dtype), sample.p.copy()
        y[[PLACES[0], PLACES[1]]] = p[[PLACES[1], PLACES[2]]] = junk
        sample.check_reduced(case(y, p, sample_weight=weights), weights)
        sample.check_reduced(case(y, p, sample_weight=weights, nan_policy="propagate"), weights)
        sample.check_elements(case(y, p, sample_weight=weights, nan_policy="omit", reduction="none"), weights)


@each(MAIN_CASES + SCORES)
def test_weights_that_are_all_zero(case):
    y, p = draw(case)
    with refused("weight", "zero", error=ValueError):
        case(y, p, sample_weight=np.zeros(len(y)))


def test_no_weight_in_a_sum_or_a_cell():
    y, weights = np.array([[1.0, 2], [3, 4]]), [[0, 1], [0, 3]]
    assert fl.mae(y, 0, sample_weight=[0, 0], reduction="sum") == 0
    np.testing.assert_array_equal(fl.mae(y, 0, sample_weight=weights, axis=0), [np.nan, 3.5])
    np.testing.assert_array_equal(fl.mae(y, 0, sample_weight=weights, axis=0, reduction="sum"), [0, 14])


@each(MAIN_CASES + SCORES)
@each_precision
def test_a_bad_weight(case, dtype):
    y, p = draw(case, dtype, LONG)
    for place, policy in zip(PLACES, ("raise", "omit", "propagate"), strict=True):
        for bad in (-0.25, np.inf, -1e-60):
            weights = np.ones(LONG, dtype if abs(bad) > 1e-30 else float)
            weights[place] = bad
            with refused("sample_weight", bad, (place,)):
                case(y, p, sample_weight=weights, nan_policy=policy)


@pytest.mark.parametrize("shape", [(3,), (5,), (1,), (1, 3), (3, 4), (4, 3, 1)], ids=str)
def test_weights_of_another_shape(shape):
    with refused("sample_weight", str(shape), error=ValueError):
        fl.mse(np.ones((4, 3)), np.zeros((4, 3)), sample_weight=np.ones(shape))
