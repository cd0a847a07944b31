"""Shapes on either side of each size at which the kernels change their way of walking an array."""

import numpy as np
import pytest

import fastloss as fl

pytestmark = pytest.mark.usefixtures("backend")
each_precision = pytest.mark.parametrize(("dtype", "bound"), [("float32", 2e-6), ("float64", 1e-13)])

SHAPES = [
    *((rows, columns) for columns in (2, 3, 4, 5, 12, 13, 32, 33, 100) for rows in (31, 250_000 // columns)),
    (9, 1024),
    (130, 1025),
    (131, 2047),
    (20, 2048),
    (3, 70_001),
    (4_100, 33),
    (50, 7, 40),
    (3, 300, 300),
    (2_000, 3, 2),
    (300, 1, 300),
]
WIDTHS = [1, 2, 3, 4, 5, 7, 12, 13, 33, 128, 129, 160, 1055, 1056, 2079, 2080, 40_000]


def spoil(rng, p, weighted, missing):
    """Weights, some of them 0, and predictions with a few gaps."""
    weights = rng.integers(0, 4, len(p)) / 3 if weighted else None
    if missing:
        p.flat[rng.integers(0, p.size, 1 + len(p) // 100)] = np.nan
    return weights


@each_precision
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_way_along_an_axis(shape, dtype, bound):
    rng = np.random.default_rng(shape)
    for order, weighted, missing in ("C", 0, 0), ("F", 0, 0), ("C", 1, 0), ("C", 0, 1), ("F", 1, 1):
        y, p = (np.asarray(rng.normal(size=shape), dtype, order) for _ in range(2))
        weights = spoil(rng, p, weighted, missing)
        terms = (y.astype(np.longdouble) - p) ** 2
        spread = np.where(np.isnan(terms), 0, 1 if weights is None else weights.reshape(-1, *[1] * (y.ndim - 1)))
        options = {"sample_weight": weights, "nan_policy": "omit"}
        for axis in (None, *range(y.ndim), (0, y.ndim - 1)):
            sums, total = np.nansum(terms * spread, axis), spread.astype(np.longdouble).sum(axis)
            with np.errstate(invalid="ignore"):
                np.testing.assert_allclose(fl.mse(y, p, axis=axis, **options), np.float64(sums / total), bound)
            np.testing.assert_allclose(fl.mse(y, p, axis=axis, reduction="sum", **options), np.float64(sums), bound)


@each_precision
@pytest.mark.parametrize("width", WIDTHS)
def test_every_way_through_rows(width, dtype, bound):
    rng = np.random.default_rng(width)
    loss, rows = fl.Loss("cross_entropy", from_logits=True), 3 + 20_000 // width
    for weighted, missing, one_hot in (0, 0, 0), (1, 0, 1), (0, 1, 0), (1, 1, 0):
        logits, labels = rng.normal(size=(rows, width)).astype(dtype), rng.integers(0, width, rows)
        labels[:2] = 0, width - 1
        weights = spoil(rng, logits, weighted, missing)
        hot = labels[:, None] == np.arange(width)
        odds = np.exp(logits.astype(np.longdouble))
        shares = odds / odds.sum(axis=1, keepdims=True)
        scale = np.ones((rows, 1)) if weights is None else weights[:, None]
        truth, options = hot.astype(dtype) if one_hot else labels, {"sample_weight": weights, "nan_policy": "omit"}
        results = (
            loss(truth, logits, reduction="none", **options)[:, None],
            *loss.gradient_hessian(truth, logits, **options),
        )
        exact = -np.log(shares[hot])[:, None], shares - hot, shares * (1 - shares)
        for result, expected in zip(results, exact, strict=True):
            np.testing.assert_allclose(result, np.float64(np.where(scale == 0, 0, scale * expected)), bound)


@each_precision
@pytest.mark.parametrize("skew", [0, 1, 7])
def test_long_outputs_at_any_alignment(skew, dtype, bound):
    rng = np.random.default_rng(skew)
    y, p, weights = rng.random((3, 100_003)).astype(dtype)
    p[60_000] = np.nan
    room = np.full((2, len(y) + 16), -1, dtype)
    out = tuple(room[:, skew : skew + len(y)])
    fl.Loss("mse").gradient_hessian(y, p, sample_weight=weights, nan_policy="omit", out=out)
    np.testing.assert_allclose(out[0], 2 * weights * (p.astype(float) - y), bound)
    np.testing.assert_allclose(out[1], 2 * weights + 0 * p, bound)
    assert (room[:, :skew] == -1).all()
    assert (room[:, skew + len(y) :] == -1).all()


@pytest.mark.parametrize(("shape", "axis"), [((4_000, 2), 1), ((2, 4_000), 0), ((4_000, 2), 0), ((2, 4_000), 1)])
def test_a_sum_along_an_axis_may_leave_the_range_of_float32(shape, axis):
    errors = np.ones(shape, np.float32)
    errors[:2, :2] = 3e38
    sums = fl.mae(errors, np.zeros_like(errors), axis=axis, reduction="sum")
    np.testing.assert_allclose(sums, errors.sum(axis, float), 1e-6)
