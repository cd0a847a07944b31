"""NumPy arrays of every dtype and layout, and Python's own containers."""

import array
import decimal
import fractions

import numpy as np
import pytest

import fastloss as fl
from tests.support.awkward import DTYPES, INTEGERS, awkward_arrays
from tests.support.errors import refused
from tests.support.samples import LONG, Sample, assert_close, ordinary, some_weights
from tests.support.table import MAIN_CASES, each, each_precision

pytestmark = pytest.mark.usefixtures("backend")

BY_NAME = {str(case): case for case in MAIN_CASES}
FEW = [BY_NAME[name] for name in ("mse", "binary_cross_entropy", "cross_entropy-from_logits=True", "cosine_distance")]


@each(MAIN_CASES)
def test_every_layout_of_every_loss(case, tmp_path):
    sample = ordinary(case, (350, 3), "float32")
    for (_, y), (layout, p) in zip(awkward_arrays(sample.y, tmp_path), awkward_arrays(sample.p, tmp_path), strict=True):
        print(layout)
        sample.check_reduced(case(y, p))
        sample.check_elements(case(y, p, reduction="none"))


@each(FEW)
@each_precision
@pytest.mark.parametrize("shape", [(2100,), (40, 3, 11)], ids=str)
@pytest.mark.parametrize("argument", ["y_true", "y_pred", "sample_weight"])
def test_one_awkward_argument_beside_plain_ones(case, dtype, shape, argument, tmp_path):
    sample, weights = ordinary(case, shape, dtype), some_weights(shape, dtype)
    plain = {"y_true": sample.y, "y_pred": sample.p, "sample_weight": weights}
    for layout, awkward in awkward_arrays(plain[argument], tmp_path):
        print(layout)
        arguments = plain | {argument: awkward}
        sample.check_reduced(case(**arguments), weights)
        sample.check_elements(case(**arguments, reduction="none"), weights)
        if len(shape) > 1:
            sample.check_reduced(case(**arguments, axis=1, reduction="sum"), weights, "sum", 1)
        np.testing.assert_array_equal(awkward, plain[argument])


def test_every_dtype_in_every_layout(tmp_path):
    y = np.random.default_rng(7).integers(0, 2, (700, 3))
    p = np.full(y.shape, 0.25, np.float32)
    for description, awkward in awkward_arrays(y, tmp_path, DTYPES):
        assert fl.mae(awkward, p, reduction="sum") == 0.25 * y.size + 0.5 * y.sum(), description
        assert fl.hinge(y, awkward, reduction="sum") == y.size + y.sum() - 2 * y.sum(), description
        assert fl.mae(y, p, sample_weight=awkward) == 0.75, description
        assert fl.multiclass_hinge(awkward, np.broadcast_to([1.0, 0], (700, 3, 2)), reduction="sum") == 2 * y.sum()


@pytest.mark.parametrize("truth", DTYPES)
def test_dtypes_mix_freely(truth):
    y, p = np.resize([0, 1, 1], 1500), np.resize([1, 1, 0], 1500)
    for prediction in DTYPES:
        assert_close(fl.mse(y.astype(truth), p.astype(prediction)), 2 / 3, 1e-13)
        assert_close(fl.binary_cross_entropy(y.astype(truth), p.astype(prediction), eps=0.5), np.log(2) * 2 / 3, 1e-6)


@each(MAIN_CASES)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_widened_before_any_arithmetic(case, dtype):
    if dtype == "bfloat16":
        dtype = pytest.importorskip("ml_dtypes").bfloat16
    plain = ordinary(case, 16)
    y, p = plain.y if plain.y.dtype.kind == "i" else plain.y.astype(dtype), plain.p.astype(dtype)
    sample = Sample.of(case, y.astype(plain.y.dtype), p.astype(float), "float32", bits=100)
    sample.y, sample.p = y, p
    sample.resampled(1500).check(case)


def test_every_float16_value():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    result = fl.pinball(np.zeros_like(values), values, quantile=0.25, reduction="none", nan_policy="propagate")
    with np.errstate(invalid="ignore"):  # Some of the NaNs signal.
        np.testing.assert_array_equal(result, np.where(values > 0, 0.75, -0.25) * values.astype(float))


