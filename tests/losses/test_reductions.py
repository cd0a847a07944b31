"""Shapes, `reduction`, `axis` and `out`."""

import numpy as np
import pytest

import fastloss as fl
from tests.support.errors import refused
from tests.support.samples import LONG, Sample, ordinary, some_weights
from tests.support.table import ELEMENT_CASES, MAIN_CASES, ROW_CASES, each, each_precision

pytestmark = pytest.mark.usefixtures("backend")

MAIN_ELEMENT_CASES = [case for case in MAIN_CASES if case in ELEMENT_CASES]
# One cheap formula, one with a shortcut for totals, and one by rows.
FEW = [case for case in MAIN_CASES if str(case) in ("mse", "binary_cross_entropy", "cross_entropy-from_logits=True")]


@each(MAIN_CASES)
def test_each_reduction_of_a_grid(case):
    sample = ordinary(case, (6, 5, 7))
    sample.check(case)
    for axis in (None, 0, 1, -1, (0, 2)):
        for reduction in ("mean", "sum"):
            result = case(sample.y, sample.p, reduction=reduction, axis=axis)
            sample.check_reduced(result, reduction=reduction, axis=axis)


@each(FEW)
@each_precision
@pytest.mark.parametrize(
    "shape", [(3, 2), (2500, 3), (3, 2500), (70, 63), (33, 1025), (1, 40), (40, 1), (9, 1, 130), (4, 3, 5, 70)], ids=str
)
def test_every_axis_of_tall_and_wide_arrays(case, dtype, shape):
    sample, weights = ordinary(case, shape, dtype), some_weights(shape, dtype)
    for axis in [*range(len(shape)), *([(0, -1), (2, 1), (0, 1)] if len(shape) > 2 else [])]:
        sample.check_reduced(case(sample.y, sample.p, axis=axis), axis=axis)
        result = case(sample.y, sample.p, axis=axis, sample_weight=weights, reduction="sum")
        sample.check_reduced(result, weights, "sum", axis)


@each(FEW)
def test_naming_every_axis_is_a_full_reduction(case):
    sample = ordinary(case, (4, 6))
    sample.check_reduced(case(sample.y, sample.p, axis=(1, 0)))
    sample[0].check_reduced(case(sample.y[0], sample.p[0], axis=np.int64(0)))


@each(FEW)
@pytest.mark.parametrize("axis", [2, -3, (0, 0), (1, -1)], ids=str)
def test_a_bad_axis(case, axis):
    sample = ordinary(case, (4, 6))
    with refused("axis", error=ValueError):
        case(sample.y, sample.p, axis=axis)


@pytest.mark.parametrize("option", ["reduction", "nan_policy"])
@pytest.mark.parametrize("value", ["average", None])
def test_an_unknown_choice_lists_the_known_ones(option, value):
    with refused(option, str(value), {"reduction": "sum", "nan_policy": "omit"}[option], error=ValueError):
        fl.mse([1.0], [2.0], **{option: value})


@each(MAIN_CASES)
def test_a_column_pairs_with_a_flat_array(case):
    sample = ordinary(case, 9)
    if sample.y.ndim == 1:
        sample.check_reduced(case(sample.y[:, None], sample.p))
        assert case(sample.y[:, None], sample.p, reduction="none").size == 9
    if sample.p.ndim == 1:
        sample.check_reduced(case(sample.y, sample.p[:, None]))
        weights = some_weights(9)
        sample.check_reduced(case(sample.y, sample.p[:, None], sample_weight=weights), weights)


@each(MAIN_ELEMENT_CASES)
@pytest.mark.parametrize("kind", [float, np.float64, np.array])
def test_a_scalar_is_a_constant_prediction(case, kind):
    y = ordinary(case, 12).y
    sample = Sample.of(case, y, np.full(12, 0.3), bits=200).resampled((700, 3))
    sample.check_elements(case(sample.y, kind(0.3), reduction="none"))
    sample.check_reduced(case(sample.y, kind(0.3), axis=0), axis=0)


def test_a_python_scalar_is_not_rounded_to_the_truths_precision():
    y = np.full(40, 0.1, np.float32)
    assert fl.mae(y, 0.1) == pytest.approx(float(y[0]) - 0.1, rel=1e-6, abs=0)


def test_two_scalars():
    assert fl.mse(5, 2.0) == 9


