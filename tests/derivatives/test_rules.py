"""The rules that derivatives share with the losses: layouts, weights, `out`, labels and errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastloss as fl
from tests.support.samples import LONG, PLACES, draw, some_weights
from tests.support.table import MAIN_CASES, SCORES, each, each_precision

pytestmark = pytest.mark.usefixtures("backend")


def has_derivatives(case):
    return not case.by_row or (case.name == "cross_entropy" and "from_logits" in case.parameters)


CASES = [case for case in MAIN_CASES if has_derivatives(case)]
SOFTMAX = fl.Loss("cross_entropy", from_logits=True)


def loss_of(case):
    return fl.Loss(case.name, **case.parameters)


@each(CASES)
@each_precision
def test_out_is_filled_and_returned(case, dtype):
    y, p = draw(case, dtype, LONG)
    loss, weight = loss_of(case), some_weights(LONG, dtype)
    expected = loss.gradient_hessian(y, p, sample_weight=weight)
    block = np.full((*p.shape, 2), np.nan, dtype)
    for out in [(np.empty_like(p), np.empty_like(p)), (block[..., 0], block[..., 1])]:
        gradient, hessian = loss.gradient_hessian(y, p, sample_weight=weight, out=out)
        assert gradient is out[0]
        assert hessian is out[1]
        assert_array_equal(out, expected)
    out = np.empty_like(p)
    assert loss.gradient(y, p, sample_weight=weight, out=out) is out
    assert_array_equal(out, loss.gradient(y, p, sample_weight=weight))


@pytest.mark.parametrize(
    "bad", [np.empty(3), np.empty((4, 2)), np.empty(4, int), np.broadcast_to(0.0, 4), [0.0] * 4], ids=repr
)
def test_an_unfit_out_is_refused(bad):
    y, loss = np.arange(4.0), fl.Loss("mse")
    with pytest.raises((ValueError, TypeError), match="out"):
        loss.gradient(y, y, out=bad)
    with pytest.raises((ValueError, TypeError), match="out"):
        loss.gradient_hessian(y, y, out=(np.empty(4), bad))


def test_one_buffer_for_both_is_refused():
    y, out = np.arange(4.0), np.empty(4)
    with pytest.raises(ValueError, match="out"):
        fl.Loss("mse").gradient_hessian(y, y, out=(out, out))


@each(CASES)
def test_layout_does_not_matter(case):
    y, p = draw(case, count=600)
    expected = loss_of(case).gradient_hessian(y, p)
    y, p = (np.asfortranarray(array.reshape(20, 30, *array.shape[1:]))[::-1] for array in (y, p))
    for result, flat in zip(loss_of(case).gradient_hessian(y, p), expected, strict=True):
        assert_allclose(result[::-1].reshape(flat.shape), flat, rtol=1e-13, atol=1e-15)


@each(CASES)
def test_every_thread_count_gives_the_same_bits(case):
    y, p = draw(case, count=70_001)
    before = fl.get_num_threads()
    try:
        results = []
        for threads in (1, 3):
            fl.set_num_threads(threads)
            results.append(loss_of(case).gradient_hessian(y, p))
    finally:
        fl.set_num_threads(before)
    assert_array_equal(*results)


@each(CASES)
@pytest.mark.parametrize("value", [np.nan, np.inf, -7.5])
def test_zero_weight_gives_zero_whatever_the_element_holds(case, value):
    y, p = draw(case, count=LONG)
    weight = np.ones(LONG)
    p[list(PLACES)], weight[list(PLACES)] = value, 0
    for result in loss_of(case).gradient_hessian(y, p, sample_weight=weight):
        assert not result[list(PLACES)].any()


@each(CASES)
@pytest.mark.parametrize("place", PLACES)
def test_a_missing_prediction_is_an_error_with_its_position(case, place):
    y, p = draw(case, count=LONG)
    p[place] = np.nan
    for method in (loss_of(case).gradient, loss_of(case).gradient_hessian):
        with pytest.raises(ValueError, match=rf"y_pred.*\b{place}\b"):
            method(y, p)


@pytest.mark.parametrize(
    ("loss", "y", "p", "weight", "culprit"),
    [
        ("binary_cross_entropy", [0, 1], [0.5, 1.5], None, "y_pred"),
        ("hinge", [1, 2], [0.5, 1.5], None, "y_true"),
        ("poisson_deviance:from_log=true", [1, -1], [0.5, 1.5], None, "y_true"),
        ("mse", [1, np.inf], [0.5, 1.5], None, "y_true"),
        ("mse", [1, 2], [0.5, 1.5], [1, -1], "sample_weight"),
        ("mse", [1, 2], [0.5, 1.5, 1], None, "shape"),
        (SOFTMAX, [0, 2], [[0.0, 1.0]] * 2, None, "y_true"),
    ],
)
def test_bad_input_is_refused(loss, y, p, weight, culprit):
    with pytest.raises(ValueError, match=culprit):
        fl.Loss(str(loss)).gradient_hessian(y, p, sample_weight=weight)


@each([case for case in MAIN_CASES if not has_derivatives(case)] + SCORES)
def test_a_loss_without_derivatives_says_so(case):
    assert not loss_of(case).differentiable
    for method in (loss_of(case).gradient, loss_of(case).gradient_hessian):
        with pytest.raises((ValueError, TypeError), match=f"{case.name}.*derivative"):
            method(*draw(case))


def test_weights_along_the_first_axis():
    gradient, hessian = fl.Loss("mse").gradient_hessian(np.zeros((2, 2)), np.ones((2, 2)), sample_weight=[1, 3])
    assert gradient.tolist() == hessian.tolist() == [[2, 2], [6, 6]]


def test_results_have_the_shape_of_a_column_of_predictions():
    assert fl.Loss("mse").gradient([1.0, 2.0], np.array([[2.0], [2.0]])).tolist() == [[2], [0]]


def test_text_labels():
    logistic = fl.Loss("binary_cross_entropy", from_logits=True, pos_label="spam")
    assert logistic.gradient(["spam", "ham"], [0.0, 0.0]).tolist() == [-0.5, 0.5]
    assert SOFTMAX.replace(classes=["b", "a"]).gradient(["a"], [[0.0, 0.0]]).tolist() == [[0.5, -0.5]]


def test_class_weights_scale_rows_and_ignored_rows_are_zero():
    loss = SOFTMAX.replace(class_weight=[4, 1], ignore_index=-100)
    gradient, hessian = loss.gradient_hessian([0, 1, -100], np.zeros((3, 2)), sample_weight=[2, 2, 2])
    assert gradient.tolist() == [[-4, 4], [1, -1], [0, 0]]
    assert hessian.tolist() == [[2, 2], [0.5, 0.5], [0, 0]]
