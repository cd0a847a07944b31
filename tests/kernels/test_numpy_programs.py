"""The NumPy backend's traced programs give what the formulas give, and take ordinary data themselves."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastloss as fl
from fastloss.backends import moments_numpy
from fastloss.backends.numpy import backend as numpy_backend
from fastloss.backends.numpy import steps, sums
from fastloss.backends.numpy.blocks import BLOCK
from fastloss.backends.numpy.graph import Graph
from fastloss.backends.numpy.programs import program_of
from fastloss.backends.numpy.tasks import FLOAT64, SMALL
from fastloss.formulas.primitives import NAN, absolute, exp, log, maximum, minimum, times, where
from tests.support.samples import REDUCED_BOUND, Sample, assert_close, draw, extreme, ordinary, some_weights
from tests.support.table import CASES, ELEMENT_CASES, MAIN_CASES, each, each_precision

LARGE = SMALL + 8  # enough for folds, whose factors go in eights


@pytest.fixture(autouse=True)
def on_numpy():
    with fl.use_backend("numpy"):
        yield


@pytest.fixture
def programs_alone(monkeypatch):
    for module in (numpy_backend, moments_numpy):
        monkeypatch.setattr(module, "terms_of", lambda *_: pytest.fail("every program declined"))


@each(CASES)
@each_precision
@pytest.mark.usefixtures("programs_alone")
def test_programs_take_ordinary_data(case, dtype):
    sample, weights = ordinary(case, (LARGE // 8, 8), dtype), some_weights((LARGE // 8, 8), dtype)
    sample.check(case)
    sample.check_reduced(case(sample.y, sample.p, sample_weight=weights), weights)
    for axis in (0, 1):
        sample.check_reduced(case(sample.y, sample.p, axis=axis), axis=axis)
    if not case.by_row:
        sample.p[weights == 0] = np.nan
        sample.check_reduced(case(sample.y, sample.p, nan_policy="omit"), weights > 0)
        sample.check_elements(case(sample.y, sample.p, sample_weight=weights, reduction="none"), weights)


@each([case for case in ELEMENT_CASES if fl.Loss(case.name, **case.parameters).plan.kernels[0].fold])
@each_precision
def test_a_fold_of_one_repeated_pair(case, dtype):
    """No rounding error averages out."""
    for sample in (extreme(case, dtype), ordinary(case, 64, dtype)):
        for at in np.flatnonzero(sample.losses < 1e300):
            mean = case(np.full(LARGE, sample.y[at]), np.full(LARGE, sample.p[at]))
            assert_close(mean, sample.losses[at], REDUCED_BOUND[dtype], sample.slack[at])


@each_precision
def test_log_loss_on_both_sides_of_the_floors_of_its_folds(dtype):
    for p in np.geomspace(1e-3, 0.5, 300).astype(dtype):
        mean = fl.binary_cross_entropy(np.zeros(LARGE, dtype), np.full(LARGE, p))
        assert_close(mean, -np.log1p(-float(p)), REDUCED_BOUND[dtype])


@each([case for case in MAIN_CASES if not case.by_row])
def test_blocks_that_need_different_programs(case):
    rows, odd = BLOCK // 4, extreme(case, "float32")
    sample = ordinary(case, 3 * rows + 5, "float32")
    odd = odd[np.isfinite(odd.losses)]
    sample[2 * rows : 2 * rows + len(odd)] = odd
    present = np.ones(len(sample), bool)
    present[rows + 7] = False
    sample.p[~present] = np.nan
    sample.check_reduced(case(sample.y, sample.p, nan_policy="omit"), present)
    sample[present].check_elements(case(sample.y, sample.p, reduction="none", nan_policy="omit")[present])


@each(CASES)
def test_a_reduction_keeps_within_its_memory_whichever_way_it_takes(case):
    """The last element is one that most programs decline."""
    y, p = draw(case, "float32", *((2, 1 << 17) if case.by_row else (BLOCK // 4,)))
    p.flat[-1] = 0 if case.by_row or case.prediction.high == 1 else np.inf
    tracemalloc.start()
    try:
        case(y, p)
        assert tracemalloc.get_traced_memory()[1] < 16e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [(25, 20_001), (20_001, 25), (3, 300, 301)])
@pytest.mark.parametrize("order", "CF")
def test_sums_along_axes_over_several_blocks(shape, order):
    y = np.random.default_rng(0).normal(size=shape).astype(np.float32, order)
    y.flat[7] = np.nan
    for axis in [*range(len(shape)), (0, -1)]:
        means = fl.mae(y, np.zeros_like(y), axis=axis, nan_policy="omit")
        assert_close(means, np.nanmean(abs(y), axis, float), REDUCED_BOUND["float32"])


@pytest.mark.parametrize("length", [12, 100, 1001, 3 * 8192 + 1])
def test_float32_sums_keep_terms_that_an_outlier_would_swallow(length):
    terms = np.full((16, length), 0.99 * 2.0**-24, np.float32)
    terms[:, 0] = 1
    exact = terms[0].sum(dtype=float)
    assert_close(sums.total(terms[0]), exact, REDUCED_BOUND["float32"])
    assert_close(sums.dot(terms[0], np.ones_like(terms[0])), exact, REDUCED_BOUND["float32"])
    for laid_out in (terms, np.asfortranarray(terms)):
        assert_close(sums.along(laid_out, (1,)), np.full(16, exact), REDUCED_BOUND["float32"])


@each([case for case in CASES if case.by_row and case.parameters.get("from_logits")])
@pytest.mark.parametrize("offset", [-1000, -100, -60, 60, 88, 1000])
def test_logits_that_share_an_offset(case, offset):
    some = ordinary(case, 8, "float32")
    Sample.of(case, some.y, some.p + np.float32(offset)).check(case)


@pytest.mark.usefixtures("programs_alone")
def test_a_term_that_the_labels_make_constant():
    evaluator = fl.Evaluator(["hinge", "wape"])
    evaluator.update(np.array([-1.0, 1.0]), np.array([0.5, 0.5]))
    assert [row["value"] for row in evaluator.result().to_dicts()] == [1, 1]


@pytest.mark.parametrize("residual", [1e20, -3e38])
def test_an_overflow_of_float32_that_a_later_step_would_hide(residual):
    gradient = fl.Loss("pseudo_huber").gradient(np.float32([0]), np.float32([residual]))
    assert gradient.tolist() == [np.sign(residual)]


def test_every_float16_is_read_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    for laid_out in (halves, halves.reshape(256, 256).T):
        for dtype in (np.float32, np.float64):
            with np.errstate(invalid="ignore"):
                assert_array_equal(steps.widened(laid_out, np.dtype(dtype), None), laid_out.astype(dtype))


def traced(formula, hopeful=True):
    """A formula of x and y as a function, and the steps that it takes."""
    graph = Graph(FLOAT64, FLOAT64, hopeful)
    with np.errstate(all="ignore"):
        program = program_of(graph, [formula(*(graph.step(None, at, dtype=FLOAT64) for at in range(2)))], {})

    def run(x, y):
        with np.errstate(all="ignore"):
            return program.run(program.registers_for(x.shape), [x, y])

    return run, [function for function, _, _ in program.calls]


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: where(x < y, x, -x) * 1 + 0,
        lambda x, y: where(x == 0, 0, absolute(y) / absolute(-x)),
        lambda x, y: where(x > 1e300, 2, y),
        lambda x, y: minimum(maximum(absolute(x) / (1 + exp(y)), 0), 3),
        lambda x, y: minimum(1 / absolute(x * y), 5),
        lambda x, y: np.copysign(x, y) - -y,
        lambda x, y: times(x, log(absolute(y))),
        lambda x, y: where((x > 0) & (y > 0), x, NAN),
    ],
)
@pytest.mark.parametrize("size", [100, 1 << 16])
def test_simplifying_changes_no_value(formula, size):
    values = [0.0, -0.0, 1.0, -2.5, 1e-310, -1e308, np.inf, -np.inf, np.nan]
    x, y = np.random.default_rng(0).choice(values, (2, size))
    with np.errstate(all="ignore"):
        expected = formula(x, y)
    assert_array_equal(traced(formula, hopeful=False)[0](x, y), expected)


def test_repeated_and_unused_work_is_left_out():
    _, calls = traced(lambda x, y: where(2 > 1, exp(x - y) * exp(x - y), log(x)))
    assert calls == [np.subtract, np.exp, np.multiply]


def test_a_choice_of_nan_becomes_a_check():
    run, calls = traced(lambda x, y: where(x > 0, x + y, NAN))
    assert calls == [steps.check_range, np.add]
    assert run(np.array([5e-324, 1]), np.ones(2)).tolist() == [1, 2]
    for bad in (0, np.nan):
        with pytest.raises(FloatingPointError):
            run(np.array([bad, 1.0]), np.ones(2))


def test_a_formula_may_not_branch_on_the_data():
    with pytest.raises(TypeError, match="branch"):
        traced(lambda x, y: x if x > 0 else y)


@pytest.mark.parametrize("name", ["kl_divergence", "kl_divergence:from_logits=true", "cosine_distance"])
def test_row_losses_that_cancel_are_worked_in_float64(name):
    rng, loss = np.random.default_rng(0), fl.Loss(name)
    y = rng.dirichlet(np.ones(10), 200)
    p = y * rng.uniform(0.999, 1.001, y.shape)
    y, p = np.float32(y), np.float32(np.log(p) if "logits" in name else p)
    with fl.use_backend("numpy"):
        assert_close(loss(y, p, reduction="none"), loss(y.astype(float), p.astype(float), reduction="none"), 2e-6)