@each(MAIN_ELEMENT_CASES)
def test_nothing_else_is_broadcast(case):
    pairs = [((3, 3), (3,)), ((3,), (1, 3)), ((4, 3), (4, 1)), ((4,), (5,)), ((4,), (1,)), ((2, 3), (3, 2)), ((), (3,))]
    for first, second in pairs:
        with refused(str(first), str(second), error=ValueError):
            case(np.ones(first), np.ones(second))


@each(ROW_CASES)
def test_rows_must_pair_up(case):
    sample = ordinary(case, 8)
    for y, p in [(sample.y[:7], sample.p), (sample.y[:1], sample.p), (sample.y, sample.p[0]), (sample.y, 0.2)]:
        with refused("y_pred", error=ValueError):
            case(y, p)


@each(ROW_CASES)
def test_a_single_row(case):
    sample = ordinary(case, 1)
    sample.check_reduced(case(sample.y[0], sample.p[0]))


@each(MAIN_CASES)
def test_empty_input(case):
    empty = ordinary(case, 0)
    with refused("empty", error=ValueError):
        case(empty.y, empty.p)
    assert case(empty.y, empty.p, reduction="sum") == 0
    assert case(empty.y, empty.p, reduction="none").shape == (0,)


@each(FEW)
def test_empty_axes(case):
    empty = ordinary(case, (0, 3))
    np.testing.assert_array_equal(case(empty.y, empty.p, axis=0), np.full(3, np.nan), strict=True)
    np.testing.assert_array_equal(case(empty.y, empty.p, axis=0, reduction="sum"), np.zeros(3), strict=True)
    assert case(empty.y, empty.p, axis=1).shape == (0,)


@each(MAIN_CASES)
@each_precision
def test_out_receives_the_elements(case, dtype):
    sample = ordinary(case, (700, 3), dtype)
    for out in (np.empty((700, 3), dtype), np.empty((700, 3), order="F"), np.empty((700, 6), dtype)[::-1, ::2]):
        assert case(sample.y, sample.p, reduction="none", out=out) is out
        sample.check_elements(out.astype(dtype))


@each(FEW)
def test_out_receives_an_axis_result(case):
    sample, store = ordinary(case, (50, 4)), np.full(8, -1.0)
    out = store[::2]
    assert case(sample.y, sample.p, axis=0, out=out) is out
    sample.check_reduced(out, axis=0)
    assert (store[1::2] == -1).all()


@each(MAIN_ELEMENT_CASES)
@each_precision
def test_out_may_be_an_input(case, dtype):
    sample = ordinary(case, LONG, dtype)
    p = sample.p.copy()
    sample.check_elements(case(sample.y, p, reduction="none", out=p))


@pytest.mark.parametrize(
    "out",
    [np.empty(4), np.empty((3, 2)), np.empty(3, int), np.broadcast_to(0.0, 3), [0.0] * 3],
    ids=["longer", "wider", "integer", "read-only", "list"],
)
def test_an_unfit_out(out):
    with refused("out", error=(ValueError, TypeError)):
        fl.mse([1.0, 2, 3], [0.5, 0, 0], reduction="none", out=out)


def test_out_needs_an_array_result():
    with refused("out", error=ValueError):
        fl.mse([1.0, 2, 3], [0.5, 0, 0], out=np.empty(3))


@pytest.mark.parametrize(
    ("loss", "truth", "prediction", "result"),
    [
        (fl.mse, "float32", "float32", "float32"),
        (fl.mse, "float16", "float16", "float32"),
        (fl.mse, "float32", "float16", "float32"),
        (fl.mse, "float64", "float32", "float64"),
        (fl.mse, "float32", "float64", "float64"),
        (fl.mse, "int64", "float32", "float64"),
        (fl.mse, "int32", "int32", "float64"),
        (fl.hinge, "int64", "float32", "float32"),
        (fl.binary_cross_entropy, "bool", "float32", "float32"),
        (fl.binary_cross_entropy, "int64", "float16", "float32"),
        (fl.binary_cross_entropy, "int8", "float64", "float64"),
    ],
)
def test_the_dtype_of_elements(loss, truth, prediction, result):
    y, p = np.ones(3, truth), np.ones(3, prediction)
    assert loss(y, p, reduction="none").dtype == result
    assert loss(y, p, reduction="none", sample_weight=[1.0, 2.0, 3.0]).dtype == result


def test_a_refused_call_spares_an_input_that_is_also_out():
    y, p = np.ones(300_000), np.full(300_000, 0.25)
    y[-1] = np.nan
    with refused("y_true"):
        fl.mse(y, p, reduction="none", out=p)
    assert (p == 0.25).all()
