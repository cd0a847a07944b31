"""Row losses at every width, and the options of `cross_entropy`."""

import functools
import math

import numpy as np
import pytest

import fastloss as fl
from tests.support.domains import CLASS_INDEX, DISTRIBUTION, REAL
from tests.support.errors import refused
from tests.support.samples import LONG, PLACES, REDUCED_BOUND, Sample, draw, ordinary, some_weights
from tests.support.table import ROW_CASES, each, each_precision

pytestmark = pytest.mark.usefixtures("backend")

RAW_SCORE_CASES = [case for case in ROW_CASES if case.prediction is REAL]
LOGIT_CASES = [case for case in ROW_CASES if case.parameters.get("from_logits")]
INDEXED_ENTROPIES = [case for case in ROW_CASES if case.name == "cross_entropy" and case.truth is CLASS_INDEX]
short_and_long_rows = pytest.mark.parametrize("classes", [3, 70])


@functools.cache
def altered(case, dtype, classes, change, amount):
    """A few rows whose predictions went through `change(y, p, amount)`, repeated past a tile."""
    y, p = draw(case, dtype, 4, classes)
    y, p = change(y, p, amount)
    return Sample.of(case, y, p.astype(dtype)).resampled(3000 // classes)


def shifted(y, p, amount):
    return y, p.astype(float) + amount


def scaled(y, p, amount):
    return y, p.astype(float) * amount


def confident(y, p, margin):
    return y, p + margin * (np.arange(p.shape[1]) == y[:, None])


def masked(y, p, logit):
    """Mask every second class, and move the truth off those."""
    p[:, 1::2] = logit
    if y.ndim == 1:
        return y - y % 2, p
    y[:, 1::2] = 0
    return y / y.sum(axis=1, keepdims=True), p


@each(ROW_CASES)
@each_precision
def test_every_width(case, dtype):
    for classes in (2, 3, 8, 17, 63, 64, 65, 129, 1031):
        sample = ordinary(case, 5 + 4000 // classes, dtype, classes)
        sample.check(case)
        sample.check_reduced(case(sample.y, np.asfortranarray(sample.p)))


@each(RAW_SCORE_CASES)
@each_precision
@short_and_long_rows
def test_scores_of_any_size(case, dtype, classes):
    huge = float(np.finfo(dtype).max) / 1000
    for change, amounts in ((shifted, (-3e4, 100, 1e7)), (scaled, (1 / huge, 1e-6, 12, 200, huge))):
        for amount in amounts:
            altered(case, dtype, classes, change, amount).check(case)


@each([case for case in RAW_SCORE_CASES if case.truth is CLASS_INDEX])
@each_precision
@short_and_long_rows
def test_a_confident_model_keeps_its_digits(case, dtype, classes):
    for margin in (-800, -100, 15, 30, 60, 85, 120, 650, 900):
        altered(case, dtype, classes, confident, margin).check(case)


@each(LOGIT_CASES)
@each_precision
@short_and_long_rows
def test_masked_classes(case, dtype, classes):
    for logit in (-np.inf, -1e9, -1e30):
        altered(case, dtype, classes, masked, logit).check(case)


@each(LOGIT_CASES)
@short_and_long_rows
def test_a_row_with_every_class_masked_costs_inf(case, classes):
    y, p = draw(case, count=50, classes=classes)
    p[41] = -np.inf
    assert np.flatnonzero(~np.isfinite(case(y, p, reduction="none"))).tolist() == [41]
    assert case(y, p) == np.inf


@short_and_long_rows
def test_equal_infinities_are_a_tie(classes):
    p = np.zeros((1, classes))
    p[0, [0, -1]] = np.inf
    assert fl.cross_entropy([0], p, from_logits=True) == pytest.approx(math.log(2), rel=1e-13, abs=0)
    assert fl.multiclass_hinge([0], p) == 1


@each(ROW_CASES)
@each_precision
@pytest.mark.parametrize("classes", [70, 2100])
def test_a_nan_anywhere_in_a_long_row(case, dtype, classes):
    y, p = draw(case, dtype, 9, classes)
    rest = case(np.delete(y, 7, axis=0), np.delete(p, 7, axis=0))
    for column in (0, classes // 2, classes - 1):
        holed = p.copy()
        holed[7, column] = np.nan
        with refused("y_pred", (7,), "omit"):
            case(y, holed)
        assert case(y, holed, nan_policy="omit") == pytest.approx(rest, rel=REDUCED_BOUND[dtype], abs=0)


@each([case for case in ROW_CASES if case.cancelling])
@each_precision
@short_and_long_rows
def test_a_row_against_itself(case, dtype, classes):
    y = draw(case, dtype, 6, classes)[0]
    sample = Sample.of(case, y, np.log(y) if case.parameters else y, bits=200)
    sample.check(case)
    if case.truth is not DISTRIBUTION:
        assert case(sample.y, sample.p, reduction="none").min() >= 0


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("rising", [True, False])
def test_a_vocabulary(dtype, rising):
    """Repeating every logit 512 times adds log 512 to the loss. Sorted logits keep a running maximum moving."""
    case = next(case for case in INDEXED_ENTROPIES if case.parameters == {"from_logits": True})
    y, p = draw(case, dtype, 6, 250)
    p = np.sort(p) if rising else p
    sample = Sample.of(case, y, p, "float64" if dtype == "float64" else "float32", bits=100)
    sample.y, sample.p, sample.losses = y * 512 + 3, np.repeat(p, 512, axis=1), sample.losses + math.log(512)
    sample[np.arange(6).reshape(2, 3)].check(case)


def test_one_class():
    assert fl.cross_entropy([0, 0], [[1.0], [1.0]]) == 0
    assert fl.cross_entropy([0, 0], [[-4.0], [9.0]], from_logits=True) == 0


@each(INDEXED_ENTROPIES)
@each_precision
@pytest.mark.parametrize("ignored", [-100, 2, 255])
def test_an_ignored_row_is_out_altogether(case, dtype, ignored):
    sample = ordinary(case, LONG, dtype)
    sample.y[list(PLACES)] = ignored
    sample.p[list(PLACES)] = [[np.nan], [np.inf], [-3]]
    kept = sample.y != ignored
    sample.check_reduced(case(sample.y, sample.p, ignore_index=ignored), kept)
    sample.check_elements(case(sample.y, sample.p, ignore_index=ignored, reduction="none"), kept)


def test_every_row_ignored():
    with refused("ignore", error=ValueError):
        fl.cross_entropy([-1, -1], [[0.5, 0.5]] * 2, ignore_index=-1)
    assert fl.cross_entropy([-1, -1], [[0.5, 0.5]] * 2, ignore_index=-1, reduction="sum") == 0


def test_no_index_is_ignored_by_default():
    with refused("y_true", -100, (1,)):
        fl.cross_entropy([0, -100], [[0.5, 0.5]] * 2)


@each(INDEXED_ENTROPIES)
@each_precision
def test_a_class_weight_multiplies_the_rows_weight(case, dtype):
    sample, by_class, by_row = ordinary(case, (900, 3), dtype), np.array([0.3, 0, 2, 7, 1]), some_weights((900, 3))
    sample.check_reduced(case(sample.y, sample.p, class_weight=by_class.tolist()), by_class[sample.y])
    options, weights = {"class_weight": by_class, "sample_weight": by_row}, by_class[sample.y] * by_row
    sample.check_reduced(case(sample.y, sample.p, axis=0, **options), weights, axis=0)
    sample.check_elements(case(sample.y, sample.p, reduction="none", **options), weights)


def test_class_weights_follow_the_columns_of_named_classes():
    result = fl.cross_entropy(["b", "a"], [[0.5, 0.5], [0.75, 0.25]], classes=["b", "a"], class_weight=[1, 3])
    assert result == pytest.approx(math.log(2) * 7 / 4, rel=1e-13, abs=0)


@pytest.mark.parametrize("weights", [[1], [1, 2, 3], [1, -1], [1, np.inf], [1, np.nan]], ids=str)
def test_bad_class_weights(weights):
    with refused("class_weight", error=ValueError):
        fl.cross_entropy([0], [[0.5, 0.5]], class_weight=weights)


@pytest.mark.parametrize("option", [{"class_weight": [1, 2]}, {"ignore_index": 0}], ids=str)
def test_options_for_indices_are_refused_with_rows(option):
    with refused(*option, error=ValueError):
        fl.cross_entropy([[1, 0]], [[0.5, 0.5]], **option)
