"""Results against the oracle, within the documented bounds."""

import numpy as np
import pytest

import fastloss as fl
from tests.support.domains import BINARY, OUTCOME
from tests.support.samples import LONG, PLACES, REDUCED_BOUND, Sample, draw, extreme, ordinary, some_weights
from tests.support.table import CASES, ELEMENT_CASES, MAIN_CASES, each, each_precision

pytestmark = pytest.mark.usefixtures("backend")

# Either side of a vector, of a tile and of the size at which threads start.
LENGTHS = (1, 2, 7, 9, 31, 32, 33, 255, 257, 1023, 1024, 1025, 2049, 70_001)
BINARY_CASES = [case for case in ELEMENT_CASES if case.truth in (OUTCOME, BINARY)]


@each(CASES)
@each_precision
def test_ordinary_values(case, dtype):
    for length in LENGTHS if case in MAIN_CASES else (3, LONG):
        ordinary(case, length, dtype).check(case)


@each(MAIN_CASES)
@each_precision
def test_weights_over_several_blocks(case, dtype):
    sample, weights = ordinary(case, LENGTHS[-1], dtype), some_weights(LENGTHS[-1], dtype)
    sample.check_reduced(case(sample.y, sample.p, sample_weight=weights), weights)


@each(ELEMENT_CASES)
@each_precision
def test_extreme_elements(case, dtype):
    sample = extreme(case, dtype)
    sample.check_elements(case(sample.y, sample.p, reduction="none"))


@each(ELEMENT_CASES)
@each_precision
def test_each_extreme_reduces_alone(case, dtype):
    """A total may be taken by a fast path that an element's neighbours would have ruled out."""
    sample = extreme(case, dtype)
    totals = [case(y, p) for y, p in zip(sample.y[:, None], sample.p[:, None], strict=True)]
    sample.check_elements(np.array(totals))


@each(ELEMENT_CASES)
@each_precision
def test_an_extreme_among_ordinary_values(case, dtype):
    extremes, weights = extreme(case, dtype).resampled(12), some_weights(LONG, dtype)
    for index, place in enumerate(PLACES * 4):
        sample = ordinary(case, LONG, dtype)
        sample[place] = extremes[index]
        sample.check(case)
        if extremes.losses[index] < 1e300:
            sample.check_reduced(case(sample.y, sample.p, sample_weight=weights), weights)


@each([case for case in ELEMENT_CASES if case.prediction.high == np.inf])
@each_precision
def test_an_infinite_prediction_gives_the_limit(case, dtype):
    truths = np.array([-1, 0, 0.25, 1, 6], dtype)
    limits = np.array([-np.inf, np.inf], dtype)
    y, p = np.meshgrid(truths[case.truth.contains(truths)], limits[case.prediction.contains(limits)])
    infinite = Sample.of(case, y.ravel(), p.ravel())
    for index in range(len(infinite)):
        infinite[[index]].check(case)
        sample = ordinary(case, LONG, dtype)
        sample[PLACES[index % 3]] = infinite[index]
        sample.check(case)


@pytest.mark.parametrize("loss", [fl.mse, fl.mae, fl.huber, fl.pseudo_huber, fl.log_cosh, fl.pinball, fl.mape])
def test_a_residual_beyond_float64_is_infinite(loss):
    assert loss([1e308, 1], [-1e308, 2]) == np.inf


@each(BINARY_CASES)
@each_precision
@pytest.mark.parametrize("miss", [3e-2, 2e-3, 1e-5, 4e-9, 1e-14, 1e-30])
def test_a_near_perfect_classifier_keeps_its_digits(case, dtype, miss):
    rng = np.random.default_rng(3)
    y, misses = np.arange(16) % 4 == 0, miss * rng.uniform(0.5, 2, 16)
    logits, probabilities = np.where(y, -1, 1) * np.log(misses), np.where(y, 1 - misses, misses)
    p = logits if case.parameters.get("from_logits") else probabilities
    sample = Sample.of(case, y.astype(dtype), p.astype(dtype)).resampled(LONG)
    sample.check(case)
    weights = some_weights(LONG, dtype)
    sample.check_reduced(case(sample.y, sample.p, sample_weight=weights), weights)


@each(BINARY_CASES)
@each_precision
@pytest.mark.parametrize("odds", [0.7, 1e-3, 1e-14, 1e-36])
def test_a_classifier_that_is_always_wrong(case, dtype, odds):
    """A product of these probabilities leaves the range of a float within a few factors."""
    p = np.log(odds) if case.parameters.get("from_logits") else odds
    Sample.of(case, np.ones(1, dtype), np.array([p], dtype)).resampled(LONG).check(case)


@each([case for case in ELEMENT_CASES if case.truth not in (OUTCOME, BINARY) and "hinge" not in case.name])
@each_precision
def test_predictions_next_to_the_truth(case, dtype):
    gaps = np.outer([1, -1], [0, 2e-16, 1e-12, 1e-7, 1e-5, 1e-3, 0.05, 0.4]).ravel()
    y, gap = (grid.ravel() for grid in np.meshgrid(np.array([0.013, 0.6], dtype), gaps))
    p = y * (1 + gap)
    if case.parameters.get("from_log"):
        p = np.log(p)
    sample = Sample.of(case, y, p.astype(dtype))
    sample.check(case)
    assert case(sample.y, sample.p, reduction="none").min() >= 0


@each(MAIN_CASES)
@each_precision
def test_the_same_element_many_times(case, dtype):
    """Rounding errors that all point one way add up fastest."""
    y, p = draw(case, dtype, 1)
    one, count = Sample.of(case, y, p), 300_007
    one.check_reduced(case(np.repeat(y, count, axis=0), np.repeat(p, count, axis=0)))


@each_precision
@pytest.mark.parametrize("place", PLACES)
def test_small_terms_are_not_absorbed_by_a_large_one(dtype, place):
    errors = np.full(200_000, 0.45 * np.finfo(dtype).eps, dtype)
    errors[place :: 256 if dtype == "float32" else len(errors)] = 1
    ones = int(np.sum(errors == 1))
    expected = ones + (len(errors) - ones) * float(errors.min())
    assert fl.mae(errors, 0, reduction="sum") == pytest.approx(expected, rel=REDUCED_BOUND[dtype], abs=0)


@each_precision
@pytest.mark.parametrize(("shape", "axis"), [((1_000_000, 2), 0), ((2, 1_000_000), 1), ((1000, 2, 1000), (0, 2))])
def test_long_axes_are_as_accurate_as_totals(dtype, shape, axis):
    errors = np.full(shape, 0.1, dtype)
    assert fl.mae(errors, 0, axis=axis) == pytest.approx([float(errors.flat[0])] * 2, rel=REDUCED_BOUND[dtype], abs=0)


@pytest.mark.parametrize(("dtype", "error"), [("float32", 3e38), ("float32", 1e-38), ("float64", 1.5e308)])
def test_a_mean_in_range_survives_a_total_that_is_not(dtype, error):
    errors = np.full((LONG, 2), error, dtype)
    expected = pytest.approx(float(errors[0, 0]), rel=REDUCED_BOUND[dtype], abs=0)
    assert fl.mae(errors, 0) == expected
    assert fl.mae(errors, 0, axis=0)[1] == expected
