"""Values and parameters outside a loss's domain."""

import datetime
from math import inf, nan

import numpy as np
import pytest

import fastloss as fl
from tests.support.domains import CLASS_INDEX, DISTRIBUTION, ONE_HOT
from tests.support.errors import refused
from tests.support.samples import LONG, PLACES, draw
from tests.support.table import CASES, MAIN_CASES, SCORES, each, each_precision

POLICIES = ("raise", "omit", "propagate")

BAD_PARAMETERS = {
    "delta": (0, -1.5, nan),
    "quantile": (-0.25, 1.5, nan),
    "eps": (-0.25, nan, inf),
    "pos_weight": (-1.5, nan, inf),
    "label_smoothing": (-0.25, 1.5, nan),
    "power": (0.5, 0.99, nan, inf),
    "gamma": (-1.5, nan),
    "alpha": (-0.25, 1.5, nan),
}


def spoilt_calls(case, dtype):
    """Yield (arguments, what the error mentions) for each kind of bad value at each place."""
    y, p = draw(case, dtype, LONG)
    bad_truths = (-1, 5, 2**40) if case.truth is CLASS_INDEX else (*case.truth.outside, inf, -inf)
    for name, array, values in (("y_true", y, bad_truths), ("y_pred", p, case.prediction.outside)):
        for value in values:
            for place, policy in zip(PLACES, POLICIES, strict=True):
                spoilt = array.copy()
                spoilt.reshape(LONG, -1)[[place, -1], -1] = value
                yield {"y_true": y, "y_pred": p, "nan_policy": policy} | {name: spoilt}, (name, value, (place,))


@each(CASES + SCORES)
@each_precision
def test_a_bad_value_is_named_with_its_first_position(backend, case, dtype):
    for arguments, mentions in spoilt_calls(case, dtype):
        with refused(*mentions):
            case(**arguments)


@each(MAIN_CASES)
def test_every_backend_and_reduction_gives_the_same_error(case):
    for arguments, _ in list(spoilt_calls(case, "float32"))[1::3]:
        messages = set()
        for backend in fl.info()["backends"]:
            for options in ({}, {"reduction": "none"}, {"sample_weight": np.ones(LONG)}):
                with fl.use_backend(backend), pytest.raises(fl.DataError) as caught:
                    case(**arguments, **options)
                messages.add(str(caught.value))
        assert len(messages) == 1


@pytest.mark.parametrize("policy", ["omit", "propagate"])
@pytest.mark.parametrize("gap", [1, 4000])
def test_an_earlier_nan_does_not_hide_a_bad_value(backend, policy, gap):
    p = np.full(LONG, 0.5)
    p[17], p[17 + gap] = nan, 1.25
    with refused("y_pred", 1.25, (17 + gap,)):
        fl.binary_cross_entropy(np.ones(LONG), p, nan_policy=policy)


@pytest.mark.parametrize("loss", [fl.binary_cross_entropy, fl.focal, fl.brier])
@pytest.mark.parametrize("bad", [1 + 2**-52, -1e-300])
def test_a_value_is_checked_before_it_is_narrowed(backend, loss, bad):
    with refused("y_true", (1,)):
        loss([0, bad], np.array([0.5, 0.5], np.float32))


@each([case for case in CASES + SCORES if case.prediction.high == 1 and case.name != "brier"])
def test_logits_in_place_of_probabilities_get_the_remedy(backend, case):
    y, p = draw(case)
    with refused("y_pred", "from_logits=True"):
        case(y, np.log(p))


@each([case for case in CASES + SCORES if {case.truth, case.prediction} & {DISTRIBUTION, ONE_HOT}])
@pytest.mark.parametrize("classes", [4, 100])
def test_a_row_must_sum_to_one(backend, case, classes):
    y, p = draw(case, "float32", 300, classes)
    for name, array, domain in (("y_true", y, case.truth), ("y_pred", p, case.prediction)):
        for total in (0, 0.94, 1.06, 0.96, 1.04) if domain in (DISTRIBUTION, ONE_HOT) else ():
            scaled = array.copy()
            scaled[271] = total / classes
            arguments = {"y_true": y, "y_pred": p} | {name: scaled}
            if abs(total - 1) < 0.05:
                assert np.isfinite(case(**arguments))
            else:
                with refused(name, "sum", (271,)):
                    case(**arguments)


@each([case for case in CASES + SCORES if set(case.parameters) & set(BAD_PARAMETERS)])
def test_a_bad_parameter(case):
    y, p = draw(case)
    for name in set(case.parameters) & set(BAD_PARAMETERS):
        for value in BAD_PARAMETERS[name]:
            with refused(name, str(value), error=ValueError):
                getattr(fl, case.name)(y, p, **{name: value})
            with refused(name, str(value), error=ValueError):
                fl.Loss(case.name, **{name: value})
        with refused(name, error=(TypeError, ValueError)):
            getattr(fl, case.name)(y, p, **{name: "high"})


def test_the_text_false_does_not_switch_an_option_on():
    with refused("from_logits", error=(TypeError, ValueError)):
        fl.binary_cross_entropy([1], [0.5], from_logits="false")


NOT_NUMBERS = {
    "complex": np.array([1 + 0j, 1]),
    "complex list": [1j, 1],
    "dates": np.array(["2031-05-01", "2031-05-02"], "datetime64[D]"),
    "date objects": [datetime.date(2031, 5, 1)] * 2,
    "durations": np.array([1, 2], "timedelta64[s]"),
    "text": ["1", "0"],
    "bytes": np.array([b"1", b"0"]),
    "text among numbers": np.array([1.0, "0.5"], object),
    "text among missing": [None, "1"],
}


@pytest.mark.parametrize("values", NOT_NUMBERS.values(), ids=NOT_NUMBERS)
@pytest.mark.parametrize("argument", ["y_true", "y_pred", "sample_weight"])
def test_values_that_are_not_real_numbers(values, argument):
    with refused(argument, error=TypeError):
        fl.mse(**{"y_true": [1, 0], "y_pred": [1, 1]} | {argument: values})


def test_ragged_lists():
    with refused("y_pred", error=(ValueError, TypeError)):
        fl.mse([[1, 2], [3, 4]], [[1, 2], [3]])


def test_a_data_error_is_a_value_error():
    assert issubclass(fl.DataError, ValueError)


def test_both_columns_of_probabilities_get_the_remedy():
    with refused("y_pred[..., 1]", error=ValueError):
        fl.binary_cross_entropy([0, 1, 1], [[0.5, 0.5]] * 3)


def test_a_parameter_that_changes_between_calls_is_read_again():
    weights, delta = [1, 1], np.array(1.0)
    assert fl.cross_entropy([0], [[0.5, 0.5]], class_weight=weights, reduction="sum") == pytest.approx(np.log(2))
    assert fl.huber([0], [4], delta=delta) == 3.5
    weights[0], delta[...] = 3, 2
    assert fl.cross_entropy([0], [[0.5, 0.5]], class_weight=weights, reduction="sum") == pytest.approx(3 * np.log(2))
    assert fl.huber([0], [4], delta=delta) == 6
