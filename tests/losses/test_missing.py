"""Missing values under each `nan_policy`, and masked arrays."""

import math

import numpy as np
import pytest

import fastloss as fl
from tests.support.errors import refused
from tests.support.samples import LONG, PLACES, draw, ordinary
from tests.support.table import CASES, MAIN_CASES, SCORES, each, each_precision

pytestmark = pytest.mark.usefixtures("backend")

ARGUMENTS = ("y_true", "y_pred", "sample_weight")


def with_hole(y, p, argument, place):
    """Keyword arguments with one NaN. In a row it is the last entry, whichever class is the true one."""
    arguments = {"y_true": y, "y_pred": p}
    holed = arguments.get(argument, np.ones(len(y))).astype(p.dtype)
    holed.reshape(len(y), -1)[place, -1] = np.nan
    return arguments | {argument: holed}


@each(CASES + SCORES)
@each_precision
def test_raise_and_propagate(case, dtype):
    y, p = draw(case, dtype, LONG)
    for argument in ARGUMENTS:
        for place in PLACES:
            arguments = with_hole(y, p, argument, place)
            with refused(argument, (place,), "omit"):
                case(**arguments)
            assert math.isnan(case(**arguments, nan_policy="propagate"))


@each(MAIN_CASES)
@each_precision
def test_one_missing_element(case, dtype):
    for argument, place in zip(ARGUMENTS, PLACES, strict=True):
        sample = ordinary(case, LONG, dtype)
        arguments = with_hole(sample.y, sample.p, argument, place)
        sample.check_reduced(case(**arguments, nan_policy="omit"), np.arange(LONG) != place)
        with refused(argument, (place,)):
            case(**arguments, reduction="none")
        sample.losses[place] = np.nan
        for policy in ("omit", "propagate"):
            sample.check_elements(case(**arguments, nan_policy=policy, reduction="none"))


@each(CASES)
@each_precision
@pytest.mark.parametrize("share", [0.01, 0.6])
def test_many_missing_elements(case, dtype, share):
    sample = ordinary(case, (1700, 3), dtype)
    kept = np.random.default_rng(4).random((1700, 3)) > share
    sample.p[~kept] = np.nan
    for axis in (None, 0):
        sample.check_reduced(case(sample.y, sample.p, nan_policy="omit", axis=axis), kept, axis=axis)
    sample.check_reduced(case(sample.y, sample.p, nan_policy="omit", axis=1, reduction="sum"), kept, "sum", 1)


@each(MAIN_CASES + SCORES)
def test_everything_missing(case):
    y, p = draw(case)
    with refused("missing", error=ValueError):
        case(y, p * np.nan, nan_policy="omit")


def test_a_missing_value_touches_only_its_own_cell():
    p = np.array([[np.nan, 1, np.nan], [np.nan, 3, 5]])
    y = np.zeros_like(p)
    np.testing.assert_array_equal(fl.mae(y, p, axis=0, nan_policy="propagate"), [np.nan, 2, np.nan])
    np.testing.assert_array_equal(fl.mae(y, p, axis=0, nan_policy="omit"), [np.nan, 2, 5])
    np.testing.assert_array_equal(fl.mae(y, p, axis=0, nan_policy="omit", reduction="sum"), [0, 4, 5])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("options", [{}, {"axis": 0}, {"axis": 1}, {"reduction": "none"}], ids=str)
def test_the_first_position_is_in_index_order(order, options):
    y, p = np.zeros((900, 130), order=order), np.zeros((900, 130), order=order)
    p[417, 93] = p[418, 2] = y[880, 0] = np.nan
    with refused("y_pred", (417, 93)):
        fl.mse(y, p, **options)


def test_none_is_missing():
    y, p = [4, None, 1, 9], [2.0, 0.0, None, 5.0]
    with refused("y_true", (1,), "omit"):
        fl.mse(y, p)
    assert fl.mse(y, p, nan_policy="omit") == 10
    assert fl.mse(np.array(y), np.array(p), nan_policy="omit", sample_weight=[1, 1, 1, None]) == 4


@each(MAIN_CASES)
@pytest.mark.parametrize("policy", ["raise", "omit", "propagate"])
def test_a_masked_element_is_always_left_out(case, policy):
    sample, kept = ordinary(case), ~np.isin(np.arange(LONG), PLACES)
    arguments = [np.ma.array(array, copy=True) for array in (sample.y, sample.p, np.ones(LONG))]
    for array, place in zip(arguments, PLACES, strict=True):
        array[place] = -7 if array.dtype.kind == "i" else np.nan
        array[place] = np.ma.masked
    y, p, weights = arguments
    sample.check_reduced(case(y, p, sample_weight=weights, nan_policy=policy), kept)


def test_a_mask_does_not_excuse_a_nan_elsewhere():
    with refused("y_pred", (2,)):
        fl.mse([1, 2, 3], np.ma.array([np.nan, 2, np.nan], mask=[True, False, False]))


def test_masks_that_hide_nothing_or_everything():
    assert fl.mae(np.ma.array([1, 5]), [0, 0]) == 3
    with refused(error=ValueError):
        fl.mae(np.ma.array([1, 5], mask=True), [0, 0])


def test_a_list_of_masked_rows_keeps_its_masks():
    assert fl.mae([np.ma.array([1, 100], mask=[False, True]), np.ma.array([2, 3])], 0) == 2
