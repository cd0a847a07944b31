"""A shortcut or a fold gives its formula's value or declines, and never declines ordinary data."""

import numpy as np
import pytest

import fastloss as fl
from fastloss.backends.numpy.terms import outputs_of
from fastloss.catalogue import kernels
from fastloss.catalogue.kernels import arguments_of
from tests.support.domains import PROBABILITY
from tests.support.samples import ELEMENT_BOUND, assert_close, draw, extreme, ordinary
from tests.support.table import ELEMENT_CASES, each, each_precision

BOUND = ELEMENT_BOUND["float64"]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def kernel_of(case):
    return fl.Loss(case.name, **case.parameters).plan.kernels[0]


def suits(case):
    return not (kernel_of(case).hard_labels and case.truth is PROBABILITY)


SHORTCUTS = [case for case in ELEMENT_CASES if kernel_of(case).shortcut and suits(case)]
FOLDS = [case for case in ELEMENT_CASES if kernel_of(case).fold and suits(case)]
DERIVATIVES = [case for case in ELEMENT_CASES if kernel_of(case).derivatives_shortcut and suits(case)]


def test_the_table_reaches_every_shortcut_and_fold():
    declared = [kernel for kernel in vars(kernels).values() if isinstance(kernel, kernels.Kernel) and not kernel.by_row]
    for role, cases in [("shortcut", SHORTCUTS), ("fold", FOLDS), ("derivatives_shortcut", DERIVATIVES)]:
        expected = {getattr(kernel, role) for kernel in declared} - {None}
        assert {getattr(kernel_of(case), role) for case in cases} == expected


@each(SHORTCUTS)
def test_a_shortcut_agrees_with_its_formula(case):
    kernel = kernel_of(case)
    for sample, may_decline in [(ordinary(case), False), (extreme(case, "float64"), True)]:
        (quick,), (full,) = (outputs_of(kernel, f, sample.y, sample.p) for f in (kernel.shortcut, kernel.formula))
        offered = np.isin(sample.y, (0, 1)) | (not kernel.hard_labels)
        taken = offered & np.isfinite(quick) | (not may_decline)
        assert_close(quick[taken], full[taken], BOUND, sample.slack[taken], sample[taken])


@each(FOLDS)
def test_a_fold_agrees_with_its_formula(case):
    kernel, sample = kernel_of(case), ordinary(case)
    known = {"y": sample.y, "p": sample.p, "z": sample.p, **kernel.constants}
    factor, excess, addend, scale = kernel.fold(*(known[name] for name in arguments_of(kernel.fold)))
    logarithm = np.where(factor > 0.5, np.log1p(excess), np.log(factor))
    assert_close(scale * logarithm + addend, sample.losses, BOUND, sample.slack, sample)
    assert_close(logarithm, np.log(factor), BOUND, slack=1e-15)


@each(DERIVATIVES)
def test_a_shortcut_for_derivatives_agrees_with_their_formula(case):
    kernel, (y, p) = kernel_of(case).differentiated(), draw(case, count=1000)
    for quick, full in zip(*(outputs_of(kernel, f, y, p) for f in (kernel.shortcut, kernel.formula)), strict=True):
        assert_close(quick, full, BOUND, slack=BOUND * np.median(abs(full)))  # a derivative cancels next to its zeros


@each(DERIVATIVES)
@each_precision
def test_compiled_shortcuts_for_derivatives_at_the_extremes(case, dtype, backend):
    """One at a time, since an element that declines takes its neighbours along."""
    kernel, sample = kernel_of(case).differentiated(), extreme(case, dtype)
    loss = fl.Loss(case.name, **case.parameters)
    results = np.array([loss.gradient_hessian(y, p) for y, p in zip(sample.y[:, None], sample.p[:, None], strict=True)])
    expected = outputs_of(kernel, kernel.formula, sample.y.astype(float), sample.p.astype(float))
    apart = (sample.slack == 0) & (sample.y != sample.p)
    for result, full in zip(results[..., 0].T, expected, strict=True):
        assert_close(result[apart], full[apart], 10 * ELEMENT_BOUND[dtype], sample=sample[apart])


@each_precision
@pytest.mark.parametrize("ratio", [1.01, 1.3, 1.5, 2, 3, 30])
def test_a_product_that_rises_and_comes_back(dtype, ratio, backend):
    """Each lane of the gamma deviance's fold sees a run of large ratios and then their inverses."""
    half = 32 * (4 if dtype == "float32" else 16)
    for order in (1, -1):
        y = np.repeat(np.array([ratio, 1 / ratio], dtype)[::order], half)
        excess = y.astype(float) - 1
        expected = 2 * np.mean(excess - np.log1p(excess))
        assert_close(fl.gamma_deviance(y, np.ones_like(y)), expected, ELEMENT_BOUND[dtype] / 2, 8 * np.finfo(dtype).eps)


def test_a_product_that_passes_through_the_subnormal_numbers(backend):
    y = np.repeat([1e-160, 1.7e-160, *[3] * 30], 32)
    assert_close(fl.gamma_deviance(y, np.ones_like(y)), 2 * np.mean(y - 1 - np.log(y)), BOUND)