def test_float16_squares_and_totals_leave_its_range():
    assert fl.mse(np.full(LONG, 1000, np.float16), np.full(LONG, -24, np.float16), reduction="sum") == LONG * 2**20


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_never_wrap(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    y, p = np.resize(np.array([low, high], dtype), LONG), np.resize(np.array([high, low], dtype), LONG)
    assert_close(fl.mae(y, p), float(high - low), 1e-13 if np.iinfo(dtype).bits > 16 else 1e-6)
    assert_close(fl.mse(y, p), float(high - low) ** 2, 1e-13 if np.iinfo(dtype).bits > 16 else 1e-6)
    assert_close(
        fl.mae(np.ones(LONG), 0, sample_weight=np.full(LONG, high, dtype), reduction="sum"), LONG * float(high), 1e-13
    )


@pytest.mark.parametrize("dtype", ["int32", "int64", "float64"])
def test_a_wide_truth_is_not_rounded_to_a_float32_prediction(dtype):
    assert fl.mae(np.full(LONG, 2**24 + 1, dtype), np.full(LONG, 2**24, np.float32)) == 1


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_large_integers_are_subtracted_before_they_are_rounded(dtype):
    y = np.arange(5, dtype=dtype) + 10**18
    assert fl.mae(y, y + 3) == 3
    assert_close(fl.r2(y, y + 1), 0.5, 1e-13)
    if np.finfo(np.longdouble).nmant >= 63:
        assert_close(fl.mape(y, y + 3), 3e-18, 1e-13)


def test_a_true_byte_other_than_one_is_still_true():
    assert fl.mae(np.array([0, 1, 2, 255], np.uint8).view(bool), 0) == 0.75


def test_views_that_repeat_their_elements():
    y = np.broadcast_to(np.arange(4.0), (3000, 4))
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(3003.0), 4)
    assert fl.mae(y, windows) == 1499.5
    np.testing.assert_array_equal(fl.mae(y, windows, axis=1), np.arange(3000))


def test_many_dimensions():
    y = np.arange(2.0**12).reshape((2,) * 12).transpose(np.random.default_rng(8).permutation(12))
    np.testing.assert_array_equal(fl.mae(y, np.zeros(y.shape), axis=(1, 4, 9)), y.mean(axis=(1, 4, 9)))


def test_a_position_is_an_index_whatever_the_layout(tmp_path):
    p = np.full((60, 50), 0.5)
    p[41, 37] = p[42, 1] = 1.5
    for _, awkward in awkward_arrays(p, tmp_path, ["float16"]):
        with refused("y_pred", 1.5, (41, 37)):
            fl.brier(np.ones_like(awkward), awkward)


PYTHON_CONTAINERS = {
    "list": [1, 2, 3],
    "tuple": (1.0, 2.0, 3.0),
    "mixed list": [True, np.float32(2), 3],
    "range": range(1, 4),
    "array": array.array("h", [1, 2, 3]),
    "memoryview": memoryview(array.array("f", [1, 0, 2, 0, 3]))[::2],
    "objects": np.array([1, 2.0, 3], object),
    "exact numbers": [decimal.Decimal(1), fractions.Fraction(4, 2), 3],
    "list of arrays": [np.array([1]), np.array([2]), np.array([3])],
}


@pytest.mark.parametrize("values", PYTHON_CONTAINERS.values(), ids=PYTHON_CONTAINERS)
def test_python_containers(values):
    assert fl.mse(values, [0, 0, 1]) == fl.mse([0, 0, 1], values) == 3


def test_python_integers_beyond_64_bits():
    assert fl.mae([10**30, 0], [0, 0]) == 5e29


@pytest.mark.parametrize(
    "values", [{1, 2}, {0: 1, 1: 2}, iter([1, 2]), "12", object(), None], ids=lambda v: type(v).__name__
)
def test_things_that_are_not_arrays(values):
    with refused("y_pred", error=TypeError):
        fl.mse([1, 2], values)
    with refused("y_true", error=TypeError):
        fl.mse(values, [1, 2])
